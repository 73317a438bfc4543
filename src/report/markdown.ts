import type { PathFigure } from "../health/fault.ts";
import { indentedLine, oneLine } from "../util/text/printable.ts";
import { type Block, type Cell, type Document, type Item, MARKS, splitCode } from "./blocks.ts";
import { rangeRowsOf } from "./range-bars.ts";
import { escapeCiCommands } from "./terminal.ts";

/** GitHub-flavoured Markdown, for a ticket or a pull request. */
export function drawMarkdown({ title, sections }: Document): string {
  const parts = sections.flatMap(({ heading, blocks }, index) => [
    ...(heading ? [`### ${marked(heading)}`] : []),
    ...(heading?.tag ? [plain(`\`${heading.tag}\``)] : []),
    ...(!heading && index > 0 ? ["---"] : []),
    ...blocks.flatMap(draw),
  ]);
  return escapeCiCommands(`${[`## ${plain(title)}`, ...parts].join("\n\n")}\n`);
}

function draw(block: Block): string[] {
  switch (block.kind) {
    case "statement":
      return [`**${marked(block)}**`];
    case "paragraph":
    case "caption":
    case "aside":
      return [plain(block.text)];
    case "list":
      return block.items.length > 0 ? [block.items.map(item).join("\n")] : [];
    case "steps":
      return block.steps.flatMap(({ label, text, command }) => [
        `**${plain(label)}:** ${plain(text)}`,
        ...(command ? [fenced(command)] : []),
      ]);
    case "table":
      return [table(block.head, block.rows)];
    case "details":
      return [
        "<details>",
        `<summary>\n\n${plain(block.summary)}\n\n</summary>`,
        ...block.blocks.flatMap(draw),
        "</details>",
      ];
    case "gap":
      return [];
    case "path":
      return [`> ${path(block)}`];
    case "ranges":
      return block.rows.length > 0 ? [table(["", "Range", "Share", "Read from"], rangeRowsOf(block))] : [];
  }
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

function marked({ status, text }: Pick<Item, "status" | "text">): string {
  return plain(status ? `${MARKS[status]} ${text}` : text);
}

function item({ status, title, text, path: figure }: Item): string {
  const line = title ? `**${marked({ status, text: title })}:** ${plain(text)}` : marked({ status, text });
  return `- ${line}${figure ? `\n  > ${path(figure)}` : ""}`;
}

/** The fence is longer than any run of backticks in the command, so nothing in it can close the fence. */
function fenced(command: string): string {
  const fence = "`".repeat(Math.max(2, ...(command.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return [`${fence}sh`, ...command.split("\n").map(indentedLine), fence].join("\n");
}

function table(head: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const line = (row: readonly Cell[]): string =>
    `| ${row.map((cell) => (typeof cell === "string" ? plain(cell) : marked(cell))).join(" | ")} |`;
  return [line(head), `|${" --- |".repeat(head.length)}`, ...rows.map(line)].join("\n");
}

function path({ from, hops }: PathFigure): string {
  const steps = hops.map(({ label, passed }) => `${MARKS[passed ? "passed" : "failed"]} ${plain(label)}`);
  return [plain(from), ...steps].join(" → ");
}
