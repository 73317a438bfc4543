import { oneLine } from "./printable.ts";

function quoted(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** One word for a POSIX shell, whatever it holds. */
export function shellWord(word: string): string {
  return quoted(oneLine(word));
}

/**
 * A command to print, in which each interpolated name is one word. A name that starts with a dash gets a space before
 * it: no object has such a name, and kubectl would take it for a flag, such as `--server`.
 */
export function shellCommand(parts: TemplateStringsArray, ...names: readonly string[]): string {
  return String.raw({ raw: parts }, ...names.map((name) => quoted(oneLine(name).replace(/^-/, " -"))));
}
