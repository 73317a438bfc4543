import type { PodLike } from "../calls/pod-ports.ts";
import {
  type CiliumIngressRule,
  type CiliumPolicy,
  ciliumClusterwidePolicies,
  ciliumPolicies,
} from "../kube/cilium-policies.ts";
import { keyOf } from "../kube/metadata.ts";
import type { ClusterView } from "../kube/resource.ts";
import type { LabelSelector, Labels } from "../kube/selector.ts";
import type { Network } from "../network/cni/cni.ts";
import {
  type Connection,
  type IngressPolicy,
  type IngressRule,
  namespaceLabels,
  type Peer,
  portMatches,
} from "./connection.ts";
import {
  allOf,
  anyOf,
  emptyOrAny,
  type LabelTest,
  labelTest,
  type Match,
  rangesMatch,
  selectorMatches,
} from "./match.ts";

const NAMESPACE_LABEL = "io.kubernetes.pod.namespace";
const NAMESPACE_LABELS_PREFIX = "io.cilium.k8s.namespace.labels.";
/** A pod's service account and cluster, which the guard does not keep. */
const UNKNOWN_LABELS_PREFIX = "io.cilium.k8s.policy.";
const LABEL_SOURCE = /^(k8s|any)[:.](?!io\/)/;

/** What a policy's rules are read in. `namespace` is undefined for a cluster-wide policy. */
interface Scope {
  readonly cluster: ClusterView;
  readonly network: Network;
  readonly namespace: string | undefined;
}

export function ciliumPoliciesOver(cluster: ClusterView, pod: PodLike, network: Network): IngressPolicy[] {
  const labels = identityOf(cluster, pod.metadata);
  const read = (kind: string, policy: CiliumPolicy): IngressPolicy[] =>
    [policy.spec, ...policy.specs].flatMap(({ endpointSelector, enableDefaultDeny, ingress, ingressDeny }) => {
      const scope = { cluster, network, namespace: policy.metadata.namespace };
      const rules = [
        ...ingressDeny.map((rule) => ruleOf("Deny", rule, scope)),
        ...ingress.map((rule) => ruleOf("Allow", rule, scope)),
      ];
      const selects = endpointSelector !== undefined && rules.length > 0 && selectorMatches(endpointSelector, labels);
      const applies = allOf([selects, network.cilium?.enforcesOwnKinds]);
      if (applies === false) return [];
      return {
        dialect: "Cilium",
        kind,
        key: keyOf(policy),
        applies,
        isolates: enableDefaultDeny.ingress !== false,
        rules,
      };
    });
  return [
    ...cluster.find(ciliumPolicies, pod.metadata.namespace).flatMap((policy) => read(ciliumPolicies.kind, policy)),
    ...cluster.list(ciliumClusterwidePolicies).flatMap((policy) => read(ciliumClusterwidePolicies.kind, policy)),
  ];
}

/** Cilium knows pods and nodes by identity, so an address range matches no pod, and a node only if it is set to. */
export function cidrMatches(from: Peer, network: Network, cidr: string, except: readonly string[] = []): Match {
  if (from.kind !== "host") return from.kind === "any" ? undefined : false;
  return allOf([!from.node || network.cilium?.cidrsSelectNodes, rangesMatch(from.addresses, [cidr], except)]);
}

function identityOf(cluster: ClusterView, { namespace, labels }: { namespace: string; labels: Labels }): LabelTest {
  const own = labelTest({ ...labels, [NAMESPACE_LABEL]: namespace }, (key) => key.startsWith(UNKNOWN_LABELS_PREFIX));
  return (written, test) => {
    const key = written.replace(LABEL_SOURCE, "");
    if (!key.startsWith(NAMESPACE_LABELS_PREFIX)) return own(key, test);
    return namespaceLabels(cluster, namespace)(key.slice(NAMESPACE_LABELS_PREFIX.length), test);
  };
}

function ruleOf(action: IngressRule["action"], rule: CiliumIngressRule, scope: Scope): IngressRule {
  return {
    action,
    matches(connection) {
      const sources = sourceMatches(rule, connection.from, scope);
      const { fromEndpoints, fromEntities, fromCIDR, fromCIDRSet, fromNodes, fromGroups } = rule;
      // An empty list selects nobody. Whether it also cancels the other lists depends on Cilium's version.
      if (
        [fromEndpoints, fromEntities, fromCIDR, fromCIDRSet, fromNodes, fromGroups].some((each) => each?.length === 0)
      )
        return allOf([anyOf(sources), undefined]);
      // A rule that names neither a source nor a port matches nothing: `ingress: [{}]` is Cilium's default deny.
      if (rule.toPorts.length === 0) return rule.icmps.length === 0 && anyOf(sources);
      return allOf([sources.length === 0 || anyOf(sources), portsMatch(rule, connection)]);
    },
  };
}

function portsMatch({ toPorts }: CiliumIngressRule, connection: Connection): Match {
  return anyOf(
    toPorts.map(({ ports, rules }) => {
      const listed = emptyOrAny(ports, ({ port = 0, endPort, protocol }) => {
        const first = /^\d+$/.test(String(port)) ? Number(port) : port;
        return /^(TCP|ANY|)$/i.test(protocol ?? "") && (first === 0 || portMatches(connection, first, endPort));
      });
      // Layer 7 rules send the connection through a proxy.
      return allOf([listed, rules ? undefined : true]);
    }),
  );
}

/** One answer for each source that the rule names. */
function sourceMatches(rule: CiliumIngressRule, from: Peer, scope: Scope): Match[] {
  const {
    fromEndpoints = [],
    fromEntities = [],
    fromCIDR = [],
    fromCIDRSet = [],
    fromNodes = [],
    fromGroups = [],
  } = rule;
  return [
    ...fromEndpoints.map((selector) => endpointMatches(selector, from, scope)),
    ...fromEntities.map((entity) => entityMatches(entity, from, scope.network)),
    ...fromCIDR.map((cidr) => cidrMatches(from, scope.network, cidr)),
    // With no `cidr` it names a CiliumCIDRGroup, which is not read.
    ...fromCIDRSet.map(({ cidr, except }) => (cidr ? cidrMatches(from, scope.network, cidr, except) : undefined)),
    ...[...fromNodes, ...fromGroups].map(() => (from.kind === "pod" ? false : undefined)),
    ...rule.fromRequires.map(() => undefined),
  ];
}

function endpointMatches(selector: LabelSelector, from: Peer, { cluster, namespace }: Scope): Match {
  const written = [...Object.keys(selector.matchLabels), ...selector.matchExpressions.map(({ key }) => key)];
  const keys = written.map((key) => key.replace(LABEL_SOURCE, ""));
  if (from.kind === "any") return undefined;
  if (from.kind === "host") return keys.some((key) => key.startsWith("reserved")) ? undefined : false;
  const namesNamespace = keys.some((key) => key === NAMESPACE_LABEL || key.startsWith(NAMESPACE_LABELS_PREFIX));
  return allOf([
    namesNamespace || !namespace || namespace === from.namespace,
    selectorMatches(selector, identityOf(cluster, from)),
  ]);
}

/** `host` is only the pod's own node, whose connections never get here. */
const ENTITIES_OF_OTHERS = ["host", "init", "ingress", "unmanaged", "health", "none"];

function entityMatches(entity: string, from: Peer, network: Network): Match {
  if (entity === "all") return true;
  if (from.kind === "any") return undefined;
  if (entity === "cluster" || entity === "cluster-mesh") return true;
  if (entity === "remote-node") return from.kind === "host" && from.node !== undefined;
  if (entity === "kube-apiserver") return hasApiserverIdentity(from, network);
  // Whether an apiserver outside the cluster also counts as the world depends on Cilium's version.
  if (entity.startsWith("world")) return from.kind === "host" && !from.node ? undefined : false;
  return ENTITIES_OF_OTHERS.includes(entity) ? false : undefined;
}

function hasApiserverIdentity(from: Peer, { cilium }: Network): Match {
  if (from.kind !== "host" || !from.runsApiserver) return false;
  return from.node && cilium?.mayTunnel ? undefined : true;
}
