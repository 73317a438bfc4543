import { type Command, InvalidArgumentError, Option } from "commander";
import { type SetExitStatus, withCommonOptions, withExamples, withFleetOptions, withOutputOption } from "./options.ts";
import type { WhatIfOptions } from "./what-if.ts";

const EXIT_STATUS =
  "\nExit status: 0 no request that passes now would fail, 1 some would, even for a while, 2 it cannot tell.";

function replicaCount(value: string): number {
  if (!/^\d{1,9}$/.test(value)) throw new InvalidArgumentError("It must be a whole number, 0 or more.");
  return Number(value);
}

export function declareWhatIf(program: Command, setStatus: SetExitStatus): void {
  const whatIf = program
    .command("what-if")
    .description("say which writes a drain, scale, deletion, uninstall or upgrade would break; it only reads")
    .addHelpText("after", EXIT_STATUS);
  const declare = (usage: string, description: string, examples: Record<string, string>): Command => {
    const command = whatIf
      .command(usage)
      .description(description)
      .option("-n, --namespace <name>", "the namespace of the object or release, as for kubectl")
      .addOption(new Option("--state <path>", "ask about this snapshot, dump or folder, with no cluster"))
      .addHelpText("after", EXIT_STATUS)
      .action(async () => {
        const options = command.opts<WhatIfOptions>();
        setStatus(await (await import("./what-if.ts")).whatIf(command.name(), command.args, options));
      });
    const withContexts = usage === "upgrade" ? withFleetOptions : withCommonOptions;
    return withExamples(withContexts(withOutputOption(command)), examples);
  };
  declare("drain <node...>", "evict the pods of these nodes, as kubectl drain does", {
    "Drain only if it is safe": "reachguard what-if drain w1 && kubectl drain w1 --ignore-daemonsets",
  });
  declare("scale <kind/name>", "change the replicas of a Deployment or StatefulSet", {
    "Switch it off": "reachguard what-if scale deployment/checker --replicas=0 -n policy",
  }).requiredOption("--replicas <count>", "the new number of replicas", replicaCount);
  declare("delete <kind/name>", "delete a namespace, workload, pod, Service, node, Secret or ConfigMap", {
    "A namespace": "reachguard what-if delete namespace/policy",
    "A Secret that pods may mount": "reachguard what-if delete secret/checker-tls -n policy",
  });
  declare("uninstall <release>", "uninstall a Helm release", {
    "What does it leave behind?": "reachguard what-if uninstall checker -n policy",
  });
  declare("upgrade", "drain each node in turn, and then restart all at once", {
    "Before a cluster upgrade": "reachguard what-if upgrade",
    "In every cluster of the kubeconfig": "reachguard what-if upgrade --all-contexts",
    "From a snapshot, for a change request": "reachguard what-if upgrade --state cluster.json -o markdown",
  });
  withExamples(whatIf, {
    "Before a drain": "reachguard what-if drain w1",
    "Before a cluster upgrade": "reachguard what-if upgrade",
  });
}
