import type { State } from "../engine/apply.ts";
import { RESOURCES } from "../engine/resources.ts";
import { readDatedState } from "../files/state.ts";
import { InputError } from "../util/input-error.ts";
import { counted, listed } from "../util/text/phrases.ts";
import { say } from "./say.ts";

export function saySkipped(files: readonly string[]): void {
  if (files.length > 0)
    say(`skipped ${counted(files.length, "file")} with nothing that a rule reads: ${listed(files)}`);
}

/** The cluster that `--state` names. Says on standard error what it skipped. */
export async function loadState(path: string, { mayBeEmpty = true, resources = RESOURCES } = {}): Promise<State> {
  const state = await readDatedState(path, resources);
  saySkipped(state.skipped);
  if (RESOURCES.every((resource) => state.cluster.list(resource).length === 0)) {
    const message = `the state in ${path} holds nothing that a rule reads`;
    if (!mayBeEmpty) throw new InputError(message);
    say(message);
  }
  return state;
}
