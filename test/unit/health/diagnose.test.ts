import fc from "fast-check";
import { expect, test } from "vitest";
import { diagnose } from "../../../src/health/diagnosis/diagnose.ts";

const TLS = "certificate-untrusted";
const outcome = (result, began = 0) => result && { result, detail: result, began };

function endpoint(result, { otherPort, neighbours = [], node, policies = [], hostNetwork = false, ...closed } = {}) {
  const probed = { address: "10.244.2.7", port: 8443, neighbours: [], policies, hostNetwork, ...closed };
  return {
    endpoint: probed,
    outcome: outcome(result),
    otherPort: outcome(otherPort),
    neighbours: neighbours.map((each) => outcome(each)),
    node: outcome(node),
  };
}

function observation(calls, endpoints = [], { apart = 5500, conclusive = true } = {}) {
  return {
    source: { name: "cp", by: "canary", conclusive },
    calls: calls.map((call, index) => outcome(call, index * apart)),
    endpoints,
  };
}

function summary(observations, circumstances = {}) {
  const endpoints = observations[0].endpoints.length > 0 ? observations[0].endpoints : [{}];
  const target = {
    backend: { key: "a/b:443", service: {} },
    endpoints,
    byClusterIP: true,
    unrouted: false,
    ...circumstances,
  };
  const { state, cause, proven } = diagnose(target, observations);
  return [state, cause, state !== "reachable" && proven && "proven"].filter(Boolean).join(" ");
}

const CLOSED = { policies: ["a/p"], closedToCalls: true, closedToProbes: true };
const SILENT = ["silent", "silent"];
const silentPod = endpoint("silent", { otherPort: "silent", neighbours: ["silent"], node: TLS });
const podNetworkDown = observation(SILENT, [silentPod]);

test.each([
  ["a certificate error", observation([TLS]), "reachable"],
  ["a second call that gets through", observation(["refused", TLS], [endpoint(TLS)]), "reachable"],
  ["pods that answer", observation(SILENT, [endpoint(TLS)]), "unreachable service-route proven"],
  ["a node that answers, and no pod on it", podNetworkDown, "unreachable pod-network proven"],
  [
    "an endpoint that could not be tried, beside a silent one",
    observation(SILENT, [silentPod, endpoint("unknown")]),
    "unreachable pod-network",
  ],
  [
    "another port that could not be tried",
    observation(SILENT, [endpoint("silent", { otherPort: "unknown", node: TLS })]),
    "unreachable unknown",
  ],
  [
    "another port that refuses",
    observation(SILENT, [endpoint("silent", { otherPort: "refused", node: TLS })]),
    "unreachable port-filtered proven",
  ],
  [
    "another pod that answers",
    observation(SILENT, [endpoint("silent", { otherPort: "silent", neighbours: ["refused"] })]),
    "unreachable port-filtered proven",
  ],
  [
    "a policy, and another pod that answers",
    observation(SILENT, [endpoint("silent", { neighbours: ["refused"], policies: ["a/p"] })]),
    "unreachable network-policy proven",
  ],
  [
    "a policy over the node's only pod",
    observation(SILENT, [endpoint("silent", { node: TLS, policies: ["a/p"] })]),
    "unreachable network-policy proven",
  ],
  [
    "a policy, and a free pod as silent",
    observation(SILENT, [endpoint("silent", { node: TLS, neighbours: ["silent"], policies: ["a/p"] })]),
    "unreachable pod-network proven",
  ],
  [
    "a closed policy, and refusals",
    observation(["refused", "refused"], [endpoint("refused", CLOSED)]),
    "unreachable network-policy proven",
  ],
  [
    "a closed policy, and now a refusal and now silence",
    observation(["silent", "refused"], [endpoint("silent", { ...CLOSED, node: TLS })]),
    "unreachable network-policy proven",
  ],
  [
    "a policy that may be open, and refusals",
    observation(["refused", "refused"], [endpoint("refused", { policies: ["a/p"] })]),
    "unreachable network-policy",
  ],
  [
    "a policy closed to calls alone",
    observation(SILENT, [endpoint(TLS, { ...CLOSED, closedToProbes: false })]),
    "unreachable network-policy proven",
  ],
  ["a closed policy that lets a probe in", observation(SILENT, [endpoint(TLS, CLOSED)]), "unreachable network-policy"],
  [
    "a closed policy behind a tunnel",
    observation(SILENT, [endpoint("unknown", CLOSED)]),
    "unreachable network-policy proven",
  ],
  [
    "a policy closed to probes alone",
    observation([TLS], [endpoint(TLS), endpoint("silent", { node: TLS, closedToProbes: true })]),
    "reachable",
  ],
  [
    "a host-network pod on a node that answers",
    observation(SILENT, [endpoint("silent", { node: TLS, hostNetwork: true })]),
    "unreachable port-filtered proven",
  ],
  [
    "a node that is silent too",
    observation(SILENT, [endpoint("silent", { otherPort: "silent", node: "silent" })]),
    "unreachable unknown",
  ],
  [
    "nothing listening",
    observation(["refused", "refused"], [endpoint("refused")]),
    "unreachable connection-refused proven",
  ],
  ["plain HTTP", observation(["not-tls", "not-tls"], [endpoint("not-tls")]), "unreachable not-tls proven"],
  [
    "a stalled handshake",
    observation(["tls-stall", "silent"], [endpoint("tls-stall")]),
    "unreachable tls-stall proven",
  ],
  [
    "a refusal through a tunnel that connections by address do not take",
    observation(["refused", "refused"], [endpoint("silent", { node: "silent" })]),
    "unreachable connection-refused proven",
  ],
  [
    "kube-proxy's refusal, then silence from a node whose pods are unreachable",
    observation(["refused", "silent"], [silentPod]),
    "unreachable pod-network proven",
  ],
  [
    "two refusals in front of a node whose pods are unreachable",
    observation(["refused", "refused"], [silentPod]),
    "unreachable connection-refused",
  ],
  [
    "two different failures in front of pods that answer",
    observation(["refused", "silent"], [endpoint(TLS)]),
    "unreachable service-route",
  ],
  ["no tunnel agent", observation(["tunnel", "tunnel"], [endpoint("unknown")]), "unreachable tunnel proven"],
  [
    "one unreachable endpoint, and one that is starting",
    observation(SILENT, [silentPod, endpoint("refused")]),
    "unreachable connection-refused proven",
  ],
  [
    "one unreachable endpoint of two, although both calls failed",
    observation(SILENT, [silentPod, endpoint(TLS)]),
    "degraded pod-network",
  ],
  [
    "a call that gets through to pods that connections by address cannot reach",
    observation([TLS], [silentPod, silentPod]),
    "reachable",
  ],
  ["one failure", observation(["silent"], [silentPod]), "unreachable pod-network"],
  ["two failures too close together", observation(SILENT, [silentPod], { apart: 4000 }), "unreachable pod-network"],
  [
    "failures from a host that may not speak for the apiserver",
    observation(SILENT, [silentPod], { conclusive: false }),
    "unreachable pod-network",
  ],
  ["a canary that could not be sent", observation(["unknown"]), "unknown"],
])("%s", (_evidence, seen, expected) => {
  expect(summary([seen])).toBe(expected);
});

test("what the objects know refines the cause", () => {
  const podsAnswer = observation(SILENT, [endpoint(TLS)]);
  expect(summary([podsAnswer], { unrouted: true })).toBe("unreachable service-ip-unrouted proven");
  expect(summary([observation(SILENT, [endpoint("unknown")])], { proxy: {} })).toBe("unreachable proxy proven");
  expect(summary([observation(["refused", "refused"])], { endpoints: [] })).toBe("unreachable no-endpoints");
  expect(summary([podNetworkDown], { endpoints: [{}, {}] })).toBe("unreachable pod-network");
});

test("proof takes every apiserver", () => {
  expect(summary([podNetworkDown, podNetworkDown])).toBe("unreachable pod-network proven");
  expect(summary([podNetworkDown, observation([TLS])])).toBe("degraded pod-network proven");
  expect(summary([podNetworkDown, observation(["unknown"])])).toBe("unreachable pod-network");
  expect(summary([observation(["unknown"]), observation([TLS])])).toBe("reachable");
});

test("a backend that any call reached is never unreachable", () => {
  const result = fc.constantFrom("silent", "refused", "not-tls", "tls-stall", "proxy", "unknown", TLS, "answered");
  const anyEndpoint = fc
    .tuple(result, fc.record({ otherPort: result, node: result }))
    .map(([own, rest]) => endpoint(own, rest));
  const anyObservation = fc
    .tuple(fc.array(result, { minLength: 1, maxLength: 2 }), fc.array(anyEndpoint, { maxLength: 3 }))
    .map(([calls, endpoints]) => observation(calls, endpoints));
  fc.assert(
    fc.property(
      fc.array(anyObservation, { maxLength: 2 }),
      fc.array(anyEndpoint, { maxLength: 3 }),
      fc.boolean(),
      (others, endpoints, unrouted) => {
        expect(summary([...others, observation(["silent", TLS], endpoints)], { unrouted })).toMatch(
          /^(reachable|degraded)/,
        );
      },
    ),
    { seed: 3, numRuns: 1000 },
  );
});
