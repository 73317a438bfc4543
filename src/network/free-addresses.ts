import { keyOf } from "../kube/metadata.ts";
import type { ClusterView } from "../kube/resource.ts";
import { clusterIPsOf, services } from "../kube/services.ts";
import { type Address, type Family, formatAddress } from "../util/net/address.ts";
import { type Cidr, type Span, spanOf } from "../util/net/cidr.ts";
import { RangeSet } from "../util/net/range-set.ts";
import { networkOf, reservedIn } from "./active-cni.ts";
import { allocatorOf } from "./allocator.ts";
import { nodeSpansOf } from "./node-addresses.ts";
import { perPolicy } from "./per-policy.ts";
import { limitOn, unroutedOf } from "./routing.ts";

/** The addresses of one family that are allocatable, routed, and not reserved. Some may be in use. */
export interface Usable {
  /** The low band, which the apiserver leaves for Services that name their address. */
  readonly low: RangeSet;
  readonly high: RangeSet;
}

/** A sixteenth of the block, from 16 to 256 addresses, as in the apiserver's allocator. */
function lowBandOf({ family, first, last }: Cidr): Span {
  const sixteenth = (last - first + 1n) / 16n;
  const length = sixteenth > 256n ? 256n : sixteenth < 16n ? 16n : sixteenth;
  return { family, first, last: last - first < 16n ? first : first + length };
}

/** A block's two ends, and the usual addresses of the `kubernetes` Service and of cluster DNS. */
function conventionallyReserved({ family, first, last }: Cidr): Span[] {
  return [first, first + 1n, first + 10n, last].map((value) => spanOf({ family, value }));
}

function usableWithin(cluster: ClusterView, family: Family, declared: RangeSet | undefined): Usable {
  const allocator = allocatorOf(cluster);
  const network = networkOf(cluster);
  const routed = limitOn(cluster, family, declared);
  const routedBlocks = routed?.ranges.cidrs() ?? [];
  const blocks = allocator.known ? allocator.value.blocks : routedBlocks;
  const { addresses, podBlocks } = nodeSpansOf(cluster);
  const reserved = new RangeSet([
    ...[...blocks, ...routedBlocks].flatMap(conventionallyReserved),
    ...reservedIn(cluster).spans,
    ...addresses.ranges.spans,
    ...(network.known && network.value.ownIpam ? [] : podBlocks.ranges.spans),
  ]);
  const all = new RangeSet(blocks).only(family);
  const usable = all.intersect(routed?.stableRanges ?? routed?.ranges ?? all).subtract(reserved);
  const band = new RangeSet(blocks.map(lowBandOf));
  return { low: usable.intersect(band), high: usable.subtract(band) };
}

export const usableOf = perPolicy(
  (cluster, declared): Readonly<Record<Family, Usable>> => ({
    IPv4: usableWithin(cluster, "IPv4", declared),
    IPv6: usableWithin(cluster, "IPv6", declared),
  }),
);

function addressesInUse(cluster: ClusterView): RangeSet {
  return new RangeSet(cluster.list(services).flatMap(clusterIPsOf).map(spanOf));
}

/** Enough that only a band over four fifths full is likely to need the slow search. */
const MAX_RANDOM_TRIES = 12;

export interface Search {
  /** In order of preference. */
  readonly bands: readonly RangeSet[];
  /** A random number in [0, 1), like `Math.random`. */
  draw(): number;
  /** Addresses already handed out but not yet in the cache, as `formatAddress` writes them. */
  readonly reserved?: { has(address: string): boolean; readonly size: number };
}

function offsetIn(band: RangeSet, fraction: number): bigint {
  return (band.size * BigInt(Math.floor(fraction * 2 ** 32))) >> 32n;
}

/** Tries a few random addresses. Only if all are taken does it scan every Service, which finds a free address if one exists. */
export function freeAddress(cluster: ClusterView, { bands, draw, reserved }: Search): Address | undefined {
  const isFree = (address: Address | undefined): boolean => {
    const text = address && formatAddress(address);
    return text !== undefined && !reserved?.has(text) && cluster.find(services, text).length === 0;
  };
  for (const band of bands) {
    for (let tries = 0; tries < MAX_RANDOM_TRIES && !band.isEmpty; tries++) {
      const address = band.at(offsetIn(band, draw()));
      if (isFree(address)) return address;
    }
  }
  for (const band of bands) {
    const unused = unusedIn(cluster, band);
    const [size, start] = [unused.size, offsetIn(unused, draw())];
    for (let step = 0n; step < size && step <= (reserved?.size ?? 0); step++) {
      const address = unused.at((start + step) % size);
      if (isFree(address)) return address;
    }
  }
  return undefined;
}

const unusedByBand = new WeakMap<RangeSet, { readonly inUse: RangeSet; readonly unused: RangeSet }>();

/** Kept until a Service changes, so that a full range does not make each denial slow. */
function unusedIn(cluster: ClusterView, band: RangeSet): RangeSet {
  if (band.isEmpty) return band;
  const inUse = cluster.derive(addressesInUse);
  const kept = unusedByBand.get(band);
  if (kept?.inUse === inUse) return kept.unused;
  const unused = band.subtract(inUse);
  unusedByBand.set(band, { inUse, unused });
  return unused;
}

/** Whether at least `count` addresses of the band are not in use. */
export function hasFree(cluster: ClusterView, band: RangeSet, count: number): boolean {
  // A band has one family, so each Service takes one of its addresses at most. That usually spares the scan.
  return band.size >= count + cluster.list(services).length || unusedIn(cluster, band).size >= count;
}

/** Pseudo-random numbers seeded by the key: FNV-1a, then a Weyl sequence. */
function seededRandom(key: string): () => number {
  let state = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) state = Math.imul(state ^ key.charCodeAt(index), 0x01000193);
  return () => {
    state = (state + 0x9e3779b9) | 0;
    return (Math.imul(state ^ (state >>> 16), 0x85ebca6b) >>> 0) / 2 ** 32;
  };
}

/** A free routed address to suggest for the Service of that `namespace/name`. It is the same for as long as it stays free. */
export function offerFor(
  cluster: ClusterView,
  key: string,
  family: Family,
  declared: RangeSet | undefined,
  reserved?: Search["reserved"],
): Address | undefined {
  const { low, high } = usableOf(cluster, declared)[family];
  return freeAddress(cluster, { bands: [low, high], draw: seededRandom(key), reserved });
}

/** More than anyone will copy out of one report. */
const MAX_PLANNED = 256;

/** A suggested address for each unrouted Service, by `namespace/name family`. All differ, since one report shows them together. */
export const plannedOffers = perPolicy((cluster, declared): ReadonlyMap<string, Address> => {
  const offers = new Map<string, Address>();
  const reserved = new Set<string>();
  for (const service of cluster.list(services)) {
    for (const {
      address: { family },
    } of unroutedOf(cluster, service, declared)) {
      const offer = offerFor(cluster, keyOf(service), family, declared, reserved);
      if (!offer) continue;
      offers.set(`${keyOf(service)} ${family}`, offer);
      reserved.add(formatAddress(offer));
    }
    if (offers.size >= MAX_PLANNED) break;
  }
  return offers;
});
