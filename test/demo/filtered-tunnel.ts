import { type Cluster, eventually } from "../cluster/index.ts";
import { front, hook, running } from "../e2e/backends.ts";
import { MAIN } from "../e2e/guard.ts";
import { writer } from "../e2e/writes.ts";
import { kubeadmConfig, ovnConfig, VXLAN_POOL } from "../manifests.ts";
import { create, heading, narrate, show } from "./stage.ts";

export const BACKEND = "cert-manager-webhook";

export async function filteredTunnel(cluster: Cluster): Promise<void> {
  heading("A firewall drops the tunnel to the node w2, where cert-manager's webhook runs");
  const write = writer(cluster);
  await Promise.all([ovnConfig(""), kubeadmConfig("")].map(write.remove));
  await cluster.apply(VXLAN_POOL);
  await running(cluster, BACKEND, "bystander");
  const repair = await cluster.cutTunnel("w2");
  await cluster.apply([hook(BACKEND), front(BACKEND, BACKEND, { clusterIP: "10.96.40.4" })]);
  await eventually(async () => (await cluster.kubectl(["get", "endpointslices"])).stdout.includes("10.244.2."));
  const diagnosis = cluster.run("node", [MAIN, "doctor", "--probe"]);

  narrate("Every node and pod is Ready. This is all that a user sees.");
  const widget = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "widget", labels: { hook: BACKEND } } };
  await create(cluster, widget, "fails");
  narrate("doctor has the apiserver dial. A silent path takes 13 seconds.");
  show("reachguard doctor --probe", await diagnosis, "fails");

  narrate("The guard has found the same, and refuses another webhook on that backend.");
  const another = hook("another", `default/${BACKEND}`);
  await eventually(async () => !(await write.dryRun(another)).admitted);
  await create(cluster, another, "fails");
  narrate("The firewall is mended.");
  await repair();
  await eventually(async () => (await write.dryRun(another)).admitted);
  await create(cluster, another, "succeeds");
}
