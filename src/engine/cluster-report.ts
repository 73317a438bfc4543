import { nameOfCaller, type RegisteredCaller } from "../calls/registered-callers.ts";
import { isOutage } from "../health/health.ts";
import { type NamespaceDeletion, namespaceDeletions } from "../health/stuck-namespaces.ts";
import type { ClusterView, SyncState } from "../kube/resource.ts";
import type { Policy } from "../policy/policy.ts";
import type { Unknown } from "../util/fact.ts";
import { groupBy } from "../util/group-by.ts";
import { listed } from "../util/text/phrases.ts";
import { type Assessment, assess } from "./assess.ts";
import { type Overview, overviewOf } from "./overview.ts";
import { RESOURCES } from "./resources.ts";

const MAX_LISTED_SUBJECTS = 8;

/** Which cluster a report is about. A dump may not tell its context or version. */
export interface ClusterInfo {
  readonly context?: string | undefined;
  readonly version?: string | undefined;
  /** Milliseconds since the epoch. */
  readonly time: number;
}

export interface ClusterReport extends Assessment {
  readonly cluster: ClusterInfo;
  /** Whether requests fail, whatever the policy does about that. */
  readonly outage?: boolean;
  readonly overview?: Overview;
  readonly stuckNamespaces?: readonly NamespaceDeletion[] | undefined;
}

/** A cluster as a command found it, live or in a file. */
export interface FoundCluster {
  readonly cluster: ClusterView;
  readonly policy: Policy;
  readonly info: ClusterInfo;
  /** What reading and probing it left unchecked. */
  readonly unknown: readonly Unknown[];
}

/** `doctor`'s report: the cluster at a glance, and all that is wrong with it. */
export function clusterReport({ cluster, policy, info, unknown }: FoundCluster): ClusterReport {
  const judgement = assess({ cluster, policy, now: info.time });
  return {
    ...judgement,
    unknown: groupByReason([...unknown, ...unreadableResources(cluster), ...judgement.unknown]),
    cluster: info,
    overview: overviewOf(cluster, policy, judgement.findings),
    outage: isOutage(judgement.health),
    stuckNamespaces: namespaceDeletions(cluster, judgement.health, info.time).filter(({ isStuck }) => isStuck),
  };
}

/** `why`'s report, on these webhooks alone. */
export function webhookReport(
  { cluster, policy, info, unknown }: FoundCluster,
  callers: readonly RegisteredCaller[],
): ClusterReport {
  const assessment = assess({ cluster, policy, now: info.time }, callers);
  // A webhook without findings may still not work.
  const untold = assessment.health
    .filter(({ state }) => state === "reachable" || state === "unknown")
    .map(({ caller, callResult }) => ({
      subject: `a real call to ${nameOfCaller(caller)}`,
      reason: callResult?.message ?? "none was made",
    }));
  const inDoubt =
    untold.length > 0 ||
    assessment.health.some(({ state, faults }) => state === "suspected" || faults[0]?.cause === "unknown");
  const unreadable = inDoubt ? unreadableResources(cluster) : [];
  return {
    ...assessment,
    unknown: groupByReason([...unknown, ...untold, ...unreadable, ...assessment.unknown]),
    cluster: info,
  };
}

/** A reason that does not name its resource is given once for all that share it. */
const SHARED_REASONS: Partial<Record<SyncState, string>> = {
  forbidden: "these credentials may not read them",
  "not-saved": "the saved snapshot does not hold them",
};

function unreadableResources(cluster: ClusterView): Unknown[] {
  return RESOURCES.flatMap((resource) => {
    const reason = SHARED_REASONS[cluster.syncState(resource)] ?? cluster.syncError(resource);
    return reason ? { subject: resource.id, reason } : [];
  });
}

/** One entry for each reason, listing the subjects that it affects. */
export function groupByReason(unknown: readonly Unknown[]): Unknown[] {
  return groupBy(unknown, ({ reason }) => reason).map((group) => ({
    subject: listed([...new Set(group.map(({ subject }) => subject))], MAX_LISTED_SUBJECTS),
    reason: group[0].reason,
  }));
}
