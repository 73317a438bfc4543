import { takesCreatesOrUpdates } from "../calls/matching.ts";
import { nameOfCaller, type RegisteredCaller } from "../calls/registered-callers.ts";
import type { Assessment } from "../engine/assess.ts";
import type { PathFigure } from "../health/fault.ts";
import { type CallerHealth, isFailing, pathOf } from "../health/health.ts";
import type { Finding } from "../policy/decide.ts";
import { groupBy } from "../util/group-by.ts";
import { listed } from "../util/text/phrases.ts";
import { shellCommand } from "../util/text/shell.ts";
import type { Statement, Step } from "./blocks.ts";
import { wayOutFor } from "./way-out.ts";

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
    wayOut: wayOutFor(alike, kubectlFlags),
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
