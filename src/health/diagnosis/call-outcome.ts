import { hostOf } from "../../calls/egress.ts";
import { isMutating, timeoutSecondsOf, type WebhookCaller } from "../../calls/matching.ts";
import { type CallFailure, failureWith, type Refusal, readRefusal } from "../../evidence/call-failure.ts";
import type { CallOutcome } from "../../evidence/call-results.ts";
import { type Counts, stateOfTally, verdictOfCounts } from "../../evidence/counters.ts";
import { MAX_DETAIL_LENGTH } from "../../evidence/error-text.ts";
import { counted } from "../../util/text/phrases.ts";
import { oneLine } from "../../util/text/printable.ts";

/** The apiserver's reply to one request. The status is 0 if none came. */
export interface Reply {
  readonly status: number;
  readonly message: string;
  readonly tookMs: number;
}

/** All that is known of the dry runs of one request, sent to make the apiserver call one entry. */
export interface DryRuns {
  readonly entry: WebhookCaller;
  /** Empty if no dry run could be made. The counters then show only other people's requests. */
  readonly replies: readonly Reply[];
  /** Whether the entry is certain to be called for this request. */
  readonly certain: boolean;
  /** The other entries that may be called for it. */
  readonly others: readonly WebhookCaller[];
  /** Set if the object is made up and all but empty: whether a user could send the same. */
  readonly madeUp?: "valid" | "doubtful" | undefined;
  /** How far an entry's counters rose meanwhile, if they could be read and are its own. */
  readonly riseOf: (entry: WebhookCaller) => Counts | undefined;
}

export function outcomeOfDryRuns(runs: DryRuns): CallOutcome {
  const outcome = outcomeOfCalls(runs);
  if (!runs.madeUp || outcome.failure?.cause !== "handler-error" || failsUsersToo(runs)) return outcome;
  return { state: "unknown", message: "its handler fails on a made-up object, and may still handle real ones" };
}

/** A handler that works may still trip over a made-up object. Other clients' calls say most, and then the object. */
function failsUsersToo({ entry, replies, madeUp, riseOf }: DryRuns): boolean {
  const rise = riseOf(entry);
  if (rise && rise.calls > replies.length) {
    const theirs = { calls: rise.calls - replies.length, failures: Math.max(0, rise.failures - replies.length) };
    const { state, failed } = verdictOfCounts({ ...rise, ...theirs }, timeoutSecondsOf(entry.webhook));
    if (state === "answered" || failed > 0) return state !== "answered";
  }
  return replies.some(isAccepted) || (madeUp === "valid" && !replies.some(({ status }) => status === 422));
}

function outcomeOfCalls(runs: DryRuns): CallOutcome {
  const { entry, replies } = runs;
  const shown = outcomeOfOwnFailures(runs);
  if (shown) return shown;
  const denial = replies
    .map(({ message }) => readRefusal(message))
    .find((refusal) => refusal?.entry === entry.webhook.name && refusal.failure.symptom === "denied");
  if (denial && !runs.others.some(({ webhook }) => webhook.name === denial.entry))
    return { state: "denied", error: denial.failure.error ?? "", latencyMs: latencyOf(runs) };
  // A patch that cannot be applied is no failure to the counters, and its error names no webhook.
  const unexplained = replies.some(({ status, message }) => status === 500 && !readRefusal(message));
  const rise = unexplained && isMutating(entry) ? undefined : runs.riseOf(entry);
  // Any failure of its own that is left is a rare one among many answers.
  const answers = replies.filter((reply) => !ownFailureIn(runs, reply));
  return (rise && outcomeOfCounts(runs, rise)) ?? outcomeOfReplies({ ...runs, replies: answers });
}

/**
 * Undefined if no reply blames the entry, or too few among many answers. Validating webhooks are called side by side, and
 * a reply names any one of those that failed. So a reply that blames another is no answer from this one.
 */
function outcomeOfOwnFailures(runs: DryRuns): CallOutcome | undefined {
  const { entry, replies } = runs;
  const [failure] = replies.flatMap((reply) => ownFailureIn(runs, reply) ?? []);
  if (!failure) return undefined;
  const failed = replies.filter((reply) => ownFailureIn(runs, reply) || failedAlike(runs, reply, failure)).length;
  const state = stateOfTally(failed, replies.length - failed);
  const tally = `${failed} of ${counted(replies.length, "real call")} failed`;
  if (state === "answered") return undefined;
  if (state === "failing") return { state: "failed", failure, tally };
  const rise = replies.every(failedIn) ? runs.riseOf(entry) : undefined;
  const byCounters = rise && outcomeOfCounts(runs, rise);
  return byCounters?.state === "failed" ? byCounters : { state, message: `${tally}: ${failure.error}` };
}

/** Whether another entry's call to the same backend failed in the same way. */
function failedAlike({ entry, others }: DryRuns, reply: Reply, { symptom }: CallFailure): boolean {
  const failed = failedIn(reply);
  const blamed = others.filter(({ webhook }) => webhook.name === failed?.entry);
  const isSameBackend = blamed.length > 0 && blamed.every(({ backend }) => backend.key === entry.backend.key);
  return isSameBackend && failed?.failure.symptom === symptom;
}

/** The webhook whose call failed, and so ended the request. */
function failedIn({ message }: Reply): Refusal | undefined {
  const refusal = readRefusal(message);
  return refusal && !["denied", "no-dry-run", "cancelled"].includes(refusal.failure.symptom) ? refusal : undefined;
}

/** Entries of several configurations may share a name. Then only the host in the error tells them apart. */
function ownFailureIn({ entry, others }: DryRuns, reply: Reply): CallFailure | undefined {
  const failed = failedIn(reply);
  if (failed?.entry !== entry.webhook.name) return undefined;
  const namesakes = others.filter(
    ({ webhook, backend, path }) =>
      webhook.name === failed.entry && (backend.key !== entry.backend.key || path !== entry.path),
  );
  const [, host] = /Post "https:\/\/\[?([^/"?]+?)\]?(?::\d+)?[/"?]/.exec(reply.message) ?? [];
  return namesakes.length === 0 || host === hostOf(entry.backend).host ? failed.failure : undefined;
}

function outcomeOfCounts(runs: DryRuns, rise: Counts): CallOutcome | undefined {
  const { state, failed, failure } = verdictOfCounts(rise, timeoutSecondsOf(runs.entry.webhook));
  if (state === "answered") return { state: "passed", latencyMs: latencyOf(runs) };
  const requestTimedOut = runs.replies.some(isRequestTimeout) || undefined;
  // Once earlier webhooks have used up the request's time, the call to a healthy one fails too.
  if (failed === 0 || (requestTimedOut && failure?.symptom === "no-review")) return undefined;
  const tally = `the apiserver counted ${counted(failed, "failure")} in ${counted(rise.calls, "call")}`;
  return failure ? { state: "failed", failure, tally, requestTimedOut } : { state: "unknown", message: tally };
}

function outcomeOfReplies(runs: DryRuns): CallOutcome {
  const { entry, replies, certain, others } = runs;
  const hiddenBy = replies.map((reply) => failedIn(reply)?.entry).find(Boolean);
  if (hiddenBy) return { state: "hidden", hiddenBy, message: `the webhook ${hiddenBy} fails first, and hides it` };
  if (replies.some(isRequestTimeout)) return outcomeOfRequestTimeout(runs);
  const refused = replies.find((reply) => !isAccepted(reply));
  if (refused)
    return { state: "unknown", message: `its dry run failed: ${oneLine(refused.message, MAX_DETAIL_LENGTH)}` };
  if (!certain) {
    const filter = entry.webhook.matchConditions.length > 0 ? "matchConditions" : "rules or selectors";
    return { state: "unknown", message: `its ${filter} may have left the dry run out` };
  }
  if (entry.failClosed) return { state: "passed", latencyMs: latencyOf(runs) };
  const timeoutMs = timeoutSecondsOf(entry.webhook) * 1000;
  if (others.length === 0 && replies.length > 1 && replies.every(({ tookMs }) => tookMs >= timeoutMs))
    return {
      state: "failed",
      failure: failureWith("silent"),
      tally: "each dry run waited for the whole of its timeout",
    };
  return {
    state: "unknown",
    message: "it fails open, so only the apiserver's /metrics would show whether it answered",
  };
}

function outcomeOfRequestTimeout({ others, riseOf }: DryRuns): CallOutcome {
  const secondsOf = (entry: WebhookCaller): number => riseOf(entry)?.seconds ?? 0;
  const [slowest] = others.filter(secondsOf).sort((a, b) => secondsOf(b) - secondsOf(a));
  if (!slowest) return { state: "unknown", requestTimedOut: true, message: "its dry run timed out" };
  const hiddenBy = slowest.webhook.name;
  const message = `the webhook ${hiddenBy} uses up the request's time, and hides it`;
  return { state: "hidden", hiddenBy, requestTimedOut: true, message };
}

function isRequestTimeout({ status }: Reply): boolean {
  return status === 504;
}

/** Whether the request got through all admission. A name that is taken is noticed only then, but a 422 may be anyone's. */
function isAccepted({ status, message }: Reply): boolean {
  return (status >= 200 && status < 300) || (status === 409 && !readRefusal(message));
}

/** A reply's time includes other webhooks' and the client's, and the counters' mean a busy moment's. So take the less. */
function latencyOf({ entry, replies, riseOf }: DryRuns): number | undefined {
  const rise = riseOf(entry);
  if (!rise) return undefined;
  return Math.round(Math.min((rise.seconds / rise.calls) * 1000, ...replies.map(({ tookMs }) => tookMs)));
}
