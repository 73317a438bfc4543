import { bundleExpiryOf } from "../health/checks/ca-bundle.ts";
import type { CallerHealth } from "../health/health.ts";
import { timeOf } from "../kube/metadata.ts";
import { isPaused, REACHABILITY, reachabilities } from "../kube/reachability.ts";
import type { ClusterView } from "../kube/resource.ts";
import { unroutedShareOf } from "../network/allocator.ts";
import { isMapping } from "../util/decode.ts";
import { FAMILIES } from "../util/net/address.ts";
import type { FoundCluster } from "./cluster-report.ts";

/** What a cluster's row shows in a report on several, besides its findings and its webhooks' health. */
export interface Posture {
  /** Whether every address that a Service may be given is routed. */
  readonly ranges: "routed" | "mismatched" | "unknown";
  /** `stale`: one is installed, but has published nothing lately. */
  readonly guard: "enforcing" | "not enforcing" | "paused" | "stale" | "none" | "unknown";
  /** The first end of a caBundle, or of a served certificate that a probe saw. */
  readonly certificateExpiry: number | undefined;
}

export function postureOf({ cluster, policy, info }: FoundCluster, health: readonly CallerHealth[]): Posture {
  const shareOf = (family?: (typeof FAMILIES)[number]) =>
    unroutedShareOf(cluster, policy.settings.routedServiceCIDRs, family);
  const isMismatched = FAMILIES.map(shareOf).some((share) => share.known && share.value.fraction > 0);
  const expiries = health
    .flatMap(({ caller: { caBundle }, probeResult }) => [
      caBundle && bundleExpiryOf(caBundle),
      probeResult?.served?.until,
    ])
    .filter((time): time is number => Number.isFinite(time));
  return {
    ranges: isMismatched ? "mismatched" : shareOf().known ? "routed" : "unknown",
    guard: guardOf(cluster, info.time),
    certificateExpiry: expiries.length > 0 ? Math.min(...expiries) : undefined,
  };
}

function guardOf(cluster: ClusterView, now: number): Posture["guard"] {
  const reachability = cluster.get(reachabilities, REACHABILITY);
  if (!reachability) return cluster.complete(reachabilities) ? "none" : "unknown";
  const { validUntil, conditions } = reachability.status;
  if (now > (timeOf(String(validUntil)) ?? 0)) return "stale";
  if (isPaused(reachability)) return "paused";
  const enforces = [conditions]
    .flat()
    .some((each) => isMapping(each) && each.type === "Enforcing" && each.status === "True");
  return enforces ? "enforcing" : "not enforcing";
}
