import type { NodePairMatrix } from "../evidence/node-pair-results.ts";
import { oneLine } from "../util/text/printable.ts";
import { drawPath, drawRanges } from "./figures.ts";
import { NO_WEBHOOKS, NODE_PAIRS_CAPTION, nodeDigestOf, type Overview, STATUS_OF_CELL } from "./overview.ts";
import type { OutputStyle } from "./report.ts";
import { paint, paintAs, wrap } from "./terminal.ts";

/** The cluster at a glance: one block of lines for each section. */
export function drawOverview(overview: Overview, style: OutputStyle): string[][] {
  const sections = {
    Ranges: rangeLines(overview, style),
    Nodes: nodeLines(overview, style),
    ...(overview.mesh && { "Between nodes": nodePairLines(overview.mesh, style) }),
    Webhooks: webhookLines(overview, style),
  };
  return Object.entries(sections).map(([title, lines]) => [paint(style, "bold", title), ...lines]);
}

function rangeLines({ cni, ranges, enforcement }: Overview, style: OutputStyle): string[] {
  return [`  ${oneLine(cni)}`, ...drawRanges(ranges, style), ...wrap(style, "  ", oneLine(enforcement))];
}

function nodeLines({ nodes }: Overview, style: OutputStyle): string[] {
  const { paths, notes } = nodeDigestOf(nodes);
  return [...paths.map((path) => drawPath(path, style)), ...notes.map((note) => `    ${note}`)];
}

/** Columns are numbered, since the names of nodes are too long to head them. */
function nodePairLines({ nodes, cells, note }: NodePairMatrix, style: OutputStyle): string[] {
  const labels = nodes.map((name, index) => `${String(index + 1).padStart(2)} ${oneLine(name)}`);
  const width = Math.max(0, ...labels.map(({ length }) => length));
  const head = nodes.map((_, index) => String(index + 1).padStart(3)).join("");
  const rows = cells.map((row, from) => {
    const marks = row.map((cell, to) => `  ${from === to ? " " : paintAs(style, STATUS_OF_CELL[cell])}`);
    return `    ${labels[from]?.padEnd(width)}${marks.join("")}`.trimEnd();
  });
  return [
    ...wrap(style, "  ", NODE_PAIRS_CAPTION),
    `    ${" ".repeat(width)}${head}`,
    ...rows,
    ...(note ? wrap(style, "  ", oneLine(note)) : []),
  ];
}

/** The path of a call that fails is drawn with its finding. */
function webhookLines({ webhooks, webhooksKnown }: Overview, style: OutputStyle): string[] {
  if (webhooks.length === 0) return [`    ${NO_WEBHOOKS[webhooksKnown ? "known" : "unknown"]}`];
  return webhooks.flatMap(({ title, status, note, path }) => [
    `  ${paintAs(style, status)} ${oneLine(`${title}: ${note}`)}`,
    ...(path && status === "passed" ? [drawPath(path, style)] : []),
  ]);
}
