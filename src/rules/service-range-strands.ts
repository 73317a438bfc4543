import { serviceCIDRs, services } from "../kube/services.ts";
import { NO_CNI, networkOf } from "../network/active-cni.ts";
import { runningRange } from "../network/allocator.ts";
import { isInsideVcluster } from "../network/vcluster.ts";
import { parseCidr } from "../util/net/cidr.ts";
import { RangeSet } from "../util/net/range-set.ts";
import { counted } from "../util/text/phrases.ts";
import { strandedServices } from "./ranges/faults.ts";
import { clusterIPsInUse, countOf, named } from "./ranges/in-use.ts";
import { allocatedIn, layoutOf, withServiceRange } from "./ranges/layout.ts";
import { rangeWriteOf } from "./ranges/range-write.ts";
import { type Context, defineRule, type Problem } from "./rule.ts";
import type { Write } from "./write.ts";

/**
 * A new Service range must keep the ClusterIPs that are in use.
 * Reads kubeadm's Service range or the apiserver's flag, and every Service's addresses.
 */
export const serviceRangeStrands = defineRule({
  id: "service-range-strands",
  action: "deny",
  since: 1,
  rank: 30,
  subjects: ["KubeadmConfig", "ApiserverPod", "Cluster"],
  about: {
    finds:
      "A new Service range that leaves out ClusterIPs in use. An audit also warns of Services that stand outside the range already.",
    why: "A Service keeps its address for life. Outside the range the apiserver no longer accounts for it, and it cannot be created again as it is.",
    passes:
      "Leaving out addresses that are known to be unrouted, that were outside already, or that another ServiceCIDR holds; and setting the range that the apiserver already runs with.",
    fix: "Choose a range that holds those addresses, or first create the Services again inside the new range.",
  },
  check(write, context) {
    if (isInsideVcluster(context.cluster)) return [];
    if (write.subject === "Cluster") return alreadyOutside(context);
    return write.operation === "AUDIT" ? [] : inWrite(write, context);
  },
});

function inWrite(write: Write<"KubeadmConfig" | "ApiserverPod">, context: Context): Problem[] {
  const { cluster, settings } = context;
  const change = rangeWriteOf(write, cluster);
  if (!change || (!change.before.isEmpty && change.range.ranges.covers(change.before))) return [];
  const { range, before, mustPass } = change;
  if (write.subject === "KubeadmConfig" && runningRange(cluster)?.ranges.equals(range.ranges)) return [];
  const syncError = cluster.syncError(services);
  if (syncError) context.couldNotCheck({ subject: "ClusterIPs in use", reason: syncError });
  const layout = withServiceRange(layoutOf(cluster, settings), range);
  const stranded = strandedServices(layout, cluster.derive(clusterIPsInUse)).filter(
    ({ address }) => before.isEmpty || before.contains(address),
  );
  if (stranded.length === 0) return [];
  const keep = before.isEmpty ? `Give ${range.name} a range that holds them` : `Keep ${range.name} at ${before}`;
  return [
    {
      proof: mayBeNarrowingToRouted(context) ? "suspected" : "proven",
      ceiling: mustPass ? "warn" : undefined,
      message: `The Service range ${range.ranges} leaves out ${counted(countOf(stranded), "Service")} in use, and a ClusterIP cannot be changed.`,
      evidence: [`new range ${range.ranges} (${range.source})`, `left out: ${named(stranded)}`],
      fix: `${keep}, or first create those Services again inside ${range.ranges}.`,
      field: range.field,
    },
  ];
}

/** Services outside the range that the apiserver has now. A ServiceCIDR that is being deleted still holds its addresses. */
function alreadyOutside({ cluster, settings }: Context): Problem[] {
  const layout = layoutOf(cluster, settings);
  const [range] = layout.services;
  if (!range || cluster.syncError(serviceCIDRs)) return [];
  const held = new RangeSet(
    cluster.list(serviceCIDRs).flatMap(({ spec }) => spec.cidrs.flatMap((cidr) => parseCidr(cidr) ?? [])),
  );
  const stranded = strandedServices(layout, cluster.derive(clusterIPsInUse)).filter(
    ({ address }) => !held.contains(address),
  );
  if (stranded.length === 0) return [];
  const allocated = allocatedIn(layout);
  return [
    {
      proof: layout.running ? "proven" : "suspected",
      ceiling: "warn",
      message: `The Service range ${allocated} leaves out ${counted(countOf(stranded), "Service")} in use. The apiserver does not account for such an address, and would refuse to create the Service again with it.`,
      evidence: [
        ...layout.services.map(({ ranges, source }) => `Service range ${ranges} (${source})`),
        `left out: ${named(stranded)}`,
      ],
      fix: `If the range was changed by mistake, give ${range.name} its earlier value. Otherwise create those Services again inside ${allocated}.`,
      object: range.object,
      field: range.field,
    },
  ];
}

/** The CNI's range cannot be read right now, so the write may be a fix that narrows the Service range to it. */
function mayBeNarrowingToRouted({ cluster, settings }: Context): boolean {
  if (settings.routedServiceCIDRs) return false;
  const network = networkOf(cluster);
  return network.known ? network.value.services.binding === "unknown" : network.reason !== NO_CNI;
}
