import { FAMILIES } from "../util/net/address.ts";
import { RangeSet } from "../util/net/range-set.ts";
import type { RangesFigure } from "./blocks.ts";

const BAR_CELLS = 16;

/** The figure as a table: each row's label, its ranges, a bar of characters, and its source. */
export function rangeRowsOf(figure: RangesFigure): string[][] {
  const bar = (cells: readonly boolean[]): string => cells.map((filled) => (filled ? "█" : "░")).join("");
  const bars = cellsOf(figure, BAR_CELLS).map((families) => families.map(bar).join(" "));
  return figure.rows.map(({ label, ranges, source }, index) => [label, String(ranges), bars[index] ?? "", source]);
}

/** For each row and each address family, `count` cells on a scale that all rows share. */
export function cellsOf({ rows }: RangesFigure, count: number): boolean[][][] {
  const all = new RangeSet(rows.flatMap(({ ranges }) => ranges.spans));
  return rows.map(({ ranges }) =>
    FAMILIES.map((family) => fill(ranges, all.only(family), BigInt(count))).filter((cells) => cells.length > 0),
  );
}

/** A cell is filled if any of its addresses is in the ranges, so that a small range still shows. */
function fill(ranges: RangeSet, { spans }: RangeSet, count: bigint): boolean[] {
  const [low, high] = [spans[0], spans.at(-1)];
  if (!low || !high) return [];
  const size = high.last - low.first + 1n;
  return Array.from({ length: Number(count) }, (_, index) => {
    const start = low.first + (size * BigInt(index)) / count;
    const end = low.first + (size * BigInt(index + 1) - 1n) / count;
    return ranges.spans.some(({ family, first, last }) => family === low.family && first <= end && last >= start);
  });
}
