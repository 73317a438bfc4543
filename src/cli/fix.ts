import { rmSync } from "node:fs";
import type { Api } from "../client/api.ts";
import { connect, listAll } from "../client/list-cluster.ts";
import { loadPolicy } from "../files/policy-file.ts";
import type { Cache } from "../kube/cache/cache.ts";
import { services } from "../kube/services.ts";
import { webhookConfigurations } from "../kube/webhooks.ts";
import { type Backup, readBackup, readBackupIfExists, writeBackup } from "../repair/backup.ts";
import { carryOut } from "../repair/carry-out.ts";
import { ownableKinds } from "../repair/dependents.ts";
import { backupFor, hasWork, type Plan } from "../repair/plan.ts";
import { planRepair } from "../repair/plan-repair.ts";
import { renderPlan, whatIsMissing } from "../repair/plan-text.ts";
import { planUndo } from "../repair/plan-undo.ts";
import type { MovingService } from "../repair/saved-service.ts";
import { paint } from "../report/terminal.ts";
import { InputError } from "../util/input-error.ts";
import { messageOf } from "../util/text/printable.ts";
import { shellWord } from "../util/text/shell.ts";
import { isConfirmed, print, requireTerminal } from "./confirm.ts";
import type { CommonOptions } from "./options.ts";
import { outputStyleOf } from "./output.ts";
import { addOutsideFacts } from "./outside-facts.ts";
import { STOP_SIGNALS } from "./signals.ts";

export interface FixOptions extends CommonOptions {
  readonly apply?: true;
  readonly backup?: string;
  readonly undo?: string;
  readonly yes?: true;
  readonly ignoreWebhook?: readonly string[];
  readonly routes?: string;
}

export async function fix(options: FixOptions): Promise<number> {
  const file = options.undo ?? options.backup;
  if (options.apply && !file) throw new InputError("--apply needs --backup FILE, to save what it changes");
  if (file === "-") throw new InputError("a backup must be a file");
  if (options.apply || options.undo) requireTerminal(options);
  const api = await connect(options);
  return options.undo ? undo(api, options.undo, options) : repair(api, options);
}

async function repair(api: Api, options: FixOptions): Promise<number> {
  const { backup: file, ignoreWebhook: ignore = [] } = options;
  const { policy } = await loadPolicy(options.policy);
  const existing = file ? await readBackupIfExists(file, await clusterIdOf(api)) : undefined;
  const isSpent = existing?.state === "finished" || existing?.state === "undone";
  const resumed = isSpent ? undefined : existing;
  const cluster = await listForRepair(api);
  await addOutsideFacts(cluster, policy, options.routes);
  const plan = await planRepair({ api, cluster, policy, ignore, resumed });
  if (file && isSpent) refuseToRepeat(file, existing, plan, options);
  await show(api, plan);

  if (!options.apply || !file || (!hasWork(plan) && !resumed)) {
    print(whyUnchanged(plan));
    return 0;
  }
  if (!(await isConfirmed(api, options))) return 1;
  const backup = resumed ?? backupFor(plan, await clusterIdOf(api));
  if (!resumed) writeBackup(file, backup);
  print(resumed ? `Finishing the run that wrote ${file}.` : `The backup is in ${file}.`);
  return run(api, plan, { file, backup }, options);
}

function whyUnchanged(plan: Plan): string {
  if (hasWork(plan)) return "Nothing was changed. To go ahead, add --apply --backup FILE.";
  return plan.unknown.length > 0 ? "Nothing was changed." : "There is nothing for `fix` to change.";
}

/** A script may run the same command twice, so that is an error only if something is left to do. */
function refuseToRepeat(file: string, { moving }: Backup, plan: Plan, options: FixOptions): void {
  const spent = `The run that wrote ${file} is over, so that file is only good for \`${undoCommand(file, options)}\`.`;
  if (moving) throw new InputError(`${spent} Run that now. ${whatIsMissing(moving)}`);
  if (hasWork(plan)) throw new InputError(`${spent} For a new run, name a new file with --backup.`);
  print(spent);
}

async function undo(api: Api, file: string, options: FixOptions): Promise<number> {
  const clusterId = await clusterIdOf(api);
  const backup = await readBackup(file, clusterId);
  // An undo of release 0.2 kept the Services here, with any later edits, until it had finished.
  const unfinished = `${file}.undo`;
  const plan = await planUndo(api, await listForRepair(api), backup, await readBackupIfExists(unfinished, clusterId));
  await show(api, plan);
  if (!(await isConfirmed(api, options))) return 1;
  const status = await run(api, plan, { file, backup }, options);
  if (status === 0) rmSync(unfinished, { force: true });
  return status;
}

async function show(api: Api, plan: Plan): Promise<void> {
  const willDelete = plan.moves.some(({ progress }) => progress === "pending");
  const unlisted = (willDelete ? (await ownableKinds(api)).unavailable : []).map(({ name }) => ({
    subject: `Whether these Services own objects of the API ${name}, which is down`,
    text: "Any that they own would be garbage collected when it is back.",
  }));
  process.stdout.write(renderPlan({ ...plan, unknown: [...plan.unknown, ...unlisted] }, outputStyleOf()));
}

async function listForRepair(api: Api): Promise<Cache> {
  const cluster = await listAll(api);
  // Without these, a taken address would look free, or a webhook's backend like any other Service.
  const syncError = [services, ...webhookConfigurations].map((resource) => cluster.syncError(resource)).find(Boolean);
  if (syncError) throw new InputError(`cannot plan a repair: ${syncError}`);
  return cluster;
}

async function clusterIdOf(api: Api): Promise<string> {
  const namespace = await api.call("GET", "/api/v1/namespaces/kube-system").catch((error) => {
    throw new InputError(`cannot tell which cluster this is: ${messageOf(error)}`);
  });
  return (namespace as { metadata: { uid: string } }).metadata.uid;
}

function undoCommand(file: string, { kubeconfig, context }: FixOptions): string {
  const flags = Object.entries({ undo: file, kubeconfig, context });
  return commandLine(["fix", ...flags.flatMap(([flag, value]) => (value ? [`--${flag}`, value] : []))]);
}

function commandLine(args: readonly string[]): string {
  return ["reachguard", ...args].map(shellWord).join(" ");
}

async function run(
  api: Api,
  plan: Plan,
  { file, backup }: { readonly file: string; readonly backup: Backup },
  options: FixOptions,
): Promise<number> {
  const style = outputStyleOf();
  const [passed, failed] = [paint(style, "green", "✓ "), paint(style, "red", "✗ ")];
  let { moving } = backup;
  const record = (next: MovingService | undefined): void => {
    writeBackup(file, { ...backup, moving: next }, { replace: true });
    moving = next;
  };
  const printWayOn = (): void => {
    if (moving) print(whatIsMissing(moving), failed);
    print(moving ? "Stopped. To restore it and go on, run:" : "Not all was done. To take up from here, run:");
    print(commandLine(process.argv.slice(2)), "  ");
    if (options.undo) return;
    print("To go back, run:");
    print(undoCommand(file, options), "  ");
  };
  const stop = new AbortController();
  const onSignal = (): void => {
    if (stop.signal.aborted) {
      printWayOn();
      process.exit(1);
    }
    stop.abort();
    print("Stopping once the current Service is whole. Press Ctrl-C again to stop at once.");
  };
  for (const signal of STOP_SIGNALS) process.on(signal, onSignal);
  const isComplete = await carryOut({ api, record, onProgress: print }, plan, stop.signal, ({ isDone, line }) =>
    print(line, isDone ? passed : failed),
  );
  if (!isComplete) {
    printWayOn();
    return 1;
  }
  writeBackup(file, { ...backup, moving, state: options.undo ? "undone" : "finished" }, { replace: true });
  print("Done.");
  return 0;
}
