import { createInterface } from "node:readline/promises";
import type { Api } from "../client/api.ts";
import { escapeCiCommands } from "../report/terminal.ts";
import { InputError } from "../util/input-error.ts";
import { oneLine } from "../util/text/printable.ts";

// How the commands that change a cluster ask first, and say what they do.

export interface Consent {
  readonly yes?: true;
}

export function requireTerminal({ yes }: Consent): void {
  if (yes || process.stdin.isTTY) return;
  throw new InputError("there is no terminal on which to ask, so nothing was changed; --yes goes ahead without asking");
}

export async function isConfirmed(api: Api, { yes }: Consent): Promise<boolean> {
  if (yes) return true;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const question = `Make these changes to ${oneLine(api.context)} (${api.server})? [y/N] `;
  const answer = await Promise.race([terminal.question(question), closed]).catch(() => "");
  terminal.close();
  const confirmed = /^y(es)?$/i.test(answer.trim());
  if (!confirmed) print("Nothing was changed.");
  return confirmed;
}

export function print(line: string, mark = ""): void {
  process.stdout.write(`${mark}${escapeCiCommands(oneLine(line))}\n`);
}
