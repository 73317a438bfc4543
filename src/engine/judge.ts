import { serviceBackend } from "../calls/caller.ts";
import { keyOf, type ObjectRef } from "../kube/metadata.ts";
import { SELF_TEST } from "../kube/names.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import type { ServiceReference } from "../kube/service-reference.ts";
import { fateOfUnaddressed } from "../policy/allocation.ts";
import { decide, type Finding } from "../policy/decide.ts";
import type { Policy } from "../policy/policy.ts";
import { type RegisteredRule, RULES, type RuleId } from "../rules/index.ts";
import type { Call, CallContext, Context, Problem } from "../rules/rule.ts";
import type { Write } from "../rules/write.ts";
import type { Unknown } from "../util/fact.ts";
import { listed } from "../util/text/phrases.ts";
import { messageOf } from "../util/text/printable.ts";
import type { EvaluationContext } from "./evaluation-context.ts";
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
  const unknown: Unknown[] = [];
  const context: Context = {
    cluster,
    settings: policy.settings,
    now: write.at,
    before: write.before,
    today: write.today,
    fateOfUnaddressed: () => fateOfUnaddressed(write.ref, policy, write.at),
    couldNotCheck: (entry) => unknown.push(entry),
  };
  const check = (rule: RegisteredRule): readonly Problem[] => {
    if (write.via === "file") readStoredVersion(write, cluster);
    return rule.check(write, context);
  };
  const applicable = rules.filter(({ subjects }) => subjects.includes(write.subject));
  return applyRules(applicable, check, { object: write.ref, context, policy, unknown });
}

/** The verdict on some calls of one object. */
export function judgeCalls(
  calls: readonly [Call, ...Call[]],
  evaluation: EvaluationContext,
  policy: Policy,
  rules: readonly RegisteredRule[] = RULES,
): Judgement {
  const unknown: Unknown[] = [];
  const context: CallContext = {
    cluster: evaluation.cluster,
    settings: policy.settings,
    get now() {
      return evaluation.now;
    },
    couldNotCheck: (entry) => unknown.push(entry),
  };
  const check = (rule: RegisteredRule): readonly Problem[] => rule.checkCalls?.(calls, context) ?? [];
  return applyRules(rules, check, { object: calls[0].owner, context, policy, unknown });
}

/** The rules whose findings depend on the backend alone. */
const GATE_RULES = RULES.filter(({ gated }) => gated);

/** Judges a new fail-closed webhook on the backend, as the gate would. */
export function judgeNewWebhook(service: ServiceReference, context: EvaluationContext, policy: Policy): Judgement {
  const owner = { kind: "ValidatingWebhookConfiguration", name: SELF_TEST };
  const call = { backend: serviceBackend(service), owner, failClosed: true, field: [], blocks: "" };
  return judgeCalls([{ ...call, introduced: true, via: "apply" }], context, policy, GATE_RULES);
}

interface Trial {
  readonly object: ObjectRef;
  readonly context: CallContext;
  readonly policy: Policy;
  /** What the context has been told could not be checked. */
  readonly unknown: readonly Unknown[];
}

function applyRules(
  rules: readonly RegisteredRule[],
  check: (rule: RegisteredRule) => readonly Problem[],
  { object, context, policy, unknown }: Trial,
): Judgement {
  const findings: Finding[] = [];
  const crashes: Judgement["crashes"][number][] = [];
  const cappedBy: Resource[] = [];
  for (const rule of rules) {
    if (policy.rules[rule.id] === "off") continue;
    try {
      const { value: problems, unsynced } = context.cluster.tracker.trackUnsynced(() => check(rule));
      const wanted = problems.filter(({ onlyIfStrict }) => !onlyIfStrict || policy.rules[rule.id] === "deny");
      const decided = wanted.map((problem) => decide({ rule: rule.id, object, ...problem }, policy, () => context.now));
      const isCapped = ({ action }: Finding): boolean => action === "deny" && unsynced.size > 0;
      if (decided.some(isCapped)) cappedBy.push(...unsynced);
      findings.push(...decided.map((finding) => (isCapped(finding) ? asWarning(finding, unsynced, context) : finding)));
    } catch (error) {
      crashes.push({ rule: rule.id, error: messageOf(error) });
    }
  }
  return cappedBy.length > 0 ? { findings, unknown, crashes, cappedBy } : { findings, unknown, crashes };
}

/** Whether a file creates or updates its object was looked up in the cache, so each verdict on it rests on that too. */
function readStoredVersion({ subject, ref }: Write, cluster: ClusterView): void {
  for (const [resource, judgedAs] of SUBJECTS) {
    const holdsIt = judgedAs === subject && resource.kind === ref.kind && (resource.name ?? ref.name) === ref.name;
    if (holdsIt) cluster.get(resource, keyOf({ metadata: ref }));
  }
}

/** A resource that is not synced looks empty, and an object in it might have excused the write. */
function asWarning(
  finding: Finding,
  unsynced: ReadonlySet<Resource>,
  { cluster, couldNotCheck }: CallContext,
): Finding {
  for (const resource of unsynced) couldNotCheck({ subject: resource.id, reason: cluster.syncError(resource) ?? "" });
  const names = listed(Array.from(unsynced, ({ id }) => id));
  const [reason] = Array.from(unsynced, (resource) => cluster.syncError(resource));
  return onlyWarning(finding, `it depends on ${names}, which cannot be read (${reason})`);
}

/** The judgement where the apiserver could not be asked whether the cache is fresh. */
export function unconfirmed(judgement: Judgement): Judgement {
  const findings = judgement.findings.map((finding) =>
    finding.action === "deny" ? onlyWarning(finding, "the apiserver did not confirm it in time") : finding,
  );
  return { ...judgement, findings };
}

function onlyWarning(finding: Finding, because: string): Finding {
  return { ...finding, action: "warn", evidence: [`this is only a warning because ${because}`, ...finding.evidence] };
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
