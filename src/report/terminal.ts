import colors from "picocolors";
import type { OutputStyle } from "./report.ts";

export type Colour = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";

/** Always on, because the caller's OutputStyle decides whether to use colour. */
const ANSI = colors.createColors(true);

const MIN_WRAP_COLUMNS = 30;

export function paint(style: OutputStyle, colour: Colour, text: string): string {
  return style.colour && text ? ANSI[colour](text) : text;
}

/** Word-wraps the text after `prefix`, and indents the later lines to match. */
export function wrap(style: OutputStyle, prefix: string, text: string): string[] {
  const room = Math.max(MIN_WRAP_COLUMNS, style.width - prefix.length);
  const lines: string[] = [];
  for (const word of text.length > room ? text.split(" ") : [text]) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + 1 + word.length <= room) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines.map((line, index) => `${index === 0 ? prefix : " ".repeat(prefix.length)}${line}`);
}

/** CI runners treat `::error::` at the start of a log line, and `##[error]` or `##vso[` anywhere, as commands. */
export function escapeCiCommands(text: string): string {
  return text.replace(/^([^\S\n]*):(?=:)/gm, "$1\\:").replace(/##(?=(?:vso|teamcity)?\[)/g, "# #");
}
