import { forWording } from "../kube/cache/views.ts";
import { keyOf } from "../kube/metadata.ts";
import type { ClusterView } from "../kube/resource.ts";
import { clusterIPsOf, type Service } from "../kube/services.ts";
import { allocatorOf } from "../network/allocator.ts";
import { offerFor, plannedOffers } from "../network/free-addresses.ts";
import { perPolicy } from "../network/per-policy.ts";
import { limitOn, type Routed, routedOf } from "../network/routing.ts";
import {
  describeTenant,
  isInsideVcluster,
  isRangeProbe,
  isRecreated,
  tenantNodeOf,
  tenantRef,
} from "../network/vcluster.ts";
import { type Address, type Family, formatAddress } from "../util/net/address.ts";
import type { RangeSet } from "../util/net/range-set.ts";
import { isEssential, isExcusedPick, isReturning, mustBeCreated, realAddresses } from "./ranges/assignment.ts";
import { widening } from "./ranges/safe-fixes.ts";
import { compared, ofFamily, ROUTED_RANGE, routedRange, sentence } from "./ranges/wording.ts";
import { type Context, defineRule, type Problem } from "./rule.ts";
import type { Write } from "./write.ts";

/**
 * A ClusterIP must lie in a range that the CNI routes, or the host network cannot reach it.
 * Reads `spec.type`, `spec.clusterIP`, `spec.clusterIPs` and the labels and annotations of vcluster and of the guard.
 */
export const serviceIpUnrouted = defineRule({
  id: "service-ip-unrouted",
  action: "deny",
  since: 1,
  rank: 70,
  subjects: ["Service"],
  about: {
    finds: "A ClusterIP outside the ranges that the CNI routes for its family.",
    why: "Such a Service can work from pods while the apiserver, which lives on the host network, cannot reach it. A webhook behind it then times out on every call.",
    passes:
      "Headless and ExternalName Services, deletions, any update that keeps the address, default/kubernetes, kube-system/kube-dns, vcluster's range probes, and everything while the routed range is unknown. These only draw a warning: a Service whose name was deleted in the last ten minutes, one that vcluster's syncer makes unattended, and, unless `allocation` is `apiserver`, an address that the apiserver picked.",
    fix: "Give the Service the free routed address that the finding offers, or name no address and let the guard pick one. `reachguard fix` moves the Services that exist already. For good, make the CNI route the whole range that the apiserver allocates from.",
  },
  check(write, context) {
    if (write.operation === "DELETE") return [];
    return realAddresses(write, context.cluster).flatMap((address) => {
      const routed = routedOf(context.cluster, address.family, context.settings.routedServiceCIDRs);
      if (!routed.known) context.couldNotCheck({ subject: ROUTED_RANGE, reason: routed.reason });
      if (!routed.known || routed.value === "any") return [];
      if (routed.value.ranges.contains(address)) return notYetRouted(write, address, routed.value);
      if (isRangeProbe(write.object)) return [];
      const limit = routed.value;
      const ceiling = ceilingOf(write, address, limit, context);
      return { ...forWording(context.cluster, () => unrouted(write, address, limit, context)), ceiling };
    });
  },
});

function isKept({ old }: Write<"Service">, { family, value }: Address): boolean {
  return old !== undefined && clusterIPsOf(old).some((each) => each.family === family && each.value === value);
}

function fieldOf({ spec }: Service, { family }: Address): (string | number)[] {
  const index = spec.clusterIPs.findIndex((each) => each.includes(":") === (family === "IPv6"));
  return index > 0 || !spec.clusterIP ? ["spec", "clusterIPs", index] : ["spec", "clusterIP"];
}

function notYetRouted(write: Write<"Service">, address: Address, routed: Routed): Problem[] {
  const { outdatedHosts } = routed;
  if (!outdatedHosts || outdatedHosts.ranges.contains(address) || isRangeProbe(write.object)) return [];
  return [
    {
      proof: "suspected",
      ceiling: isKept(write, address) ? "audit" : "warn",
      message: `ClusterIP ${formatAddress(address)} is not routed on every host yet. ${routed.effect}`,
      ...compared({ configured: routed, routed: ofFamily(outdatedHosts, address.family) }),
      fix: sentence(outdatedHosts.fix),
      field: fieldOf(write.object, address),
    },
  ];
}

function unrouted(write: Write<"Service">, address: Address, routed: Routed, context: Context): Problem {
  const { evidence, figure, lastingFix, allocatable } = sharedDetails(
    context.cluster,
    context.settings.routedServiceCIDRs,
  )[address.family];
  const tenant = tenantRef(write.object);
  const owner = tenant ? describeTenant(tenant) : tenantNodeOf(write.object);
  const whose = owner ? ` of ${owner}` : "";
  const effect = owner || isInsideVcluster(context.cluster) ? onHostOnly(routed) : routed.effect;
  const fix = immediateFix(write, context);
  const lasting = allocatable?.contains(address) ? lastingFix : undefined;
  return {
    proof: "proven",
    message: `ClusterIP ${formatAddress(address)}${whose} is outside ${routedRange(routed)}. ${effect}`,
    evidence,
    figure,
    fix: fix ?? lasting ?? `Free an address in ${routed.ranges} for it.`,
    lastingFix: fix && lasting,
    field: fieldOf(write.object, address),
  };
}

/** A tenant would take "the apiserver" for their own, which is a pod, and reaches whatever pods do. */
function onHostOnly({ effect }: Routed): string {
  return effect.replace(/\b(the) apiserver\b/i, "$1 host cluster's apiserver");
}

function ceilingOf(write: Write<"Service">, address: Address, routed: Routed, context: Context): Problem["ceiling"] {
  if (isKept(write, address)) return "audit";
  if (routed.binding === "half" || isInsideVcluster(context.cluster)) return "warn";
  const excused =
    mustBeCreated(write) ||
    isExcusedPick(write, address, context.settings) ||
    isReturning(write, address, context.cluster);
  return excused ? "warn" : undefined;
}

/** The part of a finding that is the same for every Service of a family. */
interface SharedDetails extends Pick<Problem, "evidence" | "figure" | "lastingFix"> {
  readonly allocatable?: RangeSet;
}

function sharedDetailsOf(cluster: ClusterView, family: Family, declared: RangeSet | undefined): SharedDetails {
  const routed = limitOn(cluster, family, declared);
  const allocator = allocatorOf(cluster);
  if (!routed || !allocator.known) return compared({ routed });
  const { ranges } = allocator.value;
  const rangeFix = widening(cluster, routed, ranges) ?? `have the apiserver allocate only from within ${routed.ranges}`;
  return {
    ...compared({ allocated: ofFamily(allocator.value, family), routed }),
    allocatable: ranges,
    lastingFix: sentence(rangeFix),
  };
}

const sharedDetails = perPolicy((cluster, declared) => ({
  IPv4: sharedDetailsOf(cluster, "IPv4", declared),
  IPv6: sharedDetailsOf(cluster, "IPv6", declared),
}));

/** The Service's addresses with each unrouted one replaced, or nothing if there is none to offer. */
function replacements({ object, via }: Write<"Service">, { cluster, settings }: Context): string[] | undefined {
  const declared = settings.routedServiceCIDRs;
  const key = keyOf(object);
  const planned = via === "file" || via === "audit" ? plannedOffers(cluster, declared) : undefined;
  const addresses = clusterIPsOf(object).map((address) => {
    const { family } = address;
    if (limitOn(cluster, family, declared)?.ranges.contains(address) !== false) return address;
    return planned?.get(`${key} ${family}`) ?? offerFor(cluster, key, family, declared);
  });
  return addresses.every((address) => address !== undefined) ? addresses.map(formatAddress) : undefined;
}

const TURN_ON_ALLOCATION = "turn on `allocation: routed`";
const ASK_THE_HOST = `ask the host cluster's administrator to ${TURN_ON_ALLOCATION}`;

function immediateFix(write: Write<"Service">, context: Context): string | undefined {
  const { object, operation } = write;
  const { cluster, settings } = context;
  if (isInsideVcluster(cluster)) return sentence(`${ASK_THE_HOST}, then create the Service again`);
  const addresses = isEssential(object) ? undefined : replacements(write, context);
  if (!addresses) return undefined;
  const first = context.fateOfUnaddressed() === "steered" ? "" : `${TURN_ON_ALLOCATION}, then `;
  if (tenantNodeOf(object)) return sentence(`${first}delete this Service, and vcluster makes it again`);
  const setting = settingOf(addresses, write);
  const exists = operation === "AUDIT" || clusterIPsOf(object).every((address) => isKept(write, address));
  const tenant = tenantRef(object);
  // Only the host's administrator sees these, and the syncer would undo a change to the copy.
  if (tenant && (exists || isRecreated(object))) {
    return sentence(`${first}have the tenant delete ${describeTenant(tenant)} and create it again with no address`);
  }
  const isAdmitted = clusterIPsOf(object).some(
    (address) => isExcusedPick(write, address, settings) || isReturning(write, address, cluster),
  );
  if (operation === "AUDIT")
    return `Recreate the Service with ${setting}. \`reachguard fix\` prints a plan for that, which keeps the objects that it owns.`;
  if (exists || isAdmitted)
    return `Recreate the Service with ${setting}. \`reachguard fix\` keeps the objects that it owns.`;
  return `Set ${setting}, or ${otherFix(write, context)}.`;
}

function otherFix({ object, via }: Write<"Service">, { settings }: Context): string {
  if (settings.allocation !== "apiserver") return "name no address: an enforcing guard picks a routed one";
  return `${via === "file" ? "name no address and " : ""}${tenantRef(object) ? ASK_THE_HOST : TURN_ON_ALLOCATION}`;
}

/** The apiserver fills in `clusterIPs` from `clusterIP`, but whoever writes both must keep them consistent. */
function settingOf(addresses: readonly string[], { object: { spec }, via }: Write<"Service">): string {
  const [first, list] = [`spec.clusterIP: ${addresses[0]}`, `spec.clusterIPs: [${addresses.join(", ")}]`];
  if (addresses.length > 1) return `${list} (free)${addresses[0] === spec.clusterIP ? "" : ` and ${first}`}`;
  return `${first} (free)${via === "file" && spec.clusterIPs.length > 0 ? ` and ${list}` : ""}`;
}
