import type { ClusterInfo } from "../engine/cluster-report.ts";
import { isFailing } from "../health/health.ts";
import { timestampOf } from "../kube/metadata.ts";
import type { Finding } from "../policy/decide.ts";
import { groupBy } from "../util/group-by.ts";
import { counted } from "../util/text/phrases.ts";
import { type Answer, reportsFaultOf } from "./answers.ts";
import type { Block, Document, Section } from "./blocks.ts";
import { stepOf, withFlags } from "./commands.ts";
import { type FindingGroup, findingGroupsOf } from "./finding-groups.ts";
import { outageOf, overviewSections } from "./overview.ts";
import { evidenceOf, labelOf, nameOf, type Report, unknownsOf } from "./report.ts";
import { stuckNamespaceSections } from "./stuck-namespaces.ts";
import { wayOutSections } from "./way-out.ts";

const GAP: Block = { kind: "gap" };
const NOUNS = { deny: "denial", warn: "warning", audit: "recorded finding" };

/** `doctor` starts with the cluster and whether writes fail, `why` with the cause, and `check` with the findings. */
export function documentOf(report: Report): Document {
  const { cluster, overview, answers, forecast, health = [], kubectlFlags = [] } = report;
  const about: Block[] = cluster ? [{ kind: "aside", text: describeCluster(cluster) }] : [];
  const outage = (overview ? outageOf(overview, health) : []).map((each): Block => ({ kind: "statement", ...each }));
  const sections: Section[] = [
    ...(overview ? [{ blocks: [...about, ...outage] }, ...overviewSections(overview, health)] : []),
    ...(overview ? stuckNamespaceSections(report.stuckNamespaces ?? []) : []),
    ...(answers ?? []).map((answer) => answerSection(answer, kubectlFlags)),
    ...(forecast ?? findingGroupsOf(report).map((group) => findingSection(group, kubectlFlags))),
    ...(overview ? wayOutSections(health, kubectlFlags) : []),
    ...unknownSections(report),
    { blocks: answers || forecast ? about : [summaryBlock(report)] },
  ];
  return {
    title: `Reachguard report${cluster?.context ? `: ${cluster.context}` : ""}`,
    sections: sections.filter(({ blocks }) => blocks.length > 0),
  };
}

/** "Context prod, Kubernetes v1.34.3, at 2027-01-05T09:30:00Z". */
function describeCluster({ context, version, time }: ClusterInfo): string {
  const parts = [context ? `Context ${context}` : "Saved cluster", version && `Kubernetes ${version}`];
  return [...parts.filter(Boolean), `at ${timestampOf(time)}`].join(", ");
}

function answerSection(
  { verdict, notes, path, fault, steps = [], wayOut }: Answer,
  kubectlFlags: readonly string[],
): Section {
  const blocks: (Block | undefined)[] = [
    ...notes.map((text): Block => ({ kind: "paragraph", text })),
    path,
    ...(fault ? [evidenceList(fault), GAP, fixSteps(fault, kubectlFlags)] : []),
    { kind: "steps", steps: [...steps, ...wayOut] },
    fault?.cause && { kind: "aside", text: `More: reachguard explain ${fault.cause}` },
  ];
  return { heading: verdict, blocks: blocks.filter((block) => block !== undefined) };
}

function findingSection({ finding, status, symptoms }: FindingGroup, kubectlFlags: readonly string[]): Section {
  const { figure, location, message, object } = finding;
  const blocks: (Block | undefined)[] = [
    location && { kind: "aside", text: `at ${location.file}:${location.line}` },
    figure?.kind === "path" ? figure : undefined,
    { kind: "paragraph", text: message },
    ...(figure?.kind === "ranges" ? [GAP, figure, evidenceList(finding), GAP] : [evidenceList(finding)]),
    fixSteps(finding, kubectlFlags),
    symptoms.length > 0 ? { kind: "paragraph", text: "From the same cause:" } : undefined,
    { kind: "list", items: symptoms.map((each) => ({ ...each, text: withFlags(each.text, kubectlFlags) })) },
  ];
  const heading = { status, text: nameOf(object), tag: labelOf(finding) };
  return { heading, blocks: blocks.filter((block) => block !== undefined) };
}

/** The evidence that the finding's figure does not already show. */
function evidenceList(finding: Finding): Block {
  const rows = finding.figure?.kind === "ranges" ? finding.figure.rows : [];
  const facts = evidenceOf(finding).filter(
    (fact) => !rows.some(({ ranges, source }) => fact.includes(String(ranges)) && fact.includes(source)),
  );
  return { kind: "list", items: facts.map((text) => ({ text })) };
}

function fixSteps({ fix, command, lastingFix }: Finding, kubectlFlags: readonly string[]): Block {
  if (command)
    return { kind: "steps", steps: [{ label: "Fix", text: fix, command: withFlags(command, kubectlFlags) }] };
  const fixes = lastingFix ? { "Fix now": fix, "Fix for good": lastingFix } : { Fix: fix };
  return { kind: "steps", steps: Object.entries(fixes).map(([label, text]) => stepOf(label, text, kubectlFlags)) };
}

function unknownSections(report: Report): Section[] {
  const items = unknownsOf(report).map(
    ({ subject, reason }) => ({ status: "unknown", text: `${subject}: ${reason}` }) as const,
  );
  return items.length > 0 ? [{ heading: { text: "Could not check:" }, blocks: [{ kind: "list", items }] }] : [];
}

/** "1 of 3 webhooks is down. Other findings: 2 warnings.", or "1 denial, 2 warnings in 3 objects checked." */
function summaryBlock({ findings, health = [], checked, sources, incomplete, crashes = [], overview }: Report): Block {
  const failing = health.filter(isFailing);
  const others = findings.filter((finding) => !failing.some((each) => reportsFaultOf(each, finding)));
  const counts = Object.entries(NOUNS).flatMap(([action, noun]) => {
    const count = others.filter((finding) => finding.action === action).length;
    return count > 0 ? counted(count, noun) : [];
  });
  const scope =
    checked === undefined ? "" : ` in ${counted(checked, "object")} checked${sources ? `, from ${sources}` : ""}`;
  const states = groupBy(failing, ({ state }) => state).map(
    (alike) =>
      `${alike.length} of ${counted(health.length, "webhook")} ${alike.length > 1 ? "are" : "is"} ${alike[0].state}.`,
  );
  const rest = counts.length > 0 ? [`${states.length > 0 ? "Other findings: " : ""}${counts.join(", ")}${scope}.`] : [];
  // These need no mark: what they count has its own above.
  if (states.length + rest.length > 0) return { kind: "paragraph", text: [...states, ...rest].join(" ") };
  if (incomplete || crashes.length > 0 || overview?.webhooksKnown === false)
    return { kind: "statement", status: "unknown", text: `Nothing was found${scope}, but the check is incomplete.` };
  return { kind: "statement", status: "passed", text: `No findings${scope}.` };
}
