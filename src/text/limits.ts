/** What one file may hold. A YAML dump of 10,000 Services is about 8 MiB, 600,000 values and 6 levels. */
export const LIMITS = { mebibytes: 100, values: 4_000_000, depth: 200 } as const;

export const TOO_LARGE = `is larger than the limit of ${LIMITS.mebibytes} MiB`;
export const TOO_DEEP = `nested deeper than the limit of ${LIMITS.depth} levels`;
export const TOO_MANY = `more than the limit of ${LIMITS.values.toLocaleString("en-US")} values, with aliases expanded`;

/** How many values a file's documents may still hold between them. */
export interface Budget {
  values: number;
}

/** A fault at an offset of the text that was being parsed. */
export class ParseError extends Error {
  readonly offset: number;

  constructor(problem: string, offset: number) {
    super(problem);
    this.offset = offset;
  }
}
