import type { NodePairMatrix } from "../evidence/node-pair-results.ts";
import type { Block, Cell, Section } from "./blocks.ts";
import { NO_WEBHOOKS, NODE_PAIRS_CAPTION, nodeDigestOf, type Overview, STATUS_OF_CELL } from "./overview.ts";

export function overviewSections(overview: Overview): Section[] {
  const { cni, ranges, enforcement, nodes, mesh, webhooks, webhooksKnown } = overview;
  const { paths, notes } = nodeDigestOf(nodes);
  const items = webhooks.map(({ title, status, note, path }) => ({
    status,
    text: `${title}: ${note}`,
    path: status === "passed" ? path : undefined,
  }));
  const sections: Record<string, Block[]> = {
    Ranges: [{ kind: "paragraph", text: cni }, ranges, { kind: "paragraph", text: enforcement }],
    Nodes: [...paths, ...notes.map((text): Block => ({ kind: "caption", text }))],
    "Between nodes": mesh ? nodePairBlocks(mesh) : [],
    Webhooks: [
      items.length > 0
        ? { kind: "list", items }
        : { kind: "caption", text: NO_WEBHOOKS[webhooksKnown ? "known" : "unknown"] },
    ],
  };
  return Object.entries(sections).map(([text, blocks]) => ({ heading: { text }, blocks }));
}

/** Columns are numbered, since the names of nodes are too long to head them. */
function nodePairBlocks({ nodes, cells, note }: NodePairMatrix): Block[] {
  const rows = cells.map((row, from): Cell[] => [
    `${String(from + 1).padStart(2)} ${nodes[from]}`,
    ...row.map((cell, to) => (from === to ? "" : { status: STATUS_OF_CELL[cell], text: "" })),
  ]);
  return [
    { kind: "paragraph", text: NODE_PAIRS_CAPTION },
    { kind: "table", head: ["", ...nodes.map((_, index) => String(index + 1))], rows },
    ...(note ? [{ kind: "paragraph", text: note } as const] : []),
  ];
}
