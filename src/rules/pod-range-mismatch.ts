import { networkOf } from "../network/active-cni.ts";
import type { PodRanges } from "../network/cni/cni.ts";
import { IN_KUBEADM_CONFIG, type RangeSetting } from "../network/range-settings.ts";
import { isInsideVcluster } from "../network/vcluster.ts";
import type { Family } from "../util/net/address.ts";
import { isOnePerFamily } from "../util/net/cidr.ts";
import { RangeSet } from "../util/net/range-set.ts";
import { listed } from "../util/text/phrases.ts";
import { type CniWrite, judgeCniWrite, leftUnknown, POOLS } from "./ranges/cni-write.ts";
import {
  blocksOutsideCni,
  blocksOutsidePodRange,
  nodesIn,
  podAddressesIn,
  podRangeExcess,
  poolsToCompare,
  strayPods,
} from "./ranges/faults.ts";
import { type Holder, inUseOf, NOTHING_IN_USE, named } from "./ranges/in-use.ts";
import { type Layout, layoutOf, withKubeadm } from "./ranges/layout.ts";
import { moveCniPods, movePodRange } from "./ranges/moves.ts";
import { isUnfamiliar, replacedConfig } from "./ranges/range-write.ts";
import { type Situation, safeMove } from "./ranges/safe-fixes.ts";
import { CNI_POD_RANGE, compared, sentence } from "./ranges/wording.ts";
import { type Context, defineRule, type Problem } from "./rule.ts";
import type { Write } from "./write.ts";

const REJOIN = "drain those nodes, which loses their pods' emptyDir data, then delete them and join them again";

const MAX_NAMED_NODES = 5;

/** The cluster's pod range and the CNI's must agree. Reads `podSubnet`, the CNI's ranges, each node's `podCIDRs` and pods' addresses. */
export const podRangeMismatch = defineRule({
  id: "pod-range-mismatch",
  action: "deny",
  since: 1,
  rank: 50,
  subjects: ["KubeadmConfig", "CniSettings", "Cluster"],
  about: {
    finds:
      "A podSubnet that disagrees with the CNI's pod ranges, whichever of them is written; a range that leaves out the nodes' blocks; a podSubnet that is dropped while the CNI needs those blocks; and pods whose addresses the CNI did not give out.",
    why: "Flannel does not start on a node whose block is outside its Network, nor the controller manager while a block is outside podSubnet. Calico's operator installs no pool outside podSubnet, or without one. With other CNIs, kube-proxy treats pods outside podSubnet as external clients, and masquerades them.",
    passes:
      "It only warns where the CNI does not require agreement, and on a rewrite that adds nothing to the mismatch.",
    fix: "Give podSubnet and the CNI the same range, which holds every node's block.",
  },
  check(write, context) {
    if (write.subject === "Cluster") return inCluster(context);
    if (write.subject === "CniSettings") {
      return judgeCniWrite(write, context, (change) => [...inCniWrite(change), ...leftUnknown(change, POOLS, context)]);
    }
    return write.operation === "DELETE" ? [] : inKubeadm(write, context);
  },
});

function noteUnknownPools({ cluster, couldNotCheck }: Context): void {
  const network = networkOf(cluster);
  const reason = network.known ? network.value.podsUnknown : network.reason;
  if (reason) couldNotCheck({ subject: CNI_POD_RANGE, reason });
}

function inKubeadm(write: Write<"KubeadmConfig">, context: Context): Problem[] {
  const { cluster, settings } = context;
  const current = layoutOf(cluster, settings);
  const layout = withKubeadm(current, write.object);
  const old = replacedConfig(write, cluster);
  const before = old && withKubeadm(current, old);
  if (layout.pods) noteUnknownPools(context);
  if (operatorLacksPodSubnet(layout)) {
    return [{ ...operatorMakesNoPool(layout), ceiling: before && operatorLacksPodSubnet(before) ? "warn" : undefined }];
  }
  if (!layout.pods) return [...noBlocks(layout), ...podSubnetDropped(layout, before)].slice(0, 1);
  const excess = podRangeExcess(layout);
  const mustPass =
    (before ? podRangeExcess(before).covers(excess) : startsOnEveryNode(layout)) || isUnfamiliar(write.object);
  return [
    ...(excess.isEmpty ? [] : mismatch({ layout, inUse: inUseOf(cluster) }, mustPass)),
    ...blocksLeftOut(layout, before?.pods),
    ...noBlocks(layout),
  ];
}

function inCniWrite(change: CniWrite): Problem[] {
  const { before, layout, inUse } = change;
  if (operatorLacksPodSubnet(layout) && !operatorLacksPodSubnet(before)) return [operatorMakesNoPool(layout)];
  if (!podRangeExcess(before).covers(podRangeExcess(layout))) return mismatch(change, startsOnEveryNode(layout));
  if (!blocksOutsideCni(before).covers(blocksOutsideCni(layout))) return nodesOutsideCni(change);
  if (familyWithoutBlocks(layout) && !familyWithoutBlocks(before)) return noBlocks(layout);
  const existing = new Set(strayPods(before, inUse.pods));
  return podsOutsideCni(
    layout,
    strayPods(layout, inUse.pods).filter((pod) => !existing.has(pod)),
  );
}

/** What the audit of kubeadm-config does not report. */
function inCluster(context: Context): Problem[] {
  const { cluster, settings } = context;
  const layout = layoutOf(cluster, settings);
  if (layout.network) noteUnknownPools(context);
  if (isInsideVcluster(cluster)) return [];
  return [
    ...(layout.kubeadm ? [] : blocksLeftOut(layout, undefined)),
    ...(podRangeExcess(layout).isEmpty ? nodesOutsideCni({ layout, inUse: NOTHING_IN_USE }) : []),
    ...(podAddressesIn(layout).isEmpty ? [] : podsOutsideCni(layout, strayPods(layout, inUseOf(cluster).pods))),
  ];
}

/** The CNI starts on every node there is now, because each has a block inside its range. */
function startsOnEveryNode({ network, podBlocks: { ranges } }: Layout): boolean {
  return network?.pods?.requirement === "contains" && !ranges.isEmpty && network.pods.ranges.covers(ranges);
}

function blocksNamed({ podBlocks }: Layout, ranges: RangeSet): string {
  return listed(
    nodesIn(podBlocks, ranges).map(({ node, written }) => `${node} ${written}`),
    MAX_NAMED_NODES,
  );
}

function mismatch(situation: Situation, mustPass: boolean): Problem[] {
  const { pods: range, network } = situation.layout;
  if (!range || !network?.pods) return [];
  const { name, pods } = network;
  const pools = poolsToCompare(pods);
  const messages = {
    contains: `The pod range ${range.ranges} is not inside ${pools}, the network of ${name}, which does not start on a node whose block lies outside.`,
    within: `${name}'s pool ${pools} is not inside the pod range ${range.ranges}, so its operator will not install it.`,
    nothing: `${name} gives pods addresses from ${pools}, which is not inside the pod range ${range.ranges}. Wherever it runs, kube-proxy treats pods outside that range as external clients.`,
  };
  return [
    {
      proof: "proven",
      ceiling: mustPass || !pods.requirement ? "warn" : undefined,
      message: messages[pods.requirement ?? "nothing"],
      ...compared({ kubeadm: range, [name]: { ranges: pools, source: pods.source } }),
      fix: waysToAgree(range, pods, situation),
      field: range.field,
    },
  ];
}

function waysToAgree(range: RangeSetting, pods: PodRanges, situation: Situation): string {
  const shared = new RangeSet(range.blocks.filter(({ family }) => pods.ranges.families.includes(family)));
  const isFixed = (layout: Layout): boolean => podRangeExcess(layout).isEmpty && blocksOutsidePodRange(layout).isEmpty;
  const ways = [moveCniPods(pods, shared), movePodRange(range, poolsToCompare(pods))].flatMap(
    (move) => safeMove([move], { ...situation, isFixed })?.instruction ?? [],
  );
  return sentence(
    ways.join(", or ") ||
      `give ${range.name} one range that holds every pool of the CNI and every node's block, and overlaps nothing`,
  );
}

function blocksLeftOut(layout: Layout, previous: RangeSetting | undefined): Problem[] {
  const { pods: range, kubeadm } = layout;
  const leftOut = blocksOutsidePodRange(layout);
  if (!range || leftOut.isEmpty) return [];
  const canKeep = previous && blocksOutsidePodRange({ ...layout, pods: previous }).isEmpty;
  return [
    {
      proof: "proven",
      ceiling: "warn",
      message: `The pod range ${range.ranges} leaves out blocks that nodes have. The controller manager does not start with such a range${kubeadm ? ", and the next upgrade gives it this one" : ""}.`,
      evidence: [`pod range ${range.ranges} (${range.source})`, `left out: ${blocksNamed(layout, leftOut)}`],
      fix: canKeep
        ? `Set ${range.name} to ${previous.value}.`
        : `Give ${range.name} the range that those blocks came from, or ${REJOIN}.`,
      object: range.object,
      field: range.field,
    },
  ];
}

function hasNoPodSubnet({ kubeadm }: Layout): boolean {
  return kubeadm !== undefined && !kubeadm.unfamiliar && !kubeadm.networking.podSubnet;
}

function operatorLacksPodSubnet(layout: Layout): boolean {
  return hasNoPodSubnet(layout) && layout.network?.needsPodSubnet !== undefined;
}

/** A problem that setting `podSubnet` fixes. */
function withoutPodSubnet({ network }: Layout, consequence: string): Omit<Problem, "proof"> {
  const pools = network?.pods && poolsToCompare(network.pods);
  const value = pools && isOnePerFamily(pools.cidrs()) ? pools : "a range that holds every pool";
  return {
    message: `podSubnet is not set, so ${consequence}.`,
    ...compared({ [network?.name ?? ""]: network?.pods }),
    fix: `Set networking.podSubnet to ${value}.`,
    field: [...IN_KUBEADM_CONFIG, "networking"],
  };
}

function operatorMakesNoPool(layout: Layout): Problem {
  return {
    proof: "proven",
    ...withoutPodSubnet(layout, `${layout.network?.needsPodSubnet} makes no pool, and pods get no address`),
  };
}

/** The nodes keep their blocks, so nothing shows until one joins after the next upgrade. */
function podSubnetDropped(layout: Layout, before: Layout | undefined): Problem[] {
  const { network } = layout;
  if (!before?.pods || !hasNoPodSubnet(layout) || !network || network.ownIpam) return [];
  const consequence = `after the next upgrade new nodes get no pod block, which ${network.name} needs`;
  const fix = `Keep networking.podSubnet: ${before.pods.value}.`;
  return [{ proof: "proven", ceiling: "warn", ...withoutPodSubnet(layout, consequence), fix }];
}

/** An IP family in which the CNI needs each node to have a block, and kubeadm gives none. */
function familyWithoutBlocks(layout: Layout): Family | undefined {
  const { kubeadm, pods, network, podBlocks } = layout;
  if (network?.pods?.requirement !== "contains" || !(hasNoPodSubnet(layout) || (kubeadm && pods))) return undefined;
  const given = [...(pods?.ranges.families ?? []), ...podBlocks.ranges.families];
  return network.pods.ranges.families.find((family) => !given.includes(family));
}

/** Only suspected: the nodes may be given their blocks by hand. */
function noBlocks(layout: Layout): Problem[] {
  const { pods: range, network } = layout;
  const family = familyWithoutBlocks(layout);
  if (!family || !network) return [];
  const effect = `${network.name} does not start on a node without one`;
  if (!range) return [{ proof: "suspected", ...withoutPodSubnet(layout, `nodes get no pod block, and ${effect}`) }];
  return [
    {
      proof: "suspected",
      message: `The pod range ${range.ranges} has no ${family} addresses, so nodes get no ${family} block, and ${effect}.`,
      ...compared({ kubeadm: range, [network.name]: network.pods }),
      fix: `Give ${range.name} and ${network.name} the same IP families.`,
      field: range.field,
    },
  ];
}

function nodesOutsideCni(situation: Situation): Problem[] {
  const { layout } = situation;
  const outside = blocksOutsideCni(layout);
  if (!layout.network?.pods || outside.isEmpty) return [];
  const { name, pods } = layout.network;
  const options = layout.pods ? [moveCniPods(pods, layout.pods.ranges)] : [];
  const move = safeMove(options, { ...situation, isFixed: (after) => blocksOutsideCni(after).isEmpty });
  return [
    {
      proof: "proven",
      message: `${name} does not start on a node whose pod block lies outside its network ${pods.ranges}.`,
      evidence: [`network ${pods.ranges} (${pods.source})`, `outside: ${blocksNamed(layout, outside)}`],
      fix: sentence(
        move?.instruction ?? `give ${name} the range that the controller manager has as --cluster-cidr, or ${REJOIN}`,
      ),
    },
  ];
}

/** Only suspected: a pod may have been given another network on purpose. */
function podsOutsideCni({ network }: Layout, stray: readonly Holder[]): Problem[] {
  if (!network?.pods || stray.length === 0) return [];
  const { name, pods } = network;
  return [
    {
      proof: "suspected",
      message: `Pods have addresses outside ${pods.ranges}, the pod range of ${name}, so other nodes have no route to them.`,
      evidence: [`pod range ${pods.ranges} (${pods.source})`, `pods such as ${named(stray)}`],
      fix: `Restart those pods' workloads. If they still get such addresses, move any former CNI's configuration out of /etc/cni/net.d on their nodes.`,
    },
  ];
}
