import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";

/** The longest that background work keeps a review waiting. */
const SLICE_MS = 5;

/** A loop rests ten times as long as its round took, up to a second, so that a busy cluster cannot keep the guard busy. */
const REST_FACTOR = 10;
const MAX_REST_MS = 1000;

/** Runs a generator to its end, letting reviews in between its steps. */
export async function inSlices<T>(steps: Generator<unknown, T>): Promise<T> {
  for (let due = performance.now() + SLICE_MS; ; ) {
    const step = steps.next();
    if (step.done) return step.value;
    if (performance.now() < due) continue;
    await nextTurn();
    due = performance.now() + SLICE_MS;
  }
}

/** Waits, or stops waiting when the signal aborts. */
export function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  return sleep(milliseconds, undefined, { signal }).catch(() => {});
}

/** Whether the promise settles within the time. */
export async function settlesWithin(promise: Promise<unknown>, milliseconds: number): Promise<boolean> {
  const timer = new AbortController();
  const late = sleep(milliseconds, false, { signal: timer.signal }).catch(() => false);
  return Promise.race([promise.then(() => true), late]).finally(() => timer.abort());
}

/** The time between the end of one round and the start of the next. */
export interface Interval {
  readonly minMs: number;
  readonly maxMs: number;
}

/** Work that is done again and again, and sooner when woken. A round that throws is reported, and the next still comes. */
export class Loop {
  readonly #interval: Interval;
  readonly #round: () => Promise<void>;
  #woken = false;
  #interrupt = (): void => {};

  constructor(interval: Interval, round: () => Promise<void>) {
    this.#interval = interval;
    this.#round = round;
  }

  wake(): void {
    this.#woken = true;
    this.#interrupt();
  }

  async run(signal: AbortSignal, onError: (error: unknown) => void): Promise<void> {
    const { minMs, maxMs } = this.#interval;
    signal.addEventListener("abort", () => this.wake(), { once: true });
    while (!signal.aborted) {
      this.#woken = false;
      const started = performance.now();
      await this.#round().catch(onError);
      const rest = Math.max(minMs, Math.min((performance.now() - started) * REST_FACTOR, MAX_REST_MS));
      await pause(rest, signal);
      if (!this.#woken) await this.#sleepUntilWoken(maxMs - rest);
    }
  }

  #sleepUntilWoken(milliseconds: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, Math.max(0, milliseconds));
      this.#interrupt = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}

/** A token bucket: `burst` at once, then one more each `refillMs`. */
export class TokenBucket {
  readonly #burst: number;
  readonly #refillMs: number;
  #tokens: number;
  #refilledAt = performance.now();

  constructor(burst: number, refillMs: number) {
    this.#burst = burst;
    this.#refillMs = refillMs;
    this.#tokens = burst;
  }

  get available(): boolean {
    const now = performance.now();
    this.#tokens = Math.min(this.#burst, this.#tokens + (now - this.#refilledAt) / this.#refillMs);
    this.#refilledAt = now;
    return this.#tokens >= 1;
  }

  take(): boolean {
    if (!this.available) return false;
    this.#tokens--;
    return true;
  }
}
