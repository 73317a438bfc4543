import type { Endpoint } from "../../calls/endpoints.ts";
import { type Cause, describeFailure } from "../../evidence/causes.ts";
import { type Failure, failingPod, failureOf } from "../../evidence/failure.ts";
import type { Hop } from "../../evidence/node-path.ts";
import type { CallRoute, EndpointObservation, Observation, Observer } from "../../evidence/observation.ts";
import { CERTIFICATE_CAUSES, isAlive, type Outcome, speaksTls } from "../../evidence/outcome.ts";
import type { ProbeResult } from "../../evidence/probe-results.ts";
import { keyOf } from "../../kube/metadata.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { describeEncapsulation } from "../../network/encapsulation.ts";
import { hostPort } from "../../util/net/address.ts";
import { counted } from "../../util/text/phrases.ts";
import type { Diagnosis } from "./diagnose.ts";

type Explanation = Pick<ProbeResult, "message" | "evidence" | "fix" | "from" | "hops">;

/** Words the diagnosis of an unreachable or degraded backend. */
export function explanationOf(cluster: ClusterView, route: CallRoute, diagnosis: Diagnosis): Explanation {
  const { cause = "unknown", observation, failing } = diagnosis;
  const { source, calls, endpoints } = observation;
  const { why, evidence, fix } = describeFailure(cause, factsOf(cluster, route, diagnosis));
  const failed = calls.find((call) => !speaksTls(call));
  const attempt = source.by === "canary" ? "its own connection" : "a direct connection";
  return {
    message: `${whoCalled(source)} cannot call ${whatFails(route, diagnosis)}: ${why}.`,
    evidence: [
      ...evidence,
      ...(failing ? whereItRuns({ ...failing.endpoint, node: failing.endpoint.node?.name }) : []),
      ...(failed ? [`${attempt} failed with: ${failed.detail}`] : []),
    ],
    fix,
    from: source.name,
    hops: hopsOf(route, observation, failing ?? endpoints[0]),
  };
}

/** What a message can say of an endpoint: its address, its pod and its node. */
export function factsOfEndpoint({ address, port, pod, node }: Endpoint): Partial<Failure> {
  return { endpoint: hostPort(address, port), port, pod: pod && failingPod(pod), ...(node && { node }) };
}

function factsOf(cluster: ClusterView, { backend, proxy, endpoints }: CallRoute, diagnosis: Diagnosis): Failure {
  const { source } = diagnosis.observation;
  // If no endpoint was probed by its address, as behind a tunnel, a refusal still came from one of them.
  const refusing = diagnosis.cause === "connection-refused" ? endpoints[0] : undefined;
  if (!diagnosis.failing) return failureOf(backend, { source, proxy, ...(refusing && factsOfEndpoint(refusing)) });
  const { endpoint, neighbours = [], node } = diagnosis.failing;
  const nodeName = endpoint.node?.name;
  return failureOf(backend, {
    source,
    proxy,
    ...factsOfEndpoint({ ...endpoint, node: nodeName }),
    policies: endpoint.policies,
    podsTried: 1 + neighbours.length,
    nodeSilent: node?.result === "silent",
    ...(nodeName && { encapsulation: () => describeEncapsulation(cluster, source, nodeName) }),
  });
}

/** A line of evidence that names the endpoint's pod, if it has one. */
export function whereItRuns({ pod, node, address, port }: Endpoint): string[] {
  return pod ? [`${hostPort(address, port)} is pod ${keyOf(pod)}${node ? ` on ${node}` : ""}`] : [];
}

function whoCalled({ by, name, address }: Observer): string {
  if (by === "direct") return `The host ${name}`;
  return address ? `The apiserver on ${name}` : "The apiserver";
}

/** A backend is degraded when some of its endpoints fail, or when some apiservers do. */
function whatFails({ backend, endpoints }: CallRoute, { state, observation, failing }: Diagnosis): string {
  if (state !== "degraded") return backend.key;
  const dead = observation.endpoints.filter(({ outcome }) => !speaksTls(outcome)).length;
  return failing && dead < observation.endpoints.length
    ? `${dead} of the ${counted(endpoints.length, "endpoint")} of ${backend.key}`
    : `${backend.key}, although another apiserver can`;
}

/** The steps of the call's path that were probed. Any answer from a node's pods shows that the node is reachable. */
export function hopsOf(route: CallRoute, { calls }: Observation, probed: EndpointObservation | undefined): Hop[] {
  const hops: Hop[] = [];
  if (probed && probed.outcome.result !== "unknown") {
    const { endpoint, outcome, otherPort, neighbours = [], node } = probed;
    if (endpoint.node)
      hops.push({
        label: `node ${endpoint.node.name} ${endpoint.node.address}`,
        passed: [outcome, otherPort, node, ...neighbours].some(isAlive),
      });
    hops.push({ label: `pod ${hostPort(endpoint.address, endpoint.port)}`, passed: speaksTls(outcome) });
  }
  const { destination, byClusterIP, backend } = route;
  const label =
    destination && byClusterIP ? `ClusterIP ${hostPort(destination.address, destination.port)}` : backend.key;
  return [...hops, { label, passed: calls.some(speaksTls) }];
}

/** What is wrong at or after the handshake, if anything. `trust` is the digest of the `caBundle` that was tried. */
export function certificateFaultsOf(
  { backend }: CallRoute,
  { result, detail }: Outcome,
  trust?: string,
): ProbeResult["certificates"] {
  const fault = (cause: Cause, { why, fix }: { why: string; fix: string }): ProbeResult["certificates"] => [
    {
      cause,
      trust,
      message: `The path to ${backend.key} works, but ${why}.`,
      evidence: [`the connection failed with: ${detail}`],
      fix,
    },
  ];
  // An attempt without a caBundle trusts no CA, so it is expected to end as untrusted.
  if (trust === undefined && (result === "certificate-untrusted" || result === "silent")) return [];
  if (result === "silent")
    return fault("unknown", {
      why: "it gives no answer after the TLS handshake",
      fix: "Check whether the server hangs.",
    });
  const cause = CERTIFICATE_CAUSES.find((each) => each === result);
  return cause ? fault(cause, describeFailure(cause, failureOf(backend))) : [];
}
