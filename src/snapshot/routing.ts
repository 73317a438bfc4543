import type { BoundRouting, Network } from "../cni/cni.ts";
import { CNIS } from "../cni/index.ts";
import type { Objects } from "../kube/feed.ts";
import { clusterIPsOf, type Service } from "../kube/services.ts";
import type { Address, Family } from "../net/address.ts";
import type { RangeSet } from "../net/range-set.ts";
import { type Fact, known, unknown } from "./fact.ts";

/** The limit on ClusterIPs of one family, and who sets it: "OVN-Kubernetes". */
export interface Routed extends BoundRouting {
  readonly router: string;
}

function discover(objects: Objects): Fact<Network> {
  const [network] = CNIS.flatMap((cni) => cni.discover(objects) ?? []);
  return network ? known(network) : unknown("no known CNI was found");
}

export function networkOf(objects: Objects): Fact<Network> {
  return objects.derive(discover);
}

/** What is routed of a family: a limit, or `any`. The policy's ranges, if it has any, replace discovery. */
export function routedOf(objects: Objects, family: Family, declared: RangeSet | undefined): Fact<Routed | "any"> {
  const network = networkOf(objects);
  if (declared) {
    return ofFamily(family, {
      binding: "full",
      ranges: declared,
      router: network.known ? network.value.name : "the network",
      source: "the policy, network.routedServiceCIDRs",
      effect: "The apiserver and other host-network clients cannot reach it.",
      widen: (wanted) => `make the CNI route ${wanted}, then list that in network.routedServiceCIDRs`,
    });
  }
  if (!network.known) return network;
  const { name, services } = network.value;
  if (services.binding === "unknown") return unknown(services.reason);
  return services.binding === "none" ? known("any") : ofFamily(family, { ...services, router: name });
}

function ofFamily(family: Family, routed: Routed): Fact<Routed> {
  const ranges = routed.ranges.only(family);
  return ranges.isEmpty ? unknown(`${routed.source} names no ${family} range`) : known({ ...routed, ranges });
}

export interface Unrouted {
  readonly address: Address;
  readonly routed: Routed;
}

/** The Service's addresses that are known to lie outside what is routed, primary first. */
export function unroutedOf(objects: Objects, service: Service, declared: RangeSet | undefined): Unrouted[] {
  return clusterIPsOf(service).flatMap((address) => {
    const routed = routedOf(objects, address.family, declared);
    const outside = routed.known && routed.value !== "any" && !routed.value.ranges.contains(address);
    return outside ? [{ address, routed: routed.value as Routed }] : [];
  });
}
