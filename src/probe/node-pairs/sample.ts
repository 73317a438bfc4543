import { isReady, type Node } from "../../kube/nodes.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { networkOf } from "../../network/active-cni.ts";
import { nodes } from "../../network/shared-resources.ts";
import { formatCidr, parseCidr } from "../../util/net/cidr.ts";
import { kubeletOf } from "../endpoint.ts";

/** Every pair is tested, so the number of containers grows with the square of this. */
export const MAX_PAIRED_NODES = 7;

export type NodePairNode = NonNullable<ReturnType<typeof kubeletOf>>;

export interface Sample {
  readonly nodes: readonly NodePairNode[];
  /** Says how they were chosen, if some were left out. */
  readonly note?: string | undefined;
}

/** The Ready Linux workers, or all such nodes if there are fewer than two. Of many, some from each subnet and zone. */
export function sampleNodes(cluster: ClusterView): Sample {
  const usable = cluster
    .list(nodes)
    .filter((node) => isReady(node) && kubeletOf(node) && node.metadata.labels["kubernetes.io/os"] !== "windows")
    .toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name));
  const workers = usable.filter(({ metadata }) => !("node-role.kubernetes.io/control-plane" in metadata.labels));
  const candidates = workers.length >= 2 ? workers : usable;

  // Take the first node of every group, then the second of every group, and so on.
  const sizes = new Map<string, number>();
  const ranked = candidates.map((node) => {
    const group = `${subnetOf(cluster, node)} ${node.metadata.labels["topology.kubernetes.io/zone"]}`;
    const rank = sizes.get(group) ?? 0;
    sizes.set(group, rank + 1);
    return { node, rank };
  });
  const chosen = ranked.toSorted((a, b) => a.rank - b.rank).slice(0, MAX_PAIRED_NODES);
  const covered = `${Math.min(sizes.size, chosen.length)} of ${sizes.size}`;
  return {
    nodes: chosen.flatMap(({ node }) => kubeletOf(node) ?? []),
    note:
      chosen.length < candidates.length
        ? `A sample of ${chosen.length} of ${candidates.length} nodes, from ${covered} combinations of subnet and zone.`
        : undefined,
  };
}

/** Kubernetes does not know a node's subnet. Where the CNI does not say either, a /24 or a /64 is assumed. */
function subnetOf(cluster: ClusterView, node: Node): string {
  const network = networkOf(cluster);
  const tunnel = network.known ? network.value.tunnelAddress?.(node) : undefined;
  const address = kubeletOf(node)?.address ?? "";
  const block = parseCidr(tunnel?.includes("/") ? tunnel : `${address}/${address.includes(":") ? 64 : 24}`);
  return block ? formatCidr(block) : address;
}
