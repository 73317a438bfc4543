import { nameOfCaller } from "../calls/registered-callers.ts";
import type { Overview, ServiceRanges } from "../engine/overview.ts";
import type { NodePairMatrix } from "../evidence/node-pair-results.ts";
import { type CallerHealth, type HealthState, isFailing, pathOf } from "../health/health.ts";
import { groupBy } from "../util/group-by.ts";
import { counted, listed } from "../util/text/phrases.ts";
import { nounFor } from "./answers.ts";
import type { Block, Cell, Item, Section, Statement } from "./blocks.ts";

/** Of nodes whose pods answer, the rest are only counted. Of all, the rest are folded away. */
const MAX_NODE_PATHS = 12;

const STATUS_OF_CELL = { passed: "passed", failed: "failed", untested: "unknown" } as const;

/** Whether writes fail now. It says that none does only if every webhook is known, and has answered a real call. */
export function outageOf({ webhooksKnown }: Overview, health: readonly CallerHealth[]): Statement[] {
  const blocking = health.filter(({ impact }) => impact === "blocking");
  const skipped = health.filter(({ impact }) => impact === "skipped");
  const suspected = health.filter(({ state, caller }) => state === "suspected" && caller.failClosed);
  const statements: (Statement | false)[] = [
    blocking.length > 0 && {
      status: "failed",
      text: `${nounFor(blocking)} fail now, because of ${namesOf(blocking)}.`,
    },
    !webhooksKnown && {
      status: "unknown",
      text: `Whether ${blocking.length > 0 ? "other " : ""}webhooks block writes is not known: some configurations could not be read.`,
    },
    suspected.length > 0 && {
      status: "warning",
      text: `${nounFor(suspected)} may be failing: a fault is suspected in ${namesOf(suspected)}.`,
    },
    webhooksKnown && blocking.length + suspected.length === 0 && whatWasTested(health),
    skipped.length > 0 && {
      status: "warning",
      text: `Writes go unchecked by ${namesOf(skipped)}: the calls fail, and failurePolicy is Ignore.`,
    },
  ];
  return statements.filter((each) => each !== false);
}

function namesOf(health: readonly CallerHealth[]): string {
  return listed([...new Set(health.map(({ caller }) => nameOfCaller(caller)))]);
}

function whatWasTested(health: readonly CallerHealth[]): Statement {
  if (health.length === 0) return { status: "passed", text: "No webhook is registered, so none can block a write." };
  const count = (state: HealthState): number => health.filter((each) => each.state === state).length;
  const tested = [
    ["a real call passed for", count("up")],
    ["only the path was tested for", count("reachable")],
    ["nothing was probed for", count("unknown")],
  ] as const;
  const parts = tested.filter(([, total]) => total > 0).map(([words, total]) => `${words} ${total}`);
  const detail = parts.length > 0 ? ` Of ${counted(health.length, "webhook")}, ${listed(parts)}.` : "";
  return { status: count("up") === health.length ? "passed" : "unknown", text: `No write is known to fail.${detail}` };
}

/** The cluster at a glance. */
export function overviewSections(overview: Overview, health: readonly CallerHealth[]): Section[] {
  const { ranges, nodePairs, webhooksKnown } = overview;
  const none: Block = { kind: "caption", text: webhooksKnown ? "None is registered." : "None can be seen." };
  const sections: Record<string, Block[]> = {
    Ranges: ranges ? rangeBlocks(ranges) : [],
    Nodes: nodeBlocks(overview),
    "Between nodes": nodePairs ? nodePairBlocks(nodePairs) : [],
    Webhooks: [health.length > 0 ? { kind: "list", items: webhookItems(health) } : none],
  };
  return Object.entries(sections).map(([text, blocks]) => ({ heading: { text }, blocks }));
}

function rangeBlocks({ cni, rows, enforcement }: ServiceRanges): Block[] {
  return [
    { kind: "paragraph", text: `CNI: ${cni}` },
    { kind: "ranges", rows },
    { kind: "paragraph", text: enforcement },
  ];
}

function nodeBlocks({ nodePaths, unprobedNodes }: Overview): Block[] {
  const hidden = new Set(nodePaths.filter(({ reachable }) => reachable).slice(MAX_NODE_PATHS));
  const paths = nodePaths.filter((each) => !hidden.has(each)).map((each): Block => ({ kind: "path", ...each }));
  const folded = paths.slice(MAX_NODE_PATHS);
  const notes = [
    hidden.size > 0 && `The pods on ${counted(hidden.size, "more node")} answer.`,
    unprobedNodes > 0 && `${counted(unprobedNodes, "node")} not probed, or with no pod to sample.`,
    nodePaths.length + unprobedNodes === 0 && "None can be seen.",
  ];
  return [
    ...paths.slice(0, MAX_NODE_PATHS),
    ...(folded.length > 0 ? [{ kind: "details", summary: "More", blocks: folded } as const] : []),
    ...notes.filter((text) => text !== false).map((text): Block => ({ kind: "caption", text })),
  ];
}

/** Columns are numbered, since the names of nodes are too long to head them. */
function nodePairBlocks({ nodes, cells, note }: NodePairMatrix): Block[] {
  const rows = cells.map((row, from): Cell[] => [
    `${String(from + 1).padStart(2)} ${nodes[from]}`,
    ...row.map((cell, to) => (from === to ? "" : { status: STATUS_OF_CELL[cell], text: "" })),
  ]);
  return [
    { kind: "paragraph", text: "Whether the node of each row reaches the pods on the node of each column." },
    { kind: "table", head: ["", ...nodes.map((_, index) => String(index + 1))], rows },
    ...(note ? [{ kind: "paragraph", text: note } as const] : []),
  ];
}

/** Entries of one configuration that share a backend share an item, unless they fare differently. */
function webhookItems(health: readonly CallerHealth[]): Item[] {
  const uses = groupBy(health, ({ caller: { owner, backend } }) => `${owner.kind} ${owner.name} ${backend.key}`);
  return uses.flatMap((use) =>
    groupBy(use, (each) => describeHealth(each).text).map((alike) => {
      const [first] = alike;
      const { status, text } = describeHealth(first);
      const names =
        alike.length < use.length ? ` (${listed(alike.map(({ caller }) => caller.webhook?.name ?? ""))})` : "";
      // The path of a call that fails is drawn with its finding.
      const path = status === "passed" ? pathOf(first) : undefined;
      return { status, text: `${first.caller.owner.name}${names} → ${first.caller.backend.key}: ${text}`, path };
    }),
  );
}

/** The cause of a failure, or else what was tested. */
function describeHealth(health: CallerHealth): Statement {
  const { state, impact, faults, callResult } = health;
  const cause = faults[0]?.cause ?? "unknown";
  if (impact === "blocking") return { status: "failed", text: cause };
  if (impact === "skipped") return { status: "warning", text: `${cause} (skipped, as it fails open)` };
  if (isFailing(health)) return { status: "warning", text: `${cause} (no request needs it yet)` };
  if (state === "suspected") return { status: "warning", text: `${cause} (suspected)` };
  if (state === "up") return { status: "passed", text: "a real call passed" };
  if (state === "unknown") return { status: "unknown", text: "not probed" };
  return { status: "passed", text: `only the path was tested${callResult?.message ? ` (${callResult.message})` : ""}` };
}
