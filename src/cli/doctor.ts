import { audit } from "../engine/audit.ts";
import { combine } from "../engine/judge.ts";
import { webhookConfigurations } from "../kube/webhooks.ts";
import { type Examination, examine } from "../probe/examine.ts";
import { directVantage } from "../probe/vantages.ts";
import { renderDoctor } from "../report/doctor.ts";
import { exitStatus, type Report } from "../report/report.ts";
import { RULES } from "../rules/index.ts";
import type { Settings } from "../rules/rule.ts";
import { amendSurvey, surveyOf, verdicts } from "../snapshot/evidence.ts";
import type { Unknown } from "../snapshot/fact.ts";
import { FEEDS } from "../snapshot/feeds.ts";
import type { Snapshot } from "../snapshot/snapshot.ts";
import type { Api } from "../sources/api.ts";
import { connect, listAll } from "../sources/live.ts";
import { loadPolicy } from "../sources/policy-file.ts";
import { listed } from "../text/phrases.ts";
import { DOCTOR_CANARY, examineByCanary } from "./doctor-probe.ts";
import type { CommonOptions, ReportOptions } from "./options.ts";
import { lookOf, printReport } from "./output.ts";
import { addOutsideFacts } from "./outside-facts.ts";
import { Progress } from "./progress.ts";

export interface DoctorOptions extends CommonOptions, ReportOptions {
  readonly probe?: true;
  readonly fromHost?: true;
  readonly routes?: string;
}

export async function doctor(options: DoctorOptions): Promise<number> {
  const { policy } = await loadPolicy(options.policy);
  const { settings } = policy;
  const progress = new Progress();
  try {
    progress.show("reading the cluster");
    const api = await connect(options);
    const cluster = await listAll(api);
    await addOutsideFacts(cluster, policy, options.routes);
    for (const feed of webhookConfigurations) cluster.remove(feed, DOCTOR_CANARY);
    const unprobed = await gatherEvidence({ cluster, api, settings, progress }, options);
    progress.end();

    const { findings, unknown, crashes } = combine(audit(cluster, policy, api.now()));
    const order = RULES.map(({ id }) => id);
    const report: Report = {
      findings: findings.toSorted((a, b) => order.indexOf(a.rule) - order.indexOf(b.rule)),
      unknown: merged([...unprobed, ...unread(cluster), ...unknown]),
      crashes,
    };
    if (options.output !== "text") return printReport(report, options);
    process.stdout.write(renderDoctor({ cluster, settings, report }, lookOf()));
    return exitStatus(report, options.failOn);
  } finally {
    progress.end();
  }
}

interface Visit {
  readonly cluster: Snapshot;
  readonly api: Api;
  readonly settings: Settings;
  readonly progress: Progress;
}

/** Probes as the flags ask, and says what that leaves unchecked. */
async function gatherEvidence(
  { cluster, api, settings, progress }: Visit,
  { probe, fromHost }: DoctorOptions,
): Promise<Unknown[]> {
  const examination: Examination = {
    settings,
    host: fromHost && [directVantage(cluster)],
    now: () => api.now(),
    onProgress: (done, total) => progress.show(`probing: ${done} of ${total} done; a silent path takes 13 s`),
  };
  progress.show("probing");
  const served = { subject: "when served certificates end", reason: "only a direct dial sees that; add --from-host" };
  if (probe) {
    const unknown = await examineByCanary(cluster, api, examination, () => progress.end());
    const unseen = cluster.list(verdicts).some((verdict) => verdict.state === "reachable" && !verdict.served);
    return unseen ? [...unknown, served] : unknown;
  }
  if (fromHost) return examine(cluster, examination);
  const reason = "this run was read-only; --probe has the apiserver dial";
  amendSurvey(cluster, { trouble: reason });
  return surveyOf(cluster).nodes.length > 0 ? [] : [{ subject: "the path to each node's pods", reason }];
}

function unread(cluster: Snapshot): Unknown[] {
  return FEEDS.flatMap((feed) => {
    const gap = cluster.gap(feed);
    return gap
      ? [{ subject: feed.id, reason: gap.endsWith("is forbidden") ? "these credentials may not read them" : gap }]
      : [];
  });
}

/** Says each reason once, however many things it kept from being checked. */
function merged(unknown: readonly Unknown[]): Unknown[] {
  const subjects = new Map<string, string[]>();
  for (const { subject, reason } of unknown) subjects.set(reason, [...(subjects.get(reason) ?? []), subject]);
  return [...subjects].map(([reason, each]) => ({ subject: listed(each, 8), reason }));
}
