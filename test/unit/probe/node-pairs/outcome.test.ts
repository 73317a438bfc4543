import { expect, test } from "vitest";
import { outcomeOf } from "../../../../src/probe/node-pairs/outcome.ts";

const trial = { from: "w1", target: { name: "w2", podIP: "10.244.2.5" }, pod: "source", container: "to-0" };
const event = (error, count, probe = "Liveness") => ({
  involvedObject: { name: "source", fieldPath: "spec.containers{to-0}" },
  message: `${probe} probe failed: dial tcp 10.244.2.5:10250: ${error}`,
  count,
});
const podsWith = (phase) => new Map([["target", { status: { phase, podIP: "10.244.2.5" } }]]);

test.each([
  [
    "a refusal after timeouts is a working path",
    [event("i/o timeout", 2), event("connection refused", 1)],
    "Running",
    "passed",
  ],
  ["two timeouts are a failure", [event("i/o timeout", 2)], "Running", "i/o timeout"],
  ["one timeout settles nothing", [event("i/o timeout", 1)], "Running", "open"],
  ["nor does the node's own refusal", [event("connection refused", 1, "Readiness")], "Running", "open"],
  ["nor the silence of a pod that was evicted", [event("i/o timeout", 2)], "Failed", "open"],
])("%s", (_, events, phase, expected) => {
  const outcome = outcomeOf(trial, podsWith(phase), events);
  expect(outcome ? (outcome.error ?? "passed") : "open").toBe(expected);
});
