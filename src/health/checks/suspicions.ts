// What the objects only suggest. A success refutes it, and a failure that was observed outranks it.
import { forWording } from "../../kube/cache/views.ts";
import type { Problem } from "../../rules/rule.ts";
import type { BackendFacts, BackendStatus, Suspicion } from "../facts.ts";
import { caBundleUnset, urlInClusterDNS } from "./caller-faults.ts";
import { PLATFORM_SUSPICIONS } from "./platform-faults.ts";
import { behindStrictMesh, closedByPolicy, partlyClosedByPolicy } from "./policy-faults.ts";
import { selectsOtherPods, targetPortUndeclared, targetPortUnnamed } from "./port-faults.ts";

/** Why every call may fail, in the order in which a call would meet them. */
const OF_EVERY_CALL: readonly Suspicion[] = [
  urlInClusterDNS,
  ...PLATFORM_SUSPICIONS,
  targetPortUnnamed,
  closedByPolicy,
  behindStrictMesh,
  targetPortUndeclared,
  caBundleUnset,
];

/** Why some calls may fail. */
const OF_SOME_CALLS: readonly Suspicion[] = [selectsOtherPods, partlyClosedByPolicy];

/** No suspicion denies, so a resource that it cannot read must not soften another finding's denial. */
function evaluate(suspicions: readonly Suspicion[], facts: BackendFacts): Problem[] {
  return forWording(facts.context.cluster, () => suspicions.flatMap((suspicion) => suspicion(facts) ?? []));
}

/** The fault, with other suspicions added to its evidence. */
export function mentioning(others: readonly Problem[], fault: Problem): Problem {
  const lines = others.map(
    ({ message }) => `also suspected: ${message.replace(/^The apiserver cannot call \S+ |\.$/g, "")}`,
  );
  return { ...fault, evidence: [...fault.evidence, ...lines] };
}

/** The status of a backend that no check has settled. */
export function suspected(facts: BackendFacts): BackendStatus {
  const [fault, ...others] = evaluate(OF_EVERY_CALL, facts);
  return fault ? { fault: mentioning(others, fault) } : {};
}

/** For a backend with no probe result: a probe tries each endpoint. */
export function suspectedDegradation(facts: BackendFacts): Problem | undefined {
  const [fault, ...others] = evaluate(OF_SOME_CALLS, facts);
  return fault && mentioning(others, fault);
}

/** Adds the suspicions to a failure of a backend that has endpoints. One with the same cause may have a more exact fix. */
export function withSuspicions(status: BackendStatus, facts: BackendFacts): BackendStatus {
  const { fault } = status;
  if (!fault || status.prediction || (facts.target && facts.endpoints.length === 0)) return status;
  const suspicions = evaluate(OF_EVERY_CALL, { ...facts, context: { ...facts.context, couldNotCheck: () => {} } });
  const same = suspicions.find(({ cause }) => cause === fault.cause);
  const evidence = [...new Set([...fault.evidence, ...(same?.evidence ?? [])])];
  // Once a refusal is observed, declaring the port is no fix.
  const fix = same && fault.cause !== "connection-refused" ? same.fix : fault.fix;
  // A probe that got as far as the certificate has refuted every suspicion of the path.
  const others = facts.probeResult?.state === "reachable" ? [] : suspicions.filter((each) => each !== same);
  return { ...status, fault: mentioning(others, { ...fault, evidence, fix }) };
}
