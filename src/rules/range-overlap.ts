import type { ClusterView } from "../kube/resource.ts";
import { clusterIPsOf } from "../kube/services.ts";
import { networkOf } from "../network/active-cni.ts";
import { nodeSpansOf } from "../network/node-addresses.ts";
import { rangesOfConfig } from "../network/platforms/ranges.ts";
import { kubeadmServiceRange } from "../network/range-settings.ts";
import { isInsideVcluster, isRangeProbe } from "../network/vcluster.ts";
import { formatAddress } from "../util/net/address.ts";
import { RangeSet } from "../util/net/range-set.ts";
import { mustBeCreated, realAddresses } from "./ranges/assignment.ts";
import { type CniWrite, judgeCniWrite } from "./ranges/cni-write.ts";
import { isAmong, overlapFaults, overlapKind, podsInServiceRange } from "./ranges/faults.ts";
import { inUseOf, NOTHING_IN_USE, named } from "./ranges/in-use.ts";
import { allocatedIn, isAdded, type Layout, layoutOf, withKubeadm, withServiceRange } from "./ranges/layout.ts";
import { overlapProblems } from "./ranges/overlap-problem.ts";
import {
  existingProblemCeiling,
  isLiveCreate,
  isUnfamiliar,
  rangeWriteOf,
  replacedConfig,
} from "./ranges/range-write.ts";
import { type Overlap, overlapsIn } from "./ranges/regions.ts";
import type { Situation } from "./ranges/safe-fixes.ts";
import { type Context, defineRule, type Problem } from "./rule.ts";
import type { Write } from "./write.ts";

/** An address can serve one purpose. Reads the Service and pod ranges, the nodes' addresses and blocks, and the CNI's own. */
export const rangeOverlap = defineRule({
  id: "range-overlap",
  action: "deny",
  since: 1,
  rank: 60,
  subjects: ["KubeadmConfig", "ServiceCIDR", "ApiserverPod", "CniSettings", "InstallerConfig", "Service", "Cluster"],
  about: {
    finds:
      "Service, pod, node, host and CNI-reserved ranges that overlap, pods whose addresses lie in the Service range, and a ClusterIP that is a node's or a gateway's address.",
    why: "A Service that gets the address of a node or a pod takes its traffic. OVN-Kubernetes and Kube-OVN do not start at all when two of their own ranges overlap.",
    passes:
      "It only warns where ranges overlap but no node's address or block is in the way, since such clusters run, unless the CNI or the platform refuses the overlap. A write that adds nothing to an overlap passes, and so does everything inside a vcluster.",
    fix: "Move or shrink one of the two ranges. The finding suggests a value if there is one that brings no new fault.",
  },
  check(write, context) {
    if (write.operation === "DELETE" || isInsideVcluster(context.cluster)) return [];
    if (write.subject === "Service") return takenAddresses(write, context.cluster);
    if (write.subject === "Cluster") return inCluster(context);
    // An overlap belongs to two objects, so an audit reports it once, for the cluster.
    if (write.operation === "AUDIT") return [];
    if (write.subject === "CniSettings") return judgeCniWrite(write, context, inCniWrite);
    if (write.subject === "InstallerConfig") return inInstallerConfig(write, context);
    return write.subject === "KubeadmConfig" ? inKubeadm(write, context) : inServiceRange(write, context);
  },
});

function inCluster({ cluster, settings }: Context): Problem[] {
  const situation = { layout: layoutOf(cluster, settings), inUse: inUseOf(cluster) };
  const problems = overlapProblems(overlapsIn(situation.layout), situation, ({ first, second }) => {
    const object = (first.setting ?? second.setting)?.object;
    return object && { object };
  });
  return [...problems, ...podsAmongServices(situation)];
}

/** Shows an overlap even where the CNI's ranges are not known. */
function podsAmongServices({ layout, inUse }: Situation): Problem[] {
  const pods = podsInServiceRange(layout, inUse.pods);
  if (pods.length === 0) return [];
  return [
    {
      proof: "proven",
      ceiling: "warn",
      message: `Pods have addresses inside the Service range ${allocatedIn(layout)}. A Service that gets one of them takes that pod's traffic.`,
      evidence: [
        ...layout.services.map(({ ranges, source }) => `Service range ${ranges} (${source})`),
        `pods such as ${named(pods)}`,
      ],
      fix: "Give the CNI a pod range outside the Service range, move any former CNI's configuration out of /etc/cni/net.d on those pods' nodes, and restart their workloads.",
    },
  ];
}

function inKubeadm(write: Write<"KubeadmConfig">, { cluster, settings }: Context): Problem[] {
  const current = layoutOf(cluster, settings);
  const layout = withKubeadm(current, write.object);
  const old = replacedConfig(write, cluster);
  const services = (old && kubeadmServiceRange(old)) ?? current.running;
  const before = withServiceRange(old ? withKubeadm(current, old) : { ...current, pods: undefined }, services);
  const existing = old || isLiveCreate(write) ? overlapFaults(before) : new Map();
  const isOwn = ({ first }: Overlap): boolean => !first.setting || !isAdded(first.setting);
  return overlapProblems(overlapsIn(layout).filter(isOwn), { layout, inUse: inUseOf(cluster) }, (overlap) =>
    isAmong(existing, overlapKind(overlap), overlap.shared) || isUnfamiliar(write.object)
      ? { ceiling: "warn" }
      : undefined,
  );
}

function inServiceRange(write: Write<"ServiceCIDR" | "ApiserverPod">, { cluster, settings }: Context): Problem[] {
  const change = rangeWriteOf(write, cluster);
  if (!change) return [];
  const layout = withServiceRange(layoutOf(cluster, settings), change.range);
  const own = overlapsIn(layout).filter(({ first }) => first.setting === change.range);
  return overlapProblems(own, { layout, inUse: inUseOf(cluster) }, ({ shared }) => {
    if (change.before.covers(shared)) return { ceiling: existingProblemCeiling(write) };
    return change.mustPass ? { ceiling: "warn" } : undefined;
  });
}

function inCniWrite(change: CniWrite): Problem[] {
  const existing = overlapFaults(change.before);
  const added = overlapsIn(change.layout).filter((overlap) => !isAmong(existing, overlapKind(overlap), overlap.shared));
  return overlapProblems(added, change);
}

/** The file describes a cluster that does not exist yet, so it is judged only with a CNI that comes in the same apply. */
function inInstallerConfig(
  { object, before }: Write<"InstallerConfig">,
  { cluster, couldNotCheck }: Context,
): Problem[] {
  const { services, pods, machines, placeholders } = rangesOfConfig(object);
  for (const subject of placeholders) couldNotCheck({ subject, reason: "it holds a placeholder; fill that in first" });
  const { file, refusal } = object.spec;
  if (placeholders.length === 0 && !services && !pods) {
    couldNotCheck({ subject: "the Service and pod ranges", reason: `the ${file} sets neither` });
  } else if (placeholders.length === 0 && machines.ranges.isEmpty) {
    couldNotCheck({ subject: "the machines' addresses", reason: `the ${file} gives none` });
  }
  const podBlocks = { each: [], ranges: new RangeSet() };
  const layout: Layout = {
    services: services ? [services] : [],
    pods,
    routed: [],
    nodeAddresses: { ...machines, label: "the machines' addresses" },
    podBlocks,
    hostSubnets: [],
  };
  const own = overlapsIn(layout);
  const cni = networkOf(cluster);
  const withCni = cni.known && before && !networkOf(before).known ? { ...layout, network: cni.value } : layout;
  // The CNI's own write reports the overlaps among its own ranges.
  const added = overlapsIn(withCni).filter(({ first, second }) => first.setting ?? second.nodes);
  return overlapProblems([...own, ...added], { layout: withCni, inUse: NOTHING_IN_USE }, (overlap) =>
    refusal && own.includes(overlap) && (overlap.second.nodes || !refusal.machinesOnly)
      ? { ceiling: undefined, consequence: refusal.consequence }
      : undefined,
  );
}

/** Addresses in use by a node or a gateway, each with a description of its owner. */
function ownersOf(cluster: ClusterView): ReadonlyMap<bigint, string> {
  const network = networkOf(cluster);
  const reserved = network.known ? network.value.reserved.filter(({ taken }) => taken) : [];
  return new Map([
    ...nodeSpansOf(cluster).addresses.each.map(
      ({ node, span }) => [span.first, `the node ${node} (its InternalIP)`] as const,
    ),
    ...reserved.flatMap(({ ranges, label, source }) =>
      ranges.spans.map(({ first }) => [first, `${label} (${source})`] as const),
    ),
  ]);
}

function takenAddresses(write: Write<"Service">, cluster: ClusterView): Problem[] {
  const owners = cluster.derive(ownersOf);
  if (owners.size === 0) return [];
  return realAddresses(write, cluster).flatMap((address): Problem[] => {
    const owner = owners.get(address.value);
    if (!owner || isRangeProbe(write.object)) return [];
    const isKept = write.old && clusterIPsOf(write.old).some(({ value }) => value === address.value);
    return [
      {
        proof: "proven",
        ceiling: isKept ? "audit" : mustBeCreated(write) ? "warn" : undefined,
        message: `ClusterIP ${formatAddress(address)} already belongs to something else, whose traffic this Service would take.`,
        evidence: [`${formatAddress(address)} is the address of ${owner}`],
        fix: "Create the Service with another address, or with none.",
        field: ["spec", "clusterIP"],
      },
    ];
  });
}
