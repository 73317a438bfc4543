import type { CallSource } from "../calls/egress.ts";
import { keyOf } from "../kube/metadata.ts";
import { internalIPsOf, isReady, podCIDRsOf } from "../kube/nodes.ts";
import type { Pod } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import type { Network } from "../network/cni/cni.ts";
import { nodes } from "../network/shared-resources.ts";
import type { RangeSet } from "../util/net/range-set.ts";
import type { Peer } from "./connection.ts";
import { rangeSetOf } from "./match.ts";

/** A tunnel may have an agent on every node, and they differ only by address. */
const MAX_AGENTS = 8;
const CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane";

/** Each place that the apiserver's calls come from. There is at least one. */
export function peersOf(source: CallSource, cluster: ClusterView, network: Network | undefined): Peer[] {
  const onNode = (node: string, runsApiserver: boolean): Peer => ({
    kind: "host",
    node,
    runsApiserver,
    addresses: addressesOfNode(node, cluster, network),
  });
  if (source.kind === "hosts") {
    const hosts = source.nodes.length > 0 ? source.nodes : cluster.derive(controlPlaneNodes);
    return hosts.length > 0 ? hosts.map((node) => onNode(node, true)) : [outsideHost(source.addresses)];
  }
  const ready = source.pods.filter(isReady);
  return (ready.length > 0 ? ready : source.pods)
    .slice(0, MAX_AGENTS)
    .map((pod) => (pod.spec.hostNetwork && pod.spec.nodeName ? onNode(pod.spec.nodeName, false) : podPeer(pod)));
}

/** An apiserver may advertise an address that is not its Node's. */
function controlPlaneNodes(cluster: ClusterView): string[] {
  return cluster
    .list(nodes)
    .filter(({ metadata }) => CONTROL_PLANE_ROLE in metadata.labels)
    .map(keyOf);
}

/** An apiserver that is on none of the known nodes. */
export function outsideHost(addresses: readonly string[]): Peer {
  return { kind: "host", node: undefined, runsApiserver: true, addresses: unlessEmpty(rangeSetOf(addresses)) };
}

function podPeer({ metadata: { namespace, labels }, status: { podIP } }: Pod): Peer {
  return { kind: "pod", namespace, labels, addresses: podIP ? rangeSetOf([podIP]) : undefined };
}

/** Through a tunnel, a node's packets to other nodes' pods carry its address on the pod network, and not its own. */
function addressesOfNode(name: string, cluster: ClusterView, network: Network | undefined): RangeSet | undefined {
  const node = cluster.get(nodes, name);
  if (!node) return undefined;
  const own = rangeSetOf(internalIPsOf(node));
  const onPodNetwork = network?.podNetworkAddress?.(node);
  if (onPodNetwork) return own.union(rangeSetOf([onPodNetwork]));
  return unlessEmpty(network?.encapsulation ? own.union(network.pods?.ranges ?? rangeSetOf(podCIDRsOf(node))) : own);
}

function unlessEmpty(addresses: RangeSet): RangeSet | undefined {
  return addresses.isEmpty ? undefined : addresses;
}
