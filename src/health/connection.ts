import type { Cause } from "../evidence/causes.ts";
import type { ProbeResult } from "../evidence/probe-results.ts";
import { forWording } from "../kube/cache/views.ts";
import { withAdvice } from "./checks/advice.ts";
import { caBundleUnset } from "./checks/ca-bundle.ts";
import { apiServiceUnavailable, urlInClusterDNS } from "./checks/caller-faults.ts";
import { addressUnrouted, justRefused, noEndpoints, portMissing, serviceMissing } from "./checks/object-faults.ts";
import { kubeletPortTaken, PLATFORM_SUSPICIONS } from "./checks/platform-faults.ts";
import { behindStrictMesh, closedByPolicy, partlyClosedByPolicy } from "./checks/policy-faults.ts";
import { selectsOtherPods, targetPortUndeclared, targetPortUnnamed } from "./checks/port-faults.ts";
import { faultOfProbe, probeFailed } from "./checks/probed.ts";
import { type BackendFacts, type Check, ofService } from "./facts.ts";
import { type Fault, mentioning } from "./fault.ts";
import { outlookOf } from "./prediction/predicted.ts";

// Whether calls get through to a backend. The first check that finds a fault settles that.

/** What the objects prove, whether or not the backend's pods have started. */
const OF_WIRING: readonly Check[] = [serviceMissing, portMissing, addressUnrouted, kubeletPortTaken];

const OF_RUNNING_BACKEND: readonly Check[] = [noEndpoints, apiServiceUnavailable, probeFailed];

/** What the objects only suggest, in the order in which a call would meet it. A success refutes these. */
const SUSPICIONS: readonly Check[] = [
  urlInClusterDNS,
  ...PLATFORM_SUSPICIONS,
  targetPortUnnamed,
  closedByPolicy,
  behindStrictMesh,
  targetPortUndeclared,
  caBundleUnset,
];

/** Why only some calls may fail. */
const PARTIAL_SUSPICIONS: readonly Check[] = [selectsOtherPods, partlyClosedByPolicy];

const predicted = ofService((facts) => outlookOf(facts, () => suspected(SUSPICIONS, facts)));

/** With these, a probe's result is of a backend that is no longer there. */
const NOTHING_TO_CALL: readonly (Cause | undefined)[] = ["port-missing", "no-endpoints"];

export interface Connection {
  readonly fault?: Fault | undefined;
  readonly probeResult?: ProbeResult | undefined;
  readonly outlook?: "reachable" | "at-risk" | undefined;
}

export function connectionOf(facts: BackendFacts): Connection {
  const { caller, target, service, probeResult } = facts;
  if (target && !service) return { fault: firstFault([caller ? serviceMissing : justRefused], facts) };
  const miswired = firstFault(OF_WIRING, facts);
  // The same apply may yet add the port.
  if (!caller && miswired?.cause === "port-missing") return {};
  const outlook = miswired ? undefined : predicted(facts);
  if (outlook) return outlook;
  const fault = miswired ?? firstFault(OF_RUNNING_BACKEND, facts);
  if (!fault) return probeResult ? { probeResult } : { fault: suspected(SUSPICIONS, facts) };
  const isGone = !fault.source && NOTHING_TO_CALL.includes(fault.cause);
  return { fault: withAdvice(withSuspicions(fault, facts), facts), probeResult: isGone ? undefined : probeResult };
}

/** A probe tries each endpoint, so the objects are asked only if there is no result. */
export function degradationOf(facts: BackendFacts, ofAllCalls: Fault | undefined): Fault | undefined {
  const { probeResult } = facts;
  if (probeResult?.state === "degraded")
    return { ...withAdvice(faultOfProbe(probeResult), facts), kind: "degraded", failing: "some" };
  const fault = probeResult || ofAllCalls ? undefined : suspected(PARTIAL_SUSPICIONS, facts);
  return fault && { ...fault, kind: "degraded" };
}

/** A resource that is not synced looks empty, so a fault that rests on one does not show that calls fail. */
function firstFault(checks: readonly Check[], facts: BackendFacts): Fault | undefined {
  const { tracker } = facts.cluster;
  for (const check of checks) {
    const { value: fault, unsynced } = tracker.trackUnsynced(() => check(facts));
    tracker.recordUnsynced(unsynced);
    if (fault) return unsynced.size > 0 && !fault.source ? { ...fault, failing: "unknown" } : fault;
  }
  return undefined;
}

/** No suspicion denies, so a resource that it cannot read must not soften another fault's denial. */
function allOf(suspicions: readonly Check[], facts: BackendFacts): Fault[] {
  return forWording(facts.cluster, () => suspicions.flatMap((suspicion) => suspicion(facts) ?? []));
}

function suspected(suspicions: readonly Check[], facts: BackendFacts): Fault | undefined {
  const [fault, ...others] = allOf(suspicions, facts);
  return fault && mentioning(others, fault);
}

/** Adds the suspicions to a fault of a backend that has endpoints. One with the same cause may have a more exact fix. */
function withSuspicions(fault: Fault, facts: BackendFacts): Fault {
  if (facts.target && facts.endpoints.length === 0) return fault;
  const suspicions = allOf(SUSPICIONS, { ...facts, couldNotCheck: () => {} });
  const same = suspicions.find(({ cause }) => cause === fault.cause);
  const evidence = [...new Set([...fault.evidence, ...(same?.evidence ?? [])])];
  // Once a refusal is observed, declaring the port is no fix.
  const fix = same && fault.cause !== "connection-refused" ? same.fix : fault.fix;
  // A probe that got as far as the certificate has refuted every suspicion of the path.
  const others = facts.probeResult?.state === "reachable" ? [] : suspicions.filter((each) => each !== same);
  return mentioning(others, { ...fault, evidence, fix });
}
