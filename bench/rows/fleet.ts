import { equal } from "node:assert";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { startCluster } from "../../test/cluster/index.ts";
import { relayTo, writeContexts } from "../../test/e2e/fleet-relay.ts";
import { MAIN } from "../../test/e2e/guard.ts";
import { type Figure, rounded } from "../figure.ts";
import { times } from "../population.ts";
import { interleaved, median, pairedRatio } from "../statistics.ts";

const CONTEXTS = 30;
const DELAY_MS = 100;

/** Every context names one real apiserver, through a relay on loopback that delays its answers. */
export async function fleet(): Promise<Figure[]> {
  const cluster = await startCluster();
  const relay = await relayTo(cluster, DELAY_MS);
  const trial = (count: number) => {
    const contexts = Object.fromEntries(times(count, (n) => [`cluster-${n}`, { cluster, server: relay.server }]));
    const kubeconfig = writeContexts(join(cluster.dir, `contexts-${count}`), contexts);
    const args = [MAIN, "doctor", "--all-contexts", "--kubeconfig", kubeconfig, "-o", "json"];
    return async () => {
      const started = performance.now();
      // It rejects unless every cluster was read, and passed.
      const { stdout } = await promisify(execFile)(process.execPath, args);
      equal(JSON.parse(stdout).clusters.length, count);
      return (performance.now() - started) / 1000;
    };
  };
  try {
    const { many, one } = await interleaved(3, { many: trial(CONTEXTS), one: trial(1) });
    return [
      {
        what: `\`doctor\` on ${CONTEXTS} contexts against one, with ${DELAY_MS} ms of delay`,
        value: pairedRatio(many, one),
        unit: "×",
        target: { atMost: 5 },
        from: `${rounded(median(many))} s, ${rounded(median(one))} s`,
      },
    ];
  } finally {
    relay.close();
    await cluster.stop();
  }
}
