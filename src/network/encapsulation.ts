import { internalIPsOf } from "../kube/nodes.ts";
import type { ClusterView } from "../kube/resource.ts";
import { formatCidr, parseCidr } from "../util/net/cidr.ts";
import { networkOf } from "./active-cni.ts";
import { nodes } from "./shared-resources.ts";

/** A host that an apiserver runs on. In a managed cluster its address is not known. */
export interface Origin {
  readonly name: string;
  readonly address?: string | undefined;
}

/** What carries pod traffic from an apiserver's host to a node, and the fix for when a firewall blocks it. */
export function describeEncapsulation(
  cluster: ClusterView,
  from: Origin,
  node: string,
): { evidence: string[]; fix: string } {
  const network = networkOf(cluster);
  const { name, encapsulation } = network.known ? network.value : { name: "the CNI", encapsulation: undefined };
  const ends = [tunnelEndOf(cluster, from), tunnelEndOf(cluster, { name: node })];
  const between = `between ${ends.map(({ subnet }) => subnet).join(" and ")}`;
  const mismatch = ends.flatMap((end) => (end.mismatch ? [`${name} ${end.mismatch}`] : []));
  const useInternalIP = mismatch.length > 0 ? `Have ${name} use each node's InternalIP. If that does not help: ` : "";
  if (!encapsulation) {
    return {
      evidence: [`how ${name} carries pod traffic is not known`, ...mismatch],
      fix: `${useInternalIP}Allow pod traffic ${between}: IP protocol 4 for IPIP, UDP 4789 or 8472 for VXLAN, UDP 6081 for Geneve.`,
    };
  }
  const { carrier, source, alternative } = encapsulation;
  return {
    evidence: [`${name} carries pod traffic in ${encapsulation.name}, ${carrier} (${source})`, ...mismatch],
    fix: `${useInternalIP}Allow ${carrier} ${between}${alternative ? `, or ${alternative}` : ""}.`,
  };
}

/** Kubernetes does not know a node's subnet. Where the CNI does not say either, the node's address is shown instead. */
function tunnelEndOf(cluster: ClusterView, { name, address }: Origin): { subnet: string; mismatch?: string } {
  const node = cluster.get(nodes, name);
  const network = networkOf(cluster);
  const internal = node ? internalIPsOf(node) : [];
  const tunnel = node && network.known ? network.value.tunnelAddress?.(node) : undefined;
  if (!tunnel) return { subnet: internal[0] ?? address ?? name };
  const [host = ""] = tunnel.split("/");
  const block = parseCidr(tunnel);
  const subnet = block ? formatCidr(block) : host;
  if (internal.length === 0 || internal.includes(host)) return { subnet };
  return { subnet, mismatch: `ends ${name}'s tunnels at ${host}, which is not its InternalIP ${internal[0]}` };
}
