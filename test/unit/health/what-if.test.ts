import { describe, expect, test } from "vitest";
import { SAVED_RESOURCES } from "../../../src/engine/snapshot.ts";
import { whatIf } from "../../../src/engine/what-if.ts";
import { annotatedRelease } from "../../../src/health/what-if/deletion.ts";
import { Cache } from "../../../src/kube/cache/cache.ts";
import { pods } from "../../../src/kube/pods.ts";
import { belongsTo } from "../../../src/kube/resource.ts";
import { workloadNamed } from "../../../src/kube/workloads.ts";
import { nodes } from "../../../src/network/shared-resources.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { render } from "../../../src/report/render.ts";
import { exitStatus, FORMATS } from "../../../src/report/report.ts";
import { whatIfReport } from "../../../src/report/what-if.ts";
import { configuration, namespace, service, webhook } from "../../manifests.ts";
import { reachguard } from "../cli/reachguard.ts";
import { folderWith } from "../files/folder.ts";
import { CA_BUNDLE, CALICO, endpoints, NOW, object, pod, TUNNEL } from "../rules/webhooks-fixtures.ts";

const rulesOn = (resource, operation = "CREATE") => [
  { apiGroups: [""], apiVersions: ["v1"], operations: [operation], resources: [resource] },
];
const ON_PODS = { rules: rulesOn("pods") };
const sparing = (...values) => ({
  ...ON_PODS,
  namespaceSelector: { matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "NotIn", values }] },
});
const node = (name, spec = {}) => object("v1", "Node", name, { spec }, { labels: { "kubernetes.io/hostname": name } });
const withMetadata = (each, metadata) => ({ ...each, metadata: { ...each.metadata, ...metadata } });

/** A backend `NAME/hook` with one ready pod on each of these nodes, and its webhook. */
function operator(name, hosts, { entry = {}, spec = {}, kind = "Deployment" } = {}) {
  const owner = kind === "Deployment" ? { kind: "ReplicaSet", name: "hook-6d5f" } : { kind, name: "hook" };
  const own = hosts.map((nodeName, n) =>
    withMetadata(pod({ key: `${name}/hook-${n}`, nodeName, podIP: `10.244.1.${n + 1}` }), {
      ownerReferences: kind ? [{ ...owner, controller: true }] : [],
    }),
  );
  const template = { metadata: { labels: { app: "hook" } }, spec };
  return [
    configuration(name, webhook(`${name}/hook`, { name: `${name}.example.com`, caBundle: CA_BUNDLE, ...entry })),
    service(`${name}/hook`, { clusterIP: "10.96.0.9", selector: { app: "hook" } }),
    object("apps/v1", kind || "Absent", `${name}/hook`, { spec: { replicas: hosts.length, template } }),
    namespace(name),
    endpoints(`${name}/hook`, 8443, ...own),
    ...own,
  ];
}

const budget = (spec, name = "hook") =>
  object("policy/v1", "PodDisruptionBudget", `shop/${name}`, { spec: { selector: {}, ...spec } });

/** A later object replaces an earlier one of the same name. */
function clusterOf(...objects) {
  const cluster = new Cache();
  for (const resource of SAVED_RESOURCES) {
    for (const raw of [node("w1"), node("w2"), ...objects.flat()])
      if (belongsTo(resource, raw)) cluster.put(resource, resource.read(raw));
    cluster.markComplete(resource);
  }
  return cluster;
}

function ask(cluster, action, flags = []) {
  const report = whatIfReport(whatIf(action, { cluster, policy: BASELINE, info: { time: NOW }, unknown: [] }), flags);
  return { report, status: exitStatus(report), text: render("text", report, { colour: false, width: Infinity }) };
}
const drain = (cluster, ...names) => ask(cluster, { verb: "drain", nodes: names.map((n) => cluster.get(nodes, n)) });
const remove = (cluster, kind, name, namespace?) => ask(cluster, { verb: "delete", target: { kind, name, namespace } });
const upgrade = (...objects) => ask(clusterOf(...objects), { verb: "upgrade" });
const saying = (status, words) => ({ status, text: expect.stringContaining(words) });

const REPLACED = saying(1, "until a replacement pod is Ready");
const NO_NODE = saying(1, "No other node may run");
const CLEAR = saying(0, "✓ No request that passes now would fail");

describe("drain", () => {
  test("says what fails, why it stays so, and what to do, in every format", () => {
    const { report, text } = drain(clusterOf(operator("shop", ["w1"], { entry: ON_PODS })), "w1");
    expect(text).toContain(`\
✗ Pods could not be created in any namespace, and this would not heal by itself.
  w1 runs the only ready pod of shop/hook, which serves the fail-closed webhook shop.example.com.
  That webhook must admit its own replacement.
  First: Take shop out of its reach, so that the replacement can start.
    reachguard bypass shop/hook --own-namespace
  Better: Start a second pod, and see that it is Ready on another node.
    kubectl -n shop scale deployment/hook --replicas=2
`);
    const style = { colour: false, width: 100 };
    for (const format of FORMATS) expect(render(format, report, style), format).toContain("--own-namespace");
    expect(JSON.parse(render("json", report, style)).health).toMatchObject([{ state: "down", cause: "no-endpoints" }]);
  });

  const tainted = node("w2", { taints: [{ key: "gpu", effect: "NoSchedule" }] });
  const term = { labelSelector: { matchLabels: { app: "hook" } }, namespaces: ["bank"] };
  const required = {
    requiredDuringSchedulingIgnoredDuringExecution: [{ ...term, topologyKey: "kubernetes.io/hostname" }],
  };
  const namedPort = service("shop/hook", {
    selector: { app: "hook" },
    ports: [{ name: "https", port: 443, targetPort: "https" }],
  });
  const one = (options = {}) => operator("shop", ["w1"], options);
  const leaving = withMetadata(pod({ key: "shop/hook-1", nodeName: "w2" }), {
    deletionTimestamp: "2026-06-01T12:00:00Z",
  });

  test.each([
    ["the pod is elsewhere", [operator("shop", ["w2"])], CLEAR],
    ["another pod remains", [operator("shop", ["w1", "w2"], { entry: ON_PODS })], CLEAR],
    ["the other pod is shutting down", [operator("shop", ["w1", "w2"]), leaving], REPLACED],
    [
      "the other pod lacks the port",
      [one(), namedPort, pod({ key: "shop/other", nodeName: "w2", ports: [] })],
      REPLACED,
    ],
    ["a DaemonSet runs it", [one({ kind: "DaemonSet" })], CLEAR],
    ["the webhook fails open", [one({ entry: { failurePolicy: "Ignore" } })], saying(0, "would pass unchecked")],
    ["its namespace is left out", [one({ entry: sparing("shop") })], REPLACED],
    ["nothing controls the pod", [one({ kind: "" })], saying(1, "has no controller")],
    ["the other node is tainted", [one(), tainted], NO_NODE],
    ["it tolerates that", [one({ spec: { tolerations: [{ key: "gpu", operator: "Exists" }] } }), tainted], REPLACED],
    ["the other node is cordoned", [one(), node("w2", { unschedulable: true })], NO_NODE],
    ["it selects its node", [one({ spec: { nodeSelector: { "kubernetes.io/hostname": "w1" } } })], NO_NODE],
    [
      "it avoids a pod there",
      [one({ spec: { affinity: { podAntiAffinity: required } } }), operator("bank", ["w2"])],
      NO_NODE,
    ],
    [
      "it follows a pod there",
      [one({ spec: { affinity: { podAffinity: required } } }), operator("bank", ["w2"])],
      REPLACED,
    ],
    ["both pods are on the node", [operator("shop", ["w1", "w1"])], saying(1, "create poddisruptionbudget")],
    ["a budget keeps one of them", [operator("shop", ["w1", "w1"]), budget({ minAvailable: "50%" })], CLEAR],
    [
      "a budget lets both go",
      [operator("shop", ["w1", "w1"]), budget({ maxUnavailable: 2 })],
      saying(1, "have PodDisruptionBudget shop/hook keep one"),
    ],
    ["a budget keeps the only one", [one(), budget({ minAvailable: 1 })], saying(0, "would not finish")],
    ["a budget lets the only one go", [one(), budget({ maxUnavailable: "1%" })], REPLACED],
    ["two budgets overlap", [one(), budget({ maxUnavailable: 1 }), budget({}, "b")], saying(0, "overlap")],
    [
      "two webhooks must admit each other's pods",
      [one({ entry: sparing("shop") }), operator("bank", ["w1"], { entry: sparing("bank") })],
      saying(1, "Webhook bank.example.com, which would be down too, must admit the replacement"),
    ],
    [
      "a webhook that is down already must admit it",
      [one(), configuration("old", webhook("gone/hook", ON_PODS))],
      saying(1, "Webhook hook.example.com, which would be down too"),
    ],
  ])("when %s", (_, objects, expected) => expect(drain(clusterOf(...objects), "w1")).toMatchObject(expected));

  test("a pod that waits for a webhook that comes back comes back too", () => {
    const cluster = clusterOf(one(), operator("bank", ["w1"], { entry: sparing("bank") }));
    expect(drain(cluster, "w1").text).not.toContain("not heal");
  });

  test("the tunnel's last agent is part of the path", () => {
    const on = (entry, ...more) => drain(clusterOf(operator("shop", ["w2"], { entry }), TUNNEL, more), "w1");
    expect(on(sparing("shop"))).toMatchObject(saying(1, "must admit the Konnectivity agents"));
    expect(on(sparing("kube-system"))).toMatchObject(REPLACED);
    expect(on({}).report.health).toMatchObject([{ state: "down", faults: [{ cause: "tunnel" }] }]);
    const second = { ...withMetadata(TUNNEL[1], { name: "konnectivity-agent-2" }), spec: { nodeName: "w2" } };
    expect(on(ON_PODS, second)).toMatchObject(CLEAR);
  });

  test("gives no all-clear if pods cannot be read, or a URL leads to a pod that goes", () => {
    const cluster = clusterOf(one());
    cluster.markUnsynced(pods, "reading pods is forbidden", "forbidden");
    expect(drain(cluster, "w1")).toMatchObject(saying(2, "reading pods is forbidden"));
    const byUrl = (url) => drain(clusterOf(pod(), configuration("outside", webhook(url))), "w1");
    expect(byUrl("https://10.244.1.4:8443")).toMatchObject(saying(2, "Cannot tell"));
    expect(byUrl("https://hooks.example.com")).toMatchObject(saying(0, "no selector says which pods serve it"));
  });
});

test("a StatefulSet that is scaled down keeps its first pod, ready or not", () => {
  const scale = (...more) => {
    const cluster = clusterOf(operator("shop", ["w1", "w2"], { kind: "StatefulSet" }), more);
    return ask(cluster, { verb: "scale", workload: workloadNamed(cluster, "shop", "hook"), replicas: 1 }, [
      "--context=a b",
    ]);
  };
  expect(scale()).toMatchObject(CLEAR);
  const first = operator("shop", ["w1"], { kind: "StatefulSet" }).at(-1);
  expect(scale({ ...first, status: { phase: "Pending" } })).toMatchObject(
    saying(1, "bypass '--context=a b' shop/hook"),
  );
});

describe("delete", () => {
  test("a node takes its pods whatever their budget", () => {
    expect(remove(clusterOf(operator("shop", ["w1"]), budget({ minAvailable: 1 })), "Node", "w1")).toMatchObject(
      REPLACED,
    );
  });

  test("a configuration that its namespace owns goes after it", () => {
    const [registered, ...rest] = operator("shop", ["w1"]);
    const owned = withMetadata(registered, { ownerReferences: [{ kind: "Namespace", name: "shop" }] });
    expect(remove(clusterOf(rest, registered), "Namespace", "shop")).toMatchObject(saying(1, "would not heal"));
    expect(remove(clusterOf(rest, owned), "Namespace", "shop")).toMatchObject(saying(1, "until the garbage collector"));
  });

  test("only a ConfigMap that the pods need counts", () => {
    const spec = { containers: [{ envFrom: [{ configMapRef: { name: "settings" } }] }] };
    const cluster = clusterOf(operator("shop", ["w1"], { spec }));
    expect(remove(cluster, "ConfigMap", "settings", "shop")).toMatchObject(saying(1, "without ConfigMap settings"));
    expect(remove(cluster, "Secret", "settings", "shop")).toMatchObject(CLEAR);
    expect(remove(cluster, "ConfigMap", "settings", "bank")).toMatchObject(CLEAR);
  });

  test("it cannot tell what follows the CNI's agents", () => {
    const cluster = clusterOf(operator("shop", ["w1"]), CALICO);
    expect(remove(cluster, "DaemonSet", "calico-node", "kube-system")).toMatchObject(saying(2, "calico-node"));
  });
});

test("an uninstall leaves a configuration that the operator registered itself", () => {
  const annotations = { "meta.helm.sh/release-name": "checker", "meta.helm.sh/release-namespace": "shop" };
  const all = operator("shop", ["w1"]);
  const uninstall = (members) => {
    const cluster = clusterOf(
      all,
      members.map((each) => withMetadata(each, { annotations })),
    );
    return ask(cluster, { verb: "uninstall", name: "checker", release: annotatedRelease("checker", "shop", cluster) });
  };
  expect(uninstall(all.slice(0, 3))).toMatchObject({ ...CLEAR, report: { health: [] } });
  expect(uninstall(all.slice(1, 3))).toMatchObject(saying(1, "Leaves behind: ValidatingWebhookConfiguration shop."));
});

describe("upgrade", () => {
  const two = (entry = {}) => [...operator("shop", ["w1", "w2"], { entry }), budget({ minAvailable: 1 })];

  test.each([
    ["one pod", [operator("shop", ["w2"])], saying(1, "w2 runs the only ready pod")],
    ["two pods and a budget", [two(sparing("shop"))], { ...CLEAR, report: { findings: [] } }],
    ["two pods and no budget", [operator("shop", ["w1", "w2"])], saying(0, "No PodDisruptionBudget covers")],
    ["a webhook on its own pods", [two(ON_PODS)], saying(1, "A restart of all nodes stops all 2 ready pods")],
    ["one on the CNI's pods", [two(sparing("shop")), CALICO], saying(1, "must admit the CNI's pods in kube-system")],
    ["one on Nodes", [two({ rules: rulesOn("nodes", "UPDATE") })], saying(1, "must admit UPDATE of nodes")],
    ["matchConditions", [two({ ...ON_PODS, matchConditions: [{ name: "x" }] })], saying(2, "are not evaluated")],
    ["a webhook that is down", [configuration("old", webhook("gone/hook"))], saying(0, "Requests fail already")],
  ])("with %s", (_, objects, expected) => expect(upgrade(...objects)).toMatchObject(expected));
});

describe("the command, on a dump", () => {
  const items = [node("w1"), node("w2"), ...operator("shop", ["w1"]), budget({ minAvailable: 1 })];
  const run = (line) =>
    reachguard(["what-if", ...line.split(" "), "--state=dump.json"], {
      cwd: folderWith({ "dump.json": JSON.stringify({ apiVersion: "v1", kind: "List", items }) }),
    });

  test.each([
    ["drain node/w1", 0, "would not finish"],
    ["scale deployments.apps/hook --replicas=0 -n shop", 1, "would not heal"],
    ["drain w9", 2, "Node w9 was not found"],
    ["scale deploy/hook --replicas=0", 2, "Deployment default/hook was not found; -n names its namespace"],
    ["scale deploy/hook --replicas=-1", 2, "whole number"],
    ["scale ds/hook --replicas=0", 2, "deployment, statefulset"],
    ["delete secret/tls -n shpo", 2, "Namespace shpo was not found"],
    ["uninstall absent -n shop", 2, "nothing of a Helm release absent"],
  ])("%s exits %i", (line, status, words) => {
    const { stdout, stderr, ...result } = run(line);
    expect({ ...result, text: stdout + stderr }).toEqual(saying(status, words));
  });
});
