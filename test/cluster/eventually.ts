import { setTimeout as sleep } from "node:timers/promises";

export interface PollOptions {
  /** Milliseconds until it gives up. */
  timeout?: number;
  /** Milliseconds between attempts. By default a tenth of the time waited so far, from 100 to 500. */
  interval?: number;
  /** Ends the wait early, with the signal's reason. */
  signal?: AbortSignal;
}

/**
 * Repeats `attempt` until it neither throws nor returns `false`, and gives its result.
 * At the deadline it throws the last error, so that a failed `expect` keeps its diff.
 */
export async function eventually<T>(attempt: () => T | Promise<T>, options: PollOptions = {}): Promise<T> {
  const { timeout = 30_000, interval, signal } = options;
  const started = performance.now();
  for (;;) {
    signal?.throwIfAborted();
    try {
      const result = await attempt();
      if (result !== false) return result;
      throw new Error(`still false after ${timeout} ms: ${attempt}`);
    } catch (error) {
      if (performance.now() - started >= timeout) throw error;
    }
    await sleep(interval ?? Math.min(Math.max((performance.now() - started) / 10, 100), 500));
  }
}
