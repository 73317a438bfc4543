import type { RegisteredCaller } from "../../calls/registered-callers.ts";
import { type CallFailure, causeWithoutProbe, readCallFailure } from "../../evidence/call-failure.ts";
import { CAUSES } from "../../evidence/causes.ts";
import type { ProbeResult } from "../../evidence/probe-results.ts";
import { events, type KubeEvent, lastSeen } from "../../kube/events.ts";
import { timeOf } from "../../kube/metadata.ts";
import { pods } from "../../kube/pods.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { services } from "../../kube/services.ts";
import { formatDuration } from "../../util/text/phrases.ts";
import { shellCommand } from "../../util/text/shell.ts";
import type { Fault } from "../fault.ts";
import type { World } from "../world.ts";
import { endpointsChangedAt } from "./object-faults.ts";
import { kindOf } from "./real-calls.ts";

// A controller that cannot create a pod records the apiserver's error in a FailedCreate Event.

/** A controller doubles its wait after each failure, up to this. */
const MAX_RETRY_MS = 1000_000;
const RETRY_SLACK_MS = 3 * 60_000;
const MAX_CITED = 3;

export interface RecordedFailure {
  readonly failure: CallFailure;
  /** A line of evidence. */
  readonly description: string;
}

/** The Events that name the webhook, and that nothing newer refutes. The newest comes first. */
export function recordedFailuresOf(
  { caller, state, probeResult }: { caller: RegisteredCaller; state: string; probeResult?: ProbeResult | undefined },
  world: World,
): RecordedFailure[] {
  const { cluster } = world;
  const prefix = `failed calling webhook "${caller.webhook?.name}": `;
  const naming = cluster.find(events, "FailedCreate").filter(({ message }) => message.startsWith(prefix));
  if (naming.length === 0 || state === "up") return [];
  const service = caller.backend.service && cluster.get(services, serviceKey(caller.backend.service));
  const worksSince = probeResult?.state === "reachable" && state === "reachable" ? probeResult.since : 0;
  const changedAt = Math.max(worksSince, service ? endpointsChangedAt(cluster, service) : 0);
  return naming
    .filter((event) => lastSeen(event) >= changedAt && isCurrent(event, world))
    .sort((a, b) => lastSeen(b) - lastSeen(a))
    .map((event) => ({
      failure: readCallFailure(event.message.slice(prefix.length)),
      description: describeEvent(event, world.now),
    }));
}

/** A lasting failure would have been recorded again by now, and its controller would have created no pod. */
function isCurrent(event: KubeEvent, { cluster, now }: World): boolean {
  const lasted = lastSeen(event) - (timeOf(event.firstTimestamp) ?? lastSeen(event));
  if (now - lastSeen(event) > Math.min(lasted, MAX_RETRY_MS) + RETRY_SLACK_MS) return false;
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

/** The fault, with those of the Events that it can have caused. */
export function citing(recorded: readonly RecordedFailure[], fault: Fault): Fault {
  const cited = recorded.filter(({ failure }) => fault.cause === "unknown" || failure.candidates.includes(fault.cause));
  return { ...fault, evidence: [...fault.evidence, ...cited.slice(0, MAX_CITED).map((each) => each.description)] };
}

/** For a webhook in which nothing else finds a fault. */
export function suspicionOf(recorded: readonly RecordedFailure[], { webhook, backend }: RegisteredCaller): Fault {
  const failure = recorded[0]?.failure;
  const cause = causeWithoutProbe(failure);
  const why = shellCommand`reachguard why ${webhook?.name ?? ""}`;
  return {
    cause,
    proof: "suspected",
    source: "event",
    kind: kindOf(cause),
    message: `Events show that the apiserver's calls to webhook ${webhook?.name} at ${backend.key} have been failing.`,
    evidence: [
      `the call failed with: ${failure?.error}`,
      ...recorded.slice(0, MAX_CITED).map((each) => each.description),
    ],
    fix: cause === "unknown" ? `Run \`${why}\` to find the cause.` : CAUSES[cause].fix,
  };
}
