import { type ConfigMap, configMapFeed } from "./config-maps.ts";
import type { Feed } from "./feed.ts";

export const kubeadmConfigs: Feed<ConfigMap> = configMapFeed("kubeadm-config", ["ClusterConfiguration"], {
  namespace: "kube-system",
});

/** The ConfigMap that `kubeadm init` would make of a bare ClusterConfiguration, or nothing for any other document. */
export function kubeadmConfigOf(raw: Record<string, unknown>): Record<string, unknown> | undefined {
  if (raw.kind !== "ClusterConfiguration" || !String(raw.apiVersion ?? "kubeadm").includes("kubead")) return undefined;
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "kube-system", name: "kubeadm-config" },
    data: { ClusterConfiguration: JSON.stringify(raw) },
  };
}
