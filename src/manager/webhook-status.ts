import { CAUSES, type Cause } from "../evidence/causes.ts";
import type { Counts } from "../evidence/counters.ts";
import type { Problem } from "../rules/rule.ts";
import { MIN_READING_INTERVAL_MS } from "./call-counters.ts";

/** Why a webhook is down. */
export type Fault = Pick<Problem, "cause" | "message" | "fix">;

/** What probes, objects and the apiservers' counters say of one webhook at one moment. */
export interface Evidence {
  /** A fault that probes or objects prove. */
  readonly fault: Fault | undefined;
  readonly reachable: boolean;
  /** Changes with whatever may be a repair: the target, its path, the timeout, the CA, the endpoints. */
  readonly basis: string;
  /** Whether the counters were read just now, and the calls that they show since the reading before. */
  readonly counted: boolean;
  readonly calls: Counts | undefined;
  /** Another webhook has the same name, so the counters cannot tell whose calls failed. */
  readonly sharesName: boolean;
  readonly timeoutSeconds: number;
}

export interface WebhookStatus {
  /** Undefined while it is not known. */
  readonly up: boolean | undefined;
  readonly fault: Fault | undefined;
  readonly basis: string;
  /** The last real calls, and until when they speak for the webhook. */
  readonly calls: { readonly fault?: Fault; readonly allFailed: boolean; readonly until: number } | undefined;
  /** It changed while it was down, so the next reading of the counters may still hold failures from before a repair. */
  readonly mayBeRepaired: boolean;
}

/** Longer than an alert waits, so that a webhook that is seldom called still pages. */
const CALLS_VALID_MS = 15 * 60_000;
/** Failures beside successes may be a fault that is already over, so they count only until a hanging call would show. */
const MIXED_CALLS_VALID_MS = 45_000;
const MIN_FAILED_SHARE = 0.1;
/** Calls that took this share of the timeout on average ran into it. */
const TIMED_OUT_SHARE = 0.8;

export function nextStatus(previous: WebhookStatus | undefined, evidence: Evidence, now: number): WebhookStatus {
  const basis = `${evidence.basis} ${evidence.fault !== undefined}`;
  const isChanged = previous !== undefined && previous.basis !== basis;
  const mayBeRepaired = previous !== undefined && (previous.mayBeRepaired || (isChanged && previous.up === false));
  const isTelling = evidence.calls && !(mayBeRepaired && evidence.calls.failures > 0);
  const kept = isChanged ? undefined : previous?.calls;
  const calls = isTelling ? summaryOf(evidence.calls, evidence, previous?.up === false, now) : kept;
  return { ...verdictOf(evidence, calls, now), basis, calls, mayBeRepaired: mayBeRepaired && !evidence.counted };
}

function verdictOf(
  { fault, reachable, sharesName }: Evidence,
  calls: WebhookStatus["calls"],
  now: number,
): Pick<WebhookStatus, "up" | "fault"> {
  if (fault) return { up: false, fault };
  const isRecent = calls !== undefined && now <= calls.until;
  if (isRecent && calls.fault && !sharesName) return { up: false, fault: calls.fault };
  // A probe tests only the path. It cannot show that a handler that last failed every call works again.
  if (calls?.fault && (isRecent || calls.allFailed)) return { up: undefined, fault: undefined };
  return { up: reachable || (isRecent && !sharesName) || undefined, fault: undefined };
}

function summaryOf(
  counts: Counts,
  { timeoutSeconds }: Evidence,
  wasDown: boolean,
  now: number,
): WebhookStatus["calls"] {
  const { calls, failures } = counts;
  if (failures < calls * MIN_FAILED_SHARE) return { allFailed: false, until: now + CALLS_VALID_MS };
  const cause = causeOf(counts, timeoutSeconds);
  const message = `${failures} of the apiserver's last ${calls} calls to it failed. ${CAUSES[cause].meaning}`;
  const allFailed = failures >= calls;
  // The first successes after a fault are probably its end, which the very next reading settles.
  const mixedValidMs = wasDown ? MIN_READING_INTERVAL_MS : MIXED_CALLS_VALID_MS;
  const until = now + (allFailed ? CALLS_VALID_MS : mixedValidMs);
  return { fault: { cause, message, fix: CAUSES[cause].fix }, allFailed, until };
}

function causeOf({ failures, notFound, unanswered, seconds }: Counts, timeoutSeconds: number): Cause {
  if (notFound * 2 > failures) return "path-not-found";
  const timedOut = unanswered * 2 > failures && seconds >= unanswered * timeoutSeconds * TIMED_OUT_SHARE;
  return timedOut ? "handler-timeout" : "handler-error";
}
