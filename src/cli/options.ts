import { type Command, InvalidArgumentError, Option } from "commander";
import { type FailOn, FORMATS, type Format } from "../report/report.ts";
import { InputError } from "../util/input-error.ts";

/** Records a command's exit status. */
export type SetExitStatus = (status: number) => void;

/** The options that every command takes. */
export interface CommonOptions {
  readonly policy?: string;
  readonly kubeconfig?: string;
  readonly context?: string;
}

export function withCommonOptions(command: Command): Command {
  return withPolicyAndKubeconfig(command).option("--context <name>", "the kubeconfig context to use", onlyContext);
}

function withPolicyAndKubeconfig(command: Command): Command {
  return command
    .option(
      "--policy <file>",
      "a GuardPolicy file, or a bundle's name (default: baseline@1; for doctor and check --live, the installed guard's)",
    )
    .option("--kubeconfig <file>", "the kubeconfig file to use, as for kubectl");
}

function onlyContext(name: string, earlier: string | undefined): string {
  if (earlier === undefined || earlier === name) return name;
  throw new InvalidArgumentError("This command takes one context; only doctor and what-if upgrade take several.");
}

/** The options of a command that can report on several clusters at once. */
export interface FleetOptions extends CommonOptions {
  /** Each that `--context` named. */
  readonly contexts?: readonly string[];
  readonly allContexts?: true;
  /** In seconds. */
  readonly timeout?: number;
}

/** Whether the flags ask for the report on several clusters. */
export function isFleet({ contexts = [], allContexts, timeout }: FleetOptions): boolean {
  const several = allContexts === true || contexts.length > 1;
  if (!several && timeout) throw new InputError("--timeout is for several contexts, or --all-contexts");
  return several;
}

/** In place of `withCommonOptions`. */
export function withFleetOptions(command: Command): Command {
  const all = new Option("--all-contexts", "report on every context of the kubeconfig").conflicts(["context", "state"]);
  return withPolicyAndKubeconfig(command)
    .option("--context <name>", "the kubeconfig context to use; repeat it for one report on several clusters")
    .on("option:context", (name) => {
      command.setOptionValue("contexts", [...new Set([...(command.opts().contexts ?? []), name])]);
    })
    .addOption(all)
    .option(
      "--timeout <seconds>",
      "with several clusters, the time limit for each, and for each login (default: 120; with probes, 300)",
      positiveSeconds,
    );
}

function positiveSeconds(text: string): number {
  if (/^[1-9]\d{0,3}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number of seconds, from 1 to 9999.");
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
