import { hostOf } from "../../calls/egress.ts";
import { isMutating, timeoutSecondsOf, type WebhookCaller } from "../../calls/matching.ts";
import { type CallFailure, NO_REVIEW, readCallFailure, TIMED_OUT } from "../../evidence/call-failure.ts";
import type { CallResult } from "../../evidence/call-results.ts";
import { type Counts, verdictOfCounts } from "../../evidence/counters.ts";
import { MAX_DETAIL_LENGTH } from "../../evidence/error-text.ts";
import { counted } from "../../util/text/phrases.ts";
import { oneLine } from "../../util/text/printable.ts";

/** The apiserver's reply to one request. The status is 0 if none came. */
export interface Reply {
  readonly status: number;
  readonly message: string;
  readonly tookMs: number;
}

/** What real calls showed of one caller, before the path to its backend is taken into account. */
export interface CallOutcome
  extends Pick<CallResult, "state">,
    Partial<Pick<CallResult, "request" | "error" | "hiddenBy" | "latencyMs" | "requestTimedOut" | "message">> {
  readonly failure?: CallFailure;
  /** "2 of 2 real calls failed". */
  readonly tally?: string;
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
  /** How far an entry's counters rose meanwhile, if they could be read and are its own. */
  readonly riseOf: (entry: WebhookCaller) => Counts | undefined;
}

/** One failure may be a closed idle connection, or a moment's stall. */
const MIN_FAILURES = 2;
/** The counters include other people's requests. A smaller share of failures among them is no outage. */
const MIN_FAILING_SHARE = 0.25;

const WEBHOOK_ERROR =
  /failed calling webhook "(?<failed>[^"]+)": (?<error>.*)$|admission webhook "(?<denied>[^"]+)" denied the request:? ?(?<reason>.*)$/s;

/** The entry that ended a request, as the apiserver's message names it. */
function endedBy({ message }: Reply): Partial<Record<"failed" | "error" | "denied" | "reason", string>> {
  return WEBHOOK_ERROR.exec(message)?.groups ?? {};
}

export function outcomeOfDryRuns(runs: DryRuns): CallOutcome {
  const { entry, replies } = runs;
  const errors = replies.flatMap((reply) => ownErrorIn(runs, reply) ?? []);
  const [error] = errors;
  if (error !== undefined) {
    const failure = readCallFailure(error);
    const tally = `${errors.length} of ${counted(replies.length, "real call")} failed`;
    if (errors.length >= MIN_FAILURES) return { state: "failed", failure, tally };
    if (errors.length >= replies.length * MIN_FAILING_SHARE)
      return { state: "unknown", message: `${tally}: ${failure.error}` };
  }
  const denial = replies.map(endedBy).find(({ denied }) => denied === entry.webhook.name);
  if (denial && !runs.others.some(({ webhook }) => webhook.name === denial.denied))
    return { state: "denied", error: oneLine(denial.reason ?? "", MAX_DETAIL_LENGTH), latencyMs: latencyOf(runs) };
  // The counters take a patch that cannot be applied for an answer, and its error names no webhook.
  const unexplained = replies.some((reply) => reply.status === 500 && !WEBHOOK_ERROR.test(reply.message));
  const rise = unexplained && isMutating(entry) ? undefined : runs.riseOf(entry);
  // Any failure of its own that is left is a rare one among many answers.
  const answers = replies.filter((reply) => ownErrorIn(runs, reply) === undefined);
  return (rise && outcomeOfCounts(runs, rise)) ?? outcomeOfReplies({ ...runs, replies: answers });
}

/** Entries of several configurations may share a name. Then only the host in the error tells them apart. */
function ownErrorIn({ entry, others }: DryRuns, reply: Reply): string | undefined {
  const { failed, error = "" } = endedBy(reply);
  if (failed !== entry.webhook.name) return undefined;
  const namesakes = others.filter(
    ({ webhook, backend, path }) =>
      webhook.name === failed && (backend.key !== entry.backend.key || path !== entry.path),
  );
  const [, host] = /Post "https:\/\/\[?([^/"?]+?)\]?(?::\d+)?[/"?]/.exec(error) ?? [];
  return namesakes.length === 0 || host === hostOf(entry.backend).host ? error : undefined;
}

function outcomeOfCounts(runs: DryRuns, rise: Counts): CallOutcome | undefined {
  const { state, failed, failure } = verdictOfCounts(rise, timeoutSecondsOf(runs.entry.webhook));
  if (state === "answered") return { state: "passed", latencyMs: latencyOf(runs) };
  const requestTimedOut = runs.replies.some(isRequestTimeout) || undefined;
  // Once earlier webhooks have used up the request's time, the call to a healthy one fails too.
  if (failed === 0 || (requestTimedOut && failure === NO_REVIEW)) return undefined;
  const tally = `the apiserver counted ${counted(failed, "failure")} in ${counted(rise.calls, "call")}`;
  return failure ? { state: "failed", failure, tally, requestTimedOut } : { state: "unknown", message: tally };
}

function outcomeOfReplies(runs: DryRuns): CallOutcome {
  const { entry, replies, certain, others } = runs;
  const hiddenBy = replies.map((reply) => endedBy(reply).failed).find(Boolean);
  if (hiddenBy) return { state: "hidden", hiddenBy, message: `the webhook ${hiddenBy} fails first, and hides it` };
  if (replies.some(isRequestTimeout)) return outcomeOfRequestTimeout(runs);
  const refused = replies.find((reply) => !gotPast(entry, reply));
  if (refused)
    return { state: "unknown", message: `its dry run failed: ${oneLine(refused.message, MAX_DETAIL_LENGTH)}` };
  if (!certain) {
    const filter = entry.webhook.matchConditions.length > 0 ? "matchConditions" : "rules or selectors";
    return { state: "unknown", message: `its ${filter} may have left the dry run out` };
  }
  if (entry.failClosed) return { state: "passed", latencyMs: latencyOf(runs) };
  const timeoutMs = timeoutSecondsOf(entry.webhook) * 1000;
  if (others.length === 0 && replies.length >= MIN_FAILURES && replies.every(({ tookMs }) => tookMs >= timeoutMs))
    return { state: "failed", failure: TIMED_OUT, tally: "each dry run waited for the whole of its timeout" };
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

/** A name that is taken is noticed after all admission, and an invalid object after the mutating webhooks. */
function gotPast(entry: WebhookCaller, { status }: Reply): boolean {
  return (status >= 200 && status < 300) || status === 409 || (status === 422 && isMutating(entry));
}

/** A reply's time includes other webhooks' and the client's, and the counters' mean a busy moment's. So take the less. */
function latencyOf({ entry, replies, riseOf }: DryRuns): number | undefined {
  const rise = riseOf(entry);
  if (!rise) return undefined;
  return Math.round(Math.min((rise.seconds / rise.calls) * 1000, ...replies.map(({ tookMs }) => tookMs)));
}
