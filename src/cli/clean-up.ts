import { AsyncResource } from "node:async_hooks";
import { setMaxListeners } from "node:events";
import { constants } from "node:os";
import { STOP_SIGNALS } from "./signals.ts";

/** One for each piece of work under way. A signal ends the process only when all have run, in every cluster. */
const cleanUps = new Set<() => Promise<void>>();
const stopping = new AbortController();
setMaxListeners(0, stopping.signal);

function stop(signal: NodeJS.Signals): void {
  stopping.abort();
  void Promise.allSettled([...cleanUps].map((cleanUp) => cleanUp())).then(() =>
    process.exit(128 + constants.signals[signal]),
  );
}

/** After a signal nothing may begin, and no report may be made of work that was cut short. */
const UNTIL_EXIT = new Promise<never>(() => {});

/** Runs `work`, and then `cleanUp` once, even on an error or a signal. */
export async function withCleanUp<T>(
  work: (stopped: AbortSignal) => Promise<T>,
  cleanUp: () => Promise<void>,
): Promise<T> {
  if (stopping.signal.aborted) await UNTIL_EXIT;
  let cleaned: Promise<void> | undefined;
  // Bound, so that what it says on a signal still names its cluster.
  const cleanUpOnce = AsyncResource.bind((): Promise<void> => {
    cleaned ??= cleanUp();
    return cleaned;
  });
  if (cleanUps.size === 0) for (const signal of STOP_SIGNALS) process.on(signal, stop);
  cleanUps.add(cleanUpOnce);
  try {
    return await work(stopping.signal);
  } finally {
    await cleanUpOnce();
    if (stopping.signal.aborted) await UNTIL_EXIT;
    cleanUps.delete(cleanUpOnce);
    if (cleanUps.size === 0) for (const signal of STOP_SIGNALS) process.off(signal, stop);
  }
}
