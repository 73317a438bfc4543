import type { Finding } from "../policy/decide.ts";
import { oneLine } from "../util/text/printable.ts";
import type { Answer } from "./answers.ts";
import { drawPath, drawRanges } from "./figures.ts";
import { type FindingGroup, findingGroupsOf } from "./finding-groups.ts";
import {
  describeCluster,
  factsOf,
  labelledFixesOf,
  labelOf,
  nameOf,
  type OutputStyle,
  type Report,
  summaryOf,
  unknownsOf,
} from "./report.ts";
import { drawStatement, escapeCiCommands, paint, paintAs, wrap } from "./terminal.ts";
import { drawOverview } from "./text-overview.ts";

/** On a wider terminal, the right-aligned rule id would be too far from its heading. */
const MAX_HEADING_COLUMNS = 80;

/** `doctor` starts with the cluster and whether writes fail, `why` with the cause, and `check` with the findings. */
export function renderText(report: Report, style: OutputStyle): string {
  const { cluster, overview, answers } = report;
  const about = cluster ? [paint(style, "dim", describeCluster(cluster))] : [];
  const blocks = [
    ...(overview
      ? [[...about, ...overview.outage.flatMap((each) => drawStatement(style, each))], ...drawOverview(overview, style)]
      : []),
    ...(answers ?? []).map((answer) => answerLines(answer, style)),
    ...findingGroupsOf(report).map((entry) => entryLines(entry, style)),
    unknownLines(report, style),
    answers ? about : [summaryLine(report, style)],
  ];
  const texts = blocks.filter((lines) => lines.length > 0).map((lines) => `${lines.join("\n")}\n`);
  return escapeCiCommands(texts.join("\n"));
}

function answerLines({ verdict, notes, path, fault, wayOut }: Answer, style: OutputStyle): string[] {
  return [
    ...drawStatement(style, verdict),
    ...notes.flatMap((note) => wrap(style, "  ", oneLine(note))),
    ...(path ? [drawPath(path, style)] : []),
    ...(fault ? [...factLines(factsOf(fault), style), "", ...fixLines(fault, style)] : []),
    // A command is never wrapped, so that it can be copied.
    ...wayOut.flatMap(({ label, text, command }) => [
      ...wrap(style, `  ${label}: `, oneLine(text)),
      ...(command ? [`    ${paint(style, "cyan", command)}`] : []),
    ]),
    ...(fault?.cause ? [`  ${paint(style, "dim", `More: reachguard explain ${fault.cause}`)}`] : []),
  ];
}

function entryLines(entry: FindingGroup, style: OutputStyle): string[] {
  const { finding } = entry;
  const { figure, location } = finding;
  const facts = factLines(factsOf(finding), style);
  const symptoms = entry.symptoms.flatMap(({ title, text, path }) => [
    `    - ${paint(style, "bold", title)}`,
    ...(path ? [`  ${drawPath(path, style)}`] : []),
    ...wrap(style, "      ", text),
  ]);
  return [
    heading(entry, style),
    ...(location ? [`  ${paint(style, "dim", `at ${oneLine(location.file)}:${location.line}`)}`] : []),
    ...(figure?.kind === "path" ? [drawPath(figure, style)] : []),
    ...wrap(style, "  ", oneLine(finding.message)),
    ...(figure?.kind === "ranges" ? ["", ...drawRanges(figure, style), ...facts, ""] : facts),
    ...fixLines(finding, style),
    ...(symptoms.length > 0 ? ["  From the same cause:", ...symptoms] : []),
  ];
}

function heading({ finding, status }: FindingGroup, style: OutputStyle): string {
  const [title, label] = [nameOf(finding.object), labelOf(finding)];
  const padding = Math.max(2, Math.min(style.width, MAX_HEADING_COLUMNS) - 2 - title.length - label.length);
  return `${paintAs(style, status)} ${paint(style, "bold", title)}${" ".repeat(padding)}${paintAs(style, status, label)}`;
}

function factLines(facts: readonly string[], style: OutputStyle): string[] {
  return facts.flatMap((fact) => wrap(style, "    - ", fact));
}

function fixLines(finding: Finding, style: OutputStyle): string[] {
  const fixes = labelledFixesOf(finding);
  const width = Math.max(...fixes.map(([label]) => label.length + 1));
  return fixes.flatMap(([label, text]) => wrap(style, `  ${`${label}:`.padEnd(width)} `, text));
}

function unknownLines(report: Report, style: OutputStyle): string[] {
  const lines = unknownsOf(report).flatMap(({ subject, reason }) => wrap(style, "  ? ", `${subject}: ${reason}`));
  return lines.length > 0 ? [paint(style, "bold", "Could not check:"), ...lines] : [];
}

/** Counts of findings need no mark: the findings above have their own. */
function summaryLine(report: Report, style: OutputStyle): string {
  const { status, text } = summaryOf(report);
  return report.findings.length > 0 ? text : `${paintAs(style, status)} ${text}`;
}
