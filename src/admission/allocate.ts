import { type AddressClaims, CLAIM_TTL_MS } from "../client/address-claims.ts";
import { keyOf } from "../kube/metadata.ts";
import type { ClusterView } from "../kube/resource.ts";
import { clusterIPsOf, type Service, services } from "../kube/services.ts";
import { allocatorOf } from "../network/allocator.ts";
import { freeAddress, hasFree, usableOf } from "../network/free-addresses.ts";
import { limitOn } from "../network/routing.ts";
import { isInsideVcluster } from "../network/vcluster.ts";
import { steers } from "../policy/allocation.ts";
import type { Policy } from "../policy/policy.ts";
import { familiesOf, unassignedFamilies } from "../rules/ranges/assignment.ts";
import type { Write } from "../rules/write.ts";
import { type Family, formatAddress, parseAddress } from "../util/net/address.ts";
import type { RangeSet } from "../util/net/range-set.ts";
import { messageOf, oneLine } from "../util/text/printable.ts";
import { Reservations } from "./reservations.ts";
import { ADMITTED, type AdmissionResponse } from "./response.ts";

export interface PatchOperation {
  readonly op: "add";
  readonly path: string;
  readonly value: string | readonly string[];
}

export interface Allocation {
  /** A JSON Patch. It is empty when the choice of address is left to the apiserver. */
  readonly patch: readonly PatchOperation[];
  readonly warning?: string;
}

const NO_PATCH: Allocation = { patch: [] };

export function allocationResponse({ patch, warning }: Allocation): AdmissionResponse {
  if (patch.length === 0) return warning ? { allowed: true, warnings: [warning] } : ADMITTED;
  return { allowed: true, patchType: "JSONPatch", patch: btoa(JSON.stringify(patch)) };
}

/** With so many free addresses, replicas that draw at random all but never meet, so an address needs no claim. */
const FREE_ENOUGH_UNCLAIMED = 30_000;

export interface AllocationOptions {
  /** Like `Math.random`. */
  readonly random: () => number;
  /** These two are absent where there is no cluster to ask. */
  readonly claims?: Pick<AddressClaims, "claim" | "heldByOthers"> | undefined;
  readonly exists?: ((service: Service) => Promise<boolean>) | undefined;
}

interface Request {
  readonly write: Write<"Service">;
  readonly cluster: ClusterView;
  readonly declared: RangeSet | undefined;
}

/** The addresses to set, primary first, and those of them that the guard picked. */
interface Choice {
  readonly addresses: readonly string[];
  readonly picked: readonly string[];
  readonly isSafeUnclaimed: boolean;
}

/** Gives routed addresses to Services that name none. One instance serves all of a replica's requests. */
export class RoutedAllocation {
  readonly #options: AllocationOptions;
  readonly #reserved = new Reservations();
  /** When each Service was last seen to name no address, oldest first. */
  readonly #unaddressed = new Map<string, number>();

  constructor(options: AllocationOptions) {
    this.#options = options;
  }

  /** Never rejects for a failed request, and gives up on one after `timeoutMs`. */
  async allocate(
    write: Write<"Service">,
    cluster: ClusterView,
    policy: Policy,
    timeoutMs: number,
  ): Promise<Allocation> {
    if (!steers(policy) || write.operation === "DELETE") return NO_PATCH;
    const request = { write, cluster, declared: policy.settings.routedServiceCIDRs };
    const isWanted = familiesToAssign(request).length > 0;
    if (write.via === "apply") this.#noteUnaddressed(write, isWanted);
    if (!isWanted) return NO_PATCH;
    const deadline = AbortSignal.timeout(Math.floor(timeoutMs));
    if (await this.#willConflict(request, deadline)) return NO_PATCH;
    return this.#chooseAndClaim(request, deadline);
  }

  async #chooseAndClaim(request: Request, deadline: AbortSignal): Promise<Allocation> {
    const { object, via, at } = request.write;
    const choice = this.#choose(request);
    if ("patch" in choice) return choice;
    if (via !== "apply") return patchFor(object, choice);
    for (const address of choice.picked) this.#reserved.add(address, nameOf(object), at);
    try {
      const lost = await before(deadline, this.#options.claims?.claim(choice.picked));
      if (!lost?.length) return patchFor(object, choice);
    } catch (error) {
      if (choice.isSafeUnclaimed) return patchFor(object, choice);
      return leftToApiserver(`could not claim an address (${oneLine(messageOf(error), 200)})`);
    }
    for (const address of choice.picked) this.#reserved.release(address);
    return this.#chooseAndClaim(request, deadline);
  }

  /** Keeps clear of the addresses of a Service that is about to be stored, whoever chose them. */
  reserve({ object, operation, via, at }: Write<"Service">, cluster: ClusterView): void {
    const willConflict = operation === "CREATE" && cluster.get(services, keyOf(object)) !== undefined;
    if (via !== "apply" || operation === "DELETE" || willConflict) return;
    this.#reserved.releaseEnded(at);
    for (const address of clusterIPsOf(object)) this.#reserved.add(formatAddress(address), nameOf(object), at);
  }

  /** Whether this Service has just come by with no address. Its `managedFields` hide that if it applied `clusterIP: ""`. */
  sawUnaddressed({ object, at }: Write<"Service">): boolean {
    return at < (this.#unaddressed.get(keyOf(object)) ?? Number.NEGATIVE_INFINITY) + CLAIM_TTL_MS;
  }

  #noteUnaddressed({ object, at }: Write<"Service">, isUnaddressed: boolean): void {
    this.#unaddressed.delete(keyOf(object));
    // One that names its primary address has chosen that one, whatever becomes of the second.
    if (isUnaddressed && clusterIPsOf(object).length === 0) this.#unaddressed.set(keyOf(object), at);
    for (const [key, seenAt] of this.#unaddressed) {
      if (at < seenAt + CLAIM_TTL_MS) return;
      this.#unaddressed.delete(key);
    }
  }

  /** A create that ends in AlreadyExists needs no address. The cache cannot tell, as it may lack a deletion just before. */
  async #willConflict({ write, cluster }: Request, deadline: AbortSignal): Promise<boolean> {
    if (write.operation !== "CREATE" || write.via !== "apply" || !cluster.get(services, keyOf(write.object)))
      return false;
    return (await before(deadline, this.#options.exists?.(write.object)).catch(() => false)) ?? false;
  }

  #choose(request: Request): Choice | Allocation {
    const { value: choice, unsynced } = request.cluster.tracker.trackUnsynced(() => this.#chooseEach(request));
    const [resource] = unsynced;
    if (!resource || "patch" in choice) return choice;
    return leftToApiserver(`cannot tell which address is free while ${resource.id} cannot be read`);
  }

  #chooseEach(request: Request): Choice | Allocation {
    const { write, cluster, declared } = request;
    const families = familiesToAssign(request);
    if (families.length === 0) return NO_PATCH;
    this.#reserved.releaseEnded(write.at);
    const existing = [write.object, write.old ?? write.object].flatMap(clusterIPsOf);
    const addresses: string[] = [];
    const picked: string[] = [];
    for (const family of families) {
      const kept = existing.find((each) => each.family === family);
      const address = kept ? formatAddress(kept) : this.#pick(request, family);
      if (!address) {
        const routed = limitOn(cluster, family, declared)?.ranges;
        return leftToApiserver(`found no free ${family} address${routed ? ` in the routed range ${routed}` : ""}`);
      }
      addresses.push(address);
      if (!kept) picked.push(address);
    }
    const usable = usableOf(cluster, declared);
    const isSafeUnclaimed = families.every((family) => hasFree(cluster, usable[family].high, FREE_ENOUGH_UNCLAIMED));
    return { addresses, picked, isSafeUnclaimed };
  }

  /** Like the apiserver, uses the low band, which is meant for static addresses, only when the high band is full. */
  #pick({ write, cluster, declared }: Request, family: Family): string | undefined {
    const { low, high } = usableOf(cluster, declared)[family];
    const [own, others] = [this.#reserved, this.#options.claims?.heldByOthers()];
    const reused = own.reusableBy(nameOf(write.object)).find((text) => {
      const address = parseAddress(text);
      const isUsable = address && (high.contains(address) || low.contains(address));
      return isUsable && !others?.has(text) && cluster.find(services, text).length === 0;
    });
    if (reused) return reused;
    const reserved = {
      has: (address: string) => own.has(address) || others?.has(address) === true,
      size: own.size + (others?.size ?? 0),
    };
    const within = (band: RangeSet) => freeAddress(cluster, { bands: [band], draw: this.#options.random, reserved });
    const address = within(high) ?? within(low);
    return address && formatAddress(address);
  }
}

/** Under `generateName` there is none yet. */
function nameOf(service: Service): string | undefined {
  return service.metadata.name ? keyOf(service) : undefined;
}

function leftToApiserver(because: string): Allocation {
  return { patch: [], warning: `kube-reachguard ${because}, so the apiserver chooses one.` };
}

/** The apiserver fills in `clusterIPs` from `clusterIP`. Left out, it cannot clash with what a later webhook sets. */
function patchFor({ spec }: Service, { addresses }: Choice): Allocation {
  const patch: PatchOperation[] = [{ op: "add", path: "/spec/clusterIP", value: addresses[0] ?? "" }];
  if (addresses.length > 1 || spec.clusterIPs.length > 0)
    patch.push({ op: "add", path: "/spec/clusterIPs", value: addresses });
  return { patch };
}

function before<T>(deadline: AbortSignal, work: Promise<T> | undefined): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    Promise.resolve(work).then(resolve, reject);
    const giveUp = (): void => reject(new Error("the apiserver did not answer in time"));
    if (deadline.aborted) giveUp();
    else deadline.addEventListener("abort", giveUp, { once: true });
  });
}

/**
 * The families to pick an address for. `clusterIPs` is positional, so that is every family up to the last one in which
 * the apiserver could pick an unrouted address.
 */
function familiesToAssign({ write, cluster, declared }: Request): Family[] {
  const fact = allocatorOf(cluster);
  if (!fact.known || isInsideVcluster(cluster)) return [];
  const allocator = fact.value;
  // A mutating webhook is called before anything is allocated, so even a dry run shows no placeholder.
  const unassigned = unassignedFamilies({ ...write, via: "file" }, cluster, allocator);
  const families = unassigned.length > 0 ? familiesOf(write, allocator) : [];
  // Let the apiserver report a family that the cluster does not have.
  if (families.some((family) => !allocator.ranges.families.includes(family))) return [];
  const isAtRisk = (family: Family): boolean => {
    const routed = limitOn(cluster, family, declared);
    const surelyRouted = routed && (routed.stableRanges ?? routed.ranges);
    return unassigned.includes(family) && surelyRouted?.covers(allocator.ranges.only(family)) === false;
  };
  return families.slice(0, families.findLastIndex(isAtRisk) + 1);
}
