import { expect, test } from "vitest";
import { audit } from "../../../src/engine/audit.ts";
import { combine } from "../../../src/engine/judge.ts";
import { failureWith } from "../../../src/evidence/call-failure.ts";
import { callResults } from "../../../src/evidence/call-results.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { configuration, service, webhook } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

const mutating = (name, fields = {}, phase = "Mutating") =>
  configuration(
    name,
    webhook("https://hooks.example", { name, failurePolicy: "Ignore", timeoutSeconds: 20, ...fields }),
    phase,
  );

function slow(objects, results = {}) {
  const cluster = listedCluster(...objects);
  for (const [name, result] of Object.entries(results))
    cluster.put(
      callResults,
      callResults.read({ metadata: { name: `MutatingWebhookConfiguration/${name}/${name}` }, ...result }),
    );
  const { findings, crashes } = combine(audit(cluster, BASELINE, Date.now()));
  expect(crashes).toEqual([]);
  return findings.filter(({ rule }) => rule === "webhook-slow");
}

const names = (findings) => findings.map(({ object }) => object.name);
const labelled = (value) => ({ objectSelector: { matchLabels: { team: value } } });
const on = (resources) => ({ rules: [{ apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources }] });

test("the objects alone show timeouts that outlast a request", () => {
  const found = slow([mutating("a"), mutating("b")]);
  expect(names(found)).toEqual(["a", "b"]);
  expect(found[0]).toMatchObject({
    action: "warn",
    impact: "none",
    message:
      "The timeouts of 2 mutating webhooks add up to 40 s for one CREATE of widgets, and the apiserver gives a request 34 s. " +
      "If they stop answering, such writes time out, although each webhook fails open.",
    evidence: ["called one after another: a (20 s) and b (20 s)"],
  });
});

test("a wildcard webhook adds to a narrow one", () => {
  expect(names(slow([mutating("a", labelled("red")), mutating("b", on(["*"]))]))).toEqual(["a", "b"]);
});

test.each([
  ["a short timeout", mutating("b", { timeoutSeconds: 10 })],
  ["a fail-closed one", mutating("b", { failurePolicy: "Fail" })],
  ["one on another resource", mutating("b", on(["pods"]))],
  ["one on a subresource", mutating("b", on(["widgets/status"]))],
  ["one that selects other objects", mutating("b", labelled("blue"))],
  ["one with matchConditions", mutating("b", { matchConditions: [{ name: "c", expression: "false" }] })],
])("%s does not add up", (_what, other) => expect(slow([mutating("a", labelled("red")), other])).toEqual([]));

test("when a dry run has timed out it is an outage, and a webhook that answered is left out", () => {
  const failed = { state: "failed", failure: failureWith("silent"), requestTimedOut: true, request: "a dry run" };
  const found = slow([mutating("a"), mutating("b"), mutating("c")], { a: { state: "passed" }, b: failed });
  expect(found.map(({ object, impact }) => `${object.name} ${impact}`)).toEqual(["b blocking", "c blocking"]);
});

test("latency is a finding only near the timeout", () => {
  const taking = (latencyMs) => slow([mutating("a")], { a: { state: "passed", latencyMs, request: "a dry run" } });
  expect(taking(5000)).toEqual([]);
  expect(taking(16_000)).toMatchObject([{ message: "The webhook a takes 16.0 s to answer, and its timeout is 20 s." }]);
});

test("a fail-open webhook that hangs is an outage if the request timed out, whatever took the rest of its time", () => {
  const objects = [mutating("a", { timeoutSeconds: 30 }), mutating("b", { failurePolicy: "Fail" }, "Validating")];
  const hanging = { state: "failed", failure: failureWith("silent"), request: "a dry run" };
  expect(slow(objects, { a: { ...hanging, requestTimedOut: true } })).toMatchObject([{ impact: "blocking" }]);
  expect(slow(objects, { a: hanging })).toEqual([]);
  expect(slow(objects, { a: { ...hanging, failure: failureWith("not-found"), requestTimedOut: true } })).toEqual([]);
});

test.each([
  ["whether timeouts add up", (name) => mutating(name)],
  ["whether webhooks block each other's pods", (name) => configuration(name, webhook(`${name}/hook`, on(["pods"])))],
])("past 100 such webhooks, it says that it did not check %s", (subject, make) => {
  const uncheckedAmong = (length) => {
    const names = Array.from({ length }, (_, n) => `hook-${n}`);
    const cluster = listedCluster(...names.flatMap((name) => [make(name), service(`${name}/hook`)]));
    return combine(audit(cluster, BASELINE, Date.now())).unknown.map((each) => each.subject);
  };
  expect(uncheckedAmong(100)).not.toContain(subject);
  expect(uncheckedAmong(101)).toContain(subject);
});
