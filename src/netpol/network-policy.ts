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
import { ciliumPoliciesOver } from "./cilium.ts";
import { ANY_SOURCE, type Decision, type IngressPolicy, type Peer } from "./connection.ts";
import { decideInOrder, decideUnordered } from "./decide.ts";
import { kubernetesPoliciesOver } from "./kubernetes.ts";
import { type Match, rangeSetOf } from "./match.ts";
import { goesThroughGateway, outsideHost, peersOf } from "./peers.ts";
import { unreadInNetwork } from "./unread.ts";

/** The apiserver's call from one place to one pod, and what the pod's policies do with it. */
export interface PolicedCall extends PodPort {
  readonly from: Peer;
  readonly decision: Decision;
}

/** The calls that network policies drop on their way to a backend's pods. It has the fields of the first. */
export interface Dropped extends PolicedCall {
  /** Whether that is every call: from each of the calls' sources, to each pod. */
  readonly all: boolean;
  readonly calls: readonly PolicedCall[];
  /** False if it is not known whether the policies are enforced. */
  readonly enforced: boolean;
}

const ALLOWED: Decision = { allowed: true, by: [], byDenyRule: false };

export function knownNetwork(cluster: ClusterView): Network | undefined {
  const network = networkOf(cluster);
  return network.known ? network.value : undefined;
}

/** Whether policies are enforced on the pod's node. Some platforms do that themselves, whatever the CNI. */
function isEnforcedOn(cluster: ClusterView, { spec }: PodLike): Match {
  const labels = (spec.nodeName && cluster.get(nodes, spec.nodeName)?.metadata.labels) || {};
  const computeType = labels["eks.amazonaws.com/compute-type"];
  if (spec.hostNetwork || computeType === "fargate") return false;
  const byPlatform = platformOf(cluster)?.enforcesNetworkPolicy;
  const network = knownNetwork(cluster);
  const enforced = byPlatform || (network?.enforcesNetworkPolicy ?? byPlatform);
  // Such nodes have a network of their own, which the cluster's CNI says nothing about.
  const isApart =
    labels["kubernetes.io/os"] === "windows" ||
    labels.type === "virtual-kubelet" ||
    (network?.overlay === false && computeType !== undefined && computeType !== "ec2");
  return enforced && isApart ? undefined : enforced;
}

/** The policies that may limit what reaches the pod. There are none where it is known that none is enforced. */
export function policiesOver(cluster: ClusterView, pod: PodLike): IngressPolicy[] {
  const network = knownNetwork(cluster);
  if (isEnforcedOn(cluster, pod) === false) return [];
  return [
    ...kubernetesPoliciesOver(cluster, pod, network),
    ...(network?.policyEngine === "Calico" ? calicoPoliciesOver(cluster, pod) : []),
    ...(network?.policyEngine === "Cilium" ? ciliumPoliciesOver(cluster, pod, network) : []),
  ].sort((a, b) => (a.key < b.key ? -1 : 1));
}

interface CallOptions {
  /** The probing host's address, which counts only if the cluster's objects do not show where calls come from. */
  readonly from?: string | undefined;
  /** The connection is to the pod's own address, whatever the apiserver's calls are to. */
  readonly direct?: boolean;
}

/** One for each place that calls come from. There are none if no policy selects the pod. */
export function policedCalls(cluster: ClusterView, to: PodPort, { from, direct }: CallOptions = {}): PolicedCall[] {
  const policies = policiesOver(cluster, to.pod);
  if (policies.length === 0) return [];
  const network = knownNetwork(cluster);
  const source = callSourceOf(cluster);
  const throughGateway = !direct && goesThroughGateway(cluster, network);
  const peersFor = (value: CallSource): Peer[] =>
    from && value.kind === "hosts" && value.nodes.length === 0
      ? [outsideHost([from])]
      : peersOf(value, cluster, network, throughGateway);
  return (source.known ? peersFor(source.value) : [ANY_SOURCE]).map((peer) => {
    const decision = decide(cluster, policies, peer, to);
    // No policy keeps a node from its own pods, but that may not hold through a gateway. An unknown source may be that node.
    const mayBeLocal = peer.kind === "any" || (peer.kind === "host" && isOnNode(to.pod, peer.node, cluster));
    if (!mayBeLocal || decision.allowed) return { ...to, from: peer, decision };
    const isLocal = peer.kind === "host" && throughGateway === false;
    return { ...to, from: peer, decision: isLocal ? ALLOWED : { ...decision, allowed: undefined } };
  });
}

/** Whether the pod's policies admit this port from every source (true), or from none (false). */
export function isOpenToAll(cluster: ClusterView, to: PodPort): Match {
  return decide(cluster, policiesOver(cluster, to.pod), ANY_SOURCE, to).allowed;
}

/** The names of the policies that do not surely admit a connection to this port of the pod. */
export function policiesAgainst(cluster: ClusterView, to: PodPort, options?: CallOptions): string[] {
  const names = policedCalls(cluster, to, options)
    .flatMap(({ decision }) => (decision.allowed ? [] : decision.by))
    .map(({ key, dialect }) => (dialect === "Kubernetes" ? key : `${key} (${dialect})`));
  return [...new Set(names)];
}

/** Whether enforced policies close these ports to every call, and nothing that is not read could open them. */
export function isSurelyClosed(cluster: ClusterView, destinations: readonly PodPort[]): boolean {
  const dropped = droppedCalls(cluster, destinations);
  if (!dropped.known || !dropped.value) return false;
  return dropped.value.all && dropped.value.enforced && cluster.derive(unreadInNetwork).length === 0;
}

/** What the policies do to the apiserver's calls to these pods. The value is undefined if they drop none. */
export function droppedCalls(cluster: ClusterView, destinations: readonly PodPort[]): Fact<Dropped | undefined> {
  const resources = policyResourcesOf(knownNetwork(cluster));
  if (destinations.every(({ pod }) => isEnforcedOn(cluster, pod) === false)) return known(undefined);
  const [syncError] = resources.flatMap((resource) => cluster.syncError(resource) ?? []);
  if (syncError) return unknown(syncError);
  // A policy of a kind that is missing might allow what the others drop.
  const notSaved = resources.find((resource) => cluster.syncState(resource) === "not-saved");
  if (notSaved) return unknown(`the saved snapshot does not hold ${notSaved.id}`);

  const byPod = destinations.map((to) => policedCalls(cluster, to));
  const calls = byPod.flat().filter(({ decision }) => decision.allowed === false);
  const [first] = calls;
  if (first) {
    const all = byPod.every((each) => each.length > 0 && each.every(({ decision }) => decision.allowed === false));
    return known({ ...first, all, calls, enforced: calls.every(({ pod }) => isEnforcedOn(cluster, pod)) });
  }
  const unsure = byPod.flat().find(({ decision }) => decision.allowed === undefined);
  if (!unsure) return known(undefined);
  const source = callSourceOf(cluster);
  const doubt = `the objects do not show whether TCP ${unsure.port} is open to the apiserver under ${namesOf(unsure.decision)}`;
  return unknown(source.known ? doubt : `${doubt}: ${source.reason}`);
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

const EVERY_ADDRESS = rangeSetOf(["0.0.0.0/0", "::/0"]);

/** Different rules may admit the different addresses that the call could come from. It is decided only if all agree. */
function decide(cluster: ClusterView, policies: readonly IngressPolicy[], from: Peer, to: PodPort): Decision {
  const hasOrder = policies.some(({ dialect }) => dialect === "Calico");
  const decideFor = (addresses: Peer["addresses"]): Decision => {
    const connection = { ...to, from: { ...from, addresses } };
    return hasOrder ? decideInOrder(policies, connection, cluster) : decideUnordered(policies, connection);
  };
  const family = parseAddress(to.pod.status?.podIP ?? "")?.family;
  const ranges = (family ? from.addresses?.only(family) : from.addresses)?.cidrs() ?? [];
  const [first = decideFor(family && EVERY_ADDRESS.only(family)), ...others] = ranges.map((range) =>
    decideFor(new RangeSet([range])),
  );
  return others.every(({ allowed }) => allowed === first.allowed)
    ? first
    : { ...first, by: policies, allowed: undefined };
}

/** A pod that has no node yet will get the only one, if there is only one. */
function isOnNode({ spec }: PodLike, node: string | undefined, cluster: ClusterView): boolean {
  return node !== undefined && (spec.nodeName ? spec.nodeName === node : cluster.derive(hasOneNode));
}

function hasOneNode(cluster: ClusterView): boolean {
  return cluster.list(nodes).length === 1;
}
