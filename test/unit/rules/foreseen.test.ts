// Outages that a manifest brings, although nothing fails when it is applied.
import { describe, expect, test } from "vitest";
import { judgeApply } from "../../../src/engine/apply.ts";
import { BASELINE, BUNDLES } from "../../../src/policy/bundles.ts";
import { certificate } from "../../e2e/backends.ts";
import { configuration, namespace, service, webhook } from "../../manifests.ts";
import { calico, flannel, kubeadm, node as rangeNode } from "../../ranges/objects.ts";
import { audited as auditedRanges, judged, said } from "../../ranges/world.ts";
import { listedCluster } from "../state.ts";
import {
  CALICO,
  CONTROL_PLANE,
  checked,
  deployment,
  hook,
  hookService,
  manifestOf,
  NOW,
  node,
  object,
  policy,
  TUNNEL,
  withProbe,
  working,
} from "./webhooks-fixtures.ts";

const on = (resource, apiGroups = [""]) => ({
  rules: [{ apiGroups, apiVersions: ["*"], operations: ["CREATE", "UPDATE"], resources: [resource] }],
});
const without = (key, ...values) => ({ matchExpressions: [{ key, operator: "NotIn", values }] });
const NOT_SHOP = { namespaceSelector: without("kubernetes.io/metadata.name", "shop") };
const brief = ({ findings }) => findings.map(({ action, proof, rule }) => `${action} ${proof} ${rule}`);
const applied = (cluster, objects, guardPolicy = BASELINE, now = NOW) =>
  judgeApply(objects.map(manifestOf), { cluster }, guardPolicy, now);

function mounting(spec) {
  const workload = deployment({ app: "hook" }, [{ containerPort: 8443 }]);
  Object.assign(workload.spec.template.spec, spec);
  return workload;
}
const TLS_VOLUME = { volumes: [{ secret: { secretName: "tls" } }] };

describe("a deadlock", () => {
  test("warns when a changed selector brings it, and is only recorded if it stood before", () => {
    expect(brief(checked(working(hook({ ...on("pods"), ...NOT_SHOP })), [hook(on("pods"))]))).toEqual([
      "warn proven webhook-deadlock",
    ]);
    expect(brief(checked(working(hook(on("pods"))), [hook({ ...on("pods"), timeoutSeconds: 3 })]))).toEqual([
      "audit proven webhook-deadlock",
    ]);
  });

  test.each([
    ["a mounted Secret", "secrets", TLS_VOLUME, {}, "proven"],
    [
      "a projected ConfigMap",
      "configmaps",
      { volumes: [{ projected: { sources: [{ configMap: { name: "a" } }] } }] },
      {},
      "proven",
    ],
    [
      "a ConfigMap of variables",
      "configmaps",
      { initContainers: [{ envFrom: [{ configMapRef: { name: "a" } }] }] },
      {},
      "proven",
    ],
    [
      "a Secret that a label may leave out",
      "secrets",
      TLS_VOLUME,
      { objectSelector: without("skip", "true") },
      "suspected",
    ],
    ["an optional Secret", "secrets", { volumes: [{ secret: { secretName: "tls", optional: true } }] }, {}, undefined],
    ["a Secret, with the namespace left out", "secrets", TLS_VOLUME, NOT_SHOP, undefined],
    ["a Secret, for a webhook on ConfigMaps", "configmaps", TLS_VOLUME, {}, undefined],
  ])("on %s", (_what, resource, spec, fields, proof) => {
    const { findings } = checked(working(mounting(spec)), [
      hook({ name: "new.example.com", ...on(resource), ...fields }),
    ]);
    expect(findings.map((each) => each.proof)).toEqual(proof ? [proof] : []);
  });

  test("is only suspected while the labels of its namespace cannot be seen", () => {
    const manifests = [service("shop/hook"), hook({ ...on("pods"), namespaceSelector: without("checks", "off") })];
    expect(brief(checked(listedCluster(), manifests))).toEqual(["warn suspected webhook-deadlock"]);
    expect(brief(checked(listedCluster(namespace("shop")), manifests))).toEqual(["warn proven webhook-deadlock"]);
  });

  test.each([
    [{}, []],
    [{ labels: { "admissions.enforcer/disabled": "true" } }, ["warn proven webhook-deadlock"]],
    [{ annotations: { "admissions.enforcer/disabled": "true" } }, ["warn proven webhook-deadlock"]],
  ])("with AKS' tunnel agents, for the metadata %j", (metadata, expected) => {
    const aks = {
      ...node("w1", "192.168.1.11"),
      metadata: { name: "w1", labels: { "kubernetes.azure.com/mode": "system" } },
    };
    const written = hook({ name: "new.example.com", ...on("pods"), ...NOT_SHOP });
    Object.assign(written.metadata, metadata);
    expect(brief(checked(working(TUNNEL, aks), [written]))).toEqual(expected);
  });
});

describe("a fail-open webhook", () => {
  const open = (name, fields, phase = "Validating") =>
    configuration(name, webhook("shop/hook", { name, failurePolicy: "Ignore", ...fields }), phase);
  const ON_LEASES = on("leases", ["coordination.k8s.io"]);

  test.each([
    [{ timeoutSeconds: 10 }, 1],
    [{ timeoutSeconds: 3 }, 0],
    [{ timeoutSeconds: 10, namespaceSelector: without("kubernetes.io/metadata.name", "kube-system") }, 0],
  ])("on Leases with %j", (fields, count) => {
    const { findings } = checked(working(), [open("watcher", { ...ON_LEASES, ...fields })]);
    expect(findings.map(({ message }) => /watcher.*Leases in kube-system/.test(message))).toEqual(
      Array(count).fill(true),
    );
  });

  test.each([
    ["pod-network", true],
    ["connection-refused", false],
  ])("on Leases is an outage only if its calls wait: %s", (cause, outage) => {
    const watcher = hook({ failurePolicy: "Ignore", timeoutSeconds: 10, ...ON_LEASES });
    const cluster = withProbe(working(watcher), { state: "unreachable", cause, proven: true });
    expect(applied(cluster, [watcher]).outage).toBe(outage);
  });

  test.each([
    ["a mutating and a validating one", [["Mutating"], ["Validating"]], 2],
    ["two validating ones, which are called side by side", [["Validating"], ["Validating"]], 0],
    ["one that may be reinvoked", [["Mutating", { reinvocationPolicy: "IfNeeded" }]], 1],
  ])("outlasts a request as %s", (_what, entries, count) => {
    const manifests = entries.map(([phase, fields], index) =>
      open(`w${index}`, { timeoutSeconds: 20, ...fields }, phase),
    );
    expect(brief(checked(working(), manifests))).toEqual(Array(count).fill("warn proven webhook-slow"));
  });
});

describe("a caBundle", () => {
  const fromNow = (NOW - Date.now()) / 86_400_000;
  const made = (from = -1) => certificate(["hook.shop.svc"], [fromNow + from, fromNow + 365]);
  const [CA, OTHER, FUTURE] = [made(), made(), made(7)];
  const secret = (name = "tls") =>
    object("v1", "Secret", `shop/${name}`, { data: { "tls.crt": CA.caBundle, "tls.key": btoa(CA.env.KEY) } });
  const trusting = ({ caBundle }, annotations = {}) => {
    const written = hook({ caBundle });
    return { ...written, metadata: { ...written.metadata, annotations } };
  };
  const INJECTED = { "cert-manager.io/inject-ca-from": "shop/tls" };

  test.each([
    ["that signs the certificate in the files", [secret(), trusting(CA)], []],
    ["that does not", [secret(), trusting(OTHER)], ["warn proven webhook-unreachable"]],
    [
      "that does not sign one that no pod mounts",
      [secret("spare"), trusting(OTHER)],
      ["warn suspected webhook-unreachable"],
    ],
    ["that an injector will replace", [secret(), trusting(OTHER, INJECTED)], []],
    ["that becomes a placeholder", [trusting({ caBundle: "Cg==" })], ["warn proven webhook-unreachable"]],
    ["that becomes a placeholder for an injector", [trusting({ caBundle: "Cg==" }, INJECTED)], []],
    ["that is left out", [trusting({ caBundle: undefined })], []],
    ["that is not valid yet", [trusting(FUTURE)], ["warn proven webhook-certificate-expiring"]],
    ["that also holds a CA for later", [trusting({ caBundle: btoa(CA.env.CERT + FUTURE.env.CERT) })], []],
  ])("%s", (_what, manifests, expected) => {
    const judgement = applied(working(mounting(TLS_VOLUME), trusting(CA)), manifests);
    expect(brief(judgement)).toEqual(expected);
    expect(judgement.outage).toBe(expected.some((each) => each.includes("proven")));
  });

  test("that was made after the snapshot is valid today", () => {
    const state = { cluster: working(trusting(CA)), takenAt: NOW };
    expect(judgeApply([manifestOf(trusting(FUTURE))], state, BASELINE, NOW + 8 * 86_400_000).findings).toEqual([]);
  });

  test("leaves no key of the Secret in the cache", () => {
    expect(JSON.stringify(manifestOf(secret()).object)).toMatch(/^(?!.*PRIVATE).*BEGIN CERTIFICATE/);
  });
});

describe("a first install", () => {
  const SERVER = [
    deployment({ app: "hook" }, [{ containerPort: 8443 }]),
    service("shop/hook", { selector: { app: "hook" } }),
  ];
  const subjects = ({ unknown }) => unknown.map(({ subject }) => subject).join("\n");
  const empty = (...more) => listedCluster(...CONTROL_PLANE, ...more);

  test("draws no warning under the baseline, and still needs proof under a strict bundle", () => {
    expect(brief(applied(empty(), [...SERVER, hook()]))).toEqual([]);
    expect(brief(applied(empty(), [...SERVER, hook()], BUNDLES.get("strict@2")))).toEqual([
      "deny proven webhook-unverified",
    ]);
    expect(brief(applied(empty(hookService()), [hook({}, "shop/hook")]))).not.toEqual([]);
  });

  test("of an entry with no rules yet names it, and warns of a policy that closes its port", () => {
    const judgement = applied(empty(...CALICO, policy()), [...SERVER, hook({ rules: [] })]);
    expect(judgement.findings).toMatchObject([{ action: "warn", cause: "network-policy", impact: "none" }]);
    expect(subjects(judgement)).toContain("which writes hook.example.com matches");
  });

  test("of an operator that may register itself names its account, unless the files hold its webhook", () => {
    const rbac = (kind, rest) => object("rbac.authorization.k8s.io/v1", kind, "operator", rest);
    const allowed = (verbs) => [
      rbac("ClusterRole", { rules: [{ apiGroups: ["*"], resources: ["mutatingwebhookconfigurations"], verbs }] }),
      rbac("ClusterRoleBinding", {
        roleRef: { name: "operator" },
        subjects: [{ kind: "ServiceAccount", namespace: "shop", name: "operator" }],
      }),
    ];
    const namesIt = (...manifests) => subjects(applied(empty(), manifests)).includes("shop/operator registers");
    expect([namesIt(...allowed(["create"])), namesIt(...allowed(["get"])), namesIt(...allowed(["*"]), hook())]).toEqual(
      [true, false, false],
    );
  });
});

describe("the pod range", () => {
  const nodes = [rangeNode("cp", "192.168.0.1", "10.244.0.0/24"), rangeNode("late", "192.168.0.2")];
  const exhausted = (range, cni) =>
    said(auditedRanges([kubeadm("10.96.0.0/12", range), ...nodes, ...cni]), "pod-range-exhausted");

  test("is exhausted only if no block is free, and the CNI needs one", () => {
    expect(exhausted("10.244.0.0/24", flannel()).join()).toMatch(/no \/24 block left for late/);
    expect([exhausted("10.244.0.0/23", flannel()), exhausted("10.244.0.0/24", calico("10.244.0.0/24"))]).toEqual([
      [],
      [],
    ]);
  });

  test("may not be dropped unnoticed under such a CNI", () => {
    const old = kubeadm("10.96.0.0/12", "10.244.0.0/16");
    const dropped = (cni) =>
      said(judged(kubeadm("10.96.0.0/12"), [old, nodes[0], ...cni], { old }), "pod-range-mismatch").join();
    expect([dropped(flannel()), dropped(calico())]).toEqual([
      expect.stringContaining("new nodes get no pod block"),
      "",
    ]);
  });
});

test.each([
  ["EtcdLearnerMode", "v1.32.3", false],
  ["EtcdLearnerMode", "v1.33.4", true],
  ["UpgradeAddonsBeforeControlPlane", "v1.34.3", true],
])("whether kubeadm has removed the gate %s in %s", (gate, kubernetesVersion, removed) => {
  const written = kubeadm("10.96.0.0/12", undefined, { kubernetesVersion, featureGates: { [gate]: true } });
  expect(said(judged(written, []), "kubeadm-config-invalid").join().includes(`featureGates.${gate}`)).toBe(removed);
});
