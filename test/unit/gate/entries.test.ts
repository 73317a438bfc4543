import { expect, onTestFinished, test, vi } from "vitest";
import { probeResults } from "../../../src/evidence/probe-results.ts";
import { BackendReconciler } from "../../../src/gate/backend-reconciler.ts";
import { pods } from "../../../src/kube/pods.ts";
import { endpointSlices, services } from "../../../src/kube/services.ts";
import { BASELINE, STRICT } from "../../../src/policy/bundles.ts";
import { BackendIndex } from "../../../src/probe/schedule/backend-index.ts";
import { RULES } from "../../../src/rules/index.ts";
import { runToEnd } from "../../../src/util/generators.ts";
import { slice } from "../../e2e/backends.ts";
import { configuration, MISMATCHED, service, webhook } from "../../manifests.ts";
import { actions, judged, put } from "../../ranges/world.ts";
import { listedCluster } from "../state.ts";

const contextOf = (...objects) => ({
  cluster: listedCluster(...MISMATCHED, ...objects),
  policy: BASELINE,
  now: 1_000_000,
});
const PLAIN = { ports: [{ port: 80 }] };

function gateFor(context, reconciler = new BackendReconciler(context.cluster)) {
  context.cluster.onChange = (...change) => reconciler.enqueue(context, ...change);
  return runToEnd(reconciler.runPass(context)).gate;
}

test("the maps are bounded, and what is called or looks like a webhook comes first", () => {
  const crowd = Array.from({ length: 3000 }, (_, n) =>
    service(`shop/plain-${n}`, { ...PLAIN, clusterIP: `10.100.${n >> 8}.${n & 255}` }),
  );
  const likely = service("shop/admission", { clusterIP: "10.101.0.1" });
  const called = service("shop/odd", { ...PLAIN, clusterIP: "10.101.0.2" });
  const gate = gateFor(contextOf(...crowd, likely, called, configuration("odd", webhook("shop/odd:80"))));
  expect(Object.keys(gate.deny).slice(0, 2)).toEqual(["shop/odd:80", "shop/admission:443"]);
  expect(Object.keys(gate.deny)).toHaveLength(1000);
  expect(gate.omitted).toBe(2002);
  expect(JSON.stringify(gate).length).toBeLessThan(520_000);
});

const hundredPorts = Array.from({ length: 100 }, (_, n) => ({ name: `p${n}`, port: 1000 + n }));
const rolesIn = (context) =>
  new Map(runToEnd(new BackendIndex().candidates(context)).map(({ backend, role }) => [backend.key, role]));

test("what cannot be a backend takes no place", () => {
  const headless = service("tenant/my-webhook", { clusterIP: "None", ports: hundredPorts });
  expect([...rolesIn(contextOf(service("shop/real", { clusterIP: "10.96.0.9" }), headless)).keys()]).toEqual([
    "shop/real:443",
  ]);
});

test("neither many ports nor many Services crowd another backend out", () => {
  const crowd = Array.from({ length: 200 }, (_, n) => service(`tenant/webhook-${n}`, { clusterIP: `10.96.1.${n}` }));
  const wide = service("shop/my-webhook", { clusterIP: "10.96.0.8", ports: hundredPorts });
  const roles = rolesIn(contextOf(service("shop/real", { clusterIP: "10.96.0.9" }), crowd, wide));
  expect(roles.get("shop/real:443")).toBe("likely");
  expect(roles.size).toBe(100);
});

test("a backend that is left out is reported, and strict@1 denies nothing unverified in its namespace", () => {
  const context = contextOf(
    service("tenant/my-webhook", { clusterIP: "10.96.0.8", ports: [...hundredPorts, { name: "last", port: 443 }] }),
  );
  expect(runToEnd(new BackendReconciler(context.cluster).runPass(context)).leftOut).toEqual(["tenant/my-webhook:443"]);
  const status = { leftOut: ["tenant"] };
  put(context.cluster, {
    apiVersion: "reachguard.dev/v1alpha1",
    kind: "Reachability",
    metadata: { name: "cluster" },
    status,
  });
  const underStrict = (backend) =>
    actions(judged(configuration("new", webhook(backend)), context.cluster, { policy: STRICT, at: context.now }));
  expect(underStrict("tenant/my-webhook")).toEqual(["warn webhook-unverified"]);
  expect(underStrict("shop/other")).toEqual(["deny webhook-unverified"]);
});

test("a full gate keeps a late denial before earlier warnings, and a working backend before either", () => {
  const unrouted = (key, n) => service(key, { ...PLAIN, clusterIP: `10.100.${n >> 8}.${n & 255}` });
  const exempt = Array.from({ length: 1200 }, (_, n) => unrouted(`old/plain-${n}`, n));
  const warned = Array.from({ length: 1100 }, (_, n) => service(`shop/headless-${n}`, { clusterIP: "None" }));
  const called = ["default/good", ...warned.map((_, n) => `shop/headless-${n}`)];
  const callers = called.map((key, n) => configuration(`caller-${n}`, webhook(key)));
  const context = contextOf(
    exempt,
    warned,
    callers,
    unrouted("old/late", 2000),
    service("default/good", { clusterIP: "10.96.0.9" }),
    slice("good", ["10.244.1.4"]),
  );
  context.cluster.put(probeResults, probeResults.read({ metadata: { name: "default/good:443" }, state: "reachable" }));
  const exemptions = [{ rules: ["webhook-unreachable"], namespaces: ["old"], names: ["plain-*"], reason: "retired" }];
  const pass = runToEnd(
    new BackendReconciler(context.cluster).runPass({ ...context, policy: { ...BASELINE, exemptions } }),
  );
  expect(Object.keys(pass.gate.deny)).toEqual(["old/late:80"]);
  expect(Object.keys(pass.gate.warn)).toHaveLength(999);
  expect(pass.gate.verified).toEqual({ "default/good:443": "passes" });
  expect(pass).toMatchObject({ omittedDenials: 0, gate: { omitted: 1301 } });
});

test("a rule that throws leaves its backend unknown, and is reported", () => {
  const context = contextOf(service("default/good", { clusterIP: "10.96.0.9" }), slice("good", ["10.244.1.4"]));
  context.cluster.put(probeResults, probeResults.read({ metadata: { name: "default/good:443" }, state: "reachable" }));
  const broken = vi
    .spyOn(
      RULES.find(({ id }) => id === "webhook-unreachable"),
      "checkCalls",
    )
    .mockImplementation(() => {
      throw new Error("a bug");
    });
  onTestFinished(() => broken.mockRestore());
  const { gate, crashes } = runToEnd(new BackendReconciler(context.cluster).runPass({ ...context, policy: STRICT }));
  expect(gate.verified).toEqual({});
  expect(gate.warn).toEqual({ "default/good:443": expect.stringContaining("The rule webhook-unreachable failed") });
  expect(crashes).toEqual([{ rule: "webhook-unreachable", error: "a bug" }]);
});

test("the gate follows single changes", () => {
  const context = contextOf(service("shop/a", { clusterIP: "10.100.0.1" }));
  const reconciler = new BackendReconciler(context.cluster);
  expect(Object.keys(gateFor(context, reconciler).deny)).toEqual(["shop/a:443"]);
  context.cluster.remove(services, "shop/a");
  context.cluster.put(services, services.read(service("shop/b", { clusterIP: "10.100.0.2" })));
  expect(Object.keys(gateFor(context, reconciler).deny)).toEqual(["shop/b:443"]);
});

test("an edit leaves a Service its place among the likely ones, and a namesake is the newest", () => {
  const named = (name, uid, spec = {}) => {
    const object = service(`shop/${name}`, { clusterIP: "10.96.0.9", ...spec });
    return { ...object, metadata: { ...object.metadata, uid } };
  };
  const context = contextOf(named("a", "1"), named("b", "2"));
  const backendIndex = new BackendIndex();
  const orderAfter = (object) => {
    put(context.cluster, object);
    backendIndex.noteChange(services, "shop/a", context);
    return runToEnd(backendIndex.candidates(context)).map(({ backend }) => backend.service.name);
  };
  expect(orderAfter([])).toEqual(["b", "a"]);
  expect(orderAfter(named("a", "1", { selector: { app: "other" } }))).toEqual(["b", "a"]);
  expect(orderAfter(named("a", "3"))).toEqual(["a", "b"]);
});

test("only a change that bears on a backend calls for a pass at once", () => {
  const plain = (key, clusterIP = "10.96.0.9") => service(key, { ...PLAIN, clusterIP });
  const context = contextOf(
    ["default/called", "default/other"].map((key) => plain(key)),
    plain("shop/unrouted", "10.100.0.1"),
    ["called", "other"].map((name) => ({
      ...slice(name, []),
      ports: [{ port: 8080 }],
      endpoints: [{ addresses: ["10.244.1.4"], targetRef: { name } }],
    })),
    configuration("called", [webhook("default/called:80"), webhook("default/awaited:80")]),
  );
  const reconciler = new BackendReconciler(context.cluster);
  gateFor(context, reconciler);
  put(context.cluster, [plain("shop/new"), plain("shop/stray", "10.100.0.2"), plain("default/awaited")]);
  put(context.cluster, service("shop/likely", { clusterIP: "10.96.0.10" }));
  context.cluster.remove(services, "shop/unrouted");
  const urgent = (resource, ...keys) => keys.filter((key) => reconciler.enqueue(context, resource, key));
  const wanted = ["default/called", "default/awaited", "shop/stray", "shop/likely", "shop/unrouted"];
  expect(urgent(services, "default/other", "shop/new", ...wanted)).toEqual(wanted);
  expect(urgent(endpointSlices, "default/called", "default/other")).toEqual(["default/called"]);
  expect(urgent(pods, "default/called", "shop/pod")).toEqual(["default/called"]);
});
