import type { Argument, Command, Option } from "commander";
import { FILES } from "./scripts.ts";

interface Candidate {
  readonly word: string;
  readonly description?: string;
}

type Completions = readonly Candidate[] | typeof FILES;

/** What the words before the cursor leave open. */
interface Position {
  command: Command;
  /** How many arguments the command already has. */
  argumentCount: number;
  /** The flag whose value comes next. */
  option?: Option;
}

/** Prints what the last of these words may become, going by the program's own declarations. */
export async function printCompletions(program: Command, words: readonly string[]): Promise<void> {
  const current = words.at(-1) ?? "";
  const found = await completionsAt(positionAfter(program, words.slice(0, -1)), current);
  const lines = found === FILES ? [FILES] : found.filter(({ word }) => word.startsWith(current)).map(lineOf);
  process.stdout.write(lines.map((line) => `${line}\n`).join(""));
}

function lineOf({ word, description }: Candidate): string {
  return description ? `${word}\t${description}` : word;
}

function positionAfter(program: Command, words: readonly string[]): Position {
  let position: Position = { command: program, argumentCount: 0 };
  for (const word of words) {
    const subcommand = position.command.commands.find((command) => command.name() === word);
    if (position.option) position.option = undefined;
    else if (subcommand) position = { command: subcommand, argumentCount: 0 };
    else if (/^-./.test(word)) position.option = optionWithValue(position.command, word);
    else position.argumentCount++;
  }
  return position;
}

function optionWithValue(command: Command, flag: string): Option | undefined {
  return command.options.find(({ required, short, long }) => required && (short === flag || long === flag));
}

async function completionsAt({ command, argumentCount, option }: Position, current: string): Promise<Completions> {
  if (option) return valuesOf(option);
  const [, flag] = /^(--[^=]+)=/.exec(current) ?? [];
  if (flag) return valuesOf(optionWithValue(command, flag), `${flag}=`);
  if (current.startsWith("-")) return flagsOf(command);
  if (command.commands.length > 0) return subcommandsOf(command);
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[argumentCount] ?? (last?.variadic ? last : undefined);
  if (!argument) return flagsOf(command);
  return command.name() === "explain" ? rulesAndCauses() : valuesOf(argument);
}

/** The declared choices, or files for a value that the help calls a file or a path. */
function valuesOf(declared: Option | Argument | undefined, prefix = ""): Completions {
  if (!declared) return [];
  if (declared.argChoices) return declared.argChoices.map((choice) => ({ word: prefix + choice }));
  const placeholder = "flags" in declared ? declared.flags : `<${declared.name()}>`;
  return /<(file|path)>/.test(placeholder) ? FILES : [];
}

function flagsOf(command: Command): Candidate[] {
  const options = command.createHelp().visibleOptions(command);
  return options.flatMap(({ long, description }) => (long ? { word: long, description } : []));
}

function subcommandsOf(command: Command): Candidate[] {
  const subcommands = command.createHelp().visibleCommands(command);
  return subcommands.map((subcommand) => ({ word: subcommand.name(), description: subcommand.description() }));
}

async function rulesAndCauses(): Promise<Candidate[]> {
  // Loaded only here, since the rules are most of the program and every Tab waits for it to start.
  const { RULE_IDS } = await import("../../rules/index.ts");
  const { CAUSE_NAMES } = await import("../../evidence/causes.ts");
  return [...new Set<string>([...RULE_IDS, ...CAUSE_NAMES])].map((word) => ({ word }));
}
