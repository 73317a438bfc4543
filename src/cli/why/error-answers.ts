import type { RegisteredCaller } from "../../calls/registered-callers.ts";
import type { Api } from "../../client/api.ts";
import type { CallError } from "../../evidence/error-text.ts";
import type { ClusterView } from "../../kube/resource.ts";
import type { Answer } from "../../report/answers.ts";
import { stepsWithFlags } from "../../report/commands.ts";
import { readingOf } from "../../report/error-readings.ts";
import { answerInOwnNamespace } from "../../report/own-namespace.ts";
import { answerToError, headlineOf } from "../../report/text-answers.ts";
import { counted } from "../../util/text/phrases.ts";
import { recentChangesOf } from "./backend-changes.ts";
import { lookInOwnNamespace } from "./own-namespace.ts";
import { isTimeout, type Question } from "./question.ts";
import { callersFor, isForbidden } from "./resolve.ts";

// Adds what the error's text says, wherever the cluster does not name the fault.

/** A log may hold thousands. */
const MAX_ERRORS = 10;

export interface LiveCluster {
  readonly api: Api;
  readonly cluster: ClusterView;
  /** The user's own. */
  readonly namespace: string | undefined;
}

export function answersToErrors(errors: readonly CallError[]): Answer[] {
  const answers = errors.slice(0, MAX_ERRORS).map(answerToError);
  if (errors.length <= MAX_ERRORS) return answers;
  const text = `The text holds ${counted(errors.length - MAX_ERRORS, "more error")}. Give those by themselves.`;
  return [...answers, { verdict: { status: "unknown", text }, notes: [], wayOut: [] }];
}

export function inChosenCluster(answers: readonly Answer[], kubectlFlags: readonly string[]): Answer[] {
  return answers.map((answer) => ({ ...answer, steps: answer.steps && stepsWithFlags(answer.steps, kubectlFlags) }));
}

/** `answers` are those on the question's callers. */
export async function withErrors(
  answers: readonly Answer[],
  { errors, failsNow = false }: Question,
  cluster: ClusterView,
  live: LiveCluster | undefined,
): Promise<Answer[]> {
  const [timeout] = errors;
  if (timeout && answers.length > 0 && !failsNow && errors.every(isTimeout)) return afterTimeout(answers, timeout);

  const callersOf = ({ names }: CallError): RegisteredCaller[] => (names ? callersFor(cluster, names) : []);
  const isOn = (error: CallError, { callers = [] }: Answer): boolean =>
    callersOf(error).some((each) => callers.includes(each));
  // Where a name is shared, the webhook that fails now explains the error.
  const unexplained = errors.filter(
    (error) => error.candidates.length > 0 && !answers.some((answer) => answer.fault && isOn(error, answer)),
  );
  const ofCallers = answers.map((answer) => {
    const error = unexplained.find((each) => isOn(each, answer));
    if (!error) return answer;
    return failsNow && answer.verdict.status === "passed"
      ? failingForSome(answer, error)
      : withError(answer, error, live);
  });

  const unplaced = errors.filter((error) => callersOf(error).length === 0 && !(isTimeout(error) && answers.length > 0));
  const hidden = live ? unplaced.filter(({ names }) => isForbidden(cluster, names)) : [];
  const seen = live && hidden.length > 0 ? await lookInOwnNamespace(live) : undefined;
  return [
    ...(await Promise.all(ofCallers)),
    ...(seen ? hidden.slice(0, MAX_ERRORS).map((error) => answerInOwnNamespace(error, { ...seen, failsNow })) : []),
    ...answersToErrors(unplaced.filter((error) => !hidden.includes(error))),
  ];
}

/** Every webhook was tried. Only those with a fault are worth an answer, and first those that can stall a request. */
function afterTimeout(answers: readonly Answer[], timeout: CallError): Answer[] {
  const stalls = ({ fault }: Answer): number => Number(timeout.candidates.includes(fault?.cause ?? "unknown"));
  const faulty = answers
    .filter(({ verdict, fault }) => fault || verdict.status === "failed")
    .sort((a, b) => stalls(b) - stalls(a));
  const count = (some: readonly Answer[]): number => some.flatMap(({ callers = [] }) => callers).length;
  const passed = count(answers.filter(({ verdict }) => verdict.status === "passed"));
  const { notes, ...ofText } = answerToError(timeout);
  const tried = `Of the cluster's ${counted(count(answers), "webhook")}, ${passed} answered a real call.`;
  const summary =
    faulty.length > 0 ? { notes: [tried, ...notes.slice(0, 1)], steps: [] } : { notes: [tried, ...notes] };
  const steps = [
    { label: "To be sure", text: "Try the write that timed out, as a dry run:", command: "reachguard why -f FILE" },
  ];
  return [...faulty, { ...ofText, ...summary, steps: [...(summary.steps ?? ofText.steps ?? []), ...steps] }];
}

/** The user's own dry run has just failed, so a call that passes is no all-clear. */
function failingForSome(answer: Answer, error: CallError): Answer {
  const text = `${headlineOf(error)} That was just now, yet another call passed: it fails for some objects, or at times.`;
  return { ...answer, verdict: { status: "unknown", text }, steps: answerToError(error).steps };
}

async function withError(answer: Answer, error: CallError, live: LiveCluster | undefined): Promise<Answer> {
  if (answer.verdict.status !== "passed") {
    const { verdict, notes, steps } = answerToError(error);
    return { ...answer, notes: [...answer.notes, verdict.text, ...notes], steps };
  }
  const [cause, other] = error.candidates;
  const showed = `When the error was written, ${readingOf(error).happened}${other ? "" : ` (${cause})`}.`;
  const [caller] = answer.callers ?? [];
  const changes = live && caller ? await recentChangesOf(caller.backend, live) : [];
  return { ...answer, notes: [...answer.notes, showed, ...changes] };
}
