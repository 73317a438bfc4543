import { keyOf } from "../kube/metadata.ts";
import { podCIDRsOf } from "../kube/nodes.ts";
import type { NodeSpans } from "../network/node-addresses.ts";
import { nodes } from "../network/shared-resources.ts";
import { FAMILIES } from "../util/net/address.ts";
import { type Cidr, parseCidr } from "../util/net/cidr.ts";
import type { RangeSet } from "../util/net/range-set.ts";
import { counted, listed } from "../util/text/phrases.ts";
import { layoutOf } from "./ranges/layout.ts";
import { defineRule } from "./rule.ts";

const MAX_NAMED_NODES = 5;

/** Reads the pod range, each node's `podCIDRs`, and whether the CNI uses them. */
export const podRangeExhausted = defineRule({
  id: "pod-range-exhausted",
  action: "warn",
  since: 3,
  rank: 55,
  subjects: ["Cluster"],
  about: {
    finds: "A node that has no pod block, because the pod range has none left.",
    why: "The node joins, but the CNI cannot start on it or give its pods addresses. That shows only when the cluster grows.",
    passes: "A CNI that gives out addresses from its own pools, and a node that is waiting for a block that is free.",
    fix: "Widen the pod range, in the controller manager's --cluster-cidr and in the CNI.",
  },
  check(_write, { cluster, settings }) {
    const { pods: range, podBlocks, network, services } = layoutOf(cluster, settings);
    if (!range || network?.ownIpam) return [];
    const waiting = cluster.list(nodes).filter((node) => podCIDRsOf(node).length === 0);
    // The controller manager gives out no block that overlaps a Service range.
    const free = services.reduce((rest, { ranges }) => rest.subtract(ranges), range.ranges.subtract(podBlocks.ranges));
    const block = waiting.length > 0 ? unavailableBlock(free, podBlocks) : undefined;
    if (!block) return [];
    const given = podBlocks.each.filter(({ span }) => span.family === block.family).length;
    return [
      {
        proof: network ? "proven" : "suspected",
        message: `The pod range ${range.ranges} has no /${block.prefix} block left for ${listed(waiting.map(keyOf), MAX_NAMED_NODES)}, so no pod there gets an address.`,
        evidence: [
          `pod range ${range.ranges} (${range.source})`,
          `${counted(given, "node")} with a /${block.prefix} each`,
        ],
        fix: `Give ${range.name}, the controller manager's --cluster-cidr and ${network?.name ?? "the CNI"} a wider range that holds ${range.ranges.only(block.family)}.`,
        object: range.object,
        field: range.field,
      },
    ];
  },
});

/** A node's block, of a family in which none of its size is free. A node gets one of each family, or none. */
function unavailableBlock(free: RangeSet, podBlocks: NodeSpans): Cidr | undefined {
  return FAMILIES.flatMap(
    (family) => parseCidr(podBlocks.each.find(({ span }) => span.family === family)?.written ?? "") ?? [],
  ).find(
    ({ family, prefix }) =>
      !free
        .only(family)
        .cidrs()
        .some((each) => each.prefix <= prefix),
  );
}
