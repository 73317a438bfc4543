import { type Command, Option } from "commander";
import { type FailOn, FORMATS, type Format } from "../report/report.ts";

/** Records a command's exit status. */
export type SetExitStatus = (status: number) => void;

/** The options that every command takes. */
export interface CommonOptions {
  readonly policy?: string;
  readonly kubeconfig?: string;
  readonly context?: string;
}

export function withCommonOptions(command: Command): Command {
  return command
    .option(
      "--policy <file>",
      "a GuardPolicy file, or a bundle's name (default: baseline@1; for doctor and check --live, the installed guard's)",
    )
    .addOption(new Option("--kubeconfig <file>", "the kubeconfig file to use, as for kubectl"))
    .addOption(new Option("--context <name>", "the kubeconfig context to use"));
}

/** The options of a command that reports findings. */
export interface ReportOptions {
  readonly output: Format;
  readonly failOn?: FailOn;
}

export function withOutputOption(command: Command): Command {
  return command.addOption(
    new Option("-o, --output <format>", "how to write the report").choices(FORMATS).default("text"),
  );
}

const FAILS_ON: Readonly<Record<FailOn, string>> = {
  deny: "a denial",
  warn: "a warning or a denial",
  outage: "requests that fail now",
};

export function withReportOptions(
  command: Command,
  levels: readonly FailOn[] = ["deny", "warn", "outage"],
  byDefault: FailOn | null = "deny",
): Command {
  const help = `exit 1 on: ${levels.map((level) => `${FAILS_ON[level]} (${level})`).join("; ")}`;
  const failOn = new Option("--fail-on <level>", byDefault ? help : `${help}. By default, deny and outage`).choices(
    levels,
  );
  return withOutputOption(command).addOption(byDefault ? failOn.default(byDefault) : failOn);
}

/** Adds example command lines to the end of a command's help. */
export function withExamples(command: Command, examples: Readonly<Record<string, string>>): Command {
  const lines = Object.entries(examples).map(([purpose, line]) => `  # ${purpose}\n  ${line}`);
  return command.addHelpText("after", `\nExamples:\n${lines.join("\n\n")}`);
}
