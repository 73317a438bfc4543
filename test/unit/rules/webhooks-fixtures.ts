// A cluster with one working webhook, to which each test adds a fault.
import { expect } from "vitest";
import { fingerprintOf, readyEndpointsOf } from "../../../src/calls/endpoints.ts";
import { judgeApply } from "../../../src/engine/apply.ts";
import { audit } from "../../../src/engine/audit.ts";
import { combine } from "../../../src/engine/judge.ts";
import { RESOURCES } from "../../../src/engine/resources.ts";
import { probeResults } from "../../../src/evidence/probe-results.ts";
import { belongsTo } from "../../../src/kube/resource.ts";
import { services } from "../../../src/kube/services.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { configuration, namespace, service, webhook } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

export const NOW = Date.parse("2026-06-01T12:00:00Z");
export const CA_BUNDLE = btoa("-----BEGIN CERTIFICATE-----");
const READY = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };

/** `key` is `namespace/name`, or a name alone. */
export function object(apiVersion, kind, key, rest = {}, metadata = {}) {
  const [name, namespace] = key.split("/").reverse();
  return { apiVersion, kind, metadata: { name, namespace, ...metadata }, ...rest };
}

export const created = (manifest, minutesAgo) => ({
  ...manifest,
  metadata: { ...manifest.metadata, creationTimestamp: new Date(NOW - minutesAgo * 60_000).toISOString() },
});

export function pod({
  key = "shop/hook-1",
  labels = { app: "hook" },
  owner = "hook-6d5f",
  ports = [{ name: "https", containerPort: 8443 }],
  annotations = undefined,
  podIP = "10.244.1.4",
  ...spec
} = {}) {
  const ownerReferences = [{ kind: "ReplicaSet", name: owner, controller: true }];
  const rest = { spec: { nodeName: "w1", containers: [{ ports }], ...spec }, status: { ...READY, podIP } };
  return object("v1", "Pod", key, rest, { labels, annotations, ownerReferences });
}

export function endpoints(key, port, ...pods) {
  const listed = pods.map(({ metadata, status }) => ({ addresses: [status.podIP], targetRef: metadata }));
  const rest = { addressType: "IPv4", ports: [{ name: "https", port }], endpoints: listed };
  return object("discovery.k8s.io/v1", "EndpointSlice", key, rest, {
    labels: { "kubernetes.io/service-name": key.split("/")[1] },
  });
}

export function deployment(labels, ports) {
  const template = { metadata: { labels }, spec: { containers: [{ ports }] } };
  return object("apps/v1", "Deployment", "shop/hook", { spec: { template } });
}

export const node = (name, address, annotations = {}) =>
  object("v1", "Node", name, { status: { addresses: [{ type: "InternalIP", address }] } }, { annotations });
export const hookService = (spec = {}) => created(service("shop/hook", { clusterIP: "10.96.0.9", ...spec }), 60);
export const targeting = (targetPort) => hookService({ ports: [{ name: "https", port: 443, targetPort }] });
export const hook = (fields = {}, backend = "shop/hook") =>
  configuration("checks", webhook(backend, { caBundle: CA_BUNDLE, ...fields }));
export const policy = (spec = {}, name = "closed") =>
  object("networking.k8s.io/v1", "NetworkPolicy", `shop/${name}`, { spec });

const daemonSet = (name) => object("apps/v1", "DaemonSet", `kube-system/${name}`);
export const CALICO = [
  daemonSet("calico-node"),
  object("crd.projectcalico.org/v1", "IPPool", "pool", { spec: { cidr: "10.244.0.0/16", vxlanMode: "Always" } }),
];
export const cilium = (data = {}) => [
  daemonSet("cilium"),
  object("v1", "ConfigMap", "kube-system/cilium-config", { data }),
];
export const FLANNEL = [
  daemonSet("kube-flannel-ds"),
  object("v1", "ConfigMap", "kube-system/kube-flannel-cfg", {
    data: { "net-conf.json": '{"Network": "10.244.0.0/16"}' },
  }),
];

const apiserver = (...command) =>
  object(
    "v1",
    "Pod",
    "kube-system/kube-apiserver-cp",
    { spec: { containers: [{ command }] } },
    { labels: { component: "kube-apiserver" } },
  );
export const TO_ENDPOINTS = apiserver("--enable-aggregator-routing");
export const TUNNEL = [
  apiserver("--egress-selector-config-file=/egress.yaml"),
  pod({ key: "kube-system/konnectivity-agent-1", labels: { "k8s-app": "konnectivity-agent" }, podIP: "10.244.1.9" }),
];

export const CONTROL_PLANE = [
  node("cp", "192.168.1.10"),
  node("w1", "192.168.1.11"),
  namespace("shop"),
  namespace("kube-system"),
  apiserver(),
  endpoints("default/kubernetes", 6443, { metadata: {}, status: { podIP: "192.168.1.10" } }),
];

/** A later object replaces an earlier one of the same name. */
export const working = (...objects) =>
  listedCluster(...CONTROL_PLANE, pod(), hookService(), endpoints("shop/hook", 8443, pod()), hook(), ...objects.flat());

export function withProbe(cluster, result) {
  const probed = cluster.get(services, "shop/hook");
  const fingerprint = fingerprintOf(probed, readyEndpointsOf(cluster, probed, 443));
  cluster.put(probeResults, probeResults.read({ metadata: { name: "shop/hook:443" }, fingerprint, ...result }));
  return cluster;
}

function ofWebhooks({ findings, unknown, crashes }) {
  expect(crashes).toEqual([]);
  return {
    findings: findings.filter(({ rule }) => rule.startsWith("webhook-") && rule !== "webhook-unverified"),
    unknown: unknown.filter(({ subject }) => /polic|mTLS/.test(subject)).map(({ reason }) => reason),
  };
}

export const audited = (cluster) => ofWebhooks(combine(audit(cluster, BASELINE, NOW)));

export function manifestOf(raw) {
  const resource = RESOURCES.find((each) => belongsTo(each, raw));
  return { resource, object: resource.read(raw), locate: () => ({}) };
}

export const checked = (cluster, objects, guardPolicy = BASELINE) =>
  ofWebhooks(judgeApply(objects.map(manifestOf), { cluster }, guardPolicy, NOW));

/** "closed" if the policies drop every call, "partly" if some, and "unknown" if that could not be checked. */
export function policyVerdict(...objects) {
  const { findings, unknown } = audited(working(...objects));
  const [finding] = findings;
  if (!finding) return unknown.length > 0 ? "unknown" : "open";
  expect(findings).toMatchObject([{ cause: "network-policy", proof: "suspected", action: "warn" }]);
  return finding.rule === "webhook-degraded" ? "partly" : "closed";
}
