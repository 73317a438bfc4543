import { type Counters, type Counts, riseBetween, worstOf } from "../evidence/counters.ts";
import type { Apiservers } from "../probe/apiservers.ts";
import type { AddressBudget } from "../probe/canary/address-budget.ts";
import { readCounters } from "../probe/counters.ts";

/**
 * An apiserver's `/metrics` is several megabytes, so it is not read at every audit. Audits are at most 15 s apart, and
 * readings therefore at most 31 s. A change shows by the second reading after a call ends, which may itself take 30 s.
 */
export const MIN_READING_INTERVAL_MS = 16_000;

/** The calls to the webhook with this `counterKey` between two readings, or undefined if there were none. */
export type CallsSince = (key: string, timeoutSeconds: number) => Counts | undefined;

/** Follows each apiserver's own counts of its calls to webhooks. */
export class CallCounters {
  readonly #apiservers: Pick<Apiservers, "list">;
  readonly #onError: (error: unknown) => void;
  readonly #addresses: AddressBudget;
  #readings = new Map<string, Counters>();
  #readAt: number | undefined;

  constructor(apiservers: Pick<Apiservers, "list">, onError: (error: unknown) => void, addresses: AddressBudget) {
    this.#apiservers = apiservers;
    this.#onError = onError;
    this.#addresses = addresses;
  }

  /** Reads the counters if it is time to. The first reading is always taken, as the base for a webhook that comes later. */
  async readIfDue(now: number, hasWebhooks: boolean): Promise<CallsSince | undefined> {
    // Only the counters show the restart of an apiserver that ends a shortage of addresses.
    const wanted = hasWebhooks || this.#addresses.shortage !== undefined;
    if (this.#readAt !== undefined && (!wanted || now - this.#readAt < MIN_READING_INTERVAL_MS)) return undefined;
    this.#readAt = now;
    const before = this.#readings;
    const after = new Map<string, Counters>();
    const read = (await this.#apiservers.list()).map(async ({ name, api }) => {
      const counters = (await (api && readCounters(api).catch(this.#onError))) ?? before.get(name);
      if (!counters) return;
      after.set(name, counters);
      this.#addresses.noteCounters(name, counters);
    });
    await Promise.all(read);
    this.#readings = after;
    return (key, timeoutSeconds) => {
      const rises = [...after].flatMap(
        ([name, counters]) => riseBetween(before.get(name) ?? counters, counters, key) ?? [],
      );
      return worstOf(rises, timeoutSeconds);
    };
  }
}
