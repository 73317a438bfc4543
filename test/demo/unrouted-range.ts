import { join } from "node:path";
import type { Cluster } from "../cluster/index.ts";
import { configuration, kubeadmConfig, service, webhook } from "../manifests.ts";
import { ordinaryChart } from "./ordinary-chart.ts";
import { create, heading, narrate, reachguard, show } from "./stage.ts";

/** In the cluster since before the guard. */
export const OLD_SERVICE = service("kubevirt/kubevirt-prometheus-metrics", { clusterIP: "10.108.0.5" });

export async function unroutedRange(cluster: Cluster, hasNodes: boolean): Promise<void> {
  heading("kubeadm allocates from 10.96.0.0/12, and OVN-Kubernetes routes 10.96.0.0/16");
  show("kubectl get reachability", await cluster.kubectl(["get", "reachability"]), "succeeds");

  await ordinaryChart(cluster, hasNodes);

  narrate("KubeVirt's Service virt-api names 10.108.245.218, which the apiserver could never reach.");
  const refusal = await create(cluster, service("kubevirt/virt-api", { clusterIP: "10.108.245.218" }), "fails");
  const hook = configuration("virt-api-validator", webhook("kubevirt/virt-api"));
  narrate("The same install goes on to register a fail-closed webhook on it.");
  await create(cluster, hook, "fails");

  narrate(
    "Someone sets serviceSubnet in kubeadm-config to a range that is not routed, and too large for the apiserver.",
  );
  const input = JSON.stringify(kubeadmConfig("10.96.0.0/11"));
  show("kubectl replace -f -", await cluster.kubectl(["replace", "-f", "-"], { input }), "fails");

  const [, clusterIP] = /spec\.clusterIP: ([\d.]+)/.exec(refusal) ?? [];
  narrate(`virt-api again, at the address that the guard offered: ${clusterIP}.`);
  await create(cluster, service("kubevirt/virt-api", { clusterIP }), "succeeds");

  narrate("One Service got an unrouted address before the guard came. `fix` saves it, then moves it.");
  await reachguard(cluster, ["fix", "--apply", "--yes", "--backup", join(cluster.dir, "before.json")], "succeeds");
}
