// Limits for one file, so that a huge or hostile one is refused before it exhausts memory. For scale, a YAML dump of
// 10,000 Services is about 8 MiB, with 400,000 delimiters, 700,000 values and 6 levels.
const MAX_FILE_MIB = 64;
export const MAX_FILE_BYTES = MAX_FILE_MIB * 2 ** 20;
/** A JSON dump is streamed, and its logs and unread fields are dropped as it is, so it has limits of its own. */
const MAX_DUMP_GIB = 4;
export const MAX_DUMP_BYTES = MAX_DUMP_GIB * 2 ** 30;
/** Of memory, by estimate. A pod takes about 1 KiB. */
const MAX_KEPT_MIB = 512;
export const MAX_KEPT_BYTES = MAX_KEPT_MIB * 2 ** 20;
/** No object in etcd is this large. */
const MAX_STRING_MIB = 16;
export const MAX_STRING_BYTES = MAX_STRING_MIB * 2 ** 20;
export const MAX_DEPTH = 200;
/** Line breaks, commas and escapes. */
const MAX_DELIMITERS = 2_000_000;
const MAX_VALUES = 3_000_000;

/** A document or an anchor counts as this many values, because it costs about that much more to parse. */
export const OVERHEAD_VALUES = 20;

export const TOO_LARGE = `is larger than the limit of ${MAX_FILE_MIB} MiB`;
export const DUMP_TOO_LARGE = `is larger than the limit of ${MAX_DUMP_GIB} GiB for a dump`;
export const TOO_MUCH_KEPT = `what is kept of this dump passes the limit of ${MAX_KEPT_MIB} MiB; dump fewer namespaces`;
export const STRING_TOO_LONG = `a string is longer than the limit of ${MAX_STRING_MIB} MiB`;
export const TOO_DEEP = `nested deeper than the limit of ${MAX_DEPTH} levels`;
export const TOO_MANY_DELIMITERS = `more than the limit of ${MAX_DELIMITERS.toLocaleString("en-US")} lines, commas and escapes`;
export const TOO_MANY_VALUES = `more than the limit of ${MAX_VALUES.toLocaleString("en-US")} values, with aliases expanded`;

/** What remains of the limits. All documents of a file share one budget. */
export interface Budget {
  delimiters: number;
  values: number;
}

export function fullBudget(): Budget {
  return { delimiters: MAX_DELIMITERS, values: MAX_VALUES };
}

/** An error at an offset of the text that was being parsed. */
export class ParseError extends Error {
  readonly offset: number;

  constructor(problem: string, offset: number) {
    super(problem);
    this.offset = offset;
  }
}
