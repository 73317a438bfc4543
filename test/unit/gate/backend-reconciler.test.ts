import fc from "fast-check";
import { expect, test } from "vitest";
import { probeResults } from "../../../src/evidence/probe-results.ts";
import { BackendReconciler } from "../../../src/gate/backend-reconciler.ts";
import { pods } from "../../../src/kube/pods.ts";
import { endpointSlices, services } from "../../../src/kube/services.ts";
import { BASELINE, STRICT } from "../../../src/policy/bundles.ts";
import { targetOf } from "../../../src/probe/target.ts";
import { runToEnd } from "../../../src/util/generators.ts";
import { pod, slice } from "../../e2e/backends.ts";
import { configuration, MISMATCHED, ovnConfig, service, webhook } from "../../manifests.ts";
import { policyWith, put, ranges } from "../../ranges/world.ts";
import { listedCluster } from "../state.ts";

const START = Date.parse("2030-01-01T00:00:00Z");
const contextOf = (...objects) => ({ cluster: listedCluster(...MISMATCHED, ...objects), policy: BASELINE, now: START });

function serviceAt(name, clusterIP) {
  const object = service(`default/${name}`, { clusterIP });
  return { ...object, metadata: { ...object.metadata, creationTimestamp: new Date(START).toISOString() } };
}

const EXEMPTING = {
  ...BASELINE,
  exemptions: [
    { rules: ["webhook-unreachable"], namespaces: ["*"], names: ["a"], reason: "x", expires: START + 900_000 },
  ],
};

const CHANGES = {
  ...Object.fromEntries(
    ["a", "b"].flatMap((name) =>
      Object.entries({
        routed: ({ cluster }) => put(cluster, serviceAt(name, "10.96.0.9")),
        unrouted: ({ cluster }) => put(cluster, serviceAt(name, "10.100.0.9")),
        deleted: ({ cluster }) => cluster.remove(services, `default/${name}`),
        ready: ({ cluster }) => put(cluster, slice(name, ["10.244.1.4"])),
        moved: ({ cluster }) => put(cluster, slice(name, ["10.244.1.5"])),
        emptied: ({ cluster }) => cluster.remove(endpointSlices, `default/${name}`),
        starting: ({ cluster }) => put(cluster, pod(name)),
        stopped: ({ cluster }) => cluster.remove(pods, `default/${name}`),
        called: ({ cluster }) =>
          put(cluster, configuration("hook", webhook(`default/${name}`, { caBundle: btoa(name) }))),
        "called twice": ({ cluster }) =>
          put(cluster, configuration(name, [webhook(`default/${name}`), webhook(`default/${name}:444`)])),
        reached: ({ cluster }) =>
          cluster.put(
            probeResults,
            probeResults.read({ metadata: { name: `default/${name}:443` }, state: "reachable" }),
          ),
        expired: ({ cluster }) => cluster.remove(probeResults, `default/${name}:443`),
      }).map(([what, change]) => [`${name} ${what}`, change]),
    ),
  ),
  widened: ({ cluster }) => put(cluster, ovnConfig("10.96.0.0/12")),
  narrowed: ({ cluster }) => put(cluster, ovnConfig("10.96.0.0/16")),
  unsynced: ({ cluster }) => cluster.markUnsynced(services, "stalled"),
  synced: ({ cluster }) => cluster.markComplete(services),
  "a minute later": (context) => Object.assign(context, { now: context.now + 60_000 }),
  later: (context) => Object.assign(context, { now: context.now + 600_000 }),
  strict: (context) => Object.assign(context, { policy: STRICT }),
  warning: (context) => Object.assign(context, { policy: { ...BASELINE, mode: "warn" } }),
  declaring: (context) =>
    Object.assign(context, { policy: policyWith({ routedServiceCIDRs: ranges("10.100.0.0/16") }) }),
  exempting: (context) => Object.assign(context, { policy: EXEMPTING }),
};

/** A reconciler that hears of changes as the leader's does. Its prober only notes the targets that it is handed. */
function reconcilerOf(context) {
  const targets = new Map();
  let reconciled = [];
  const reconciler = new BackendReconciler(context.cluster, {
    prune() {},
    finishPass(candidates) {
      const probed = candidates.filter(({ role }) => role !== "unprobed").map(({ backend }) => backend.key);
      for (const key of targets.keys()) if (!probed.includes(key)) targets.delete(key);
    },
    probeIfDue({ backend }, { cluster, policy }) {
      reconciled.push(backend.key);
      targets.set(backend.key, targetOf(cluster, backend, policy.settings));
      return Number.POSITIVE_INFINITY;
    },
  });
  return (...changes) => {
    const { policy } = context;
    context.cluster.onChange = (...change) => reconciler.enqueue(context, ...change);
    for (const change of changes) CHANGES[change](context);
    if (context.policy !== policy) reconciler.enqueue(context);
    reconciled = [];
    return { gate: runToEnd(reconciler.runPass(context)).gate, targets, reconciled };
  };
}

test("whatever changes, the gate and the targets are what a new reconciler would work out", () => {
  const histories = fc.array(fc.constantFrom(...Object.keys(CHANGES)), { minLength: 30, maxLength: 60 });
  const property = fc.property(histories, (history) => {
    const context = contextOf();
    const passAfter = reconcilerOf(context);
    for (const change of history) {
      const [kept, fresh] = [passAfter(change), reconcilerOf(context)()];
      expect(kept.gate).toEqual(fresh.gate);
      expect(kept.targets).toEqual(fresh.targets);
    }
  });
  fc.assert(property, { seed: 7, numRuns: 60 });
}, 60_000);

test.each([
  ["a routed", "verified"],
  ["a unrouted", "deny"],
])("%s is judged once, until something of its own changes or the resync comes", (kind, map) => {
  const passAfter = reconcilerOf(contextOf());
  const isJudgedAfter = (...changes) => {
    const { gate, reconciled } = passAfter(...changes);
    expect(gate[map]).toHaveProperty(["default/a:443"]);
    return reconciled.includes("default/a:443");
  };
  expect(isJudgedAfter(kind, "a ready", "a reached")).toBe(true);
  expect(isJudgedAfter("a minute later", "b unrouted", "b ready", "b starting")).toBe(false);
  expect(isJudgedAfter("a moved")).toBe(true);
  expect(isJudgedAfter()).toBe(false);
  expect(isJudgedAfter("later")).toBe(true);
});

test("a backend with no pods is denied when its startup grace ends, though no object changes", () => {
  const context = { ...contextOf(), policy: policyWith({ startupGrace: 30_000 }) };
  const passAfter = reconcilerOf(context);
  expect(passAfter("a routed").gate.deny).toEqual({});
  expect(passAfter("a minute later").gate.deny["default/a:443"]).toContain("no-endpoints");
});

test("a backend is not reconciled when a webhook of another Service changes", () => {
  const passAfter = reconcilerOf(contextOf());
  expect(passAfter("a routed", "a ready", "a called").targets.get("default/a:443").caBundles).toEqual([btoa("a")]);
  expect(passAfter("b called twice").reconciled).not.toContain("default/a:443");
  expect(passAfter("b called").targets.get("default/a:443").caBundles).toEqual([]);
});
