import type { PathFigure } from "../health/fault.ts";
import type { Figure } from "../rules/rule.ts";

/** How something stands. Every format shows it as a mark, so that colour is never the only sign. */
export type Status = keyof typeof MARKS;

export const MARKS = { failed: "✗", warning: "!", passed: "✓", unknown: "?", noted: "·" } as const;

export interface Statement {
  readonly status: Status;
  readonly text: string;
}

export type RangesFigure = Extract<Figure, { kind: "ranges" }>;

/** One step for a person to take, with the command for it where there is one. */
export interface Step {
  readonly label: string;
  readonly text: string;
  /** May have several lines, so names go into it through `shellCommand`. */
  readonly command?: string;
}

/** An entry of a list. A status takes the place of its bullet. */
export interface Item {
  readonly status?: Status;
  readonly title?: string;
  readonly text: string;
  readonly path?: PathFigure | undefined;
}

export type Cell = string | Statement;

/** What text, Markdown and HTML draw. Any string here may come from a cluster or a file, so each format escapes it. */
export type Block =
  | ({ readonly kind: "statement" } & Statement)
  /** An aside is muted, and a caption lines up with figures. */
  | { readonly kind: "paragraph" | "aside" | "caption"; readonly text: string }
  | { readonly kind: "list"; readonly items: readonly Item[] }
  | { readonly kind: "steps"; readonly steps: readonly Step[] }
  | { readonly kind: "table"; readonly head: readonly string[]; readonly rows: readonly (readonly Cell[])[] }
  /** Folded away behind its summary, in the formats that can fold. */
  | { readonly kind: "details"; readonly summary: string; readonly blocks: readonly Block[] }
  /** An empty line, in the format that has no margins. */
  | { readonly kind: "gap" }
  | Figure;

export interface Section {
  /** The tag names the rule that a finding comes from. */
  readonly heading?: { readonly text: string; readonly status?: Status; readonly tag?: string };
  readonly blocks: readonly Block[];
}

export interface Document {
  readonly title: string;
  readonly sections: readonly Section[];
}

/** Messages put commands and settings in backticks. Only a plain run counts, as a name may hold backticks too. */
const CODE_SPAN = /(?<!`)`([\w.,:=/-][\w .,:=/()-]*)`(?!`)/;

/** The text in parts, without the backticks of those that are code. */
export function splitCode(text: string): { readonly text: string; readonly isCode: boolean }[] {
  return text.split(CODE_SPAN).map((part, index) => ({ text: part, isCode: index % 2 === 1 }));
}
