/** One line of the report. */
export interface Figure {
  readonly what: string;
  readonly value: number;
  readonly unit: string;
  /** Absent for a figure that only gives context. */
  readonly target?: { readonly atLeast: number } | { readonly atMost: number };
  /** What the value was worked out from. */
  readonly from: string;
}

export function isMet({ value, target }: Figure): boolean {
  return !target || ("atLeast" in target ? value >= target.atLeast : value <= target.atMost);
}

/** To three significant digits. */
export function rounded(value: number): string {
  return Number(value.toPrecision(3)).toLocaleString("en-US");
}

export const TABLE_HEAD = "| Figure | Result | Target | From |\n|---|---|---|---|";

export function lineOf(figure: Figure): string {
  const { what, value, unit, target, from } = figure;
  const bound = target && ("atLeast" in target ? `at least ${target.atLeast}` : `at most ${target.atMost}`);
  const verdict = bound ? `${bound}: ${isMet(figure) ? "met" : "MISSED"}` : "";
  return `| ${what} | ${rounded(value)} ${unit} | ${verdict} | ${from} |`;
}
