import type { PodLike } from "../calls/pod-ports.ts";
import { maySelect } from "../kube/label-index.ts";
import { keyOf } from "../kube/metadata.ts";
import { limitsIngress, type NetworkPolicy, networkPolicies } from "../kube/network-policies.ts";
import type { ClusterView } from "../kube/resource.ts";
import { selects, selectsAll } from "../kube/selector.ts";
import type { Network } from "../network/cni/cni.ts";
import { cidrMatches } from "./cilium.ts";
import { type Connection, type IngressPolicy, namespaceLabels, portMatches } from "./connection.ts";
import { allOf, emptyOrAny, type Match, rangesMatch, selectorMatches } from "./match.ts";

type PolicyPeer = NetworkPolicy["spec"]["ingress"][number]["from"][number];

/** Calico evaluates a Kubernetes NetworkPolicy as one of its own, of this order in the default tier. */
const ORDER_IN_CALICO = 1000;

export function limitsIngressOf(policy: NetworkPolicy, pod: PodLike): boolean {
  return limitsIngress(policy) && selects(policy.spec.podSelector, pod.metadata.labels);
}

export function kubernetesPoliciesOver(
  cluster: ClusterView,
  pod: PodLike,
  network: Network | undefined,
): IngressPolicy[] {
  if (network?.cilium?.ignoresKubernetesPolicies) return [];
  return maySelect(cluster, networkPolicies, pod.metadata.namespace, pod.metadata.labels)
    .filter((policy) => limitsIngressOf(policy, pod))
    .map((policy) => ({
      dialect: "Kubernetes",
      kind: networkPolicies.kind,
      key: keyOf(policy),
      applies: true,
      isolates: true,
      order: ORDER_IN_CALICO,
      rules: policy.spec.ingress.map(({ from, ports }) => ({
        action: "Allow",
        matches: (connection) =>
          allOf([
            emptyOrAny(
              ports,
              ({ protocol = "TCP", port, endPort }) =>
                protocol === "TCP" && (!port || portMatches(connection, port, endPort)),
            ),
            emptyOrAny(from, (peer) => peerMatches(peer, connection, cluster, network)),
          ]),
      })),
    }));
}

function peerMatches(
  { ipBlock, podSelector, namespaceSelector }: PolicyPeer,
  { from, pod }: Connection,
  cluster: ClusterView,
  network: Network | undefined,
): Match {
  if (from.kind === "any") return undefined;
  if (ipBlock) {
    return network?.cilium
      ? cidrMatches(from, network, ipBlock.cidr, ipBlock.except)
      : rangesMatch(from.addresses, [ipBlock.cidr], ipBlock.except);
  }
  // Older snapshots kept a peer's ipBlock, and not its selectors.
  if (!podSelector && !namespaceSelector)
    return from.kind === "pod" || network?.hostNetworkNamespace ? undefined : false;
  const namespace = from.kind === "pod" ? from.namespace : from.node && network?.hostNetworkNamespace;
  if (!namespace) return false;
  return allOf([
    !podSelector || (from.kind === "pod" ? selects(podSelector, from.labels) : selectsAll(podSelector)),
    namespaceSelector
      ? selectorMatches(namespaceSelector, namespaceLabels(cluster, namespace))
      : namespace === pod.metadata.namespace,
  ]);
}
