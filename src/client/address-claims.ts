import { randomUUID } from "node:crypto";
import { annotationsUnder, timeOf } from "../kube/metadata.ts";
import { GROUP, GUARD } from "../kube/names.ts";
import { fields } from "../util/decode.ts";
import { type Api, hasStatus } from "./api.ts";

const LEASE = `${GUARD}-addresses`;
const PREFIX = `claims.${GROUP}/`;

/** Longer than a create takes to pass every other webhook, be stored, and come back through the watch. */
export const CLAIM_TTL_MS = 30_000;

/** A replica's annotation is removed only long after its claims have ended, since it may be renewing it at that moment. */
const ABANDONED_AFTER_MS = 10 * 60_000;

const readLease = fields({ metadata: fields({ annotations: annotationsUnder(PREFIX) }) });

/**
 * Keeps two replicas from handing out one address. Each lists its claims in an annotation of its own on one Lease, as
 * `UNTIL ADDRESS...`. The reply to that write shows the Lease as it was stored, so an address that another annotation also
 * holds there was claimed earlier, and is lost. No write can conflict, and claims that arrive together share one.
 */
export class AddressClaims {
  readonly #api: Api;
  readonly #leasesPath: string;
  readonly #annotation = `${PREFIX}${randomUUID()}`;
  /** When each of this replica's claims ends. */
  readonly #own = new Map<string, number>();
  /** The same for the other replicas, as of the last write. */
  #others = new Map<string, number>();
  #abandoned: string[] = [];
  #lastWrite: Promise<unknown> = Promise.resolve();
  #nextWrite: Promise<ReadonlyMap<string, number>> | undefined;

  constructor(api: Api, namespace: string) {
    this.#api = api;
    this.#leasesPath = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
  }

  /** The addresses that other replicas are known to hold. */
  heldByOthers(): ReadonlyMap<string, number> {
    dropEnded(this.#others, this.#api.now());
    return this.#others;
  }

  /** Returns those of the addresses that another replica claimed first. Rejects if the Lease cannot be written. */
  async claim(addresses: readonly string[]): Promise<string[]> {
    for (const address of addresses) this.#own.set(address, this.#api.now() + CLAIM_TTL_MS);
    this.#nextWrite ??= this.#lastWrite.then(() => {
      this.#nextWrite = undefined;
      return this.#write();
    });
    this.#lastWrite = this.#nextWrite.catch(() => {});
    const others = await this.#nextWrite;
    const lost = addresses.filter((address) => others.has(address));
    for (const address of lost) this.#own.delete(address);
    return lost;
  }

  async #write(): Promise<ReadonlyMap<string, number>> {
    const now = this.#api.now();
    dropEnded(this.#own, now);
    const own = { [this.#annotation]: [new Date(now + CLAIM_TTL_MS).toISOString(), ...this.#own.keys()].join(" ") };
    const { annotations } = readLease(await this.#store(own)).metadata;
    this.#others = new Map();
    this.#abandoned = [];
    for (const [annotation, value] of Object.entries(annotations)) {
      const [end, ...addresses] = value.split(" ");
      const until = timeOf(end) ?? 0;
      if (now > until + ABANDONED_AFTER_MS) this.#abandoned.push(annotation);
      if (annotation === this.#annotation || now >= until) continue;
      for (const address of addresses) this.#others.set(address, until);
    }
    return this.#others;
  }

  async #store(own: Readonly<Record<string, string>>): Promise<unknown> {
    const send = (method: string, path: string, metadata: object): Promise<unknown> =>
      this.#api.call(method, path, { body: { metadata } });
    const annotations = { ...Object.fromEntries(this.#abandoned.map((annotation) => [annotation, null])), ...own };
    const patch = (): Promise<unknown> => send("PATCH", `${this.#leasesPath}/${LEASE}`, { annotations });
    try {
      return await patch();
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      await send("POST", this.#leasesPath, { name: LEASE }).catch((failure) => {
        if (!hasStatus(failure, 409)) throw failure;
      });
      return patch();
    }
  }
}

function dropEnded(claims: Map<string, number>, now: number): void {
  for (const [address, until] of claims) if (now >= until) claims.delete(address);
}
