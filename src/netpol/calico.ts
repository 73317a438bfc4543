import type { PodLike } from "../calls/pod-ports.ts";
import {
  type CalicoEntityRule,
  type CalicoKind,
  type CalicoPolicy,
  type CalicoRule,
  calicoGlobalPolicies,
  calicoNetworkSets,
  calicoPolicies,
} from "../kube/calico-policies.ts";
import { type KubeObject, keyOf } from "../kube/metadata.ts";
import type { ClusterView, ItemOf } from "../kube/resource.ts";
import type { Labels } from "../kube/selector.ts";
import { parseCalicoSelector } from "./calico-selector.ts";
import {
  type Connection,
  type IngressPolicy,
  type IngressRule,
  namespaceLabels,
  type Peer,
  portMatches,
} from "./connection.ts";
import { allOf, anyOf, emptyOrAny, labelTest, type Match, not, rangeSetOf, rangesMatch } from "./match.ts";

const ACTIONS = ["Allow", "Deny", "Pass"] as const;
const TCP = /^(tcp|6)$/i;
/** Labels that Calico gives a pod for its service account and its namespace. */
const INHERITED_LABEL = /^(projectcalico\.org\/serviceaccount$|pcsa\.|pcns\.)/;

/** What a policy's rules are read in. `namespace` is undefined for a global policy. */
interface Scope {
  readonly cluster: ClusterView;
  readonly namespace: string | undefined;
}

/** A pod or a NetworkSet. */
interface Labelled {
  readonly namespace: string;
  readonly labels: Labels;
}

/** The objects of one namespace, or the cluster-scoped ones. One that is in both API groups counts as it is written. */
export function calicoObjects<T extends KubeObject>(cluster: ClusterView, kind: CalicoKind<T>, namespace = ""): T[] {
  const found = kind.flatMap((resource) => (cluster.syncError(resource) ? [] : cluster.find(resource, namespace)));
  // A policy of the default tier is stored as `default.NAME`.
  return [...new Map(found.map((object) => [object.metadata.name.replace(/^default\./, ""), object])).values()];
}

export function calicoPoliciesOver(cluster: ClusterView, pod: PodLike): IngressPolicy[] {
  const read = (kind: string, policy: CalicoPolicy): IngressPolicy[] => {
    const { spec, metadata } = policy;
    const applies = limitsIngress(policy) && selectsPod(policy, pod, cluster);
    if (applies === false) return [];
    const rules = spec.ingress.flatMap((rule) => ruleOf(rule, { cluster, namespace: metadata.namespace }) ?? []);
    return [
      {
        dialect: "Calico",
        kind,
        key: keyOf(policy),
        applies,
        isolates: true,
        tier: spec.tier,
        order: spec.order,
        rules,
      },
    ];
  };
  return [
    ...calicoObjects(cluster, calicoPolicies, pod.metadata.namespace).flatMap((policy) =>
      read("Calico NetworkPolicy", policy),
    ),
    ...calicoObjects(cluster, calicoGlobalPolicies).flatMap((policy) => read("GlobalNetworkPolicy", policy)),
  ];
}

/** `preDNAT` and `doNotTrack` policies are for hosts. With no `types`, only a policy of egress rules alone leaves ingress open. */
function limitsIngress({ spec }: CalicoPolicy): boolean {
  if (spec.preDNAT || spec.doNotTrack) return false;
  return spec.types.length > 0 ? spec.types.includes("Ingress") : spec.ingress.length > 0 || spec.egress.length === 0;
}

function selectsPod({ spec }: CalicoPolicy, { metadata }: PodLike, cluster: ClusterView): Match {
  return allOf([
    labelsMatch(spec.selector, metadata),
    namespaceMatches(spec.namespaceSelector, metadata.namespace, cluster),
    spec.serviceAccountSelector ? undefined : true,
  ]);
}

function labelsMatch(selector: string | undefined, { namespace, labels }: Labelled): Match {
  const added = { "projectcalico.org/namespace": namespace, "projectcalico.org/orchestrator": "k8s" };
  const own = labelTest({ ...labels, ...added }, (key) => INHERITED_LABEL.test(key));
  return parseCalicoSelector(selector)(own);
}

function namespaceMatches(selector: string | undefined, namespace: string, cluster: ClusterView): Match {
  return (
    !selector ||
    parseCalicoSelector(selector)(namespaceLabels(cluster, namespace, { "projectcalico.org/name": namespace }))
  );
}

/** Undefined for a `Log` rule, which decides nothing. */
function ruleOf(rule: CalicoRule, scope: Scope): IngressRule | undefined {
  const action = ACTIONS.find((each) => each === rule.action);
  return action && { action, matches: (connection) => ruleMatches(rule, connection, scope) };
}

function ruleMatches(rule: CalicoRule, connection: Connection, scope: Scope): Match {
  const { protocol = "TCP", notProtocol = "", ipVersion, source, destination, http } = rule;
  const { from, pod } = connection;
  const podIP = pod.status?.podIP;
  const to: Peer = { kind: "pod", ...pod.metadata, addresses: podIP ? rangeSetOf([podIP]) : undefined };
  const isCalledPort = (port: number | string | undefined): boolean => {
    const [, first, last] = /^(\d+)(?::(\d+))?$/.exec(String(port)) ?? [];
    return portMatches(connection, first ? Number(first) : String(port), Number(last));
  };
  return allOf([
    TCP.test(String(protocol)) && !TCP.test(String(notProtocol)),
    !ipVersion || (podIP ? podIP.includes(":") === (ipVersion === 6) : undefined),
    emptyOrAny(destination.ports, isCalledPort),
    !destination.notPorts.some(isCalledPort),
    entityMatches(source, from, scope),
    entityMatches(destination, to, scope),
    http || source.ports.length + source.notPorts.length > 0 ? undefined : true,
  ]);
}

function entityMatches(entity: CalicoEntityRule, peer: Peer, scope: Scope): Match {
  const { nets, notNets, selector, notSelector, namespaceSelector, serviceAccounts, services } = entity;
  if (peer.kind === "any") {
    const limits = [nets[0], notNets[0], selector, notSelector, namespaceSelector, serviceAccounts, services];
    return limits.some(Boolean) ? undefined : true;
  }
  return allOf([
    nets.length === 0 || rangesMatch(peer.addresses, nets),
    notNets.length === 0 || not(rangesMatch(peer.addresses, notNets)),
    !(selector || namespaceSelector) || peerSelected(selector, namespaceSelector, peer, scope),
    // Calico's versions differ in which namespaces a `notSelector` on its own covers.
    !notSelector ||
      allOf([not(peerSelected(notSelector, namespaceSelector, peer, scope)), selector ? true : undefined]),
    !serviceAccounts || (peer.kind === "pod" ? undefined : false),
    services ? undefined : true,
  ]);
}

/** In a namespaced policy, a selector with no `namespaceSelector` stays within the policy's namespace. */
function peerSelected(
  selector: string | undefined,
  namespaceSelector: string | undefined,
  peer: Peer,
  { cluster, namespace }: Scope,
): Match {
  const selected = (object: Labelled): Match =>
    allOf([
      labelsMatch(selector, object),
      namespaceSelector
        ? namespaceMatches(namespaceSelector, object.namespace, cluster)
        : !namespace || namespace === object.namespace,
    ]);
  // HostEndpoints and GlobalNetworkSets are not read.
  const takesGlobalObjects = namespaceSelector ? namespaceSelector.includes("global(") : !namespace;
  return anyOf([
    peer.kind === "pod" && selected(peer),
    peer.kind === "host" && takesGlobalObjects ? undefined : false,
    ...networkSetsOf(cluster).map(({ metadata, spec }) =>
      allOf([selected(metadata), rangesMatch(peer.addresses, spec.nets)]),
    ),
  ]);
}

function networkSetsOf(cluster: ClusterView): ItemOf<(typeof calicoNetworkSets)[0]>[] {
  return calicoNetworkSets.flatMap((resource) => (cluster.syncError(resource) ? [] : cluster.list(resource)));
}
