import type { RegisteredCaller } from "../calls/registered-callers.ts";
import { assess } from "../engine/assess.ts";
import { RESOURCES } from "../engine/resources.ts";
import { isOutage } from "../health/health.ts";
import type { ClusterView, SyncState } from "../kube/resource.ts";
import type { Policy } from "../policy/policy.ts";
import type { Unknown } from "../util/fact.ts";
import { groupBy } from "../util/group-by.ts";
import { listed } from "../util/text/phrases.ts";
import { type Answer, answersOf } from "./answers.ts";
import { nameOfCaller } from "./outage.ts";
import { overviewOf } from "./overview.ts";
import type { ClusterInfo, Report } from "./report.ts";

const MAX_LISTED_SUBJECTS = 8;

/** A cluster as a command found it, live or in a file. */
export interface FoundCluster {
  readonly cluster: ClusterView;
  readonly policy: Policy;
  readonly info: ClusterInfo;
  /** What reading and probing it left unchecked. */
  readonly unknown: readonly Unknown[];
}

/** `doctor`'s report: the cluster at a glance, and all that is wrong with it. */
export function clusterReport({ cluster, policy, info, unknown }: FoundCluster): Report {
  const judgement = assess({ cluster, policy, now: info.time });
  return {
    ...judgement,
    unknown: groupByReason([...unknown, ...unreadableResources(cluster), ...judgement.unknown]),
    cluster: info,
    overview: overviewOf(cluster, policy, judgement.health),
    outage: isOutage(judgement.health),
  };
}

/** `why`'s report, on these webhooks alone. `kubectlFlags` go into the commands that it prints. */
export function webhookReport(
  { cluster, policy, info, unknown }: FoundCluster,
  callers: readonly RegisteredCaller[],
  kubectlFlags: readonly string[],
): Report & { readonly answers: readonly Answer[] } {
  const assessment = assess({ cluster, policy, now: info.time }, callers);
  const answers = answersOf(assessment, kubectlFlags);
  // The JSON has no answers, so it must say here that a webhook without findings may still not work.
  const untold = assessment.health
    .filter(({ state }) => state === "reachable" || state === "unknown")
    .map(({ caller, callResult }) => ({
      subject: `a real call to ${nameOfCaller(caller)}`,
      reason: callResult?.message ?? "none was made",
    }));
  const inDoubt = answers.some(({ verdict, fault }) => verdict.status === "unknown" || fault?.cause === "unknown");
  const unreadable = inDoubt ? unreadableResources(cluster) : [];
  return {
    findings: assessment.findings,
    crashes: assessment.crashes,
    health: assessment.health,
    unknown: groupByReason([...unknown, ...untold, ...unreadable, ...assessment.unknown]),
    cluster: info,
    answers,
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
function groupByReason(unknown: readonly Unknown[]): Unknown[] {
  return groupBy(unknown, ({ reason }) => reason).map((group) => ({
    subject: listed([...new Set(group.map(({ subject }) => subject))], MAX_LISTED_SUBJECTS),
    reason: group[0].reason,
  }));
}
