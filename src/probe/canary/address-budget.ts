import type { Counters } from "../../evidence/counters.ts";

/**
 * The apiserver keeps 30 metric series, about 55 kB, for each address and port that it has connected to by URL, until it
 * restarts. So each kind of probe adds addresses only until the apiserver has this many in all. The least important stop
 * first, which keeps room for the backends that webhooks really call.
 */
export const ADDRESS_LIMITS = {
  /** A likely backend with more replicas than webhooks usually have: it costs the most, and is probably something else. */
  largeLikely: 150,
  /** Other likely backends, and samples of nodes. */
  speculative: 300,
  /** A backend that a caller or the policy names. */
  named: 600,
} as const;
export type Purpose = keyof typeof ADDRESS_LIMITS;

/** Longer than from one probe of a failing named backend to the next, so that a lasting shortage shows without gaps. */
const SHORTAGE_LASTS_MS = 15 * 60_000;

/** How far the limits have held probes back lately. At `named`, a real webhook's fault may go unproven. */
export type Shortage = "speculative" | "named";

interface Usage {
  readonly started: Counters["started"];
  readonly addresses: Set<string>;
  readonly shortUntil: Partial<Record<Shortage, number>>;
}

/** Limits the distinct pod and node addresses that each apiserver, known by its name, is made to connect to. */
export class AddressBudget {
  readonly #usage = new Map<string, Usage>();
  readonly #now: () => number;

  constructor(now = (): number => performance.now()) {
    this.#now = now;
  }

  get shortage(): Shortage | undefined {
    const all = [...this.#usage.values()];
    return (["named", "speculative"] as const).find((shortage) =>
      all.some(({ shortUntil }) => this.#now() < (shortUntil[shortage] ?? 0)),
    );
  }

  /** Whether the apiserver may connect to this `address:port`. One that it already keeps series for costs nothing. */
  take(apiserver: string, address: string, purpose: Purpose): boolean {
    const { addresses } = this.#usageOf(apiserver);
    if (addresses.size < ADDRESS_LIMITS[purpose]) addresses.add(address);
    return addresses.has(address);
  }

  noteShortage(apiserver: string, shortage: Shortage): void {
    this.#usageOf(apiserver).shortUntil[shortage] = this.#now() + SHORTAGE_LASTS_MS;
  }

  /** The apiserver's own metrics say what it keeps, so the count outlives a leader and ends with the apiserver. */
  noteCounters(apiserver: string, { started, addresses }: Pick<Counters, "started" | "addresses">): void {
    const old = this.#usageOf(apiserver);
    const kept = old.started === undefined || old.started === started ? old : { addresses: [], shortUntil: {} };
    this.#usage.set(apiserver, { ...kept, started, addresses: new Set([...kept.addresses, ...addresses]) });
  }

  #usageOf(apiserver: string): Usage {
    const usage = this.#usage.get(apiserver) ?? { started: undefined, addresses: new Set(), shortUntil: {} };
    this.#usage.set(apiserver, usage);
    return usage;
  }
}
