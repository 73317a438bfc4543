import type { ClusterReport } from "../engine/cluster-report.ts";
import type { Cause } from "../evidence/causes.ts";
import type { Impact } from "../health/health.ts";
import type { ObjectRef } from "../kube/metadata.ts";
import type { Finding } from "../policy/decide.ts";
import type { Exemption } from "../policy/policy.ts";
import type { Unknown } from "../util/fact.ts";
import { oneLine } from "../util/text/printable.ts";
import type { Answer } from "./answers.ts";
import type { Section } from "./blocks.ts";

export interface Report extends Partial<ClusterReport> {
  readonly findings: readonly Finding[];
  readonly unknown: readonly Unknown[];
  /** How many objects were judged, if the report is about files. */
  readonly checked?: number;
  /** What they came from, if a folder was named: "4 files and 2 overlays". */
  readonly sources?: string | undefined;
  /** A file did not parse, or nothing could be judged, so that no finding is no pass. */
  readonly incomplete?: boolean;
  /** In `why`'s report: one for each webhook that was asked about. They show the findings, in place of a list. */
  readonly answers?: readonly Answer[];
  /** In `why`'s report: the causes that the pasted text alone allows, the likeliest first. */
  readonly candidates?: readonly Cause[];
  /** In `what-if`'s report: what would happen. They show the findings, in place of a list. */
  readonly forecast?: readonly Section[];
  /** Something that is not known could hide an outage. */
  readonly undecided?: boolean;
  /** They choose the cluster in the commands that `doctor` prints. */
  readonly kubectlFlags?: readonly string[];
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
  { findings, crashes = [], outage, undecided }: Pick<Report, "findings" | "crashes" | "outage" | "undecided">,
  failOn?: FailOn,
): 0 | 1 | 2 {
  if (findings.some((finding) => fails(finding, failOn)) || (outage && failOn !== "deny")) return 1;
  return crashes.length > 0 || undecided ? 2 : 0;
}

/** Every finding on a webhook, conversion or APIService has one. */
export function impactOfFinding({ impact, object }: Finding): Impact | undefined {
  return (
    impact ?? (/WebhookConfiguration$|^CustomResourceDefinition$|^APIService$/.test(object.kind) ? "none" : undefined)
  );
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

/** The apiserver truncates warnings once they total 4,096 characters. Four messages of this length fit. */
const MAX_MESSAGE_LENGTH = 1000;

/** A finding as the one line that kubectl shows, whether it is a denial or a warning, from the webhook or the gate. */
export function admissionMessageOf(finding: Finding): string {
  const { message, evidence } = finding;
  const head = `${labelOf(finding)}: ${message}`;
  const facts = evidence.length > 0 ? `Evidence: ${evidence.join("; ")}. ` : "";
  const tail = `Fix: ${fixOf(finding)}`;
  const whole = oneLine(`${head} ${facts}${tail}`);
  // If it is too long, shorten the evidence so that the fix still shows.
  return whole.length <= MAX_MESSAGE_LENGTH
    ? whole
    : `${oneLine(`${head} ${facts}`, MAX_MESSAGE_LENGTH * 0.6)} ${oneLine(tail, MAX_MESSAGE_LENGTH * 0.4 - 1)}`;
}
