import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { type Cluster, startCluster } from "../cluster/index.ts";
import { loadGuardImage } from "./image.ts";
import { ADMISSION } from "./release.ts";

export const SERVICES = "/api/v1/namespaces/default/services";

export function service(name: string, clusterIP: string) {
  return { apiVersion: "v1", kind: "Service", metadata: { name }, spec: { clusterIP, ports: [{ port: 443 }] } };
}

/** Real nodes that route a sixteenth of the Service range, with the image, and the Service `old` outside that part. */
export async function startMismatchedCluster(): Promise<Cluster> {
  const cluster = await startCluster({ nodes: true, routedCIDR: "10.96.0.0/16" });
  try {
    const metadata = { namespace: "ovn-kubernetes", name: "ovn-config" };
    await cluster.apply([
      { apiVersion: "v1", kind: "Namespace", metadata: { name: metadata.namespace } },
      {
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata,
        data: { svc_cidr: "10.96.0.0/16", net_cidr: "10.244.0.0/16/24" },
      },
      service("old", "10.108.245.218"),
    ]);
    await loadGuardImage(cluster);
    return cluster;
  } catch (error) {
    await cluster.stop();
    throw error;
  }
}

/** Creates an object, and removes it again if that worked. */
async function attempt(cluster: Cluster, path: string, object) {
  const answer = await cluster.api("POST", path, object);
  if (answer.status === 201) expect((await cluster.api("DELETE", `${path}/${object.metadata.name}`)).status).toBe(200);
  return { admitted: answer.status === 201, said: [answer.body.message ?? [], ...answer.warnings].join("\n") };
}

export const tryRoutedService = (cluster: Cluster) => attempt(cluster, SERVICES, service("good", "10.96.7.7"));

let unroutedAttempts = 0;

/** Each has a new name: a Service that was admitted and deleted a moment ago may come back with its address. */
export function tryUnroutedService(cluster: Cluster) {
  return attempt(cluster, SERVICES, service(`bad-${++unroutedAttempts}`, "10.109.7.7"));
}

export function webhookOn(name: string, backend: string, apiGroups = ["example.test"], resources = ["widgets"]) {
  const hook = {
    name: "hook.example.test",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { service: { namespace: "default", name: backend } },
    rules: [{ apiGroups, apiVersions: ["v1"], resources, operations: ["CREATE"] }],
  };
  return { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name }, webhooks: [hook] };
}

export function tryUnroutedWebhook(cluster: Cluster) {
  return attempt(cluster, `${ADMISSION}/validatingwebhookconfigurations`, webhookOn("bad", "old"));
}

/** With no waiting: an unrouted Service and a webhook on one are refused, and a routed Service passes. */
export async function expectEnforcing(cluster: Cluster): Promise<void> {
  expect(await tryUnroutedService(cluster)).toEqual({
    admitted: false,
    said: expect.stringContaining("service-ip-unrouted"),
  });
  expect(await tryUnroutedWebhook(cluster)).toEqual({
    admitted: false,
    said: expect.stringContaining("webhook-unreachable"),
  });
  expect(await tryRoutedService(cluster)).toMatchObject({ admitted: true });
}

export const FLAWLESS = { goodRefused: [], badAdmitted: [] };

/** Runs `disturb` while good and bad Services are written in turn, and tells how those fared. */
export async function underWrites(cluster: Cluster, disturb: () => Promise<unknown>) {
  const outcome = { rounds: 0, goodRefused: [] as string[], badAdmitted: [] as number[] };
  let over = false;
  const write = async () => {
    for (; !over && outcome.rounds < 5000; outcome.rounds++) {
      const good = await tryRoutedService(cluster);
      if (!good.admitted) outcome.goodRefused.push(good.said);
      if ((await tryUnroutedService(cluster)).admitted) outcome.badAdmitted.push(Date.now());
      await sleep(30);
    }
  };
  const disturbed = disturb().finally(() => {
    over = true;
  });
  await Promise.all([write(), disturbed]);
  expect(outcome.rounds).toBeGreaterThan(1);
  return outcome;
}
