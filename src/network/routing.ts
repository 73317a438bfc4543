import { forWording } from "../kube/cache/views.ts";
import { candidatesFor } from "../kube/label-index.ts";
import { hasEnded, pods } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { hasLabels, type Labels } from "../kube/selector.ts";
import { clusterIPsOf, type Service } from "../kube/services.ts";
import { type Fact, known, unknown } from "../util/fact.ts";
import type { Address, Family } from "../util/net/address.ts";
import type { RangeSet } from "../util/net/range-set.ts";
import { networkOf } from "./active-cni.ts";
import type { BoundRouting } from "./cni/cni.ts";
import { OVN } from "./cni/ovn-kubernetes.ts";
import { routedByHost, withHostRoute } from "./host-routes.ts";
import { perPolicy } from "./per-policy.ts";
import { platformOf } from "./platforms/index.ts";
import { daemonSets } from "./shared-resources.ts";

/** The limit on ClusterIPs of one family, and who sets it: "OVN-Kubernetes". */
export interface Routed extends BoundRouting {
  readonly router: string;
}

export function familyOf({ ranges }: Routed): Family {
  return ranges.families[0] ?? "IPv4";
}

function limitOf(cluster: ClusterView, declared: RangeSet | undefined): Fact<Routed | "any"> {
  if (declared) {
    const network = forWording(cluster, () => networkOf(cluster));
    return known({
      binding: "full",
      ranges: declared,
      router: network.known ? network.value.name : "the network",
      source: "the policy, network.routedServiceCIDRs",
      effect: "The apiserver and other host-network clients cannot reach it.",
      widen: (wanted) => `make the CNI route ${wanted}, then list that in network.routedServiceCIDRs`,
    });
  }
  const network = networkOf(cluster);
  if (!network.known) return network;
  const { name, services } = network.value;
  if (services.binding === "unknown") return unknown(services.reason);
  return known(services.binding === "none" ? "any" : { ...services, router: name });
}

function ofFamily(family: Family, limit: Fact<Routed | "any">): Fact<Routed | "any"> {
  if (!limit.known || limit.value === "any") return limit;
  const ranges = limit.value.ranges.only(family);
  return ranges.isEmpty ? unknown(`${limit.value.source} names no ${family} range`) : known({ ...limit.value, ranges });
}

/** OVN-Kubernetes' route in a host's table is used when its configuration is missing, and merged with it otherwise. */
function withRouteTable(cluster: ClusterView, family: Family, found: Fact<Routed | "any">): Fact<Routed | "any"> {
  const host = routedByHost(cluster, family);
  const network = networkOf(cluster);
  if (!host || (network.known && network.value.name !== OVN)) return found;
  return known(found.known && found.value !== "any" ? withHostRoute(found.value, host) : { ...host, router: OVN });
}

/** OVN-Kubernetes' chart does not remove kube-proxy, whose rules on the host translate any ClusterIP. */
function besideKubeProxy(cluster: ClusterView, found: Fact<Routed | "any">): Fact<Routed | "any"> {
  if (!found.known || found.value === "any" || found.value.router !== OVN) return found;
  if (!runsKubeProxy(cluster)) return found;
  const effect = "Hosts can probably reach it, but only as long as kube-proxy runs beside OVN-Kubernetes.";
  return known({ ...found.value, binding: "half", effect });
}

const byFamily = perPolicy((cluster, declared) => {
  const limit = limitOf(cluster, declared);
  const of = (family: Family): Fact<Routed | "any"> =>
    declared
      ? ofFamily(family, limit)
      : besideKubeProxy(cluster, withRouteTable(cluster, family, ofFamily(family, limit)));
  return { IPv4: of("IPv4"), IPv6: of("IPv6") };
});

/** The routed ranges of one family, or `any` if the CNI routes every ClusterIP. The policy's ranges, if it has any, replace discovery. */
export function routedOf(cluster: ClusterView, family: Family, declared: RangeSet | undefined): Fact<Routed | "any"> {
  return byFamily(cluster, declared)[family];
}

/** The limit on a family, where there is one and it is known. */
export function limitOn(cluster: ClusterView, family: Family, declared: RangeSet | undefined): Routed | undefined {
  const routed = routedOf(cluster, family, declared);
  return routed.known && routed.value !== "any" ? routed.value : undefined;
}

export interface Unrouted {
  readonly address: Address;
  readonly routed: Routed;
}

/** The Service's addresses that are known to lie outside what is routed, primary first. */
export function unroutedOf(cluster: ClusterView, service: Service, declared: RangeSet | undefined): Unrouted[] {
  return clusterIPsOf(service).flatMap((address) => {
    const routed = limitOn(cluster, address.family, declared);
    return routed && !routed.ranges.contains(address) ? { address, routed } : [];
  });
}

const NAMESPACE = "kube-system";

/** Static pods have the first label, and the pods of a DaemonSet the second. */
const POD_LABELS: readonly Labels[] = [{ component: "kube-proxy" }, { "k8s-app": "kube-proxy" }];

function hasPod(cluster: ClusterView): boolean {
  // Few clusters show it only here, so no denial waits for the pods to be read.
  if (cluster.syncError(pods)) return false;
  return POD_LABELS.some((labels) =>
    candidatesFor(cluster, pods, NAMESPACE, labels).some(
      (pod) => hasLabels(pod.metadata.labels, labels) && pod.spec.hostNetwork && !hasEnded(pod),
    ),
  );
}

/** Whether kube-proxy runs on the hosts: as a DaemonSet, as static pods, or as a part of the platform. */
export function runsKubeProxy(cluster: ClusterView): boolean {
  const daemonSet = cluster.get(daemonSets, `${NAMESPACE}/kube-proxy`);
  if (daemonSet && daemonSet.status.desiredNumberScheduled !== 0) return true;
  return platformOf(cluster)?.startsKubeProxy === true || hasPod(cluster);
}
