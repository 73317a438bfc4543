import { expect, test } from "vitest";
import { drawHtml } from "../../../src/report/html.ts";
import { drawMarkdown } from "../../../src/report/markdown.ts";
import { drawText } from "../../../src/report/text.ts";
import { parseCidr } from "../../../src/util/net/cidr.ts";
import { RangeSet } from "../../../src/util/net/range-set.ts";

const DRAWERS = {
  text: (document) => drawText(document, { colour: false, width: Number.POSITIVE_INFINITY }),
  markdown: drawMarkdown,
  html: drawHtml,
};

/** Every kind of block, with `say()` in each place that holds a fact. */
function documentSaying(say: () => string, command = say()) {
  const path = () => ({ kind: "path", from: say(), hops: [{ label: say(), passed: false }] });
  const blocks = () => [
    { kind: "statement", status: "failed", text: say() },
    ...["paragraph", "aside", "caption"].map((kind) => ({ kind, text: say() })),
    { kind: "list", items: [{ text: say() }, { status: "passed", title: say(), text: say(), path: path() }] },
    { kind: "steps", steps: [{ label: say(), text: say(), command }] },
    { kind: "table", head: [say(), say()], rows: [[say(), { status: "warning", text: say() }]] },
    { kind: "details", summary: "more", blocks: [path()] },
    { kind: "gap" },
    { kind: "ranges", rows: [{ label: say(), ranges: new RangeSet([parseCidr("10.0.0.0/8")]), source: say() }] },
  ];
  const headings = [undefined, { text: say() }, { status: "failed", text: say(), tag: say() }];
  return { title: "Report", sections: headings.map((heading) => ({ heading, blocks: blocks() })) };
}

test.each(Object.keys(DRAWERS))("%s draws all that each kind of block holds", (format) => {
  const facts = [];
  const document = documentSaying(() => facts[facts.push(`fact${facts.length}x`) - 1]);
  expect(new Set(DRAWERS[format](document).match(/fact\d+x/g))).toEqual(new Set(facts));
});

test("others' text stays text in each kind of block", () => {
  const hostile = documentSaying(() => "\n# a\x1b[31m <img src=x> [b](c) | @all", "kubectl get pods");
  const harmless = documentSaying(() => "a", "kubectl get pods");
  for (const draw of Object.values(DRAWERS)) {
    expect(draw(hostile).split("\n")).toHaveLength(draw(harmless).split("\n").length);
    expect(draw(hostile)).not.toContain("\x1b");
  }
  for (const draw of [drawHtml, drawMarkdown])
    expect(draw(hostile).match(/<\/?\w+/g)).toEqual(draw(harmless).match(/<\/?\w+/g));
  expect(drawMarkdown(hostile)).not.toMatch(/[^\\]\]\(|@all/);
});

test("a command keeps its lines and their indentation, and cannot close its fence", () => {
  const document = documentSaying(() => "a", "cat <<EOF\n  b: c\n```\nEOF");
  expect(DRAWERS.text(document)).toContain("\n    cat <<EOF\n      b: c\n");
  expect(drawMarkdown(document)).toContain("\n````sh\ncat <<EOF\n  b: c\n```\nEOF\n````\n");
  expect(drawHtml(document)).toContain("<pre>cat &lt;&lt;EOF\n  b: c\n```\nEOF</pre>");
});
