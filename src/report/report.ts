import type { Judgement } from "../engine/judge.ts";
import type { CallerHealth, Impact } from "../health/health.ts";
import { type ObjectRef, timestampOf } from "../kube/metadata.ts";
import type { Finding } from "../policy/decide.ts";
import type { Exemption } from "../policy/policy.ts";
import type { Unknown } from "../util/fact.ts";
import { counted } from "../util/text/phrases.ts";
import { oneLine } from "../util/text/printable.ts";
import type { Answer } from "./answers.ts";
import type { Statement } from "./blocks.ts";
import type { Overview } from "./overview.ts";

/** Which cluster a report is about. A dump may not tell its context or version. */
export interface ClusterInfo {
  readonly context?: string | undefined;
  readonly version?: string | undefined;
  /** Milliseconds since the epoch. */
  readonly time: number;
}

export interface Report extends Pick<Judgement, "findings" | "unknown">, Partial<Pick<Judgement, "crashes">> {
  /** How many objects were judged, if the report is about files. */
  readonly checked?: number;
  readonly cluster?: ClusterInfo;
  /** Of each webhook, conversion and APIService that the report is about. */
  readonly health?: readonly CallerHealth[];
  /** Whether requests fail, whatever the policy does about that. */
  readonly outage?: boolean;
  /** In `doctor`'s report: the cluster at a glance. */
  readonly overview?: Overview;
  /** In `why`'s report: one for each webhook that was asked about. They show the findings, in place of a list. */
  readonly answers?: readonly Answer[];
}

export const FORMATS = ["text", "json", "sarif", "junit", "github", "markdown", "html"] as const;
export type Format = (typeof FORMATS)[number];

/** The formats of `policy test`. */
export const TEST_FORMATS = ["text", "json", "junit"] as const;

/** What fails a run: the weakest action that does, or `outage` for requests that fail now, whatever the action. */
export type FailOn = "deny" | "warn" | "outage";

export interface OutputStyle {
  readonly colour: boolean;
  /** In columns. Text is wrapped to fit; `Infinity` turns wrapping off. */
  readonly width: number;
  /** Decides which findings JUnit shows as failures. */
  readonly failOn?: FailOn;
}

export function fails({ action, impact }: Finding, failOn: FailOn = "deny"): boolean {
  return failOn === "outage" ? impact === "blocking" : action === "deny" || action === failOn;
}

/** With no `failOn`, a denial or an outage fails. A rule that crashed checked nothing, so a run that has one never succeeds. */
export function exitStatus(
  { findings, crashes = [], outage }: Pick<Report, "findings" | "crashes" | "outage">,
  failOn?: FailOn,
): 0 | 1 | 2 {
  if (findings.some((finding) => fails(finding, failOn)) || (outage && failOn !== "deny")) return 1;
  return crashes.length > 0 ? 2 : 0;
}

/** Every finding on a webhook, conversion or APIService has one. */
export function impactOfFinding({ impact, object }: Finding): Impact | undefined {
  return (
    impact ?? (/WebhookConfiguration$|^CustomResourceDefinition$|^APIService$/.test(object.kind) ? "none" : undefined)
  );
}

/** "Context prod, Kubernetes v1.34.3, at 2027-01-05T09:30:00Z". */
export function describeCluster({ context, version, time }: ClusterInfo): string {
  const parts = [context ? `Context ${context}` : "Saved cluster", version && `Kubernetes ${version}`];
  return oneLine([...parts.filter(Boolean), `at ${timestampOf(time)}`].join(", "));
}

/** The last line of a report: "1 denial, 2 warnings in 3 objects checked." */
export function summaryOf({ findings, checked, crashes = [], overview }: Report): Statement {
  const counts = Object.entries({ deny: "denial", warn: "warning", audit: "recorded finding" }).flatMap(
    ([action, noun]) => {
      const count = findings.filter((finding) => finding.action === action).length;
      return count > 0 ? counted(count, noun) : [];
    },
  );
  const scope = checked === undefined ? "" : ` in ${counted(checked, "object")} checked`;
  if (counts.length > 0) {
    return {
      status: findings.some((each) => fails(each)) ? "failed" : "warning",
      text: `${counts.join(", ")}${scope}.`,
    };
  }
  if (crashes.length > 0 || overview?.webhooksKnown === false)
    return { status: "unknown", text: `Nothing was found${scope}, but the check is incomplete.` };
  return { status: "passed", text: `No findings${scope}.` };
}

/** Everything that could not be checked, including rules that crashed. */
export function unknownsOf({ unknown, crashes = [] }: Report): Unknown[] {
  const crashed = crashes.map(({ rule, error }) => ({
    subject: `rule ${rule}`,
    reason: `it crashed, which is a bug in reachguard: ${error}`,
  }));
  return [...crashed, ...unknown].map(({ subject, reason }) => ({
    subject: oneLine(subject),
    reason: oneLine(reason),
  }));
}

/** "Service kubevirt/virt-api". */
export function nameOf({ kind, namespace, name }: ObjectRef): string {
  return oneLine(`${kind} ${namespace ? `${namespace}/` : ""}${name}`);
}

/** "webhook-unreachable (pod-network)". */
export function labelOf({ rule, cause }: Finding): string {
  return cause ? `${rule} (${cause})` : rule;
}

export function fixOf({ fix, lastingFix }: Finding): string {
  return oneLine(lastingFix ? `${fix} For good: ${lastingFix}` : fix);
}

export function evidenceOf({ evidence, exemption }: Finding): string[] {
  return [...evidence, ...(exemption ? [describeExemption(exemption)] : [])].map((fact) => oneLine(fact));
}

export function describeExemption({ reason, expires }: Exemption): string {
  const until = expires ? ` until ${new Date(expires).toISOString().replace(".000", "")}` : "";
  return oneLine(`exempted by the policy${until}: ${reason}`);
}

/** The whole finding as plain lines, for the formats that have one field of text. */
export function linesOf(finding: Finding): string[] {
  return [
    `${nameOf(finding.object)}: ${oneLine(finding.message)}`,
    ...evidenceOf(finding).map((fact) => `- ${fact}`),
    `Fix: ${fixOf(finding)}`,
  ];
}
