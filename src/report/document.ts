import type { Finding } from "../policy/decide.ts";
import type { Answer } from "./answers.ts";
import type { Block, Document, Section } from "./blocks.ts";
import { type FindingGroup, findingGroupsOf } from "./finding-groups.ts";
import { overviewSections } from "./overview-sections.ts";
import { describeCluster, evidenceOf, labelOf, nameOf, type Report, summaryOf, unknownsOf } from "./report.ts";

const GAP: Block = { kind: "gap" };

/** `doctor` starts with the cluster and whether writes fail, `why` with the cause, and `check` with the findings. */
export function documentOf(report: Report): Document {
  const { cluster, overview, answers } = report;
  const about: Block[] = cluster ? [{ kind: "aside", text: describeCluster(cluster) }] : [];
  const outage = (overview?.outage ?? []).map((each): Block => ({ kind: "statement", ...each }));
  const sections: Section[] = [
    ...(overview ? [{ blocks: [...about, ...outage] }, ...overviewSections(overview)] : []),
    ...(answers ?? []).map(answerSection),
    ...findingGroupsOf(report).map(findingSection),
    ...unknownSections(report),
    { blocks: answers ? about : [summaryBlock(report)] },
  ];
  return {
    title: `Reachguard report${cluster?.context ? `: ${cluster.context}` : ""}`,
    sections: sections.filter(({ blocks }) => blocks.length > 0),
  };
}

function answerSection({ verdict, notes, path, fault, wayOut }: Answer): Section {
  const blocks: (Block | undefined)[] = [
    ...notes.map((text): Block => ({ kind: "paragraph", text })),
    path,
    ...(fault ? [evidenceList(fault), GAP, fixSteps(fault)] : []),
    { kind: "steps", steps: wayOut },
    fault?.cause && { kind: "aside", text: `More: reachguard explain ${fault.cause}` },
  ];
  return { heading: verdict, blocks: blocks.filter((block) => block !== undefined) };
}

function findingSection({ finding, status, symptoms }: FindingGroup): Section {
  const { figure, location, message, object } = finding;
  const blocks: (Block | undefined)[] = [
    location && { kind: "aside", text: `at ${location.file}:${location.line}` },
    figure?.kind === "path" ? figure : undefined,
    { kind: "paragraph", text: message },
    ...(figure?.kind === "ranges" ? [GAP, figure, evidenceList(finding), GAP] : [evidenceList(finding)]),
    fixSteps(finding),
    symptoms.length > 0 ? { kind: "paragraph", text: "From the same cause:" } : undefined,
    { kind: "list", items: symptoms },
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

function fixSteps({ fix, lastingFix }: Finding): Block {
  const fixes = lastingFix ? { "Fix now": fix, "Fix for good": lastingFix } : { Fix: fix };
  return { kind: "steps", steps: Object.entries(fixes).map(([label, text]) => ({ label, text })) };
}

function unknownSections(report: Report): Section[] {
  const items = unknownsOf(report).map(
    ({ subject, reason }) => ({ status: "unknown", text: `${subject}: ${reason}` }) as const,
  );
  return items.length > 0 ? [{ heading: { text: "Could not check:" }, blocks: [{ kind: "list", items }] }] : [];
}

/** Counts of findings need no mark: the findings above have their own. */
function summaryBlock(report: Report): Block {
  return { kind: report.findings.length > 0 ? "paragraph" : "statement", ...summaryOf(report) };
}
