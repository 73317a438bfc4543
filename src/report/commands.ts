import { shellWord } from "../util/text/shell.ts";
import type { Step } from "./blocks.ts";

/** Commands that read or change a cluster. `kubectl` takes its flags anywhere, and `reachguard` after the subcommand. */
const COMMAND_START = /(?<=^|`|&& |\| )(?:kubectl|reachguard (?:bypass|doctor|fix|why))(?=[ `]|$)/g;

/** Only plain words count, since a name from a dump may hold backticks and anything else. */
const CLOSING_COMMAND = /(?<=:) `((?:kubectl|reachguard) (?:[\w .,:=/-]| && | >> )+)`\.$/;

/** Sends a command, or those that a text has in backticks, to the cluster that this run was told to use. */
export function withFlags(text: string, kubectlFlags: readonly string[]): string {
  return text.replace(COMMAND_START, (start) => [start, ...kubectlFlags.map(shellWord)].join(" "));
}

/** A command that ends the text gets a line of its own, where it is not wrapped and can be copied whole. */
export function stepOf(label: string, text: string, kubectlFlags: readonly string[]): Step {
  const [, command] = CLOSING_COMMAND.exec(text) ?? [];
  const step = { label, text: withFlags(text.replace(CLOSING_COMMAND, ""), kubectlFlags) };
  return command ? { ...step, command: withFlags(command, kubectlFlags) } : step;
}

export function stepsWithFlags(steps: readonly Step[], kubectlFlags: readonly string[]): Step[] {
  return steps.map((step) => (step.command ? { ...step, command: withFlags(step.command, kubectlFlags) } : step));
}
