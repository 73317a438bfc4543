import { groupBy } from "../../util/group-by.ts";
import { counted, listed } from "../../util/text/phrases.ts";
import type { Block, Section } from "../blocks.ts";
import { documentOf } from "../document.ts";
import { drawMarkdown } from "../markdown.ts";
import { overviewSections } from "../overview.ts";
import type { Report } from "../report.ts";
import type { ClusterResult } from "./result.ts";

/** Of the clusters that differ in a section, the rest are folded away. */
const MAX_VARIANTS = 3;

interface OwnSection extends Section {
  readonly context: string;
  /** The same for the sections of several clusters that are about one thing. */
  readonly key: string;
}

/** The sections of the clusters' own reports, in the clusters' order. What several clusters share is shown once. */
export function detailSections(results: readonly ClusterResult[]): Section[] {
  const all = results.flatMap(({ context, report }) => (report ? sectionsOf(context, report) : []));
  const merged = groupBy(all, ({ key }) => key).map(merge);
  return merged.sort((a, b) => Number(!a.heading?.status) - Number(!b.heading?.status));
}

/** Without the overview and the summary, for which the cluster's row stands. */
function sectionsOf(context: string, report: Report): OwnSection[] {
  const overview = report.overview ? overviewSections(report.overview, report.health ?? []) : [];
  const sections = documentOf(report).sections.filter(
    ({ heading }) => heading && !overview.some((each) => each.heading?.text === heading.text),
  );
  return groupBy(sections, subjectOf).flatMap((namesakes) =>
    namesakes.map((section, index) => ({ ...section, context, key: `${subjectOf(section)} ${index}` })),
  );
}

/** Not its status, which each cluster's policy decides. */
function subjectOf({ heading }: Section): string {
  return `${heading?.text} ${heading?.tag}`;
}

/** What all the clusters have, then what only some have, then the steps that all share. */
function merge(alike: readonly [OwnSection, ...OwnSection[]]): Section {
  const [first] = alike;
  const inClusters = (some: readonly { context: string }[]): string => {
    const names = [...new Set(some.map(({ context }) => context))];
    return `In ${listed(names, names.length)}`;
  };
  const all = inClusters(alike);
  const where: Block = { kind: "aside", text: all };
  if (alike.length === 1) return { heading: first.heading, blocks: [where, ...first.blocks] };

  const found = alike.flatMap(({ context, blocks }) => blocks.flatMap(partsOf).map((part) => ({ context, part })));
  const parts = groupBy(found, ({ part }) => asDrawn(part)).map((same) => ({
    ...same[0],
    scope: inClusters(same),
  }));
  const shared = parts.filter(({ scope }) => scope === all).map(({ part }) => part);
  const variants = groupBy(
    parts.filter(({ scope }) => scope !== all),
    ({ scope }) => scope,
  ).map((group): Block[] => [{ kind: "aside", text: `${group[0].scope}:` }, ...group.map(({ part }) => part)]);
  const folded = variants.slice(MAX_VARIANTS);
  const more: Block = {
    kind: "details",
    summary: counted(folded.length, "more variant"),
    blocks: joined(folded.flat()),
  };
  const facts = shared.filter(({ kind }) => kind !== "steps");
  const steps = shared.filter(({ kind }) => kind === "steps");
  const blocks: Block[] = [
    ...(facts.length > 0 || variants.length === 0 ? [where, ...facts] : []),
    ...variants.slice(0, MAX_VARIANTS).flat(),
    ...(folded.length > 0 ? [more] : []),
    ...(variants.length > 0 && steps.length > 0 ? [{ kind: "aside", text: "In each:" } as const] : []),
    ...steps,
  ];
  const worst = alike.find(({ heading }) => heading?.status === "failed") ?? first;
  return { heading: worst.heading, blocks: joined(blocks) };
}

/** Blocks are the same if they read the same. */
function asDrawn(block: Block): string {
  return drawMarkdown({ title: "", sections: [{ blocks: [block] }] });
}

/** A list's items are compared one by one. Steps stay together, as their order matters. */
function partsOf(block: Block): Block[] {
  if (block.kind === "gap") return [];
  return block.kind === "list" ? block.items.map((item) => ({ kind: "list", items: [item] })) : [block];
}

function joined(blocks: readonly Block[]): Block[] {
  const result: Block[] = [];
  for (const block of blocks) {
    const last = result.at(-1);
    if (last?.kind === "list" && block.kind === "list")
      result[result.length - 1] = { kind: "list", items: [...last.items, ...block.items] };
    else result.push(block);
  }
  return result;
}
