import type { PathFigure } from "../health/fault.ts";
import { indentedLine, oneLine } from "../util/text/printable.ts";
import {
  type Block,
  type Cell,
  type Document,
  type Item,
  MARKS,
  type Section,
  type Statement,
  type Status,
  type Step,
} from "./blocks.ts";
import { rangeRowsOf } from "./range-bars.ts";
import type { OutputStyle } from "./report.ts";
import { type Colour, escapeCiCommands, paint, wrap } from "./terminal.ts";

/** On a wider terminal, the right-aligned rule id would be too far from its heading. */
const MAX_HEADING_COLUMNS = 80;

const COLOURS: Readonly<Record<Status, Colour>> = {
  failed: "red",
  warning: "yellow",
  passed: "green",
  unknown: "dim",
  noted: "dim",
};

export function drawText({ sections }: Document, style: OutputStyle): string {
  const texts = sections.map(({ heading, blocks }) => {
    const body = blocks.flatMap((block) => blockLines(block, heading ? "  " : "", style));
    return `${[...(heading ? headingLines(heading, style) : []), ...body].join("\n")}\n`;
  });
  return escapeCiCommands(texts.join("\n"));
}

function headingLines({ text, status, tag }: NonNullable<Section["heading"]>, style: OutputStyle): string[] {
  const title = oneLine(text);
  if (!status) return [paint(style, "bold", title)];
  if (!tag) return statementLines({ status, text }, "", style);
  const padding = Math.max(2, Math.min(style.width, MAX_HEADING_COLUMNS) - 2 - title.length - tag.length);
  return [
    `${mark(status, style)} ${paint(style, "bold", title)}${" ".repeat(padding)}${paint(style, COLOURS[status], oneLine(tag))}`,
  ];
}

function blockLines(block: Block, indent: string, style: OutputStyle): string[] {
  switch (block.kind) {
    case "statement":
      return statementLines(block, indent, style);
    case "paragraph":
    case "caption":
      return wrap(style, block.kind === "caption" ? `${indent}  ` : indent, oneLine(block.text));
    case "aside":
      return [`${indent}${paint(style, "dim", oneLine(block.text))}`];
    case "list":
      return block.items.flatMap((item) => itemLines(item, style));
    case "steps":
      return stepLines(block.steps, style);
    case "table":
      return tableLines([block.head, ...block.rows], style);
    case "details":
      return block.blocks.flatMap((each) => blockLines(each, indent, style));
    case "gap":
      return [""];
    case "path":
      return [pathLine(block, style)];
    case "ranges":
      return tableLines(rangeRowsOf(block), style).map((row) =>
        row.replace(/[█░]+/g, (bar) => paint(style, "cyan", bar)),
      );
  }
}

function mark(status: Status, style: OutputStyle): string {
  return paint(style, COLOURS[status], MARKS[status]);
}

function statementLines({ status, text }: Statement, indent: string, style: OutputStyle): string[] {
  return wrap(style, `${indent}  `, oneLine(text)).map(
    (line, index) => `${indent}${index === 0 ? mark(status, style) : " "} ${paint(style, "bold", line.trimStart())}`,
  );
}

function itemLines({ status, title, text, path }: Item, style: OutputStyle): string[] {
  const indent = status ? "    " : "      ";
  const figure = path ? [`${indent.slice(4)}${pathLine(path, style)}`] : [];
  const body = wrap(style, indent, oneLine(text));
  const [first = "", ...rest] = title
    ? [paint(style, "bold", oneLine(title)), ...figure, ...body]
    : [...body, ...figure];
  return [`${status ? `  ${mark(status, style)}` : "    -"} ${first.trimStart()}`, ...rest];
}

/** Texts line up, unless commands stand between them. A command is never wrapped, so that it can be copied. */
export function stepLines(steps: readonly Step[], style: OutputStyle): string[] {
  const width = steps.some(({ command }) => command) ? 0 : Math.max(...steps.map(({ label }) => label.length + 1));
  return steps.flatMap(({ label, text, command }) => [
    ...wrap(style, `  ${`${oneLine(label)}:`.padEnd(width)} `, oneLine(text)),
    ...(command?.split("\n") ?? []).map((line) => `    ${paint(style, "cyan", indentedLine(line))}`),
  ]);
}

function tableLines(rows: readonly (readonly Cell[])[], style: OutputStyle): string[] {
  const textOf = (cell: Cell = ""): string =>
    typeof cell === "string" ? indentedLine(cell) : oneLine(`${MARKS[cell.status]} ${cell.text}`);
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => textOf(row[column]).length)));
  const draw = (cell: Cell, column: number): string => {
    const text = textOf(cell);
    const padding = " ".repeat((widths[column] ?? 0) - text.length);
    return `${typeof cell === "string" ? text : paint(style, COLOURS[cell.status], text)}${padding}`;
  };
  return rows.map((row) => `    ${row.map(draw).join("  ")}`.trimEnd());
}

/** `cp ── ✓ node w2 ── ✗ pod 10.244.2.7:10250`. */
function pathLine({ from, hops }: PathFigure, style: OutputStyle): string {
  const steps = hops.map(({ label, passed }) => `${mark(passed ? "passed" : "failed", style)} ${oneLine(label)}`);
  return `    ${[oneLine(from), ...steps].join(paint(style, "dim", " ── "))}`;
}
