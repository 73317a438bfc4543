import { CAUSE_NAMES, type Cause, denialOf } from "../../evidence/causes.ts";
import {
  type CallRoute,
  type EndpointObservation,
  type Observation,
  PROOF_INTERVAL_MS,
} from "../../evidence/observation.ts";
import { isAlive, REPORTED_CAUSES, type Result, speaksTls } from "../../evidence/outcome.ts";

export interface Diagnosis {
  readonly state: "reachable" | "degraded" | "unreachable" | "unknown";
  readonly cause?: Cause;
  readonly proven: boolean;
  readonly repeated?: boolean;
  /** The observation that shows it. */
  readonly observation: Observation;
  /** The endpoint in that observation that shows the cause, if one does. */
  readonly failing?: EndpointObservation | undefined;
}

/** The cause when something answers, but not with TLS. */
const CAUSE_BY_ANSWER: Partial<Record<Result, Cause>> = {
  refused: "connection-refused",
  "not-tls": "not-tls",
  "tls-stall": "tls-stall",
};

const MILDEST_FIRST: readonly Cause[] = [
  "unknown",
  ...CAUSE_NAMES.filter((cause) => denialOf(cause) === "after-startup-grace"),
];

/** Of failures with different causes, picks one that is unexplained or may pass by itself, to avoid a wrong denial. */
function mildest<T extends { readonly cause?: Cause }>(failures: readonly T[]): T | undefined {
  return MILDEST_FIRST.flatMap((cause) => failures.filter((failure) => failure.cause === cause))[0] ?? failures[0];
}

/** Works out a backend's state, and the cause of a failure, from one observation for each apiserver. */
export function diagnose(route: CallRoute, observations: readonly [Observation, ...Observation[]]): Diagnosis {
  const each = observations.map((observation) => diagnoseOne(route, observation));
  const having = (state: Diagnosis["state"]): Diagnosis[] => each.filter((diagnosis) => diagnosis.state === state);
  const failure = mildest(having("unreachable"));
  const [success] = [...having("degraded"), ...having("reachable")];
  if (failure && success) return { ...failure, state: "degraded", repeated: false };
  if (failure) return { ...failure, proven: each.every(({ state, proven }) => state === "unreachable" && proven) };
  return success ?? { state: "unknown", proven: false, observation: observations[0] };
}

function diagnoseOne(route: CallRoute, observation: Observation): Diagnosis {
  const { calls, endpoints, source } = observation;
  const [first, second] = calls;
  const podsAnswer = endpoints.some(({ outcome }) => speaksTls(outcome));
  const endpointFaults = endpoints
    .filter(({ outcome }) => outcome.result === "silent" || (isAlive(outcome) && !speaksTls(outcome)))
    .map((failing) => ({ failing, cause: causeAt(failing) }))
    .filter((fault) => !isOnlyOfProbes(fault));
  const connected = calls.some(speaksTls);
  // With one of two endpoints dead, two calls in a row fail one time in four. So a good endpoint outweighs failed calls.
  if (podsAnswer && endpointFaults[0] && (connected || !route.unrouted))
    return { state: "degraded", proven: false, observation, ...endpointFaults[0] };
  if (connected) return { state: "reachable", proven: true, observation };
  if (!first || first.result === "unknown") return { state: "unknown", proven: false, observation };

  // Prefer the second call, as the first may have come before kube-proxy knew the endpoint.
  const last = second && second.result !== "unknown" ? second : first;
  // The second call's timeout is too short to tell a stalled handshake from dropped packets.
  const result = first.result === "tls-stall" && last.result === "silent" ? first.result : last.result;
  const { doubtful, ...fault } = policyFirst(faultOf(route, result, podsAnswer, endpointFaults), result, observation);
  const failedTwice =
    Math.abs(last.began - first.began) >= PROOF_INTERVAL_MS && (result === first.result || fault.failing !== undefined);
  const allEndpointsTried = !route.backend.service || coversEndpoints(route, endpoints);
  const proven = failedTwice && allEndpointsTried && source.conclusive && fault.cause !== "unknown" && !doubtful;
  return { state: "unreachable", observation, ...fault, proven, repeated: failedTwice && source.conclusive };
}

/** Where only some endpoints could be tried, one of the others may work. Behind a tunnel none can, and the calls decide. */
function coversEndpoints(route: CallRoute, observed: readonly EndpointObservation[]): boolean {
  const untried = observed.filter(({ outcome }) => outcome.result === "unknown").length;
  return observed.length > 0 && observed.length === route.endpoints.length && [0, observed.length].includes(untried);
}

type Fault = Pick<Diagnosis, "failing"> & { readonly cause: Cause; readonly doubtful?: boolean };

function faultOf(route: CallRoute, result: Result, podsAnswer: boolean, endpointFaults: readonly Fault[]): Fault {
  const reported = REPORTED_CAUSES.find((cause) => cause === result);
  if (reported) return { cause: reported };
  if (route.proxy) return { cause: "proxy" };
  if (route.unrouted) return { cause: "service-ip-unrouted" };
  if (podsAnswer) return { cause: route.byClusterIP ? "service-route" : "unknown" };
  // kube-proxy refuses calls to a Service that has no endpoints.
  if (result === "refused" && route.byClusterIP && route.endpoints.length === 0) return { cause: "no-endpoints" };
  const atEndpoint = mildest(endpointFaults);
  if (atEndpoint && (result === "silent" || isAlive(atEndpoint.failing?.outcome)))
    return { ...atEndpoint, doubtful: atEndpoint.cause === "network-policy" && isAlive(atEndpoint.failing?.outcome) };
  // Something answered the call, yet the endpoints do not answer. Either the call takes another path, such as a tunnel,
  // or kube-proxy has not learned of the endpoints and still refuses. If their node answers, the latter is likely.
  const doubtful = atEndpoint !== undefined && atEndpoint.cause !== "unknown";
  return { cause: CAUSE_BY_ANSWER[result] ?? "unknown", doubtful };
}

/** A policy that admits the apiserver's call may still keep a probe from the pod's own address. */
function isOnlyOfProbes({ cause, failing }: Fault): boolean {
  if (!failing?.endpoint.closedToProbes || failing.endpoint.policies.length > 0) return false;
  return failing.outcome.result === "silent" && !(cause === "pod-network" && failing.neighbours?.length);
}

/** What a policy's work looks like: one enforcer refuses a call, and under another only calls to the ClusterIP are dropped. */
const LIKE_A_POLICY: readonly Cause[] = ["network-policy", "connection-refused", "service-route"];

/** A policy that may not admit the call is the first suspect. Only a drop at the pod, or the objects, bear it out. */
function policyFirst(found: Fault, result: Result, { endpoints }: Observation): Fault {
  const [first] = endpoints;
  if (!first || endpoints.some(({ endpoint }) => endpoint.policies.length === 0)) return found;
  // Behind a tunnel no endpoint can be tried.
  const isUntold = found.cause === "unknown" && endpoints.every(({ outcome }) => outcome.result === "unknown");
  if (!(result === "refused" || result === "silent") || !(isUntold || LIKE_A_POLICY.includes(found.cause)))
    return found;
  const isDroppedAtPod =
    found.cause === "network-policy" && result === "silent" && found.failing?.outcome.result === "silent";
  // A pod that answers a probe which its policies should keep out shows that they are not enforced.
  const isClosed = endpoints.every(
    ({ endpoint, outcome }) => endpoint.closedToCalls && !(endpoint.closedToProbes && speaksTls(outcome)),
  );
  return { cause: "network-policy", failing: found.failing ?? first, doubtful: !isDroppedAtPod && !isClosed };
}

function causeAt({ endpoint, outcome, otherPort, neighbours = [], node }: EndpointObservation): Cause {
  const isolated = endpoint.policies.length > 0;
  if (outcome.result === "refused" && isolated) return "network-policy";
  if (outcome.result !== "silent") return CAUSE_BY_ANSWER[outcome.result] ?? "unknown";
  if (isAlive(otherPort) || neighbours.some(isAlive)) return isolated ? "network-policy" : "port-filtered";
  if (!isAlive(node)) return "unknown";
  if (endpoint.hostNetwork) return "port-filtered";
  if (neighbours.some(({ result }) => result === "silent")) return "pod-network";
  // A NetworkPolicy drops packets to every port, so only a pod without one can show that the pod network is broken.
  if (isolated) return "network-policy";
  return otherPort?.result === "unknown" ? "unknown" : "pod-network";
}
