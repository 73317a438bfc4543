import { describe, expect, test } from "vitest";
import { fingerprintOf, readyEndpointsOf } from "../../../src/calls/endpoints.ts";
import { judge } from "../../../src/engine/judge.ts";
import { probeResults, updateSurvey } from "../../../src/evidence/probe-results.ts";
import { services } from "../../../src/kube/services.ts";
import { readWebhookConfiguration } from "../../../src/kube/webhooks.ts";
import { BASELINE, STRICT } from "../../../src/policy/bundles.ts";
import { digest } from "../../../src/util/digest.ts";
import { certificate, slice } from "../../e2e/backends.ts";
import { configuration, MISMATCHED, service, webhook } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

const NOW = Date.now();
const ago = (minutes) => NOW - minutes * 60_000;

function backend({ age = 60, name = "hook", namespace = "default", ...spec } = {}) {
  const object = service(`${namespace}/${name}`, { clusterIP: "10.96.0.9", ...spec });
  return { ...object, metadata: { ...object.metadata, uid: "1", creationTimestamp: new Date(ago(age)).toISOString() } };
}

const pod = (labels = { app: "hook" }, namespace = "default") => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { namespace, name: "p", labels },
});
const READY = [backend(), slice("hook", ["10.244.1.4"]), pod()];

function apiserver(command, env = []) {
  const metadata = { namespace: "kube-system", name: "kube-apiserver-cp", labels: { component: "kube-apiserver" } };
  return { apiVersion: "v1", kind: "Pod", metadata, spec: { containers: [{ command, env }] } };
}

function probed(probeResult, objects = READY) {
  const cluster = listedCluster(...objects);
  const found = cluster.get(services, "default/hook");
  const fingerprint = fingerprintOf(found, readyEndpointsOf(cluster, found, 443));
  cluster.put(
    probeResults,
    probeResults.read({
      metadata: { name: "default/hook:443" },
      uid: "1",
      fingerprint,
      since: NOW,
      message: "m",
      ...probeResult,
    }),
  );
  return cluster;
}

function findings(cluster, { via = "apply", policy = BASELINE, entry = {}, target = "default/hook" } = {}) {
  const object = readWebhookConfiguration(configuration("c", webhook(target, entry)));
  const operation = via === "audit" ? "AUDIT" : "CREATE";
  const judgement = judge(
    { subject: "WebhookConfiguration", operation, via, ref: { kind: "K", name: "c" }, object, at: NOW },
    cluster,
    policy,
  );
  expect(judgement.crashes).toEqual([]);
  return judgement.findings;
}

const said = (cluster, options) =>
  findings(cluster, options)
    .map(({ action, rule, cause }) => `${action} ${cause ?? rule}`)
    .join(", ");
const failing = (cause, rest) => probed({ state: "unreachable", proven: true, cause, ...rest });
const UNVERIFIED = ["warn webhook-unverified", "deny webhook-unverified"];
const both = (verdict) => [verdict, verdict];

describe("a new fail-closed webhook, under baseline and strict", () => {
  const unrouted = [...MISMATCHED, backend({ clusterIP: "10.108.0.1" }), ...READY.slice(1)];
  test.each([
    ["verified", probed({ state: "reachable" }), both("")],
    ["unrouted", listedCluster(...unrouted), both("deny service-ip-unrouted")],
    [
      "unrouted, once verified while it was routed",
      probed({ state: "reachable" }, unrouted),
      both("deny service-ip-unrouted"),
    ],
    ["unrouted, but the canary gets through", probed({ state: "reachable", despiteRoute: true }, unrouted), both("")],
    [
      "unrouted, but the apiserver connects to endpoints",
      listedCluster(...unrouted, apiserver(["--enable-aggregator-routing"])),
      UNVERIFIED,
    ],
    [
      "unrouted, but the apiserver has a tunnel",
      listedCluster(...unrouted, apiserver(["--egress-selector-config-file", "/e"])),
      ["warn service-ip-unrouted, warn webhook-unverified", "warn service-ip-unrouted, deny webhook-unverified"],
    ],
    ...["service-route", "pod-network", "port-filtered", "network-policy", "tls-stall", "proxy", "tunnel"].map(
      (cause) => [cause, failing(cause), both(`deny ${cause}`)],
    ),
    ["failed only once", failing("pod-network", { proven: false }), both("warn pod-network")],
    ["failed for a cause that a later release names", failing("gremlins"), both("warn unknown")],
    ["failed with other endpoints", failing("pod-network", { fingerprint: "other" }), UNVERIFIED],
    ["failed as another Service of that name", failing("pod-network", { uid: "2" }), UNVERIFIED],
    ["verified before a rolling restart", probed({ state: "reachable", fingerprint: "other" }), both("")],
    ["refusing for a minute", failing("connection-refused", { since: ago(1) }), both("warn connection-refused")],
    ["refusing past the grace", failing("connection-refused", { since: ago(6) }), both("deny connection-refused")],
    [
      "refusing past the grace, from a pod that is published but not Ready",
      probed({ state: "unreachable", proven: true, cause: "connection-refused", since: ago(6) }, [
        backend(),
        { ...slice("hook", []), endpoints: [{ addresses: ["10.244.1.4"], targetRef: { name: "p" } }] },
        pod(),
      ]),
      both("warn connection-refused"),
    ],
    ["with no pod past the grace", listedCluster(backend()), both("deny no-endpoints")],
    ["with no pod, but new", listedCluster(backend({ age: 1 })), UNVERIFIED],
    ["with no pod, but one a minute ago", probed({ podsSeen: ago(1) }, [backend()]), UNVERIFIED],
    ["with pods that are not Ready", listedCluster(backend(), pod()), both("warn no-endpoints")],
    [
      "with an endpoint that is not ready, and its pod out of sight",
      listedCluster(backend(), {
        ...slice("hook", []),
        endpoints: [{ addresses: ["10.244.1.4"], conditions: { ready: false } }],
      }),
      both("warn no-endpoints"),
    ],
    ["with no selector and no endpoints", listedCluster(backend({ selector: undefined })), UNVERIFIED],
    [
      "with a certificate fault",
      probed({ state: "reachable", certificates: [{ cause: "certificate-untrusted", trust: "x" }] }),
      both("warn certificate-untrusted"),
    ],
    ["degraded", probed({ state: "degraded", cause: "pod-network" }), both("warn pod-network")],
    ["missing", listedCluster(), UNVERIFIED],
  ])("%s", (_backend, cluster, expected) => {
    expect([BASELINE, STRICT].map((policy) => said(cluster, { policy }))).toEqual(expected);
    expect(said(cluster, { policy: STRICT, entry: { failurePolicy: "Ignore" } })).not.toContain("deny");
  });

  test("strict only warns while the guard cannot probe", () => {
    const cluster = listedCluster();
    updateSurvey(cluster, { trouble: "probing is off" });
    expect(findings(cluster, { policy: STRICT })).toMatchObject([{ action: "warn", evidence: ["probing is off"] }]);
  });
});

describe("in a file, where the whole apply is known", () => {
  const inFile = (cluster, options) => said(cluster, { via: "file", ...options });

  test("a missing Service or port is proof", () => {
    expect(inFile(listedCluster())).toBe("deny service-missing");
    expect(inFile(listedCluster(...READY), { target: "default/hook:8443" })).toBe("deny port-missing");
  });

  test("a Service that leaves its namespace to kubectl may be the one", () => {
    expect(inFile(listedCluster(service("default/hook")), { target: "shop/hook" })).toBe(
      "warn service-missing, warn webhook-unverified",
    );
  });

  test("a Deployment in the same apply fills an empty Service", () => {
    const deployment = {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "d" },
      spec: { template: pod() },
    };
    expect(inFile(listedCluster(backend(), deployment))).toBe("warn webhook-unverified");
  });

  test("another caller's wrong CA is not this one's fault", () => {
    const cluster = probed({
      state: "reachable",
      certificates: [{ cause: "certificate-untrusted", trust: digest("wrong") }],
    });
    expect(["wrong", "right"].map((caBundle) => inFile(cluster, { entry: { caBundle } }))).toEqual([
      "warn certificate-untrusted",
      "",
    ]);
  });

  test("a proxy is suspected, and its password never said", () => {
    const env = (noProxy) => [
      { name: "https_proxy", value: "http://me:hun@ter2@proxy.example:3128" },
      { name: "NO_PROXY", value: noProxy },
    ];
    const [finding] = findings(listedCluster(...READY, apiserver([], env("10.96.0.0/12"))), { via: "file" });
    expect(finding).toMatchObject({ action: "warn", proof: "suspected", cause: "proxy" });
    expect(finding.evidence[0]).toBe(
      "HTTPS_PROXY is http://proxy.example:3128, and NO_PROXY does not cover .svc (kube-system/kube-apiserver-cp)",
    );
    expect(inFile(listedCluster(...READY, apiserver([], env(".svc"))))).toBe("warn webhook-unverified");
  });
});

describe("webhook-deadlock", () => {
  const on = (resources, operations = ["CREATE"], rest = {}) => ({
    rules: [{ apiGroups: [""], operations, resources, ...rest }],
  });
  const only = (...values) => ({
    namespaceSelector: { matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "In", values }] },
  });
  const deadlocks = (entry, ...objects) =>
    findings(listedCluster(...READY, ...objects), { via: "audit", entry })
      .filter(({ rule }) => rule === "webhook-deadlock")
      .map(({ evidence }) => evidence[0]);
  const own = (write) => [`it fails closed on ${write} in default, where default/hook:443 runs`];

  test.each([
    ["pods", on(["pods"]), own("CREATE of pods")],
    ["everything", on(["*/*"], ["*"]), own("CREATE of pods")],
    ["pods and their subresources", on(["pods/*"]), own("CREATE of pods")],
    ["bindings", on(["pods/binding"]), own("CREATE of pods/binding")],
    ["any status", on(["*/status"], ["UPDATE"]), own("UPDATE of pods/status")],
    [
      "its own pods by label",
      { ...on(["pods"]), objectSelector: { matchLabels: { app: "hook" } } },
      own("CREATE of pods"),
    ],
    ["pods/exec", on(["pods/exec"], ["*"]), []],
    ["deletions", on(["pods"], ["DELETE"]), []],
    ["other namespaces", { ...on(["pods"]), ...only("shop") }, []],
    [
      "other pods",
      { ...on(["pods"]), objectSelector: { matchExpressions: [{ key: "app", operator: "NotIn", values: ["hook"] }] } },
      [],
    ],
    ["pods, failing open", { ...on(["pods"]), failurePolicy: "Ignore" }, []],
    ["pods, on a condition", { ...on(["pods"]), matchConditions: [{ name: "c" }] }, []],
  ])("a webhook on %s", (_what, entry, expected) => {
    expect(deadlocks(entry)).toEqual(expected);
  });

  test("one whose Service is not in sight, where the pods' labels do not matter", () => {
    const rulesFor = (entry) => findings(listedCluster(), { entry }).map(({ rule }) => rule);
    expect(rulesFor(on(["pods"]))).toContain("webhook-deadlock");
    const objectSelector = { matchExpressions: [{ key: "app", operator: "DoesNotExist" }] };
    expect(rulesFor({ ...on(["pods"]), objectSelector })).not.toContain("webhook-deadlock");
  });

  test("one on the CNI's pods", () => {
    expect(deadlocks({ ...on(["pods"]), ...only("ovn-kubernetes") }, ...MISMATCHED)).toEqual([
      expect.stringMatching(/CREATE of pods for ovn-kubernetes\/ovnkube-/),
    ]);
  });

  test("a cycle of three, and the same chain left open", () => {
    const link = (name, blocked) => [
      backend({ namespace: name }),
      configuration(name, webhook(`${name}/hook`, { name, ...on(["pods"]), ...only(blocked) })),
    ];
    const entry = { ...on(["pods"]), ...only("b") };
    expect(deadlocks(entry, ...link("b", "c"), ...link("c", "default"))).toEqual([
      "each blocks the pods of the next: hook.example.com, b, c, hook.example.com",
    ]);
    expect(deadlocks(entry, ...link("b", "c"), ...link("c", "b"))).toEqual([]);
  });
});

describe("webhook-certificate-expiring", () => {
  const [ending, lasting] = [
    [-300, 10],
    [-1, 300],
  ].map((life) => atob(certificate(["a"], life).caBundle));
  const warns = (cluster, pem = "") => said(cluster, { via: "audit", entry: { caBundle: btoa(pem) } });
  const serving = (from, until) =>
    probed({ state: "reachable", served: { from: ago(from * 1440), until: ago(-until * 1440) } });

  test("a CA near its end, unless the bundle holds its successor", () => {
    const cluster = probed({ state: "reachable" });
    expect([ending, ending + lasting, "not a certificate"].map((pem) => warns(cluster, pem))).toEqual([
      "warn webhook-certificate-expiring",
      "",
      "",
    ]);
  });

  test("a served certificate near its end, unless it is short-lived by design", () => {
    expect([serving(360, 5), serving(4, 3)].map((cluster) => warns(cluster))).toEqual([
      "warn webhook-certificate-expiring",
      "",
    ]);
  });
});

describe("webhook-backend-removed", () => {
  const policy = { ...BASELINE, rules: { ...BASELINE.rules, "webhook-backend-removed": "deny" } };
  const old = services.read(backend());
  function actions(change, entry, ...objects) {
    const cluster = listedCluster(backend(), configuration("c", webhook("default/hook", entry)), ...objects);
    const write = { subject: "Service", via: "apply", ref: { kind: "Service", name: "hook" }, at: NOW, ...change };
    return judge(write, cluster, policy).findings.map(({ action, message }) => `${action}: ${message}`);
  }
  const REMOVES = "This removes default/hook:443, which the apiserver calls for ValidatingWebhookConfiguration c.";
  const deletion = { operation: "DELETE", object: old };
  const withPorts = (...ports) => ({
    operation: "UPDATE",
    old,
    object: services.read(backend({ ports: ports.map((port) => ({ port })) })),
  });

  test("the Service or its port, but only for a fail-closed caller", () => {
    expect(actions(deletion)).toEqual([`deny: ${REMOVES}`]);
    expect(actions(withPorts(8443))).toEqual([`deny: ${REMOVES}`]);
    expect(actions(withPorts(443, 8443))).toEqual([]);
    expect(actions(deletion, { failurePolicy: "Ignore" })).toEqual([]);
  });

  test("never hangs the deletion of a namespace", () => {
    const going = {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: "default", deletionTimestamp: "2026-01-01T00:00:00Z" },
    };
    expect(actions(deletion, {}, going)).toEqual([`warn: ${REMOVES}`]);
  });
});
