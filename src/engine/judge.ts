import { keyOf } from "../kube/metadata.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import { fateOfUnaddressed } from "../policy/allocation.ts";
import { decide, type Finding } from "../policy/decide.ts";
import type { Policy } from "../policy/policy.ts";
import type { RegisteredRule, RuleId } from "../rules/index.ts";
import { RULES } from "../rules/index.ts";
import type { Context } from "../rules/rule.ts";
import type { Write } from "../rules/write.ts";
import type { Unknown } from "../util/fact.ts";
import { listed } from "../util/text/phrases.ts";
import { messageOf } from "../util/text/printable.ts";
import { SUBJECTS } from "./subjects.ts";

export interface Judgement {
  readonly findings: readonly Finding[];
  readonly unknown: readonly Unknown[];
  /** Rules that threw. They deny nothing, and the other rules still run. */
  readonly crashes: readonly { readonly rule: RuleId; readonly error: string }[];
  /** Resources whose sync errors turned a denial into a warning. */
  readonly cappedBy?: readonly Resource[];
}

/** The one verdict on a write, for admission, the gate, the audit and the command line alike. */
export function judge(
  write: Write,
  cluster: ClusterView,
  policy: Policy,
  rules: readonly RegisteredRule[] = RULES,
): Judgement {
  const findings: Finding[] = [];
  const unknown: Unknown[] = [];
  const crashes: Judgement["crashes"][number][] = [];
  const cappedBy: Resource[] = [];
  const context = contextFor(write, cluster, policy, (entry) => unknown.push(entry));
  for (const rule of rules) {
    if (!rule.subjects.includes(write.subject) || policy.rules[rule.id] === "off") continue;
    try {
      const checked = applyRule(rule, write, context, policy);
      findings.push(...checked.findings);
      cappedBy.push(...checked.cappedBy);
    } catch (error) {
      crashes.push({ rule: rule.id, error: messageOf(error) });
    }
  }
  return cappedBy.length > 0 ? { findings, unknown, crashes, cappedBy } : { findings, unknown, crashes };
}

export function contextFor(
  write: Write,
  cluster: ClusterView,
  policy: Policy,
  couldNotCheck: Context["couldNotCheck"],
): Context {
  return {
    cluster,
    settings: policy.settings,
    fateOfUnaddressed: () => fateOfUnaddressed(write.ref, policy, write.at),
    couldNotCheck,
  };
}

function applyRule(
  rule: RegisteredRule,
  write: Write,
  context: Context,
  policy: Policy,
): { findings: Finding[]; cappedBy: Resource[] } {
  const { value: problems, unsynced } = context.cluster.tracker.trackUnsynced(() => {
    if (write.via === "file") readStoredVersion(write, context.cluster);
    return rule.check(write, context);
  });
  const findings = problems.map((problem) =>
    decide({ rule: rule.id, object: write.ref, ...problem }, policy, () => write.at),
  );
  if (unsynced.size === 0 || !findings.some(({ action }) => action === "deny")) return { findings, cappedBy: [] };
  return {
    findings: findings.map((finding) => (finding.action === "deny" ? asWarning(finding, unsynced, context) : finding)),
    cappedBy: [...unsynced],
  };
}

/** Whether a file creates or updates its object was looked up in the cache, so each verdict on it rests on that too. */
function readStoredVersion({ subject, ref }: Write, cluster: ClusterView): void {
  for (const [resource, judgedAs] of SUBJECTS) {
    const holdsIt = judgedAs === subject && resource.kind === ref.kind && (resource.name ?? ref.name) === ref.name;
    if (holdsIt) cluster.get(resource, keyOf({ metadata: ref }));
  }
}

/** A resource that is not synced looks empty, and an object in it might have excused the write. */
function asWarning(finding: Finding, unsynced: ReadonlySet<Resource>, { cluster, couldNotCheck }: Context): Finding {
  for (const resource of unsynced) couldNotCheck({ subject: resource.id, reason: cluster.syncError(resource) ?? "" });
  const names = listed(Array.from(unsynced, ({ id }) => id));
  const [reason] = Array.from(unsynced, (resource) => cluster.syncError(resource));
  const why = `this is only a warning because it depends on ${names}, which cannot be read (${reason})`;
  return { ...finding, action: "warn", evidence: [why, ...finding.evidence] };
}

/** Many judgements as one, with each unknown and each crash listed once. */
export function combine(judgements: Iterable<Judgement>): Judgement {
  const all = [...judgements];
  const once = <T>(items: T[]): T[] => [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
  return {
    findings: all.flatMap(({ findings }) => findings),
    unknown: once(all.flatMap(({ unknown }) => unknown)),
    crashes: once(all.flatMap(({ crashes }) => crashes)),
  };
}
