import type { Api } from "../client/api.ts";
import { type Counters, parseCounters } from "../evidence/counters.ts";

const READ_TIMEOUT_MS = 30_000;

/** Throws an `ApiError` without `get` on the non-resource URL `/metrics`. It costs the apiserver, so read it seldom. */
export function readCounters(apiserver: Api): Promise<Counters> {
  return parseCounters(apiserver.lines("/metrics", { timeout: READ_TIMEOUT_MS }));
}

/** Shares readings among the real calls of one run. A reading is undefined if `/metrics` cannot be read. */
export class CounterReader {
  /** The last reading that has ended. */
  latest: Counters | undefined;
  readonly #apiserver: Api;
  #first: Promise<Counters | undefined> | undefined;
  #current: Promise<unknown> = Promise.resolve();
  #next: Promise<Counters | undefined> | undefined;

  constructor(apiserver: Api) {
    this.#apiserver = apiserver;
  }

  /** The run's first reading, with which later ones are compared. */
  first(): Promise<Counters | undefined> {
    this.#first ??= this.read();
    return this.#first;
  }

  /** A reading that begins after this call. All who ask while one is under way share the next. */
  read(): Promise<Counters | undefined> {
    this.#next ??= this.#current.then(async () => {
      this.#next = undefined;
      this.latest = await readCounters(this.#apiserver).catch(() => undefined);
      return this.latest;
    });
    this.#current = this.#next;
    return this.#next;
  }
}
