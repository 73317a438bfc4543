import { pino } from "pino";
import { expect, test } from "vitest";
import { LiveState } from "../../../src/client/live-state.ts";
import { RESOURCES } from "../../../src/engine/resources.ts";
import { PolicyReloader } from "../../../src/files/policy-reloader.ts";
import { enforcing } from "../../../src/manager/conditions.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { MISMATCHED, service } from "../../ranges/objects.ts";
import { actions, judged } from "../../ranges/world.ts";
import { listedCluster } from "../state.ts";

const PASSED = { passed: true, reason: "SelfTestPassed", message: "it works" };

function conditionOf(cluster, limits?) {
  const policies = new PolicyReloader(undefined, { policy: BASELINE, files: [] });
  return enforcing(new LiveState(cluster, policies, pino({ enabled: false }), () => 0), PASSED, limits);
}

test("every unsynced resource is named, and one that lifts the denial of a Service makes it false", () => {
  const statuses = RESOURCES.map((resource) => {
    const cluster = listedCluster(...MISMATCHED);
    cluster.markUnsynced(resource, "forbidden");
    const { status, message } = conditionOf(cluster);
    expect(message).toContain(`a denial that depends on ${resource.id}, which cannot be read, is only a warning`);
    const isDenied = actions(judged(service("a/b", "10.108.0.9"), cluster)).includes("deny service-ip-unrouted");
    if (!isDenied) expect(status, resource.id).toBe("False");
    if (status === "True") expect(conditionOf(cluster, { cappedBy: [resource] }).reason).toBe("FactsUnknown");
    return status;
  });
  expect(new Set(statuses)).toEqual(new Set(["True", "False"]));
});

test("a full gate and a rule that failed both show", () => {
  const cluster = listedCluster(...MISMATCHED);
  expect(conditionOf(cluster)).toMatchObject({ status: "True", message: "it works" });
  expect(conditionOf(cluster, { leftOut: ["a/b:443", "a/c:443"], omittedDenials: 1 })).toMatchObject({
    status: "True",
    reason: "GateFull",
    message:
      "it works; the gate is full and leaves out 2 backends, up to 1 of which should be refused: a/b:443 and a/c:443",
  });
  expect(conditionOf(cluster, { crashes: [{ rule: "webhook-unreachable", error: "oops" }] })).toMatchObject({
    status: "False",
    reason: "RuleFailed",
    message: expect.stringContaining("the rule webhook-unreachable failed: oops"),
  });
});

test.each([
  ["speculative", "True", "a backend that no webhook calls yet"],
  ["named", "False", "any backend"],
])("a shortage of addresses for %s probes shows", (shortage, status, words) => {
  expect(conditionOf(listedCluster(...MISMATCHED), { shortage })).toMatchObject({
    status,
    reason: "ProbeLimit",
    message: expect.stringContaining(words),
  });
});
