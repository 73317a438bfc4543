import type { Sourced } from "../../network/cni/cni.ts";
import type { Routed } from "../../network/routing.ts";
import type { Family } from "../../util/net/address.ts";
import { capitalised } from "../../util/text/phrases.ts";
import type { Problem } from "../rule.ts";

export const ROUTED_RANGE = "routed Service range";
export const CNI_POD_RANGE = "the CNI's pod range";
export const ALLOCATED_RANGE = "allocated Service range";

export function sentence(words: string): string {
  return `${capitalised(words)}.`;
}

export function ofFamily({ ranges, source }: Sourced, family: Family): Sourced {
  return { ranges: ranges.only(family), source };
}

/** Ranges side by side, as evidence and as a figure. */
export function compared(byLabel: Readonly<Record<string, Sourced | undefined>>): Pick<Problem, "evidence" | "figure"> {
  const rows = Object.entries(byLabel).flatMap(([label, row]) =>
    row && !row.ranges.isEmpty ? { label, ranges: row.ranges, source: row.source } : [],
  );
  return {
    evidence: rows.map(({ label, ranges, source }) => `${label} ${ranges} (${source})`),
    figure: { kind: "ranges", rows },
  };
}

export function routedRange({ ranges, router, binding }: Routed): string {
  return `${ranges}, the range that ${router} ${binding === "full" ? "routes" : "is set up for"}`;
}
