import { type Command, Option } from "commander";
import { type SetExitStatus, withCommonOptions, withExamples } from "../options.ts";

export function declareFix(program: Command, setStatus: SetExitStatus): void {
  const command = program
    .command("fix")
    .description("print a plan that moves unrouted Services to routed addresses; with --apply, carry it out")
    .option("--apply", "carry out the plan, after asking; needs --backup")
    .option("--backup <file>", "where to save all that will change; if an unfinished run wrote it, finish that run")
    .addOption(
      new Option("--undo <file>", "go back to this backup, after asking").conflicts(["backup", "ignoreWebhook"]),
    )
    .option("--yes", "do not ask")
    .option(
      "--ignore-webhook <name>",
      "also set this webhook, or all in this configuration, to failurePolicy: Ignore; repeatable",
      (name, names: string[] = []) => [...names, name],
    )
    .option("--routes <file>", "the output of `ip route` on a control-plane node")
    .addHelpText(
      "after",
      "\nExit status: 0 the plan is printed or carried out, 1 a step failed or you said no, 2 nothing was begun.",
    )
    .action(async (options) => setStatus(await (await import("../fix.ts")).fix(options)));
  withExamples(withCommonOptions(command), {
    "What would it do?": "reachguard fix",
    "Do it": "reachguard fix --apply --backup before.json",
    "Go back": "reachguard fix --undo before.json",
  });
}
