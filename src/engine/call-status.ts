import type { RegisteredCaller } from "../calls/registered-callers.ts";
import { type CallResult, callKey, callResultOf } from "../evidence/call-results.ts";
import { type ProbeResult, probeResults } from "../evidence/probe-results.ts";
import type { ClusterView } from "../kube/resource.ts";
import type { Finding } from "../policy/decide.ts";
import { impactOfFailure } from "../rules/calls.ts";
import type { Impact } from "../rules/rule.ts";

/** Whether one webhook, conversion or APIService works, as far as anything shows. */
export interface CallStatus {
  readonly caller: RegisteredCaller;
  /** `passed`: it answered a real call. `path-only`: a connection gets through, but no real call was made. */
  readonly state: "failing" | "suspected" | "passed" | "path-only" | "untested";
  readonly impact: Impact;
  /** The finding that says why it fails, or may. */
  readonly fault?: Finding | undefined;
  readonly callResult: CallResult | undefined;
  readonly probeResult: ProbeResult | undefined;
}

/** `findings` must have root causes first. */
export function callStatusesOf(
  cluster: ClusterView,
  callers: readonly RegisteredCaller[],
  findings: readonly Finding[],
): CallStatus[] {
  const faults = new Map<string, Finding[]>();
  for (const finding of findings.filter(({ cause, impact }) => cause || impact === "blocking")) {
    for (const key of (finding.callers ?? []).map((caller) => callKey(finding.object, caller))) {
      faults.set(key, [...(faults.get(key) ?? []), finding]);
    }
  }
  return callers.map((caller) => statusOf(cluster, caller, faults.get(callKey(caller.owner, caller)) ?? []));
}

function statusOf(cluster: ClusterView, caller: RegisteredCaller, faults: readonly Finding[]): CallStatus {
  const callResult = callResultOf(cluster, caller.owner, caller);
  const probeResult = cluster.get(probeResults, caller.backend.key);
  const known = { caller, callResult, probeResult };
  const proven = faults.filter(({ impact }) => impact !== "none");
  if (proven.length > 0 || callResult?.state === "failed") {
    const outage = proven.find(blocksThoughFailOpen);
    const impact = outage ? "blocking" : impactOfFailure(caller);
    return { ...known, state: "failing", impact, fault: outage ?? proven[0] ?? faults[0] };
  }
  if (faults.length > 0) return { ...known, state: "suspected", impact: "none", fault: faults[0] };
  if (wasAnswered(callResult)) return { ...known, state: "passed", impact: "none" };
  return { ...known, state: probeResult?.state === "reachable" ? "path-only" : "untested", impact: "none" };
}

/** A webhook that denies a request has answered it. */
export function wasAnswered(callResult: CallResult | undefined): boolean {
  return callResult?.state === "passed" || callResult?.state === "denied";
}

/** The timeouts of fail-open webhooks can add up to more than a request may take. */
function blocksThoughFailOpen({ impact, callers = [] }: Finding): boolean {
  return impact === "blocking" && callers.every(({ failClosed }) => !failClosed);
}
