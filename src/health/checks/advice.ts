import { forWording } from "../../kube/cache/views.ts";
import { clusterIPsOf } from "../../kube/services.ts";
import { OVN } from "../../network/cni/ovn-kubernetes.ts";
import { limitOn } from "../../network/routing.ts";
import { formatAddress } from "../../util/net/address.ts";
import type { BackendFacts } from "../facts.ts";
import type { Fault } from "../fault.ts";
import { noteUnread, withPolicyAdvice } from "./policy-faults.ts";

/** The causes that a ClusterIP with no route can be taken for. */
const LIKE_NO_ROUTE: readonly Fault["cause"][] = ["service-route", "network-policy", "unknown"];

const LIKE_AN_UNREAD_POLICY: readonly Fault["cause"][] = [
  ...LIKE_NO_ROUTE,
  "pod-network",
  "port-filtered",
  "connection-refused",
];

/** Under OVN-Kubernetes no kube-proxy carries a ClusterIP. ovnkube does, by the settings that it read as it started. */
function withRouteAdvice(fault: Fault, { cluster, service }: BackendFacts): Fault {
  const [address] = service && LIKE_NO_ROUTE.includes(fault.cause) ? clusterIPsOf(service) : [];
  const limit = address && forWording(cluster, () => limitOn(cluster, address.family, undefined));
  if (!address || limit?.router !== OVN || limit.binding !== "full") return fault;
  const { outdatedHosts, staleAgents } = limit;
  const stale =
    outdatedHosts && !outdatedHosts.ranges.contains(address)
      ? `${formatAddress(address)} is outside ${outdatedHosts.ranges}, which some hosts still route (${outdatedHosts.source})`
      : staleAgents?.evidence;
  const evidence = stale ? [...fault.evidence, stale] : fault.evidence;
  if (fault.cause === "network-policy" || (fault.cause === "unknown" && !stale)) return { ...fault, evidence };
  const fix = stale
    ? "The ovnkube pods are older than their settings: restart the ovnkube pods, so that hosts route the whole Service range."
    : `Check that the apiserver's host has a route for ${limit.ranges} (\`ip route\`), and read the logs of its ovnkube-node pod. If the range was changed, restart the ovnkube pods.`;
  return { ...fault, evidence, fix };
}

/** A fault that probes or calls found, with what the cluster's objects add to its evidence and its fix. */
export function withAdvice(fault: Fault, facts: BackendFacts): Fault {
  if (LIKE_AN_UNREAD_POLICY.includes(fault.cause)) noteUnread(facts);
  return withRouteAdvice(withPolicyAdvice(fault, facts), facts);
}
