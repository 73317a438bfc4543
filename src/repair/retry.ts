import { setTimeout as sleep } from "node:timers/promises";
import { ApiError } from "../client/api.ts";
import { messageOf } from "../util/text/printable.ts";

/** Longer than the 30 s for which one webhook may hold up a write. */
export const WRITE_TIMEOUT_MS = 45_000;

/** After an apiserver dies in a create, the address and node ports stay allocated for about six minutes. */
const PATIENCE_MS = 10 * 60_000;

/** Quotas and the other apiservers learn of a deletion a moment later, so even a refusal is tried again. */
const MIN_ATTEMPTS = 6;
const FIRST_INTERVAL_MS = 200;
const MAX_INTERVAL_MS = 3000;
const PROGRESS_INTERVAL_MS = 15_000;

/** No answer, or that of a server which is busy, broken or still starting. */
export function isTransient(error: unknown): boolean {
  if (!(error instanceof ApiError)) return true;
  return error.status === 429 || error.status >= 500 || error.message.includes("not yet ready to handle request");
}

/** Repeats an attempt that throws. `goal` completes "Waiting to ...". */
export type Retry = <T>(
  goal: string,
  attempt: () => Promise<T>,
  willPass?: (error: unknown) => boolean | Promise<boolean>,
) => Promise<T>;

/** All calls of the returned function share one deadline. */
export function retrying(onProgress: (line: string) => void): Retry {
  const deadline = Date.now() + PATIENCE_MS;
  return async (goal, attempt, willPass = isTransient) => {
    let nextProgress = Date.now() + 1000;
    let refusals = 0;
    const throwOrReport = async (error: unknown): Promise<void> => {
      const left = deadline - Date.now();
      if (left <= 0 || !(await willPass(error))) {
        if (++refusals === MIN_ATTEMPTS) throw error;
      } else if (Date.now() >= nextProgress) {
        onProgress(`Waiting to ${goal}, for up to ${Math.ceil(left / 60_000)} min more: ${messageOf(error)}`);
        nextProgress = Date.now() + PROGRESS_INTERVAL_MS;
      }
    };
    for (let attempts = 1; ; attempts++) {
      try {
        return await attempt();
      } catch (error) {
        await throwOrReport(error);
      }
      await sleep(Math.min(attempts * FIRST_INTERVAL_MS, MAX_INTERVAL_MS));
    }
  };
}
