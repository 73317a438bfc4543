import { type CallSource, callSourceOf } from "../calls/egress.ts";
import type { PodLike, PodPort } from "../calls/pod-ports.ts";
import { CALICO_KINDS } from "../kube/calico-policies.ts";
import { ciliumClusterwidePolicies, ciliumPolicies } from "../kube/cilium-policies.ts";
import { networkPolicies } from "../kube/network-policies.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import { networkOf } from "../network/active-cni.ts";
import type { Network } from "../network/cni/cni.ts";
import { platformOf } from "../network/platforms/index.ts";
import { nodes } from "../network/shared-resources.ts";
import { type Fact, known, unknown } from "../util/fact.ts";
import { parseAddress } from "../util/net/address.ts";
import { RangeSet } from "../util/net/range-set.ts";
import { listed } from "../util/text/phrases.ts";
import { calicoPoliciesOver } from "./calico.ts";
import { ciliumPoliciesOver, NAMESPACE_LABEL } from "./cilium.ts";
import type { Decision, IngressPolicy, Peer } from "./connection.ts";
import { decideInOrder, decideUnordered } from "./decide.ts";
import { kubernetesPoliciesOver } from "./kubernetes.ts";
import { outsideHost, peersOf } from "./peers.ts";

/** The calls that network policies drop on their way to a backend's pods. */
export interface Dropped extends PodPort {
  /** Whether that is every call: from each of the calls' sources, to each pod. */
  readonly all: boolean;
  /** What drops those to `pod`. */
  readonly decision: Decision;
  readonly source: CallSource;
  /** False if it is not known whether the CNI enforces policies. */
  readonly enforced: boolean;
}

const ALLOWED: Decision = { allowed: true, by: [], byDenyRule: false };

function knownNetwork(cluster: ClusterView): Network | undefined {
  const network = networkOf(cluster);
  return network.known ? network.value : undefined;
}

/** Undefined where it is not known. Some platforms enforce policies themselves, whatever the CNI. */
function enforcesPolicies(cluster: ClusterView): boolean | undefined {
  const byPlatform = platformOf(cluster)?.enforcesNetworkPolicy;
  return byPlatform || (knownNetwork(cluster)?.enforcesNetworkPolicy ?? byPlatform);
}

/** The policies that may limit what reaches the pod. There are none where the CNI is known to enforce none. */
export function policiesOver(cluster: ClusterView, pod: PodLike): IngressPolicy[] {
  const network = knownNetwork(cluster);
  if (pod.spec.hostNetwork || enforcesPolicies(cluster) === false) return [];
  return [
    ...kubernetesPoliciesOver(cluster, pod, network),
    ...(network?.policyEngine === "Calico" ? calicoPoliciesOver(cluster, pod) : []),
    ...(network?.policyEngine === "Cilium" ? ciliumPoliciesOver(cluster, pod, network) : []),
  ].sort((a, b) => (a.key < b.key ? -1 : 1));
}

/**
 * The names of the policies that would explain why a probe gets no answer from this port of the pod. `from` is the
 * probing host's address, which counts only if the cluster's objects do not show where calls come from.
 */
export function policiesAgainst(cluster: ClusterView, pod: PodLike, port: number, from: string | undefined): string[] {
  const policies = policiesOver(cluster, pod);
  if (policies.length === 0) return [];
  const source = callSourceOf(cluster);
  const isLocated = source.known && (source.value.kind === "agents" || source.value.nodes.length > 0);
  const peers = isLocated ? peersOf(source.value, cluster, knownNetwork(cluster)) : [outsideHost(from ? [from] : [])];
  const against = peers.map((peer) => decide(cluster, policies, peer, { pod, port })).filter(({ allowed }) => !allowed);
  const names = against
    .flatMap(({ by }) => by)
    .map(({ key, dialect }) => (dialect === "Kubernetes" ? key : `${key} (${dialect})`));
  return [...new Set(names)];
}

/** What the policies do to the apiserver's calls to these pods. The value is undefined if they drop none. */
export function droppedCalls(cluster: ClusterView, destinations: readonly PodPort[]): Fact<Dropped | undefined> {
  const network = knownNetwork(cluster);
  if (destinations.length === 0 || enforcesPolicies(cluster) === false) return known(undefined);
  const [syncError] = policyResourcesOf(network).flatMap((resource) => cluster.syncError(resource) ?? []);
  if (syncError) return unknown(syncError);
  // A policy of a kind that is missing might allow what the others drop.
  const notSaved = policyResourcesOf(network).find((resource) => cluster.syncState(resource) === "not-saved");
  if (notSaved) return unknown(`the saved snapshot does not hold ${notSaved.id}`);
  const guarded = destinations.map((to) => ({ to, policies: policiesOver(cluster, to.pod) }));
  if (guarded.every(({ policies }) => policies.length === 0)) return known(undefined);

  const source = callSourceOf(cluster);
  if (!source.known) return source;
  const peers = peersOf(source.value, cluster, network);
  const calls = guarded.flatMap(({ to, policies }) =>
    peers.map((from) => ({ ...to, decision: decide(cluster, policies, from, to) })),
  );
  const dropped = calls.filter(({ decision }) => decision.allowed === false);
  const [first] = dropped;
  if (first) {
    const enforced = enforcesPolicies(cluster) === true;
    return known({ ...first, all: dropped.length === calls.length, source: source.value, enforced });
  }
  const unsure = calls.find(({ decision }) => decision.allowed === undefined);
  if (!unsure) return known(undefined);
  return unknown(
    `the objects do not show whether TCP ${unsure.port} is open to the apiserver under ${namesOf(unsure.decision)}`,
  );
}

/** "NetworkPolicy shop/default-deny and GlobalNetworkPolicy lockdown". */
export function namesOf({ by }: Decision): string {
  return listed([...new Set(by.map(({ kind, key }) => `${kind} ${key}`))]);
}

/** Whatever could allow a call that the others drop. */
function policyResourcesOf(network: Network | undefined): Resource[] {
  if (network?.policyEngine === "Calico") return [networkPolicies, ...CALICO_KINDS.map(([stored]) => stored)];
  return network?.policyEngine === "Cilium"
    ? [networkPolicies, ciliumPolicies, ciliumClusterwidePolicies]
    : [networkPolicies];
}

function decide(cluster: ClusterView, policies: readonly IngressPolicy[], from: Peer, to: PodPort): Decision {
  if (from.kind === "host" && from.node && isOnNode(to.pod, from.node, cluster)) return ALLOWED;
  const hasOrder = policies.some(({ dialect }) => dialect === "Calico");
  const decideFor = (addresses: Peer["addresses"]): Decision => {
    const connection = { ...to, from: { ...from, addresses } };
    return hasOrder ? decideInOrder(policies, connection, cluster) : decideUnordered(policies, connection);
  };
  // Different rules may admit the different addresses that the call could come from.
  const family = parseAddress(to.pod.status?.podIP ?? "")?.family;
  const ranges = (family ? from.addresses?.only(family) : from.addresses)?.cidrs() ?? [];
  const [first = decideFor(undefined), ...others] = ranges.map((range) => decideFor(new RangeSet([range])));
  return others.every(({ allowed }) => allowed === first.allowed)
    ? first
    : { ...first, by: policies, allowed: undefined };
}

/** No policy keeps a node from its own pods. A pod that has no node yet will get the only one, if there is only one. */
function isOnNode({ spec }: PodLike, node: string, cluster: ClusterView): boolean {
  return spec.nodeName ? spec.nodeName === node : cluster.derive(hasOneNode);
}

function hasOneNode(cluster: ClusterView): boolean {
  return cluster.list(nodes).length === 1;
}

/** An instruction that lets the apiserver's calls reach this port, in the words of the policy that drops them. */
export function ruleToAdd({ by: [policy], byDenyRule }: Decision, port: number, source: CallSource): string {
  const name = `${policy?.kind} ${policy?.key}`;
  if (policy?.dialect === "Calico") {
    return `Add this as the first ingress rule of ${name}: {action: Allow, protocol: TCP, destination: {ports: [${port}]}}.`;
  }
  if (byDenyRule)
    return `Narrow the ingressDeny rule of ${name} so that it leaves out TCP ${port}: it wins over every allow rule.`;
  const rule =
    policy?.dialect === "Cilium"
      ? `{${ciliumSourceOf(source)}, toPorts: [{ports: [{port: "${port}", protocol: TCP}]}]}`
      : `{ports: [{protocol: TCP, port: ${port}}]}`;
  return `Add this ingress rule to ${name}, or to a new policy that selects only the backend's pods: ${rule}.`;
}

function ciliumSourceOf(source: CallSource): string {
  if (source.kind === "hosts") return "fromEntities: [kube-apiserver]";
  if (source.pods.some(({ spec }) => spec.hostNetwork)) return "fromEntities: [remote-node]";
  const labels = Object.entries({ [NAMESPACE_LABEL]: source.namespace, ...source.labels });
  return `fromEndpoints: [{matchLabels: {${labels.map(([key, value]) => `${key}: ${value}`).join(", ")}}}]`;
}
