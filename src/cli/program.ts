import { basename } from "node:path";
import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { InputError } from "../util/input-error.ts";
import { messageOf } from "../util/text/printable.ts";
import { COMMANDS } from "./flags.ts";
import { type SetExitStatus, withExamples } from "./options.ts";
import { say } from "./say.ts";

function programFor(invokedAs: string, setStatus: SetExitStatus): Command {
  const program = new Command(basename(invokedAs).startsWith("kubectl-") ? "kubectl reachguard" : "reachguard")
    .description("Refuses ClusterIPs that the CNI does not route, and webhooks that the apiserver cannot reach.")
    .version(manifest.version)
    .exitOverride()
    .configureOutput({ outputError: (text) => say(text.replace(/^error: /, "")) })
    .addHelpText(
      "after",
      "\nExit status: 0 nothing would be denied, 1 something would, 2 the command could not do its job.",
    );
  for (const declare of COMMANDS) declare(program, setStatus);
  return withExamples(program, {
    "Would these manifests be refused?": "reachguard check deploy/ --live",
    "Why does this write fail?": "kubectl apply -f app.yaml 2>&1 | reachguard why -",
    "Does every webhook work?": "reachguard doctor --probe",
  });
}

/** Runs a command line, and returns its exit status. */
export async function run(argv: readonly string[]): Promise<number> {
  let status = 0;
  try {
    await programFor(argv[1] ?? "", (result) => {
      status = result;
    }).parseAsync(argv);
    return status;
  } catch (error) {
    // Commander has already said what was wrong, or shown the help that was asked for.
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    if (error instanceof InputError) say(error.message);
    else if (process.env.REACHGUARD_DEBUG) console.error(error);
    else say(`${messageOf(error)} (this is unexpected; REACHGUARD_DEBUG=1 shows where it happened)`);
    return 2;
  }
}
