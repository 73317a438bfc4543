import { nameOfCaller, type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import type { WhatIf } from "../engine/what-if.ts";
import { isRemoval } from "../health/compare.ts";
import type { CallerHealth } from "../health/health.ts";
import { resourceOfKind } from "../health/what-if/deletion.ts";
import type { HeldPod } from "../health/what-if/drain.ts";
import type { Action, ForeseenOutage } from "../health/what-if/forecast.ts";
import { type Advice, adviceFor, sparePod, whatFails, whyStuck } from "../health/what-if/words.ts";
import { idOf, keyOf, type ObjectRef, refTo } from "../kube/metadata.ts";
import type { Pod } from "../kube/pods.ts";
import { serviceKey } from "../kube/service-reference.ts";
import type { Finding } from "../policy/decide.ts";
import { groupBy } from "../util/group-by.ts";
import { counted, listed } from "../util/text/phrases.ts";
import { shellCommand } from "../util/text/shell.ts";
import type { Block, Section } from "./blocks.ts";
import { withFlags } from "./commands.ts";
import type { Report } from "./report.ts";

/** One thing that `what-if` foresees: a section for people, and a finding on each of its objects for machines. */
interface Entry extends Pick<Finding, "rule" | "cause" | "impact"> {
  /** Requests that pass now would fail. */
  readonly fails: boolean;
  readonly isDoubtful?: boolean | undefined;
  readonly verdict: string;
  readonly reasons: readonly string[];
  readonly advice: readonly Advice[];
  readonly objects: readonly ObjectRef[];
}

type Alike = readonly [ForeseenOutage, ...ForeseenOutage[]];

const STOPPED = "webhook-backend-stopped";

/** `kubectlFlags` choose the cluster in the commands that it prints. */
export function whatIfReport(whatIf: WhatIf, kubectlFlags: readonly string[] = []): Report {
  const { cluster, health, unknown, undecided } = whatIf;
  const entries = entriesOf(whatIf).map((entry) => ({
    ...entry,
    advice: entry.advice.map(({ text, command }) => ({ text, command: command && withFlags(command, kubectlFlags) })),
  }));
  const outage = entries.some(({ fails }) => fails);
  const forecast = [...(outage ? [] : [allClear(whatIf)]), ...entries.map(sectionOf), ...releaseSections(whatIf)];
  return { cluster, health, unknown, undecided, outage, forecast, findings: entries.flatMap(findingsOf) };
}

function entriesOf(whatIf: WhatIf): Entry[] {
  const { outages, held, unbudgeted, failingAlready, before } = whatIf;
  const rank = ({ caller, obstacle }: ForeseenOutage): number => (caller.failClosed ? 0 : 2) + (obstacle ? 0 : 1);
  const keyOfOutage = ({ step, caller, isTunnel, obstacle, isCollected }: ForeseenOutage): string =>
    [step, isTunnel || caller.backend.key, caller.failClosed, obstacle?.reason, isCollected].join();
  return [
    ...groupBy(
      outages.toSorted((a, b) => rank(a) - rank(b)),
      keyOfOutage,
    ).map((alike) => outageEntry(alike, whatIf)),
    ...groupBy(failingAlready, ({ caller }) => caller.backend.key).map(failingEntry),
    ...groupBy(held, ({ budgets }) => budgets[0]).map(heldEntry),
    ...unbudgeted.map(
      ([pod, ...others]): Entry => ({
        rule: STOPPED,
        fails: false,
        verdict: `No PodDisruptionBudget covers pod ${keyOf(pod)} and the ${counted(others.length, "other")} of its backend.`,
        reasons: ["If a replacement lands beside the last of them, or is not Ready by the next drain, requests fail."],
        advice: sparePod(pod, before),
        objects: [refTo("Pod", pod)],
      }),
    ),
  ];
}

function outageEntry(alike: Alike, { before }: WhatIf): Entry {
  // The entry that keeps the backend down blocks the most.
  const outage =
    alike.find(({ caller, obstacle }) => obstacle?.reason === "admission" && obstacle.blocker === caller) ?? alike[0];
  const { caller, obstacle, step, fault, to, isDoubtful } = outage;
  const callers = [caller, ...alike.flatMap((each) => (each === outage ? [] : each.caller))];
  const [first, ...rest] = new Set(callers.map(whatFails));
  const stuck = obstacle && whyStuck(outage, obstacle);
  const effect = caller.failClosed ? first : `Writes would pass unchecked by ${namesOf(callers)}`;
  return {
    rule: step === "restart" ? "webhook-deadlock" : isRemoval(fault) ? "webhook-backend-removed" : STOPPED,
    cause: fault.cause,
    impact: to.impact,
    fails: caller.failClosed,
    isDoubtful,
    verdict: `${effect}${howLong(outage)}.`,
    reasons: [
      whatStops(outage, callers),
      ...(stuck ? [stuck] : []),
      ...(caller.failClosed ? rest.slice(0, MAX_OTHER_FAILURES).map((each) => `${each} too.`) : []),
    ],
    advice: caller.failClosed ? adviceFor(outage, before, step === "delete") : [],
    objects: groupBy(callers, ({ owner }) => idOf(owner)).map(([{ owner }]) => owner),
  };
}

const MAX_OTHER_FAILURES = 4;

function howLong({ obstacle, isDoubtful, isCollected, caller }: ForeseenOutage): string {
  if (isCollected) return `, until the garbage collector removes ${idOf(caller.owner)} with its owner`;
  if (!obstacle) return ", until a replacement pod is Ready";
  const when = obstacle.reason === "missing" ? " once its pods restart" : "";
  return `${when}, and this ${isDoubtful ? "might" : "would"} not heal by itself`;
}

function namesOf(callers: readonly RegisteredCaller[]): string {
  return listed([...new Set(callers.map(nameOfCaller))]);
}

function whatStops(
  { step, stopped, isTunnel, caller, obstacle }: ForeseenOutage,
  callers: readonly RegisteredCaller[],
): string {
  const { service } = caller.backend;
  const name = service ? serviceKey(service) : caller.backend.key;
  const served = `${caller.webhook ? `the fail-${caller.failClosed ? "closed" : "open"} ` : ""}${namesOf(callers)}`;
  if (stopped.length === 0) return `This deletes the Service ${name}, and leaves ${served}, which calls it.`;
  const share = stopped.length > 1 ? `all ${stopped.length} ready pods` : "the only ready pod";
  const pods = `${share} of ${isTunnel ? "Konnectivity, which carries the calls to" : `${name}, which serves`} ${served}`;
  if (obstacle?.reason === "missing") return `Until then it has ${pods}.`;
  if (step !== "drain") return `${step === "restart" ? "A restart of all nodes" : "This"} stops ${pods}.`;
  const hosts = nodesOf(stopped);
  return `${listed(hosts)} ${hosts.length > 1 ? "run" : "runs"} ${pods}.`;
}

function nodesOf(pods: readonly Pod[]): string[] {
  return [...new Set(pods.flatMap(({ spec }) => spec.nodeName ?? []))];
}

function failingEntry(alike: readonly [CallerHealth, ...CallerHealth[]]): Entry {
  const [{ caller, faults }] = alike;
  return {
    rule: "webhook-unreachable",
    cause: faults[0]?.cause,
    impact: "blocking",
    fails: false,
    verdict: `Requests fail already, because of ${namesOf(alike.map((each) => each.caller))}.`,
    reasons: faults.slice(0, 1).map(({ message }) => message),
    advice: [
      { text: "Find the cause.", command: shellCommand`reachguard why ${(caller.webhook ?? caller.owner).name}` },
    ],
    objects: [caller.owner],
  };
}

function heldEntry(alike: readonly [HeldPod, ...HeldPod[]]): Entry {
  const [{ budgets, awaitsReplacement }] = alike;
  const pods = alike.map(({ pod }) => pod);
  const why = awaitsReplacement ? "waits for a replacement that no node may run" : "allows no disruption";
  const names = listed(budgets.map(keyOf));
  const overlap = budgets.length > 1;
  const fix = awaitsReplacement ? "Add a node that may run it." : "Start one more pod, on another node.";
  return {
    rule: STOPPED,
    fails: false,
    verdict: `The drain of ${listed(nodesOf(pods))} would not finish.`,
    reasons: [
      `${overlap ? `PodDisruptionBudgets ${names} overlap` : `PodDisruptionBudget ${names} ${why}`}, so ${listed(pods.map(keyOf))} would not be evicted.`,
      "Webhook calls depend on it. Do not force the drain: some platforms do after a timeout.",
    ],
    advice: [{ text: overlap ? "Keep only one of them." : fix }],
    objects: budgets.map((budget) => refTo("PodDisruptionBudget", budget)),
  };
}

function sectionOf({ fails, verdict, reasons, advice }: Entry): Section {
  const steps = advice.map((each, index) => ({ label: index === 0 ? "First" : "Better", ...each }));
  const blocks: Block[] = [...reasons.map((text): Block => ({ kind: "paragraph", text })), { kind: "steps", steps }];
  return { heading: { status: fails ? "failed" : "warning", text: verdict }, blocks };
}

function findingsOf({ rule, cause, impact, fails, isDoubtful, verdict, reasons, advice, objects }: Entry): Finding[] {
  const [fix = "Nothing, if those writes may pass unchecked.", lastingFix] = advice.map(({ text, command }) =>
    command ? `${text} Run \`${command}\`.` : text,
  );
  const evidence = reasons.map((reason) => reason.replace(/\.$/, ""));
  const common = { rule, cause, impact, message: verdict, evidence, fix, lastingFix };
  return objects.map((object) => ({
    ...common,
    object,
    action: fails ? "deny" : "warn",
    proof: isDoubtful ? "suspected" : "proven",
  }));
}

function describe(action: Action): string {
  switch (action.verb) {
    case "drain":
      return `a drain of ${listed(action.nodes.map(keyOf))}`;
    case "scale":
      return `scaling ${idOf(refTo(action.workload.kind, action.workload))} to ${action.replicas}`;
    case "delete":
      return `deleting ${idOf(action.target)}`;
    case "uninstall":
      return `uninstalling ${action.name}`;
    case "upgrade":
      return "a drain of each node in turn, or a restart of all";
  }
}

function allClear({ action, undecided, before }: WhatIf): Section {
  const heading = undecided
    ? ({ status: "unknown", text: `Cannot tell whether ${describe(action)} would make requests fail.` } as const)
    : ({ status: "passed", text: `No request that passes now would fail after ${describe(action)}.` } as const);
  const text = `Followed ${counted(registeredCallers(before).length, "webhook")}, counting conversions and APIServices. Nothing was called or changed.`;
  return { heading, blocks: [{ kind: "aside", text }] };
}

const MAX_RELEASE_OBJECTS = 12;

function releaseSections({ action, outages }: WhatIf): Section[] {
  if (action.verb !== "uninstall") return [];
  const { deleted, kept } = action.release;
  const stranded = outages.flatMap(({ caller, isCollected }) => (isCollected ? [] : caller.owner));
  const left = [...new Set([...stranded, ...kept].map(idOf))];
  const line = (label: string, names: readonly string[]): Block => ({
    kind: "paragraph",
    text: `${label}: ${listed(names, MAX_RELEASE_OBJECTS) || "nothing that is known"}.`,
  });
  const bearsOnCalls = ({ kind }: ObjectRef): number => Number(resourceOfKind(kind) !== undefined);
  const definitions = deleted.filter(({ kind }) => kind === "CustomResourceDefinition").map(({ name }) => name);
  const blocks = [
    line("Takes away", deleted.toSorted((a, b) => bearsOnCalls(b) - bearsOnCalls(a)).map(idOf)),
    ...(definitions.length > 0 ? [line("With those CRDs go all objects of", definitions)] : []),
    line("Leaves behind", left),
  ];
  return [{ heading: { text: `Release ${action.name}` }, blocks }];
}
