import { takesCreatesOrUpdates } from "../calls/matching.ts";
import { nameOfCaller, type RegisteredCaller } from "../calls/registered-callers.ts";
import type { Assessment } from "../engine/assess.ts";
import type { PathFigure } from "../health/fault.ts";
import { type CallerHealth, isFailing, pathOf } from "../health/health.ts";
import type { Finding } from "../policy/decide.ts";
import { groupBy } from "../util/group-by.ts";
import { listed } from "../util/text/phrases.ts";
import { shellCommand, shellWord } from "../util/text/shell.ts";
import type { Statement, Step } from "./blocks.ts";

/** What `why` says of one webhook, or of several entries of one configuration that fare alike. */
export interface Answer {
  /** The cause, or that it works, or that this cannot be told. Its status is `failed`, `passed` or `unknown`. */
  readonly verdict: Statement;
  /** Which webhook this is, and what its failure does to requests. */
  readonly notes: readonly string[];
  readonly path?: PathFigure | undefined;
  /** The finding that gives the evidence and the fix. */
  readonly fault?: Finding | undefined;
  /** What to check or do, where no finding says it. */
  readonly steps?: readonly Step[] | undefined;
  readonly wayOut: readonly Step[];
  /** Absent if the answer is from a text alone. */
  readonly callers?: readonly RegisteredCaller[];
}

type Alike = readonly [CallerHealth, ...CallerHealth[]];

const WORST_FIRST = ["failed", "unknown", "passed"];

export function answersOf({ health, findings }: Assessment, kubectlFlags: readonly string[]): Answer[] {
  const keyOf = ({ caller: { owner, backend }, state, impact, faults: [fault], callResult }: CallerHealth): string =>
    JSON.stringify([owner, backend.key, state, impact, fault?.message ?? callResult?.message]);
  return groupBy(health, keyOf).map((alike) => answerFor(alike, findings, kubectlFlags));
}

export function worstFirst(answers: readonly Answer[]): Answer[] {
  return answers.toSorted((a, b) => WORST_FIRST.indexOf(a.verdict.status) - WORST_FIRST.indexOf(b.verdict.status));
}

/** For a file whose every object passed its dry run. */
export function answerToPassedWrites(labels: readonly string[]): Answer {
  const text = `The dry run of ${listed(labels)} passed, so no webhook blocks that write now.`;
  return { verdict: { status: "passed", text }, notes: [], wayOut: [] };
}

/** The exit status of `why`. 0: every webhook works; 1: one does not; 2: that cannot be told. */
export function exitStatusOfAnswers(answers: readonly Answer[]): 0 | 1 | 2 {
  if (answers.some(({ verdict }) => verdict.status === "failed")) return 1;
  return answers.every(({ verdict }) => verdict.status === "passed") ? 0 : 2;
}

function answerFor(alike: Alike, findings: readonly Finding[], kubectlFlags: readonly string[]): Answer {
  const [first] = alike;
  const callers = alike.map(({ caller }) => caller);
  const names = namesOf(alike);
  const { owner, backend, webhook } = first.caller;
  const registration = `${alike.length > 1 ? "These are" : "This is"} ${names}${webhook ? ` in ${owner.kind} ${owner.name}` : ""}, served by ${backend.key}.`;
  const verdict = verdictOn(alike);
  return {
    verdict,
    callers,
    notes: [registration, ...consequenceOf(alike), ...(verdict.status === "unknown" ? [howToTell(first)] : [])],
    path: pathOf(first),
    fault: findings.find((finding) => reportsFaultOf(first, finding)),
    wayOut: first.faults.length > 0 ? wayOutFor(callers, kubectlFlags) : [],
  };
}

/** Whether the finding is the one on this caller's root cause. */
export function reportsFaultOf({ caller: { owner }, faults }: CallerHealth, { object, message }: Finding): boolean {
  return object.kind === owner.kind && object.name === owner.name && message === faults[0]?.message;
}

/** What the callers block is a write, unless all are conversions or APIServices, which reads need too. */
export function nounFor(health: readonly CallerHealth[]): string {
  return health.some(({ caller }) => caller.webhook) ? "Writes" : "Requests";
}

/** Only webhook entries come in groups. */
function namesOf(alike: Alike): string {
  if (alike.length === 1) return nameOfCaller(alike[0].caller);
  return `webhooks ${listed(alike.map(({ caller }) => caller.webhook?.name ?? ""))}`;
}

function verdictOn(alike: Alike): Statement {
  const [{ state, faults, callResult }] = alike;
  const [fault] = faults;
  const [names, several] = [namesOf(alike), alike.length > 1];
  if (fault && isFailing({ state })) return { status: "failed", text: fault.message };
  if (fault) return { status: "unknown", text: `Suspected, but not proven: ${fault.message}` };
  if (state === "up") {
    const calls = callResult?.request
      ? `${several ? "real calls, such as" : "a real call,"} ${callResult.request}`
      : "real calls";
    return { status: "passed", text: `It works now: ${names} answered ${calls}.` };
  }
  const tested = state === "reachable" ? "Only the path was tested, and it works" : "Its path could not be probed";
  const reason = callResult?.message ? `: ${callResult.message}` : "";
  return {
    status: "unknown",
    text: `Cannot tell whether ${names} ${several ? "work" : "works"}. ${tested}. No real call gave a result${reason}.`,
  };
}

function howToTell({ caller: { webhook }, callResult }: CallerHealth): string {
  const hiddenBy = callResult?.hiddenBy;
  if (hiddenBy && hiddenBy !== webhook?.name)
    return `Start with that one: \`${shellCommand`reachguard why ${hiddenBy}`}\`.`;
  if (webhook?.rules.every(({ operations }) => operations.join() === "DELETE"))
    return "To find out, run `kubectl delete --dry-run=server` on an object that this webhook selects.";
  return webhook?.rules.some(takesCreatesOrUpdates)
    ? "To find out, run `reachguard why -f FILE` with a manifest that this webhook selects. It is sent as a dry run."
    : "To find out, repeat the request that failed.";
}

function consequenceOf(alike: Alike): string[] {
  const [{ impact }] = alike;
  const skipped = "Its failurePolicy is Ignore, so writes pass unchecked, with no sign but the delay.";
  return { blocking: [`${nounFor(alike)} fail now.`], skipped: [skipped], none: [] }[impact];
}

/**
 * How to let requests through before the fault is fixed. `callers` are failing entries of one object, and
 * `kubectlFlags` choose the cluster.
 */
export function wayOutFor(callers: readonly RegisteredCaller[], kubectlFlags: readonly string[]): Step[] {
  const closed = callers.filter(({ failClosed }) => failClosed);
  const [first] = closed;
  if (!first) return [];
  if (!first.webhook)
    return [
      { label: "Way out", text: first.owner.kind === "APIService" ? NO_WAY_OUT_OF_API : NO_WAY_OUT_OF_CONVERSION },
    ];
  const kubectl = ["kubectl", ...kubectlFlags].map(shellWord).join(" ");
  const setTo = (failurePolicy: string): string => {
    const patch = JSON.stringify(closed.flatMap((each) => patchFor(each, failurePolicy)));
    return `${kubectl} ${shellCommand`patch ${first.owner.kind.toLowerCase()} ${first.owner.name} --type=json -p ${patch}`}`;
  };
  const unchecked = listed([...new Set(closed.map(({ blocks }) => blocks))]);
  const effect = first.owner.kind.startsWith("Mutating") ? "unchecked and unchanged" : "unchecked";
  return [
    { label: "Way out", text: "Until it is fixed, set failurePolicy to Ignore:", command: setTo("Ignore") },
    {
      label: "Meanwhile",
      text: `While the call fails, ${unchecked} passes ${effect}, after waiting for any timeout. An operator or a GitOps tool may put Fail back.`,
    },
    { label: "Undo", text: "Once it works again:", command: setTo("Fail") },
  ];
}

/** The `test` makes the patch fail, and not change another entry, if the list has changed since the report. */
function patchFor({ field, webhook }: RegisteredCaller, failurePolicy: string): object[] {
  const entry = `/webhooks/${field[1]}`;
  return [
    { op: "test", path: `${entry}/name`, value: webhook?.name },
    { op: "replace", path: `${entry}/failurePolicy`, value: failurePolicy },
  ];
}

const NO_WAY_OUT_OF_API =
  "An APIService has no failurePolicy. If nothing needs its API, save it and delete it: discovery and the deletion of namespaces then work again.";

const NO_WAY_OUT_OF_CONVERSION =
  "A conversion webhook has no failurePolicy. Requests for the version in which objects are stored still work. Do not set the strategy to None: that can corrupt objects.";
