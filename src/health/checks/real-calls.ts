import { type Endpoint, fingerprintOf } from "../../calls/endpoints.ts";
import { timeoutSecondsOf } from "../../calls/matching.ts";
import { aggregatedPath, type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import type { CallFailure } from "../../evidence/call-failure.ts";
import { type CallResult, callCounts, callKey, wasAnswered } from "../../evidence/call-results.ts";
import { type Cause, describeFailure } from "../../evidence/causes.ts";
import { counterKey, verdictOfCounts } from "../../evidence/counters.ts";
import { failureOf } from "../../evidence/failure.ts";
import { type ProbeResult, probeResults } from "../../evidence/probe-results.ts";
import { symptomOfTransport } from "../../evidence/symptoms.ts";
import { forWording } from "../../kube/cache/views.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { policiesAgainst } from "../../netpol/network-policy.ts";
import type { Origin } from "../../network/encapsulation.ts";
import { digest } from "../../util/digest.ts";
import { factsOfEndpoint, whereItRuns } from "../diagnosis/explain.ts";
import { type BackendFacts, backendFactsOf } from "../facts.ts";
import { confirmed, type Fault, failingCalls, mentioning } from "../fault.ts";
import type { World } from "../world.ts";
import { withAdvice } from "./advice.ts";
import { isClosedByPolicy, unadmittedCall } from "./policy-faults.ts";
import { certificateFault } from "./probed.ts";

// What real calls show: a command's own, or everyone's in the apiserver's counters.

/** `last-failed`: the last calls failed, but too long ago to say that calls fail now. */
export type Calls = Fault | "answered" | "last-failed" | undefined;

export type CallerFacts = BackendFacts & { readonly caller: RegisteredCaller };

const MAX_NAMED_PODS = 3;

/** With these the apiserver does reach the backend. */
const HANDLER_CAUSES: readonly Cause[] = ["path-not-found", "handler-error", "handler-timeout", "mtu", "packet-loss"];

/** The apiserver's error would have named these causes. */
const NAMED_BY_ERROR = /^(connection-refused|certificate-|no-endpoints|service-type)/;

export function kindOf(cause: Cause): Fault["kind"] {
  return HANDLER_CAUSES.includes(cause) ? "handler" : undefined;
}

export function ofRealCalls(result: CallResult | undefined, facts: CallerFacts): Calls {
  if (!result) return undefined;
  const { failure, packetFault, tally, request, from } = result;
  const cause = packetFault?.cause ?? (failure && causeOf(failure, facts));
  if (!cause) return wasAnswered(result) ? "answered" : undefined;
  const calls = tally && [tally, request && ` (${request})`, failure?.error && `: ${failure.error}`].join("");
  const seen = [calls, packetFault?.evidence].filter((each) => each !== undefined);
  const endpoints = packetFault?.endpoint ? [packetFault.endpoint] : facts.endpoints;
  return { ...failedCalls(cause, seen, { ...facts, endpoints }, failure, from), source: "call" };
}

export function ofCounters(facts: CallerFacts): Calls {
  const { caller, cluster, world } = facts;
  const record = caller.webhook && cluster.get(callCounts, callKey(caller));
  if (!record || record.basis !== basisOf(facts)) return undefined;
  const { state, failed, failure } = verdictOfCounts(record.counts, timeoutSecondsOf(caller.webhook));
  const { calls } = record.counts;
  if (world.now > record.until) return failure && failed >= calls ? "last-failed" : undefined;
  // The counters know a webhook only by its name, so they cannot tell whose calls these were.
  const sharesName = cluster.derive(sharedCounterKeys).has(counterKey(caller.owner.kind, caller.webhook.name));
  if (!failure) return state === "answered" && !sharesName ? "answered" : undefined;
  return countedFault(failure, { failed, calls, sharesName }, facts);
}

function countedFault(
  failure: CallFailure,
  { failed, calls, sharesName }: { failed: number; calls: number; sharesName: boolean },
  facts: CallerFacts,
): Fault {
  const seen = `${failed} of the apiserver's last ${calls} calls to ${sharesName ? "webhooks of this name" : "it"} failed`;
  const fault: Fault = { ...failedCalls(causeOf(failure, facts), [seen], facts, failure), source: "counters" };
  return sharesName
    ? { ...fault, proof: "suspected", failing: undefined }
    : { ...fault, failing: failed < calls ? "some" : "all" };
}

function sharedCounterKeys(cluster: ClusterView): ReadonlySet<string> {
  const keys = registeredCallers(cluster).flatMap(({ owner, webhook }) =>
    webhook ? counterKey(owner.kind, webhook.name) : [],
  );
  return new Set(keys.sort().filter((key, index) => key === keys[index + 1]));
}

/** Changes with whatever may be a repair: the target, its path, the timeout, the CA, the endpoints, the probes' verdict. */
export function basisOfCounts(caller: RegisteredCaller, world: World): string {
  return basisOf({ ...backendFactsOf({ backend: caller.backend, caller, world, isForecast: false }), caller });
}

function basisOf({ caller, service, endpoints, probeResult }: CallerFacts): string {
  const { backend, path, webhook, caBundle } = caller;
  const isBroken =
    probeResult !== undefined && (probeResult.state !== "reachable" || probeResult.certificates.length > 0);
  const fingerprint = service && fingerprintOf(service, endpoints);
  return digest(JSON.stringify([backend.key, path, webhook?.timeoutSeconds, caBundle, fingerprint, isBroken]));
}

/** A call that got no answer blames the handler only if a probe shows that the path works. */
function causeOf(failure: CallFailure, facts: CallerFacts): Cause {
  const { probeResult } = facts;
  const ofCertificate = certificateFault(facts)?.cause;
  const certificate = ofCertificate === "unknown" ? undefined : ofCertificate;
  // The counters give a caBundle that does not parse an HTTP status, as if the backend had answered.
  if (failure.sign === "answer" && (failure.error || !certificate)) return failure.cause;
  const ofPath = certificate ?? probeResult?.cause;
  if (ofPath) return ofPath;
  // An enforcer may drop a call or refuse it.
  const isStopped =
    failure.symptom === "refused" || failure.symptom === "dropped" || (failure.symptom === "silent" && !probeResult);
  if (isStopped && forWording(facts.cluster, () => unadmittedCall(facts))) return "network-policy";
  if (failure.sign === "connection" || probeResult?.state === "reachable") return failure.cause;
  return failure.cause === "handler-error" && failure.error ? failure.cause : "unknown";
}

function failedCalls(
  cause: Cause,
  seen: readonly string[],
  facts: CallerFacts,
  call?: CallFailure,
  source?: Origin,
): Fault {
  const { caller, backend, endpoints } = facts;
  const [first] = endpoints;
  const probed = facts.cluster.get(probeResults, backend.key);
  const failure = failureOf(backend, {
    ...(first && factsOfEndpoint(first)),
    ...(endpoints.some(({ node }) => node !== first?.node) && { node: "its nodes" }),
    path: pathOf(caller),
    isAPIService: caller.owner.kind === "APIService",
    timeoutSeconds: caller.webhook && timeoutSecondsOf(caller.webhook),
    // A fail-open webhook leaves no error, but the probe may have met the same one.
    symptom: cause === "unknown" && !call?.error ? symptomOfTransport(probed?.message ?? "") : call?.symptom,
    ...(source && { source }),
    ...(cause === "network-policy" && first && { policies: policiesOf(first, facts.cluster) }),
  });
  const { why, evidence, fix } = describeFailure(cause, failure);
  const fault: Fault = {
    cause,
    // That calls fail does not show that a policy which may admit them is why.
    ...(cause === "network-policy" && !isClosedByPolicy(facts)
      ? { proof: "suspected", failing: "all" }
      : { proof: "proven" }),
    kind: kindOf(cause),
    excusable: true,
    message: `The apiserver's calls to ${backend.key} fail: ${why}.`,
    evidence: [...seen, ...evidence, ...endpoints.slice(0, MAX_NAMED_PODS).flatMap(whereItRuns)],
    fix,
  };
  return withAdvice(fault, facts);
}

function policiesOf({ pod, port }: Endpoint, cluster: ClusterView): string[] {
  return pod ? policiesAgainst(cluster, { pod, port }) : [];
}

/** A URL's path is not known, as it may hold a token. */
function pathOf({ backend, owner, path = "/" }: RegisteredCaller): string | undefined {
  if (owner.kind === "APIService") return aggregatedPath(owner.name);
  return backend.service && path;
}

/** Real calls settle what objects and probes only suggest: a success refutes it, and a failure proves it. */
export function settledByCalls(
  fault: Fault | undefined,
  calls: Calls,
  probeResult: ProbeResult | undefined,
): (Fault | undefined)[] {
  if (!calls || calls === "last-failed") return [fault];
  // A pooled connection can outlive the path that a probe finds broken, so a probe's failure stands.
  const standing = fault && (probeResult || failingCalls(fault) !== "unknown") ? fault : undefined;
  if (calls === "answered") return [standing];
  if (calls.proof === "suspected" && !calls.failing) return [fault ?? calls];
  if (calls.kind === "handler") return [standing, calls];
  if (standing) return [calls.proof === "proven" ? confirmed(standing) : { ...standing, failing: calls.failing }];
  if (fault) return [suspicionBeside(fault, calls)];
  return probeResult?.state === "degraded" ? [] : [calls];
}

/** The suspicion is confirmed if it can explain the failed calls. If not, they only mention it. */
function suspicionBeside(fault: Fault, calls: Fault): Fault {
  const { cause, proof } = fault;
  const canExplain =
    proof === "proven" || cause === calls.cause || (calls.cause === "unknown" && !NAMED_BY_ERROR.test(cause));
  return canExplain ? confirmed(fault) : mentioning([fault], calls);
}
