// Where a call may come from, as a policy sees it. That differs by CNI and mode, so each plausible source is given.
import { type CallSource, egressOf } from "../calls/egress.ts";
import { keyOf } from "../kube/metadata.ts";
import { internalIPsOf, isReady, type Node, podCIDRsOf } from "../kube/nodes.ts";
import type { Pod } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import type { Network } from "../network/cni/cni.ts";
import { flannelAddress } from "../network/cni/flannel.ts";
import { runsKubeProxy } from "../network/routing.ts";
import { nodes } from "../network/shared-resources.ts";
import { RangeSet } from "../util/net/range-set.ts";
import type { Peer } from "./connection.ts";
import { type Match, rangeSetOf } from "./match.ts";

/** A tunnel may have an agent on every node, and they differ only by address. */
const MAX_AGENTS = 8;
const CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane";

/** Whether the CNI sends a host's calls to a Service through the node's gateway, and not straight to the pod. */
export function goesThroughGateway(cluster: ClusterView, network: Network | undefined): Match {
  if (!(network?.installed ?? [network]).some((each) => each?.gatewayAddresses)) return false;
  const { known, toEndpoints } = egressOf(cluster);
  if (toEndpoints) return false;
  return known && !network?.installed && !runsKubeProxy(cluster) ? true : undefined;
}

/** Each place that the apiserver's calls come from. There is at least one. */
export function peersOf(
  source: CallSource,
  cluster: ClusterView,
  network: Network | undefined,
  throughGateway: Match,
): Peer[] {
  const onNode = (name: string, runsApiserver: boolean): Peer => {
    const node = cluster.get(nodes, name);
    const addresses = node && addressesOfNode(node, network, throughGateway);
    return { kind: "host", node: name, runsApiserver, addresses };
  };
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

function podPeer({ metadata: { namespace, labels }, spec, status: { podIP } }: Pod): Peer {
  return { kind: "pod", namespace, labels, node: spec.nodeName, addresses: podIP ? rangeSetOf([podIP]) : undefined };
}

/** Undefined if any of them is not known. */
function addressesOfNode(node: Node, network: Network | undefined, throughGateway: Match): RangeSet | undefined {
  const networks = network?.installed ?? (network ? [network] : []);
  const ofGateway = (): RangeSet | undefined =>
    unlessEmpty(rangeSetOf(networks.flatMap((each) => each.gatewayAddresses?.(node) ?? [])));
  if (throughGateway) return ofGateway();
  const parts = [
    unlessEmpty(rangeSetOf(internalIPsOf(node))),
    // Flannel may run beneath any enforcer, with nothing but the Node's annotations to show for it.
    rangeSetOf([flannelAddress(node) ?? []].flat()),
    ...networks.map((each) => deviceAddressesOf(node, each)),
    ...(throughGateway === false ? [] : [ofGateway()]),
  ];
  return parts.reduce((all, each) => each && all?.union(each), new RangeSet());
}

/** Through a tunnel, a node's packets to other nodes' pods carry its address on the pod network, and not its own. */
function deviceAddressesOf(node: Node, network: Network): RangeSet | undefined {
  const recorded = rangeSetOf(network.deviceAddresses?.(node) ?? [network.podNetworkAddress?.(node) ?? []].flat());
  if (!recorded.isEmpty || !(network.encapsulation || network.overlay)) return recorded;
  return unlessEmpty(rangeSetOf(podCIDRsOf(node)).union(network.pods?.ranges ?? new RangeSet()));
}

function unlessEmpty(addresses: RangeSet): RangeSet | undefined {
  return addresses.isEmpty ? undefined : addresses;
}
