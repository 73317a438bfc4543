import { Argument, type Command, Option } from "commander";
import { TEST_FORMATS } from "../report/report.ts";
import { COMPLETE_COMMAND, SCRIPTS } from "./completion/scripts.ts";
import {
  type SetExitStatus,
  withCommonOptions,
  withExamples,
  withFleetOptions,
  withOutputOption,
  withReportOptions,
} from "./options.ts";
import { upTo, withServeOptions } from "./serve-options.ts";
import { declareWhatIf } from "./what-if-flags.ts";

/** Each imports its command only when that runs, so that it loads only its own libraries. */
export const COMMANDS = [
  declareSelfTest,
  declareServe,
  declareWhy,
  declareBypass,
  declareDoctor,
  declareWhatIf,
  declareFix,
  declareCheck,
  declareSnapshot,
  declarePolicy,
  declareExplain,
  declareCompletion,
];

function declareSelfTest(program: Command, setStatus: SetExitStatus): void {
  const command = program
    .command("self-test", { hidden: true })
    .description("the chart's hook: wait until the installed guard enforces this policy, or say why it does not")
    .requiredOption("--namespace <name>", "the guard's namespace")
    .option("--apiserver <host:port>", "try this address first, with the same credentials")
    .option("--timeout <seconds>", "how long to wait", upTo(3600), 120)
    .action(async (options) => setStatus(await (await import("./self-test.ts")).awaitSelfTest(options)));
  withCommonOptions(command);
}

function declareServe(program: Command, setStatus: SetExitStatus): void {
  const command = program
    .command("serve")
    .description("run the guard")
    .action(async (options) => setStatus(await (await import("./serve.ts")).serve(options)));
  withExamples(withCommonOptions(withServeOptions(command)), {
    "Against the kubeconfig's cluster": "reachguard serve --tls-cert tls.crt --tls-key tls.key --health-port 8080",
    "With no cluster": "reachguard serve --state cluster.json --bind 127.0.0.1 --tls-cert tls.crt --tls-key tls.key",
  });
}

function declareWhy(program: Command, setStatus: SetExitStatus): void {
  const command = program
    .command("why")
    .description("find the cause of one failing webhook, and the way out, with nothing installed")
    .argument("[text...]", "the error, a webhook's or configuration's name, or KIND/NAME; - is standard input")
    .option("-f, --filename <path>", "apply this file as a dry run, and take its error")
    .option(
      "-n, --namespace <name>",
      "the namespace of objects that name none, as for kubectl; also where to look if you may not read webhooks",
    )
    .addOption(
      new Option("--offline", "answer from the text alone, as when there is no cluster").conflicts([
        "filename",
        "state",
      ]),
    )
    .addOption(new Option("--state <path>", "answer from this snapshot, dump or folder").conflicts("filename"))
    .addHelpText(
      "after",
      "\nExit status: 0 the webhook works, 1 it does not, 2 it cannot tell, as with no cluster, or when only the network path could be tested.",
    )
    .action(async (words, options) => setStatus(await (await import("./why/why.ts")).why(words, options)));
  withExamples(withCommonOptions(withOutputOption(command)), {
    "A pasted error": `reachguard why 'failed calling webhook "webhook.cert-manager.io": ...'`,
    "Straight from the command that fails": "helm upgrade shop ./chart 2>&1 | reachguard why -",
    "A write that fails or is slow": "reachguard why -f deployment.yaml",
    "A workload with no pods": "reachguard why deployment/web -n shop",
    "A namespace stuck in Terminating": "reachguard why namespace/shop",
    "For a ticket": "reachguard why webhook.cert-manager.io -o markdown",
  });
}

function declareBypass(program: Command, setStatus: SetExitStatus): void {
  const command = program
    .command("bypass")
    .description("let writes past every webhook on a backend that is down, after showing the plan and asking")
    .argument("[target...]", "whatever `why` takes: the error, a name, or - for standard input")
    .option("--own-namespace", "free only the backend's own namespace, which ends a deadlock")
    .option("--undo", "go back to the values that are recorded on each configuration")
    .option("--yes", "do not ask")
    .option("-f, --filename <path>", "apply this file as a dry run, and take its error")
    .option("-n, --namespace <name>", "the namespace of objects that name none, as for kubectl")
    .addHelpText(
      "after",
      "\nExit status: 0 it is done, 1 writes still fail, a step failed or you said no, 2 nothing was begun.",
    )
    .action(async (words, options) => setStatus(await (await import("./bypass/bypass.ts")).bypass(words, options)));
  withExamples(withCommonOptions(command), {
    "Let writes through": "reachguard bypass webhook.cert-manager.io",
    "A webhook that blocks its own pods": "reachguard bypass shop/checker --own-namespace",
    "Once it works again": "reachguard bypass webhook.cert-manager.io --undo",
  });
}

function declareDoctor(program: Command, setStatus: SetExitStatus): void {
  const command = program
    .command("doctor")
    .description("find out what the apiserver cannot reach, and why, with nothing installed")
    .option("--probe", "probe from the apiserver, through a temporary webhook configuration that is always removed")
    .option("--from-host", "probe from this machine too; meant for a control-plane node")
    .option("--mesh", "with --probe, also test pod traffic between workers, with short-lived pods")
    .addOption(
      new Option("--state <path>", "diagnose this snapshot, dump or folder, with no cluster").conflicts([
        "probe",
        "fromHost",
        "mesh",
      ]),
    )
    .option("--routes <file>", "the output of `ip route` on a control-plane node")
    .action(async (options) => setStatus(await (await import("./doctor.ts")).doctor(options)));
  withExamples(withFleetOptions(withReportOptions(command, undefined, null)), {
    "Read only: what the objects show": "reachguard doctor",
    "Call every webhook, and fail only if writes fail now": "reachguard doctor --probe --fail-on outage",
    "Do the workers reach each other's pods?": "reachguard doctor --probe --mesh",
    "Every cluster of the kubeconfig, worst first": "reachguard doctor --all-contexts",
    "A dump, as one page for a ticket": "reachguard doctor --state dump.json -o html > report.html",
    "On a control-plane node, with read-only RBAC permissions": "reachguard doctor --from-host",
  });
}

function declareFix(program: Command, setStatus: SetExitStatus): void {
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
      "also bypass this webhook, or all in this configuration; repeatable",
      (name, names: string[] = []) => [...names, name],
    )
    .option("--routes <file>", "the output of `ip route` on a control-plane node")
    .addHelpText(
      "after",
      "\nExit status: 0 the plan is printed or carried out, 1 a step failed or you said no, 2 nothing was begun.",
    )
    .action(async (options) => setStatus(await (await import("./fix.ts")).fix(options)));
  withExamples(withCommonOptions(command), {
    "What would it do?": "reachguard fix",
    "Do it": "reachguard fix --apply --backup before.json",
    "Go back": "reachguard fix --undo before.json",
  });
}

function declareCheck(program: Command, setStatus: SetExitStatus): void {
  const command = program
    .command("check")
    .description("judge manifests before they are applied, or a kubeadm file before `kubeadm init`")
    .argument("<path...>", "files and folders; - is standard input")
    .option("--state <path>", "judge them as writes to the cluster in this snapshot, dump or folder")
    .addOption(new Option("--live", "judge them as writes to the kubeconfig's cluster").conflicts("state"))
    .option("--routes <file>", "the output of `ip route` on a control-plane node")
    .option("-n, --namespace <name>", "the namespace of objects that name none, as for kubectl")
    .option(
      "--exclude <glob>",
      "leave out the paths that match, as in .gitignore; may be repeated",
      (glob, earlier: string[] = []) => [...earlier, glob],
    )
    .option("--no-render", "read plain files only, and run neither Kustomize nor Helm")
    .action(async (paths, options) => setStatus(await (await import("./check.ts")).check(paths, options)));
  withExamples(withCommonOptions(withReportOptions(command)), {
    "A whole repository, with its overlays and charts": "reachguard check . --exclude 'test/'",
    "Before there is a cluster": "reachguard check kubeadm.yaml cni/",
    "A chart, against the cluster that it will be installed in":
      "helm template shop ./chart | reachguard check - --live -n shop",
    "In a pull request": "reachguard check deploy/ --state cluster.json --policy team.yaml -o github",
  });
}

function declareSnapshot(program: Command, setStatus: SetExitStatus): void {
  const command = program
    .command("snapshot")
    .description("save the fields that the rules read of a cluster, for --state and bug reports; never a secret")
    .option("--file <path>", "write to this file, not to standard output")
    .option("--routes <file>", "add the output of `ip route` on a control-plane node")
    .addOption(new Option("-o, --output <format>", "a snapshot is always JSON").choices(["json"]).hideHelp())
    .action(async (options) => setStatus(await (await import("./snapshot.ts")).snapshot(options)));
  withExamples(withCommonOptions(command), {
    "Let CI judge against production, with no credentials": "reachguard snapshot --context prod --file cluster.json",
  });
}

function declarePolicy(program: Command, setStatus: SetExitStatus): void {
  const policy = program.command("policy").description("check a policy file, or run a team's cases against it");
  const lint = policy
    .command("lint")
    .description("check policy files, and the files that they extend")
    .argument("[file...]", "the files (default: that of --policy)")
    .action(async (files, options) => setStatus(await (await import("./policy.ts")).lintPolicies(files, options)));
  withExamples(withCommonOptions(withReportOptions(lint, ["deny", "warn"])), {
    "Fail on expired exemptions too": "reachguard policy lint team.yaml --fail-on warn",
  });
  const test = policy
    .command("test")
    .description("run the cases in GuardPolicyTest files")
    .argument("[path...]", "files and folders", ["."])
    .addOption(new Option("-o, --output <format>", "how to write the results").choices(TEST_FORMATS).default("text"))
    .action(async (paths, options) => setStatus(await (await import("./policy.ts")).testPolicy(paths, options)));
  withExamples(withCommonOptions(test), {
    "Each file against the policy that it names": "reachguard policy test tests/",
    "What would change under the strict bundle?": "reachguard policy test tests/ --policy strict@1",
  });
}

function declareExplain(program: Command, setStatus: SetExitStatus): void {
  const command = program
    .command("explain")
    .description("say what a rule finds or a cause means, and what to do")
    .argument("[name]", "a rule's id or a cause (default: list them all)")
    .action(async (name, options) => setStatus(await (await import("./explain.ts")).explain(name, options)));
  withExamples(withCommonOptions(command), {
    "The rule that a denial named": "reachguard explain service-ip-unrouted",
    "The cause that a report named": "reachguard explain pod-network",
  });
}

function declareCompletion(program: Command): void {
  const command = program
    .command("completion")
    .description("print the script that makes a shell complete commands, flags, rules and causes")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => void process.stdout.write(SCRIPTS[shell]));
  withExamples(command, {
    "In ~/.bashrc": "source <(reachguard completion bash)",
    "In ~/.zshrc, after compinit": "source <(reachguard completion zsh)",
    "In ~/.config/fish/config.fish": "reachguard completion fish | source",
  });
  program
    .command(COMPLETE_COMMAND, { hidden: true })
    .description("what the completion scripts call: list what the last word may become")
    .argument("[words...]", "the command line up to the cursor, after --")
    .action(async (words) => (await import("./completion/complete.ts")).printCompletions(program, words));
}
