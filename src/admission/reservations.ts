import { CLAIM_TTL_MS } from "../client/address-claims.ts";

interface Reservation {
  /** `namespace/name`, or nothing if the Service has yet to be given a name. */
  readonly service: string | undefined;
  readonly until: number;
}

/** More than the creates of one Service that are ever in flight at once, in both families. */
const MAX_PER_SERVICE = 8;

/** The addresses that this replica has handed out or admitted, and that may not be in its cache yet. */
export class Reservations {
  /** By address, oldest first. */
  readonly #all = new Map<string, Reservation>();
  readonly #byService = new Map<string, string[]>();

  get size(): number {
    return this.#all.size;
  }

  has(address: string): boolean {
    return this.#all.has(address);
  }

  add(address: string, service: string | undefined, now: number): void {
    this.release(address);
    this.#all.set(address, { service, until: now + CLAIM_TTL_MS });
    if (service) this.#byService.set(service, [...(this.#byService.get(service) ?? []), address]);
  }

  /** A create that keeps failing, as over a quota, must not use up the range. Past a few, it gets these again, oldest first. */
  reusableBy(service: string | undefined): readonly string[] {
    const held = (service && this.#byService.get(service)) || [];
    return held.length >= MAX_PER_SERVICE ? held : [];
  }

  release(address: string): void {
    const service = this.#all.get(address)?.service;
    this.#all.delete(address);
    if (!service) return;
    const rest = this.#byService.get(service)?.filter((each) => each !== address) ?? [];
    if (rest.length > 0) this.#byService.set(service, rest);
    else this.#byService.delete(service);
  }

  releaseEnded(now: number): void {
    for (const [address, { until }] of this.#all) {
      if (now < until) return;
      this.release(address);
    }
  }
}
