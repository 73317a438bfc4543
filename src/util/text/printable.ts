/** Control characters, line separators and direction overrides, which can move the cursor or reorder a line. */
const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u200e\u200f\u202a-\u202e\u2066-\u2069\ufffe\uffff]+/gu;

/** Untrusted text as one printable line, cut to `limit` characters. */
export function oneLine(text: string, limit = Number.POSITIVE_INFINITY): string {
  const line = text.replace(UNPRINTABLE, " ").trim();
  return (line.length > limit ? `${line.slice(0, limit - 3)}...` : line).replace(/\p{Cs}/gu, "\ufffd");
}

/** The same, but its leading spaces stay, as in YAML. */
export function indentedLine(text: string): string {
  return " ".repeat(text.search(/[^ ]|$/)) + oneLine(text);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
