import { forWording } from "../kube/cache/views.ts";
import { allocatorOf, shareOf } from "../network/allocator.ts";
import type { RangeSetting } from "../network/range-settings.ts";
import { familyOf, limitOn, type Routed } from "../network/routing.ts";
import { isInsideVcluster } from "../network/vcluster.ts";
import type { Family } from "../util/net/address.ts";
import { RangeSet } from "../util/net/range-set.ts";
import { counted } from "../util/text/phrases.ts";
import { type CniWrite, judgeCniWrite, leftUnknown, ROUTED } from "./ranges/cni-write.ts";
import { routedIn, unroutedIn, unroutedServices } from "./ranges/faults.ts";
import { countOf, type Holder, inUseOf, named } from "./ranges/in-use.ts";
import { allocatedIn, isAdded, type Layout, layoutOf, withKubeadm, withServiceRange } from "./ranges/layout.ts";
import { moveServiceRange } from "./ranges/moves.ts";
import { existingProblemCeiling, type RangeSubject, type RangeWrite, rangeWriteOf } from "./ranges/range-write.ts";
import { overlapsIn } from "./ranges/regions.ts";
import { type Situation, safeMove, safeWidening } from "./ranges/safe-fixes.ts";
import { unassignedAddress } from "./ranges/unassigned-address.ts";
import { checkedLimit, noteUnknowns } from "./ranges/unknowns.ts";
import { compared, ofFamily, routedRange, sentence } from "./ranges/wording.ts";
import { type Context, defineRule, type Problem } from "./rule.ts";
import type { Write } from "./write.ts";

/** The fix where no one change is safe. */
const AGREE = "give the apiserver and the CNI one Service range that holds every ClusterIP in use and overlaps nothing";

/**
 * The range that the apiserver allocates from must lie inside what the CNI routes.
 * Reads kubeadm's Service range, a ServiceCIDR's `spec.cidrs`, the apiserver's flag, and a Service's IP families.
 */
export const serviceRangeUnrouted = defineRule({
  id: "service-range-unrouted",
  action: "deny",
  since: 1,
  rank: 20,
  subjects: ["KubeadmConfig", "ServiceCIDR", "ApiserverPod", "CniSettings", "Service", "Cluster"],
  about: {
    finds:
      "A Service range, in kubeadm-config, a ServiceCIDR or the apiserver's flag, that is wider than what the CNI routes, and a write to the CNI's own settings that routes less of it. On a dry run or in a file, it also warns of a Service that leaves its address to such a range, unless the guard will pick one for it.",
    why: "The apiserver picks ClusterIPs at random from its whole range, so some Services get an address that it cannot reach itself.",
    passes:
      "A write that adds no unrouted address, such as an upgrade's rewrite, a narrower Service range or a wider routed one; the ServiceCIDR `kubernetes`; a newer kubeadm API version; deletions. It only warns where the CNI uses its range only for some features, such as NetworkPolicy, and where kube-proxy runs beside OVN-Kubernetes.",
    fix: "Make the two ranges the same. On a running cluster it is easier to widen the CNI's than to narrow the apiserver's.",
  },
  check(write, context) {
    if (write.subject === "Cluster") return [...noteUnknowns(context), ...agentsOlderThanSettings(context)];
    if (write.subject === "Service") return unassignedAddress(write, context);
    if (write.subject === "CniSettings") {
      return judgeCniWrite(write, context, (change) => [
        ...inCniWrite(change),
        ...familiesLeftOut(change),
        ...leftUnknown(change, ROUTED, context),
      ]);
    }
    const written = rangeWriteOf(write, context.cluster);
    const change = written && write.operation === "AUDIT" ? inEffect(written, context) : written;
    if (!change) return [];
    return change.range.ranges.families.flatMap((family) => {
      const routed = checkedLimit(family, context);
      return routed ? inRangeWrite(write, change, routed, context) : [];
    });
  },
});

/** One range is often written in three places. An audit reports it where the apiserver takes it from. */
function inEffect(change: RangeWrite, { cluster }: Context): RangeWrite | undefined {
  const allocator = allocatorOf(cluster);
  const { kind, name } = change.range.object;
  const range =
    allocator.known && allocator.value.settings.find(({ object }) => object.kind === kind && object.name === name);
  return range ? { ...change, range } : undefined;
}

function unroutedRange(
  range: RangeSetting,
  routed: Routed,
): Pick<Problem, "proof" | "message" | "evidence" | "figure"> {
  const allocated = ofFamily(range, familyOf(routed));
  const share = shareOf(allocated.ranges.subtract(routed.ranges).size, allocated.ranges.size).words;
  return {
    proof: "proven",
    message: `The Service range ${allocated.ranges} is not inside ${routedRange(routed)}: ${share} addresses in it lie outside. ${effectOnMany(routed)}`,
    ...compared({ allocated, routed }),
  };
}

function effectOnMany({ effect }: Routed): string {
  return effect.replace(/\bit\b/, "them");
}

function situationAfter(write: Write<RangeSubject>, range: RangeSetting, { cluster, settings }: Context): Situation {
  const current = layoutOf(cluster, settings);
  const layout = write.subject === "KubeadmConfig" ? withKubeadm(current, write.object) : current;
  return { layout: withServiceRange(layout, range), inUse: inUseOf(cluster) };
}

function inRangeWrite(write: Write<RangeSubject>, change: RangeWrite, routed: Routed, context: Context): Problem[] {
  const { range, before, mustPass } = change;
  const outside = range.ranges.only(familyOf(routed)).subtract(routed.ranges);
  if (outside.isEmpty) return notYetRouted(range, familyOf(routed), routed);
  const isExisting = before.covers(outside);
  const onlyWarn = mustPass || routed.binding === "half" || isInsideVcluster(context.cluster);
  const situation = forWording(context.cluster, () => situationAfter(write, range, context));
  return [
    {
      ...unroutedRange(range, routed),
      ceiling: isExisting ? existingProblemCeiling(write) : onlyWarn ? "warn" : undefined,
      ...(isExisting || write.operation === "AUDIT"
        ? fixesOfExisting(range, routed, situation, context)
        : { fix: fixOfNew(range, routed, situation) }),
      field: range.field,
    },
  ];
}

/** Only addresses that were routed before count, so a widening that does not go far enough passes. */
function inCniWrite(change: CniWrite): Problem[] {
  const { before, layout, inUse } = change;
  const lost = unroutedIn(layout).subtract(unroutedIn(before));
  const existing = new Set(unroutedServices(before, inUse.services));
  const cutOff = unroutedServices(layout, inUse.services).filter((service) => !existing.has(service));
  // The CNI cannot start with its old ranges, so this write may be the repair.
  const endsRefusal = refusesToStart(before) && !refusesToStart(layout) && cutOff.length === 0;
  return layout.routed.flatMap((routed): Problem[] => {
    const family = familyOf(routed);
    const range = layout.services.find(({ ranges }) => !ranges.only(family).intersect(lost).isEmpty);
    const services = cutOff.filter(({ address }) => address.family === family);
    if (!range && services.length === 0) return [];
    const problem = range ? unroutedRange(range, routed) : unroutedInUse(services, routed);
    const widen = [allocatedIn(layout), routedIn(before)]
      .map((wanted) => safeWidening(routed, wanted.only(family), change))
      .find(Boolean);
    return [
      {
        ...problem,
        ceiling: routed.binding === "half" || endsRefusal ? "warn" : undefined,
        evidence: [...problem.evidence, ...(services.length > 0 ? [`no longer routed: ${named(services)}`] : [])],
        fix: sentence(widen ?? AGREE),
      },
    ];
  });
}

/** The IP families in which the apiserver allocates, and for which the CNI has no Service range at all. */
function familiesWithoutRoute(layout: Layout): Family[] {
  const { families } = routedIn(layout);
  return families.length > 0 ? allocatedIn(layout).families.filter((family) => !families.includes(family)) : [];
}

/** Only suspected: this is also a step of a change from dual stack to one family. */
function familiesLeftOut(change: CniWrite): Problem[] {
  const { before, layout } = change;
  const family = familiesWithoutRoute(layout).find((each) => !familiesWithoutRoute(before).includes(each));
  const [routed] = layout.routed;
  const range = family && layout.services.find(({ ranges }) => ranges.families.includes(family));
  if (!family || !routed || !range) return [];
  return [
    {
      proof: "suspected",
      message: `The apiserver gives out ${family} ClusterIPs, but ${routed.router} has no ${family} Service range.`,
      ...compared({ allocated: range, routed }),
      fix: sentence(safeWidening(routed, allocatedIn(layout), change) ?? AGREE),
    },
  ];
}

function refusesToStart(layout: Layout): boolean {
  return overlapsIn(layout).some(({ impact }) => impact === "refusal");
}

function unroutedInUse(services: readonly Holder[], routed: Routed): ReturnType<typeof unroutedRange> {
  return {
    proof: "proven",
    message: `The addresses of ${counted(countOf(services), "Service")} in use lie outside ${routedRange(routed)}. ${effectOnMany(routed)}`,
    ...compared({ routed }),
  };
}

function agentsOlderThanSettings({ cluster, settings }: Context): Problem[] {
  const routed =
    limitOn(cluster, "IPv4", settings.routedServiceCIDRs) ?? limitOn(cluster, "IPv6", settings.routedServiceCIDRs);
  if (!routed?.staleAgents) return [];
  return [
    {
      proof: "suspected",
      message: `${routed.router} is set to route ${routed.ranges}, but its pods are older than their settings, so hosts may still route an earlier range.`,
      evidence: [routed.staleAgents.evidence],
      fix: sentence(routed.staleAgents.fix),
    },
  ];
}

function notYetRouted(range: RangeSetting, family: Family, { outdatedHosts }: Routed): Problem[] {
  const allocated = ofFamily(range, family);
  if (!outdatedHosts || outdatedHosts.ranges.covers(allocated.ranges)) return [];
  return [
    {
      proof: "suspected",
      message: `The CNI is set to route the Service range ${allocated.ranges}, but not every host routes all of it yet.`,
      ...compared({ allocated, routed: ofFamily(outdatedHosts, family) }),
      fix: sentence(outdatedHosts.fix),
      field: range.field,
    },
  ];
}

/** Cuts each family of the setting to a block that is routed and not reserved: within itself if that is safe, or else elsewhere. */
function narrowing(range: RangeSetting, situation: Situation): string | undefined {
  const { layout } = situation;
  const unrouted = unroutedIn({ ...layout, services: [range] });
  const routed = new RangeSet(routedIn(layout).spans.filter(({ family }) => unrouted.families.includes(family)));
  const available = routed.subtract(new RangeSet(layout.network?.reserved.flatMap(({ ranges }) => ranges.spans)));
  const options = [available.intersect(range.ranges), available].map((wanted) =>
    moveServiceRange(layout, range, wanted),
  );
  const isFixed = (after: Layout): boolean => unroutedIn(after).intersect(unrouted).isEmpty;
  return safeMove(options, { ...situation, isFixed })?.instruction;
}

function fixOfNew(range: RangeSetting, routed: Routed, situation: Situation): string {
  const widen = safeWidening(routed, isAdded(range) ? allocatedIn(situation.layout) : range.ranges, situation);
  const narrow = isAdded(range) ? `keep spec.cidrs within ${routed.ranges}` : narrowing(range, situation);
  return sentence([narrow, widen && `first ${widen}`].filter(Boolean).join(", or ") || AGREE);
}

function fixesOfExisting(
  range: RangeSetting,
  routed: Routed,
  situation: Situation,
  context: Context,
): Pick<Problem, "fix" | "lastingFix"> {
  const { layout } = situation;
  const widen = safeWidening(routed, isAdded(range) ? allocatedIn(layout) : range.ranges, situation);
  if (isAdded(range)) return { fix: sentence(`delete this ServiceCIDR${widen ? `, or first ${widen}` : ""}`) };
  const lastingFix = sentence(
    widen ?? narrowing(range, { ...situation, layout: { ...layout, running: range } }) ?? AGREE,
  );
  const canAllocateRouted =
    context.fateOfUnaddressed() !== "steered" &&
    routed.binding === "full" &&
    !routed.ranges.intersect(range.ranges).isEmpty;
  return canAllocateRouted
    ? { fix: "Turn on `allocation: routed`, which gives new Services routed addresses.", lastingFix }
    : { fix: lastingFix };
}
