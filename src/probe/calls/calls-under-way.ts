import type { CallOutcome } from "../../evidence/call-results.ts";
import type { RealCallsSoFar } from "../probe-from.ts";

/** What the probe of a backend's path and the real calls beside it tell each other before they end. */
export class CallsUnderWay implements RealCallsSoFar {
  isPathDropped = false;
  readonly #failure = new AbortController();
  readonly failed = this.#failure.signal;
  readonly #waiting = new Set<object>();

  areUnanswered(): boolean {
    return this.failed.aborted || this.#waiting.size > 0;
  }

  noteSlow(caller: object): void {
    this.#waiting.add(caller);
  }

  noteOutcome(caller: object, { state }: CallOutcome): void {
    this.#waiting.delete(caller);
    if (state === "failed") this.#failure.abort();
  }
}
