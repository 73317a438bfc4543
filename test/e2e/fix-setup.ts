// What the tests of `fix` share.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished } from "vitest";
import { type Cluster, eventually, freePort } from "../cluster/index.ts";
import { collectionOf, service } from "../manifests.ts";
import { slice } from "./backends.ts";
import { MAIN } from "./guard.ts";

export const ROUTED = /^10\.96\./;
export const withMetadata = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
export const unrouted = (name, host, spec = {}) =>
  service(`default/${name}`, { clusterIP: `10.108.0.${host}`, ...spec });

/** All that a move must keep. */
export function contentOf({ metadata: { uid, resourceVersion, creationTimestamp, ...metadata }, spec }) {
  return { metadata, spec: { ...spec, clusterIP: undefined, clusterIPs: spec.clusterIPs.slice(1) } };
}

export async function referenceTo(cluster: Cluster, name) {
  const { body } = await cluster.api("GET", `/api/v1/namespaces/default/services/${name}`);
  return { apiVersion: "v1", kind: "Service", name, uid: body.metadata.uid };
}

/** A Service with no selector, with Endpoints and an EndpointSlice of its own. */
export async function createManual(cluster: Cluster) {
  await cluster.apply(unrouted("manual", 4, { selector: undefined }));
  const subsets = [{ addresses: [{ ip: "192.168.25.20" }], ports: [{ name: "https", port: 8443 }] }];
  await cluster.apply([
    { apiVersion: "v1", kind: "Endpoints", metadata: { namespace: "default", name: "manual" }, subsets },
    withMetadata(slice("manual", ["192.168.29.20"]), { ownerReferences: [await referenceTo(cluster, "manual")] }),
  ]);
}

export async function expectManualIsWhole(cluster: Cluster) {
  const endpoints = await cluster.api("GET", "/api/v1/namespaces/default/endpoints/manual");
  expect(endpoints.body.subsets[0].addresses).toEqual([{ ip: "192.168.25.20" }]);
  const { body } = await cluster.api("GET", "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/manual");
  expect(body.metadata.ownerReferences).toEqual([await referenceTo(cluster, "manual")]);
}

/** Returns a way to run the command with one of fix-relay.cjs's interferences. */
export async function startRelay(cluster: Cluster, command = "fix") {
  const [relayPort, proxyPort, kubeconfig] = [await freePort(), await freePort(), join(cluster.dir, randomUUID())];
  const proxy = cluster.spawn("kubectl", ["proxy", `--port=${proxyPort}`]);
  onTestFinished(() => proxy.kill("SIGTERM"));
  await eventually(() => proxy.stdout.includes("Starting to serve"));
  const server = { server: `http://127.0.0.1:${relayPort}`, "insecure-skip-tls-verify": true };
  const contexts = [{ name: "a", context: { cluster: "a", user: "a" } }];
  const users = [{ name: "a", user: {} }];
  writeFileSync(
    kubeconfig,
    JSON.stringify({ clusters: [{ name: "a", cluster: server }], users, contexts, "current-context": "a" }),
  );
  return (interference, ...args) => {
    const relay = [resolve("test/e2e/fix-relay.cjs"), ...[relayPort, proxyPort, interference].map(String)];
    return cluster.run("node", [...relay, MAIN, command, ...args, "--kubeconfig", kubeconfig]);
  };
}

/** Refuses each create for which the expression is false, as it is for the canary. Returns a way to end that. */
export async function refuseCreates(cluster: Cluster, expression, plural, canary) {
  const rule = { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: [plural] };
  const head = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name: "picky" } };
  const spec = { matchConstraints: { resourceRules: [rule] }, validations: [{ expression, message: "not there" }] };
  const policy = [
    { ...head, kind: "ValidatingAdmissionPolicy", spec },
    { ...head, kind: "ValidatingAdmissionPolicyBinding", spec: { policyName: "picky", validationActions: ["Deny"] } },
  ];
  const isRefused = async () =>
    (await cluster.api("POST", `/api/v1/namespaces/default/${plural}?dryRun=All`, canary)).status >= 300;
  await cluster.apply(policy);
  await eventually(isRefused);
  return async () => {
    await Promise.all(policy.map((object) => cluster.api("DELETE", `${collectionOf(object)}/picky`)));
    await eventually(async () => !(await isRefused()));
  };
}
