import type { RegisteredCaller } from "../calls/registered-callers.ts";
import { readCallFailure } from "../evidence/call-failure.ts";
import { callResultOf, onlyRealCallsShow } from "../evidence/call-results.ts";
import { CAUSES } from "../evidence/causes.ts";
import { events, type KubeEvent, lastSeen } from "../kube/events.ts";
import { timeOf } from "../kube/metadata.ts";
import { pods } from "../kube/pods.ts";
import { decide, type Finding } from "../policy/decide.ts";
import { formatDuration } from "../util/text/phrases.ts";
import { shellCommand } from "../util/text/shell.ts";
import { wasAnswered } from "./call-status.ts";
import type { EvaluationContext } from "./evaluation-context.ts";

// A controller that cannot create a pod records the apiserver's error in a FailedCreate Event.

/** A controller retries at least every 1,000 s, so an older Event is of a failure that has ended. */
const MAX_EVENT_AGE_MS = 20 * 60_000;
const MAX_EVENTS_PER_FINDING = 3;

/**
 * Adds to each fault of a webhook the Events that name it. A webhook that Events name, and in which nothing else finds
 * a fault, becomes suspected unless it has just answered a real call.
 */
export function withRecordedFailures(
  findings: readonly Finding[],
  callers: readonly RegisteredCaller[],
  context: EvaluationContext,
): Finding[] {
  const recent = context.cluster
    .find(events, "FailedCreate")
    .filter((event) => isCurrent(event, context))
    .sort((a, b) => lastSeen(b) - lastSeen(a));
  const naming = (name: string | undefined): KubeEvent[] =>
    recent.filter(({ message }) => message.startsWith(`failed calling webhook "${name}"`));
  const namesIn = ({ cause, callers = [] }: Finding): (string | undefined)[] =>
    cause ? callers.map(({ webhook }) => webhook?.name) : [];
  // An Event names no configuration, so one fault explains it for every webhook of that name.
  const explained = new Set(findings.flatMap(namesIn));
  const suspicions = callers.flatMap((caller) => {
    const [event] = caller.failClosed && !explained.has(caller.webhook?.name) ? naming(caller.webhook?.name) : [];
    const refuted = wasAnswered(callResultOf(context.cluster, caller.owner, caller));
    return event && !refuted ? [suspicionOf(caller, event, context)] : [];
  });
  return [...findings, ...suspicions].map((finding) => {
    const recorded = namesIn(finding).flatMap(naming).slice(0, MAX_EVENTS_PER_FINDING);
    return { ...finding, evidence: [...finding.evidence, ...recorded.map((each) => describeEvent(each, context.now))] };
  });
}

/** Whether the Event is recent, and its controller has created no pod since. */
function isCurrent(event: KubeEvent, { cluster, now }: EvaluationContext): boolean {
  if (now - lastSeen(event) > MAX_EVENT_AGE_MS) return false;
  return !cluster
    .find(pods, `namespace:${event.metadata.namespace}`)
    .filter(({ metadata }) => metadata.name.startsWith(`${event.involvedObject.name}-`))
    .some(({ metadata }) => (timeOf(metadata.creationTimestamp) ?? 0) > lastSeen(event));
}

function describeEvent(event: KubeEvent, now: number): string {
  const { involvedObject, metadata, count = 1 } = event;
  const when = `${count > 1 ? `${count} times, last ` : ""}${formatDuration(Math.max(0, now - lastSeen(event)))} ago`;
  return `${involvedObject.kind} ${metadata.namespace}/${involvedObject.name} could not create a pod because of it (FailedCreate Event, ${when})`;
}

function suspicionOf(caller: RegisteredCaller, { message }: KubeEvent, { policy, now }: EvaluationContext): Finding {
  const { owner, backend, webhook, field } = caller;
  const failure = readCallFailure(message.replace(/^[^:]*: /, ""));
  // A timeout may be the path's or the handler's, and only a probe tells which.
  const cause = failure.sign === "silence" ? "unknown" : failure.cause;
  const problem = {
    rule: onlyRealCallsShow(cause) ? "webhook-failing" : "webhook-unreachable",
    object: owner,
    proof: "suspected",
    cause,
    impact: "none",
    callers: [caller],
    field,
    exemptAs: backend.service,
    message: `Events show that the apiserver's calls to webhook ${webhook?.name} at ${backend.key} have been failing.`,
    evidence: [`the call failed with: ${failure.error}`],
    fix:
      cause === "unknown"
        ? `Run \`${shellCommand`reachguard why ${webhook?.name ?? owner.name}`}\` to find the cause.`
        : CAUSES[cause].fix,
  } as const;
  return decide(problem, policy, () => now);
}
