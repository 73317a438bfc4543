import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { resolve } from "node:path";
import { connect } from "node:tls";
import { expect } from "vitest";
import { CHART, NAMESPACE } from "../../scripts/manifests/render.ts";
import { type Cluster, condaProgram, eventually, type NodeName } from "../cluster/index.ts";
import { IMAGE } from "./image.ts";

export { NAMESPACE };
export const REACHABILITY = "/apis/reachguard.dev/v1alpha1/reachabilities/cluster";
export const ADMISSION = "/apis/admissionregistration.k8s.io/v1";
export const OWN_WEBHOOKS = `${ADMISSION}/validatingwebhookconfigurations/kube-reachguard`;
export const IN_NAMESPACE = `/api/v1/namespaces/${NAMESPACE}`;
export const SECOND_RELEASE = resolve("test/chart/second-release");

const KINDS = [
  "validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies",
  "validatingadmissionpolicybindings,customresourcedefinitions,clusterroles,clusterrolebindings,roles,rolebindings",
  "serviceaccounts,leases,secrets,configmaps,services,daemonsets,deployments,pods,poddisruptionbudgets,priorityclasses",
].join();

/** On a busy test machine, a slow answer must not count as a missing one. */
const COMMON = { image: IMAGE, webhook: { timeoutSeconds: 15 } };

/** Helm, at one major version, for the chart with the built image. */
export async function helmFor(cluster: Cluster, major: 3 | 4) {
  const program = await condaProgram(`kubernetes-helm=${major}`, "helm");
  const run = (...args: string[]) => cluster.run(program, [...args, `--namespace=${NAMESPACE}`], { timeout: 230_000 });
  const apply = (verb: string, values: object, flags: string[], chart = CHART) => {
    const json = Object.entries({ ...COMMON, ...values }).map(
      ([key, value]) => `--set-json=${key}=${JSON.stringify(value)}`,
    );
    return run(verb, "kube-reachguard", chart, "--timeout=200s", ...json, ...flags);
  };
  return {
    install: (values = {}, flags = ["--wait"], chart = CHART) =>
      apply("install", values, ["--create-namespace", ...flags], chart),
    upgrade: (values = {}, flags = ["--wait"]) => apply("upgrade", values, flags),
    template: (values: object, chart: string) => apply("template", values, [], chart),
    manifest: () => run("get", "manifest", "kube-reachguard"),
    uninstall: () => run("uninstall", "kube-reachguard"),
  };
}
export type Helm = Awaited<ReturnType<typeof helmFor>>;

export function expectSuccess({ code, stdout, stderr }): void {
  expect(code, stdout + stderr).toBe(0);
}

export async function hookLog(cluster: Cluster): Promise<string> {
  return (await cluster.kubectl(["logs", `--namespace=${NAMESPACE}`, "job/kube-reachguard-self-test"])).stdout;
}

export async function guardPods(cluster: Cluster) {
  return (await cluster.api("GET", `${IN_NAMESPACE}/pods?labelSelector=app.kubernetes.io/component=guard`)).body.items;
}

export async function condition(cluster: Cluster, type: string) {
  return (await cluster.api("GET", REACHABILITY)).body.status?.conditions?.find((each) => each.type === type);
}

/** The serial number of the certificate that a guard serves now. */
export async function servedSerial(cluster: Cluster, address: string): Promise<string> {
  const socket = connect({ socket: await cluster.connect(10290, address), rejectUnauthorized: false });
  await once(socket, "secureConnect");
  const { serialNumber } = new X509Certificate(socket.getPeerCertificate().raw);
  socket.destroy();
  return serialNumber;
}

/** Ends a container as a crash would, with no need of the apiserver. */
export async function killContainer(cluster: Cluster, node: NodeName, containerID: string): Promise<void> {
  const runtime = [`--address=${cluster.dir}/state/${node}.sock`, "--namespace=k8s.io"];
  expectSuccess(
    await cluster.run("ctr", [...runtime, "tasks", "kill", "--signal=SIGKILL", containerID.split("//")[1]]),
  );
}

/** Waits for the pods to end, since one that drains could still write, and then finds nothing of the guard. */
export async function expectNothingLeft(cluster: Cluster): Promise<void> {
  await eventually(async () => expect(await guardPods(cluster)).toEqual([]), { timeout: 60_000 });
  await eventually(async () => {
    const listing = await cluster.kubectl(["get", KINDS, "--all-namespaces", "--output=name"]);
    expectSuccess(listing);
    expect(listing.stdout.split("\n").filter((name) => name.includes("reachguard"))).toEqual([]);
  });
}
