import type { Endpoint } from "../calls/endpoints.ts";
import type { ProbeEndpoint } from "../evidence/observation.ts";
import { internalIPsOf, type Node } from "../kube/nodes.ts";
import { type Pod, pods } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { isSurelyClosed, policiesAgainst, policiesOver } from "../netpol/network-policy.ts";
import { isVirtualNode } from "../network/cni/vcluster.ts";
import { nodes } from "../network/shared-resources.ts";

const KUBELET_PORT = 10250;
const MAX_NEIGHBOURS = 2;

/** A port on which a pod should refuse a connection. Few pods listen on the kubelet's, and most firewalls let it through. */
export function unusedPort(taken?: number): number {
  return taken === KUBELET_PORT ? 443 : KUBELET_PORT;
}

export function kubeletOf(node: Node | undefined): ProbeEndpoint["node"] {
  const [address] = node && !isVirtualNode(node) ? internalIPsOf(node) : [];
  if (!node || !address) return undefined;
  return { name: node.metadata.name, address, port: node.status.daemonEndpoints.kubeletEndpoint.Port || KUBELET_PORT };
}

/** Running pods on the node that no NetworkPolicy isolates. If they do not answer, the pod network is at fault. */
export function samplePodsOn(
  cluster: ClusterView,
  node: string,
  limit: number,
): (Pod & { status: { podIP: string } })[] {
  const found: (Pod & { status: { podIP: string } })[] = [];
  for (const pod of cluster.find(pods, `node:${node}`)) {
    const { phase, podIP } = pod.status;
    if (phase !== "Running" || !podIP || pod.spec.hostNetwork || pod.metadata.deletionTimestamp) continue;
    if (policiesOver(cluster, pod).length === 0) found.push({ ...pod, status: { ...pod.status, podIP } });
    if (found.length === limit) break;
  }
  return found;
}

/** `from` is the address of the host that connects. */
export function probeEndpointOf(
  cluster: ClusterView,
  { address, port, pod, node: nodeName = pod?.spec.nodeName }: Endpoint,
  from?: string,
): ProbeEndpoint {
  const node = nodeName === undefined ? undefined : cluster.get(nodes, nodeName);
  const others = node
    ? samplePodsOn(cluster, node.metadata.name, MAX_NEIGHBOURS + 1).map(({ status }) => status.podIP)
    : [];
  return {
    address,
    port,
    pod,
    node: kubeletOf(node),
    hostNetwork: pod?.spec.hostNetwork === true || (node !== undefined && internalIPsOf(node).includes(address)),
    neighbours: others.filter((other) => other !== address).slice(0, MAX_NEIGHBOURS),
    policies: pod ? policiesAgainst(cluster, { pod, port }, { from }) : [],
    closedToCalls: pod && isSurelyClosed(cluster, [{ pod, port }]),
    closedToProbes: pod && policiesAgainst(cluster, { pod, port }, { from, direct: true }).length > 0,
  };
}
