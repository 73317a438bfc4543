import type { NodePairMatrix } from "../evidence/node-pair-results.ts";
import type { Finding } from "../policy/decide.ts";
import { oneLine } from "../util/text/printable.ts";
import type { Answer } from "./answers.ts";
import { splitCode } from "./code-spans.ts";
import { barsOf } from "./figures.ts";
import { type FindingGroup, findingGroupsOf } from "./finding-groups.ts";
import {
  NO_WEBHOOKS,
  NODE_PAIRS_CAPTION,
  nodeDigestOf,
  type Overview,
  type PathFigure,
  type RangesFigure,
  STATUS_OF_CELL,
} from "./overview.ts";
import {
  describeCluster,
  factsOf,
  labelledFixesOf,
  labelOf,
  nameOf,
  type Report,
  summaryOf,
  unknownsOf,
} from "./report.ts";
import { MARKS, type Statement } from "./status.ts";
import { escapeCiCommands } from "./terminal.ts";

/** GitHub-flavoured Markdown, for a ticket or a pull request. Each function here gives a list of blocks. */
export function renderMarkdown(report: Report): string {
  const { cluster, overview, answers } = report;
  const unknown = unknownsOf(report).map(({ subject, reason }) => plain(`${subject}: ${reason}`));
  const blocks = [
    "## Reachguard report",
    ...(cluster ? [plain(describeCluster(cluster))] : []),
    ...(overview?.outage ?? []).map(statement),
    ...(answers ? answers.flatMap(answerBlocks) : [statement(summaryOf(report))]),
    ...findingGroupsOf(report).flatMap(entryBlocks),
    ...(overview ? overviewBlocks(overview) : []),
    ...(unknown.length > 0 ? ["### Could not check", ...bullets(unknown)] : []),
  ];
  return escapeCiCommands(`${blocks.join("\n\n")}\n`);
}

const ENTITIES: Readonly<Record<string, string>> = { "<": "&lt;", ">": "&gt;", "&": "&amp;" };

/** Text that starts no markup or link, and mentions nobody. */
function escaped(text: string): string {
  return text
    .replace(/[\\`*_[\]|~#$]|:(?=\/\/)|(?<=www)\./gi, "\\$&")
    .replace(/[<>&]/g, (character) => ENTITIES[character] ?? "")
    .replaceAll("@", "@&#8203;");
}

/** A message, escaped but for its code spans. Its first characters start no list either. */
function plain(text: string): string {
  return splitCode(oneLine(text))
    .map(({ text, isCode }) => (isCode ? `\`${text}\`` : escaped(text)))
    .join("")
    .replace(/^(\d*)([-+=]|[.)](?= |$))/, "$1\\$2");
}

function statement({ status, text }: Statement): string {
  return `**${MARKS[status]} ${plain(text)}**`;
}

function bullets(items: readonly string[]): string[] {
  return items.length > 0 ? [items.map((item) => `- ${item}`).join("\n")] : [];
}

function table(head: readonly string[], rows: readonly (readonly string[])[]): string[] {
  const lines = [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`);
  return rows.length > 0 ? [lines.join("\n")] : [];
}

function path({ from, hops }: PathFigure): string {
  const steps = hops.map(({ label, passed }) => `${MARKS[passed ? "passed" : "failed"]} ${plain(label)}`);
  return [plain(from), ...steps].join(" → ");
}

function ranges(figure: RangesFigure): string[] {
  const bars = barsOf(figure);
  const rows = figure.rows.map((row, index) => [
    plain(row.label),
    String(row.ranges),
    `\`${bars[index]}\``,
    plain(row.source),
  ]);
  return table(["", "Range", "Share", "Read from"], rows);
}

function evidenceAndFixes(finding: Finding): string[] {
  const fixes = labelledFixesOf(finding).map(([label, text]) => `**${label}:** ${plain(text)}`);
  return [...bullets(factsOf(finding).map(plain)), ...fixes];
}

function answerBlocks(answer: Answer): string[] {
  const { verdict, notes, fault, wayOut } = answer;
  return [
    `### ${MARKS[verdict.status]} ${plain(verdict.text)}`,
    plain([...notes, ...(fault ? [`Found by \`${labelOf(fault)}\`.`] : [])].join(" ")),
    ...(answer.path ? [`> ${path(answer.path)}`] : []),
    ...(fault ? evidenceAndFixes(fault) : []),
    // A command is one line that starts with kubectl, so nothing in it can close the fence.
    ...wayOut.flatMap(({ label, text, command }) => [
      `**${label}:** ${plain(text)}`,
      ...(command ? [`\`\`\`sh\n${command}\n\`\`\``] : []),
    ]),
  ];
}

function entryBlocks(entry: FindingGroup): string[] {
  const { finding, status, blocking } = entry;
  const { figure, location, action, proof } = finding;
  const tags = [
    action,
    proof,
    blocking && "**requests fail now**",
    location && plain(`at ${location.file}:${location.line}`),
  ];
  const symptoms = bullets(entry.symptoms.map(({ title, text }) => `**${plain(title)}:** ${plain(text)}`));
  return [
    `### ${MARKS[status]} ${plain(nameOf(finding.object))}`,
    [`\`${labelOf(finding)}\``, ...tags.filter(Boolean)].join(" · "),
    plain(finding.message),
    ...(figure?.kind === "path" ? [`> ${path(figure)}`] : []),
    ...(figure?.kind === "ranges" ? ranges(figure) : []),
    ...evidenceAndFixes(finding),
    ...(symptoms.length > 0 ? ["From the same cause:", ...symptoms] : []),
  ];
}

function overviewBlocks(overview: Overview): string[] {
  const { paths, notes } = nodeDigestOf(overview.nodes);
  const webhooks = overview.webhooks.map(({ status, title, note }) => [MARKS[status], plain(title), plain(note)]);
  return [
    "### Webhooks",
    ...(webhooks.length > 0
      ? table(["", "Webhook", "Result"], webhooks)
      : [NO_WEBHOOKS[overview.webhooksKnown ? "known" : "unknown"]]),
    "### Nodes",
    ...bullets([...paths.map(path), ...notes]),
    ...(overview.mesh ? ["### Between nodes", ...mesh(overview.mesh)] : []),
    "### Ranges",
    plain(`${overview.cni}. ${overview.enforcement}`),
    ...ranges(overview.ranges),
  ];
}

function mesh({ nodes, cells, note = "" }: NodePairMatrix): string[] {
  const rows = cells.map((row, from) => [
    plain(`${from + 1} ${nodes[from]}`),
    ...row.map((cell, to) => (from === to ? "" : MARKS[STATUS_OF_CELL[cell]])),
  ]);
  return [plain(`${NODE_PAIRS_CAPTION} ${note}`), ...table(["", ...nodes.map((_, index) => String(index + 1))], rows)];
}
