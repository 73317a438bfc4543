import { internalIPsOf, type Node } from "../kube/nodes.ts";
import type { ClusterView } from "../kube/resource.ts";
import { networkOf } from "./active-cni.ts";
import type { Network } from "./cni/cni.ts";
import { isSimulated } from "./node-addresses.ts";
import { nodes } from "./shared-resources.ts";

export interface SharedAddress {
  readonly address: string;
  readonly nodes: readonly Node[];
}

function tunnelAddressOf(node: Node, network: Network): string | undefined {
  if (network.tunnelAddress) return network.tunnelAddress(node)?.split("/")[0];
  return network.encapsulation && internalIPsOf(node)[0];
}

/** The addresses at which several nodes end their tunnels. A node that has stopped reporting may have lost its address to another. */
export function sharedTunnelAddresses(cluster: ClusterView): SharedAddress[] {
  const network = networkOf(cluster);
  if (!network.known) return [];
  const byAddress = new Map<string, Node[]>();
  for (const node of cluster.list(nodes)) {
    const address = tunnelAddressOf(node, network.value);
    if (address && !isSimulated(node) && node.status.conditions[0]?.status !== "Unknown")
      byAddress.set(address, [...(byAddress.get(address) ?? []), node]);
  }
  return [...byAddress].flatMap(([address, sharing]) => (sharing.length > 1 ? { address, nodes: sharing } : []));
}
