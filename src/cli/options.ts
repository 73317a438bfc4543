import { type Command, Option } from "commander";

/** The options that every command takes. */
export interface CommonOptions {
  readonly policy?: string;
  readonly kubeconfig?: string;
  readonly context?: string;
}

export function withCommonOptions(command: Command): Command {
  return command
    .option("--policy <file>", "a GuardPolicy file, or a bundle's name (default: baseline@1)")
    .addOption(new Option("--kubeconfig <file>", "as for kubectl"))
    .addOption(new Option("--context <name>", "as for kubectl"));
}
