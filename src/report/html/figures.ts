import type { NodePairMatrix } from "../../evidence/node-pair-results.ts";
import { cellsOf } from "../figures.ts";
import { NODE_PAIRS_CAPTION, type NodeRow, type PathFigure, type RangesFigure, STATUS_OF_CELL } from "../overview.ts";
import { MARKS } from "../status.ts";
import { html, type Markup, mark, prose } from "./markup.ts";

const BAR_CELLS = 256;

/** Beyond this many nodes, a tile has room only for its mark. */
const MAX_NAMED_TILES = 24;

/** The steps of a call, from left to right. The first that fails is where it stops. */
export function pathFigure({ from, hops }: PathFigure): Markup {
  const stop = hops.findIndex(({ passed }) => !passed);
  const steps = hops.map(({ label, passed }, index) => {
    const status = passed ? "passed" : "failed";
    return html`<li class="${status} ${index === stop && "stop"}"><span class="hop">${mark(status)} ${label}</span></li>`;
  });
  return html`<ol class="path"><li><span class="hop">${from}</span></li>${steps}</ol>`;
}

/** One bar for each row, all to the same scale. */
export function rangesFigure(figure: RangesFigure): Markup {
  const bars = cellsOf(figure, BAR_CELLS);
  const rows = figure.rows.map(
    ({ label, ranges, source }, index) =>
      html`<div><b>${label}</b> <code>${String(ranges)}</code> <small>${source}</small></div><div>${bars[index]?.map(bar)}</div>`,
  );
  return html`<div class="ranges">${rows}</div>`;
}

function bar(cells: readonly boolean[]): Markup {
  const runs = [...cells.map(Number).join("").matchAll(/1+/g)];
  const rectangles = runs.map(({ index, 0: run }) => html`<rect x="${index}" width="${run.length}" height="1"/>`);
  return html`<svg viewBox="0 0 ${BAR_CELLS} 1" preserveAspectRatio="none" aria-hidden="true">${rectangles}</svg>`;
}

/** One tile for each node: whether the apiserver reaches its pods. */
export function nodeTiles(nodes: readonly NodeRow[]): Markup {
  const named = nodes.length <= MAX_NAMED_TILES;
  const tiles = nodes.map(
    ({ name, status }) => html`<li class="${status}" title="${name}">${MARKS[status]}${named && html` ${name}`}</li>`,
  );
  return html`<ul class="tiles ${!named && "small"}">${tiles}</ul>`;
}

/** Columns are numbered, since the names of nodes are too long to head them. */
export function nodePairFigure({ nodes, cells, note }: NodePairMatrix): Markup {
  const head = nodes.map((name, index) => html`<th scope="col" title="${name}">${index + 1}</th>`);
  const rows = cells.map((row, from) => {
    const marks = row.map((cell, to) => {
      const status = STATUS_OF_CELL[cell];
      if (from === to) return html`<td></td>`;
      return html`<td class="${status}" title="${nodes[from]} to pods on ${nodes[to]}: ${cell}">${MARKS[status]}</td>`;
    });
    return html`<tr><th scope="row">${nodes[from]} <b>${from + 1}</b></th>${marks}</tr>`;
  });
  return html`<p>${NODE_PAIRS_CAPTION} ${note && prose(note)}</p>
<div class="scroll"><table class="mesh"><tr><td></td>${head}</tr>${rows}</table></div>`;
}
