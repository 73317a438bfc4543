import { constants } from "node:os";
import type { Api } from "../client/api.ts";
import type { Cache } from "../kube/cache/cache.ts";
import { NodePairPods, REMOVE_COMMAND } from "../probe/node-pairs/pods.ts";
import { probeNodePairs } from "../probe/node-pairs/run.ts";
import type { Unknown } from "../util/fact.ts";
import { messageOf } from "../util/text/printable.ts";
import type { Progress } from "./progress.ts";
import { say } from "./say.ts";
import { STOP_SIGNALS } from "./signals.ts";

/** Tests pod traffic between nodes with short-lived pods, which are removed even on an error or a signal. */
export async function probeNodePairsUntilInterrupted(cache: Cache, api: Api, progress: Progress): Promise<Unknown[]> {
  const pods = new NodePairPods(api);
  const running = new AbortController();
  const interrupt = (signal: NodeJS.Signals): void => running.abort(signal);
  for (const signal of STOP_SIGNALS) process.on(signal, interrupt);
  try {
    return await probeNodePairs(cache, pods, { signal: running.signal, onProgress: (text) => progress.show(text) });
  } finally {
    await pods
      .removeAll()
      .catch((error) => say(`could not remove the test's pods (${messageOf(error)}); run: ${REMOVE_COMMAND}`));
    for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
    if (running.signal.aborted) {
      progress.end();
      process.exit(128 + constants.signals[running.signal.reason as NodeJS.Signals]);
    }
  }
}
