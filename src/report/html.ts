import type { PathFigure } from "../health/fault.ts";
import { indentedLine, oneLine } from "../util/text/printable.ts";
import {
  type Block,
  type Cell,
  type Document,
  type Item,
  MARKS,
  type RangesFigure,
  type Section,
  type Status,
  type Step,
  splitCode,
} from "./blocks.ts";
import { escapeXml } from "./junit.ts";
import { cellsOf } from "./range-bars.ts";
import { STYLESHEET } from "./stylesheet.ts";

const BAR_CELLS = 256;

/** One file with no script. Its content security policy lets it load nothing. */
export function drawHtml({ title, sections }: Document): string {
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${new Markup(STYLESHEET)}</style>
</head>
<body>
<h1>${title}</h1>
<main>
${sections.map(section)}</main>
</body>
</html>
`.source;
}

function section({ heading, blocks }: Section): Markup {
  if (!heading)
    return html`<div>${blocks.map(draw)}</div>
`;
  const { status, text, tag } = heading;
  const title = html`<h2>${status && html`${mark(status)} `}${prose(text)}${tag && html` <code class="tag">${tag}</code>`}</h2>`;
  return html`<section class="${status}">${title}${blocks.map(draw)}</section>
`;
}

function draw(block: Block): Content {
  switch (block.kind) {
    case "statement":
      return html`<p class="banner ${block.status}">${mark(block.status)} ${prose(block.text)}</p>`;
    case "paragraph":
    case "caption":
    case "aside":
      return html`<p class="${block.kind}">${prose(block.text)}</p>`;
    case "list":
      return block.items.length > 0 && html`<ul>${block.items.map(item)}</ul>`;
    case "steps":
      return block.steps.length > 0 && html`<dl>${block.steps.map(step)}</dl>`;
    case "table": {
      const head = block.head.map((text) => html`<th scope="col">${text}</th>`);
      const rows = block.rows.map((row) => html`<tr>${row.map(cell)}</tr>`);
      return html`<div class="scroll"><table><tr>${head}</tr>${rows}</table></div>`;
    }
    case "details":
      return html`<details><summary>${block.summary}</summary>${block.blocks.map(draw)}</details>`;
    case "gap":
      return false;
    case "path":
      return pathFigure(block);
    case "ranges":
      return rangesFigure(block);
  }
}

function item({ status, title, text, path }: Item): Markup {
  const lead = [status && html`${mark(status)} `, title && html`<b>${title}</b><br>`];
  return html`<li class="${status && "marked"}">${lead}${prose(text)}${path && pathFigure(path)}</li>`;
}

function step({ label, text, command }: Step): Markup {
  const code = command && new Markup(escapeXml(command.split("\n").map(indentedLine).join("\n")));
  return html`<dt>${label}</dt><dd>${prose(text)}${code && html`<pre>${code}</pre>`}</dd>`;
}

function cell(content: Cell): Markup {
  if (typeof content === "string") return html`<td>${prose(content)}</td>`;
  return html`<td class="${content.status}">${mark(content.status)} ${prose(content.text)}</td>`;
}

/** The steps of a call, from left to right. The first that fails is where it stops. */
function pathFigure({ from, hops }: PathFigure): Markup {
  const stop = hops.findIndex(({ passed }) => !passed);
  const steps = hops.map(({ label, passed }, index) => {
    const status = passed ? "passed" : "failed";
    return html`<li class="${status} ${index === stop && "stop"}"><span class="hop">${mark(status)} ${label}</span></li>`;
  });
  return html`<ol class="path"><li><span class="hop">${from}</span></li>${steps}</ol>`;
}

/** One bar for each row, all to the same scale. */
function rangesFigure(figure: RangesFigure): Markup {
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

/** HTML that is safe to put in the page. Whatever else is put there is escaped. */
class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

type Content = Markup | string | number | false | undefined | readonly Content[];

/** A template tag that escapes each value, joins lists, and leaves out `false` and `undefined`. */
function html(strings: TemplateStringsArray, ...values: readonly Content[]): Markup {
  return new Markup(String.raw({ raw: strings }, ...values.map(sourceOf)));
}

function sourceOf(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (typeof content === "object") return content.map(sourceOf).join("");
  return content === false || content === undefined ? "" : escapeXml(oneLine(String(content)));
}

/** A message, with what it has in backticks set as code. */
function prose(message: string): Markup {
  const parts = splitCode(oneLine(message));
  return html`${parts.map(({ text, isCode }) => (isCode ? html`<code>${text}</code>` : new Markup(escapeXml(text))))}`;
}

function mark(status: Status): Markup {
  return html`<span class="mark ${status}" role="img" aria-label="${status}">${MARKS[status]}</span>`;
}
