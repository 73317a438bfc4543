import { describe, expect, test } from "vitest";
import { fingerprintOf, readyEndpointsOf } from "../../../src/calls/endpoints.ts";
import { judgeApply } from "../../../src/engine/apply.ts";
import { probeResults, updateSurvey } from "../../../src/evidence/probe-results.ts";
import { manifestsOf } from "../../../src/files/manifests.ts";
import { judgeBackend } from "../../../src/gate/entries.ts";
import { keepProvisional } from "../../../src/gate/keep-provisional.ts";
import { updatesFor } from "../../../src/gate/provisional-entries.ts";
import { reachabilities } from "../../../src/kube/reachability.ts";
import { services } from "../../../src/kube/services.ts";
import { workloads } from "../../../src/kube/workloads.ts";
import { BASELINE, BUNDLES } from "../../../src/policy/bundles.ts";
import { front, onPort, pod, slice } from "../../e2e/backends.ts";
import { backend, onNode, operator, workload } from "../../e2e/operators.ts";
import { MISMATCHED, ovnConfig, service, VXLAN_POOL } from "../../manifests.ts";
import { put, savedAndRestored, writeOf } from "../../ranges/world.ts";
import { listedCluster } from "../state.ts";

const NOW = Date.now();
const KEY = "default/op:443";
const TAINT = { key: "dedicated", value: "db", effect: "NoSchedule" };
const inSeconds = (seconds) => new Date(NOW + seconds * 1000).toISOString();
const createdAt = (seconds) => (object) => ({
  ...object,
  metadata: { ...object.metadata, creationTimestamp: inSeconds(seconds) },
});

function node(name, spec = {}, labels = {}) {
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: { name, labels: { "kubernetes.io/hostname": name, ...labels } },
    spec,
  };
}

function reachability(status = {}) {
  return { apiVersion: "reachguard.dev/v1alpha1", kind: "Reachability", metadata: { name: "cluster" }, status };
}

/** Workers w1 and w2, whose pods are in the given states. */
function clusterWith(states, ...objects) {
  const cluster = listedCluster(
    VXLAN_POOL,
    reachability(),
    node("w1", {}, { cores: "8" }),
    node("w2", {}, { cores: "2" }),
    ...objects,
  );
  const nodes = Object.entries(states).map(([name, state]) => ({
    name,
    proven: true,
    podsTried: 1,
    from: "cp",
    ...(typeof state === "string" ? { state } : state),
  }));
  updateSurvey(cluster, { nodes });
  return cluster;
}

const W2_UNREACHABLE = { w1: "reachable", w2: "pods-unreachable" };
const ALL_UNREACHABLE = { w1: "pods-unreachable", w2: "pods-unreachable" };
const HEALTHY = { w1: "reachable", w2: "reachable" };

function entryIn(cluster, policy = BASELINE, now = NOW) {
  const { entry, crashes } = judgeBackend({ namespace: "default", name: "op", port: 443 }, { cluster, policy, now });
  expect(crashes).toEqual([]);
  return entry;
}

/** What `check` says of the objects as one apply. */
function checked(objects, cluster, policy = BASELINE) {
  const manifests = [...manifestsOf({ value: objects, locate: () => ({ file: "test", line: 1 }) })];
  return judgeApply(manifests, { cluster }, policy, NOW).findings.map(({ action, rule }) => `${action} ${rule}`);
}

function storeResult(cluster, name, result) {
  const stored = cluster.get(services, `default/${name}`);
  const fingerprint = fingerprintOf(stored, readyEndpointsOf(cluster, stored, 443));
  const metadata = { name: `default/${name}:443` };
  cluster.put(probeResults, probeResults.read({ metadata, fingerprint, proven: true, message: "Probed.", ...result }));
  return cluster;
}

const endpointOn = (name, nodeName) => ({ ...slice(name, []), endpoints: [{ addresses: ["10.244.2.4"], nodeName }] });

describe("where the pods may run, with w2 unreachable", () => {
  const affinity = (...nodeSelectorTerms) => ({
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  });
  const term = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });
  const tainted = node("w1", { taints: [TAINT] });
  const cordoned = node("w1", { unschedulable: true });

  test.each([
    ["anywhere", {}, [], "warn"],
    ["nodeName w2", { pod: { nodeName: "w2" } }, [], "deny"],
    ["nodeName w1, whatever its taints", { pod: { nodeName: "w1" } }, [tainted], "verified"],
    ["a selector", { pod: onNode("w2") }, [], "deny"],
    ["a selector that no node matches", { pod: onNode("w9") }, [], undefined],
    ["In", { pod: affinity(term("cores", "In", "2")) }, [], "deny"],
    ["NotIn", { pod: affinity(term("cores", "NotIn", "2")) }, [], "verified"],
    ["Gt", { pod: affinity(term("cores", "Gt", "4")) }, [], "verified"],
    ["Lt", { pod: affinity(term("cores", "Lt", "4")) }, [], "deny"],
    ["Exists", { pod: affinity(term("cores", "Exists")) }, [node("w1")], "deny"],
    ["DoesNotExist", { pod: affinity(term("cores", "DoesNotExist")) }, [node("w1")], "verified"],
    ["either of two terms", { pod: affinity(term("cores", "In", "2"), term("cores", "In", "8")) }, [], "warn"],
    ["an unknown operator", { pod: affinity(term("cores", "Near", "2")) }, [], "warn"],
    [
      "matchFields",
      { pod: affinity({ matchFields: [{ key: "metadata.name", operator: "In", values: ["w2"] }] }) },
      [],
      "deny",
    ],
    ["a taint on w1", {}, [tainted], "deny"],
    ["a soft taint on w1", {}, [node("w1", { taints: [{ ...TAINT, effect: "PreferNoSchedule" }] })], "warn"],
    ["a toleration", { pod: { tolerations: [TAINT] } }, [tainted], "warn"],
    ["a toleration of another value", { pod: { tolerations: [{ ...TAINT, value: "web" }] } }, [tainted], "deny"],
    ["a toleration of everything", { pod: { tolerations: [{ operator: "Exists" }] } }, [tainted], "warn"],
    ["another scheduler", { pod: { schedulerName: "other" } }, [tainted], "warn"],
    ["a RuntimeClass", { pod: { runtimeClassName: "kata" } }, [tainted], "warn"],
    ["a cordon on w1", { kind: "StatefulSet" }, [cordoned], "deny"],
    ["a cordon, which a DaemonSet ignores", { kind: "DaemonSet" }, [cordoned], "warn"],
    ["a node of which nothing is known", {}, [tainted, node("w3")], "warn"],
    ["a pod of no workload on w1", { pod: onNode("w2") }, [createdAt(0)(pod("op"))], "warn"],
    ["the host network", { pod: { ...onNode("w2"), hostNetwork: true } }, [], "verified"],
    ["no replicas", { pod: onNode("w2"), workload: { replicas: 0 } }, [], undefined],
  ])("%s", (_name, options, objects, map) => {
    expect(entryIn(clusterWith(W2_UNREACHABLE, backend("op", options), objects))?.map).toBe(map);
  });
});

test("a refusal names the nodes, the protocol and the workaround", () => {
  expect(entryIn(clusterWith(ALL_UNREACHABLE, backend("op"))).text).toMatch(
    /^webhook-unreachable \(pod-network\): .*Deployment default\/op can run only on w1 and w2.*Fix: Allow UDP 4789.*hostNetwork: true/,
  );
});

test.each([
  ["unproven", { state: "pods-unreachable", proven: undefined }],
  ["expired", { state: "pods-unreachable", until: NOW - 1 }],
])("a failure that is %s predicts nothing", (_name, w2) => {
  expect(entryIn(clusterWith({ w1: "reachable", w2 }, backend("op", { pod: onNode("w2") })))).toBeUndefined();
});

test("silence at a node's own address that is no proof only warns, and still names the tunnel", () => {
  const entryIf = (proven) =>
    entryIn(
      clusterWith(
        { w1: "pods-unreachable", w2: { state: "pods-unreachable", address: "10.244.2.0", proven } },
        backend("op"),
      ),
    );
  expect(entryIf(undefined)).toEqual({ map: "warn", text: expect.stringMatching(/host firewall on w2.*UDP 4789/) });
  expect(entryIf(true).map).toBe("deny");
});

test("with no unreachable pod anywhere, an empty node's silent tunnel address never denies", () => {
  const paths = { w1: "reachable", w2: { state: "pods-unreachable", address: "10.244.2.0", proven: true } };
  expect(entryIn(clusterWith(paths, backend("op", { pod: onNode("w2") })))).toEqual({
    map: "warn",
    text: expect.stringContaining("host firewall on w2"),
  });
});

test.each([
  [{ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "kube-system", name: "cluster-autoscaler-status" } }],
  [workload("karpenter")],
  [node("w1", {}, { "karpenter.sh/nodepool": "default" })],
])("a cluster that may add nodes only warns, unless the workload names its node (%#)", (sign) => {
  expect(entryIn(clusterWith(ALL_UNREACHABLE, backend("op"), sign))).toEqual({
    map: "warn",
    text: expect.stringContaining("may add nodes"),
  });
  expect(entryIn(clusterWith(ALL_UNREACHABLE, backend("op", { pod: onNode("w2") }), sign)).map).toBe("deny");
});

test("a port that is filtered on another backend's pod draws a warning, and another port does not", () => {
  const entryFor = (options) => {
    const cluster = clusterWith(HEALTHY, backend("op", options), front("other", "other"), endpointOn("other", "w2"));
    return entryIn(storeResult(cluster, "other", { state: "unreachable", cause: "port-filtered" }));
  };
  expect(entryFor({}).text).toMatch(/port-filtered.*w2 \(1 of 2 possible nodes\).*port 8443/);
  expect(entryFor({ service: onPort(9443) }).map).toBe("verified");
});

test("a workload that has just moved to the host network is not told to move there", () => {
  const cluster = clusterWith(
    ALL_UNREACHABLE,
    backend("op", { pod: { hostNetwork: true } }),
    pod("op"),
    endpointOn("op", "w1"),
  );
  expect(entryIn(cluster)).toBeUndefined();
});

test("a probe's result replaces the prediction", () => {
  const cluster = clusterWith(ALL_UNREACHABLE, backend("op"), endpointOn("op", "w2"));
  expect(entryIn(cluster).map).toBe("deny");
  expect(entryIn(storeResult(cluster, "op", { state: "reachable" })).map).toBe("verified");
});

test.each([
  ["is starting", 0, "ContainerCreating", "verified"],
  ["cannot pull its image", 0, "ImagePullBackOff", "warn"],
  ["has been starting for too long", -600, "ContainerCreating", "warn"],
])("a healthy install whose pod %s", (_name, age, reason, map) => {
  const status = { phase: "Pending", containerStatuses: [{ name: "server", state: { waiting: { reason } } }] };
  expect(entryIn(clusterWith(HEALTHY, backend("op"), createdAt(age)({ ...pod("op"), status }))).map).toBe(map);
});

test.each([
  ["baseline@1", HEALTHY, []],
  ["strict@2", HEALTHY, []],
  ["strict@1", HEALTHY, ["deny webhook-unverified"]],
  ["strict@2", W2_UNREACHABLE, ["warn webhook-unreachable", "deny webhook-unverified"]],
  ["baseline@1", ALL_UNREACHABLE, ["deny webhook-unreachable"]],
  ["baseline@1", {}, []],
  ["strict@2", {}, ["deny webhook-unverified"]],
])("check under %s, with the nodes %j, finds %j", (bundle, states, findings) => {
  expect(checked(operator("op"), clusterWith(states), BUNDLES.get(bundle))).toEqual(findings);
});

describe("during an apply", () => {
  const updates = (cluster, object, how = {}, refused = false) =>
    updatesFor(writeOf(object, how), refused, { cluster, policy: BASELINE, now: NOW });
  const denying = reachability({ deny: { [KEY]: "Probed." } });
  const probedAndDenied = (...objects) =>
    storeResult(
      clusterWith({}, backend("op").map(createdAt(-600)), pod("op"), endpointOn("op", "w2"), denying, objects),
      "op",
      { state: "unreachable", cause: "port-filtered" },
    );
  const policyOver = (app) => ({
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { namespace: "default", name: "open" },
    spec: { podSelector: { matchLabels: { app } }, ingress: [{}] },
  });

  test.each([false, true])(
    "the second of Service and workload brings the verdict (workload first: %s)",
    (workloadFirst) => {
      const [first, second] = backend("op", { workloadFirst });
      const cluster = clusterWith(ALL_UNREACHABLE);
      expect(updates(cluster, first)).toEqual([]);
      expect(updates(put(cluster, first), second)).toMatchObject([{ key: KEY, entry: { map: "deny" } }]);
    },
  );

  test.each([
    ["selector", front("op", "other"), front("op", "op")],
    ["targetPort", front("op", "op", onPort(9443)), front("op", "op")],
    ["pod template", workload("op", { pod: { hostNetwork: true } }), workload("op")],
    ["variable", workload("op", { mode: "tls:9443" }), workload("op")],
    ["NetworkPolicy", policyOver("op"), undefined],
  ])("a changed %s lifts a denial, for half a minute, and check agrees", (_name, object, old) => {
    const cluster = probedAndDenied();
    expect(updates(cluster, object, { old })).toMatchObject([{ entry: { map: "warn" }, repairEnd: inSeconds(30) }]);
    put(cluster, reachability({ repairs: { [KEY]: inSeconds(30) } }));
    expect([0, 31_000].map((later) => entryIn(cluster, BASELINE, NOW + later).map)).toEqual(["warn", "deny"]);
    expect(checked([object, operator("op").at(-1)], probedAndDenied())).toContain("warn webhook-unreachable");
  });

  test("a second attempt at a repair is lifted for half a minute of its own", () => {
    const cluster = probedAndDenied(reachability({ warn: { [KEY]: "Lifted." }, repairs: { [KEY]: inSeconds(1) } }));
    expect(updates(cluster, policyOver("op"))).toMatchObject([{ repairEnd: inSeconds(30) }]);
    expect(updates(cluster, policyOver("other"))).toEqual([]);
  });

  test("a corrected externalName lifts a denial", () => {
    const alias = (externalName) => front("op", "op", { type: "ExternalName", externalName });
    const cluster = storeResult(clusterWith({}, alias("typo.example"), denying), "op", { state: "unreachable" });
    const updatesTo = (name) => updates(cluster, alias(name), { old: alias("typo.example") });
    expect(updatesTo("hook.example")).toMatchObject([{ repairEnd: inSeconds(30) }]);
    expect(updatesTo("typo.example")).toEqual([]);
  });

  test("check takes no NetworkPolicy for a repair that differs only by the apiserver's defaults", () => {
    const opening = (port, fields = {}) => {
      const { spec, ...rest } = policyOver("op");
      return { ...rest, spec: { ...spec, ingress: [{ ports: [port] }], ...fields } };
    };
    const stored = opening({ port: 80, protocol: "TCP" }, { policyTypes: ["Ingress"] });
    const checkedWith = (port) => checked([opening({ port }), ...operator("op")], probedAndDenied(stored));
    expect(checkedWith(80)).toContain("deny webhook-unreachable");
    expect(checkedWith(8443)).not.toContain("deny webhook-unreachable");
  });

  test("a snapshot holds no digest of a pod template, and an unchanged workload is still no repair", () => {
    const cluster = savedAndRestored(probedAndDenied());
    expect(cluster.list(workloads[0])).toMatchObject([{ templateDigest: "" }]);
    expect(checked(operator("op"), cluster)).toEqual(["deny webhook-unreachable"]);
  });

  test("what cannot repair a backend lifts nothing", () => {
    expect(updates(probedAndDenied(), policyOver("other"))).toEqual([]);
    expect(updates(probedAndDenied(), workload("other"))).toEqual([]);
    expect(checked(operator("op"), probedAndDenied())).toEqual(["deny webhook-unreachable"]);
    const moved = updates(clusterWith(ALL_UNREACHABLE, backend("op"), denying), workload("op", { pod: onNode("w1") }), {
      old: workload("op"),
    });
    expect(moved).toMatchObject([{ entry: { map: "deny" }, repairEnd: undefined }]);
  });

  test("only a likely backend that does not exist yet gets an entry for its unrouted address", () => {
    const refuse = (spec, ...objects) =>
      updates(
        listedCluster(MISMATCHED, reachability(), objects),
        service("shop/a", { clusterIP: "10.100.0.1", ...spec }),
        {},
        true,
      );
    expect(refuse({})).toMatchObject([
      {
        recent: { clusterIP: "10.100.0.1", refused: true, until: inSeconds(60) },
        entry: { map: "deny", text: expect.stringContaining("the Service shop/a was just refused") },
      },
    ]);
    expect(refuse({ ports: [{ port: 80 }] })).toEqual([]);
    expect(refuse({}, service("shop/a", { clusterIP: "10.96.0.9" }))).toEqual([]);
  });

  test("a new Service does not inherit the denial of an earlier one", () => {
    expect(updates(clusterWith({}, denying), front("op", "op"))).toMatchObject([{ key: KEY, entry: undefined }]);
  });

  test("the leader keeps a replica's entry until it agrees or the entry expires, and a refused Service for a minute", () => {
    const recent = { [KEY]: { clusterIP: "10.100.0.1", until: inSeconds(60) } };
    const stored = reachabilities.read(
      reachability({ warn: { [KEY]: "new" }, provisional: { [KEY]: inSeconds(10) }, recent }),
    ).status;
    const kept = (own, seconds, ...objects) =>
      keepProvisional({ deny: {}, warn: {}, verified: {}, ...own }, stored, {
        cluster: listedCluster([...MISMATCHED, ...objects]),
        policy: BASELINE,
        now: NOW + seconds * 1000,
      });
    const behind = { deny: { [KEY]: "old" } };
    expect(kept(behind, 0)).toEqual({ ...stored, deny: {}, verified: {}, leftOut: undefined });
    expect(kept(behind, 11)).toEqual({ ...behind, warn: {}, verified: {}, provisional: {}, repairs: {}, recent });
    expect(kept({ warn: { [KEY]: "own" } }, 0).provisional).toEqual({});
    expect(kept({}, 61).recent).toEqual({});
    expect(kept({}, 0, front("op", "op")).recent).toEqual({});
    expect(kept({}, 0, ovnConfig("10.96.0.0/12")).warn).toEqual({});
  });
});
