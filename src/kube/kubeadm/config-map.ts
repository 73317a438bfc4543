import { type ConfigMap, configMapResource, withRedacted } from "../config-maps.ts";
import type { Resource } from "../resource.ts";
import { redactClusterConfiguration } from "./cluster-configuration.ts";

export const kubeadmConfigs: Resource<ConfigMap> = configMapResource("kubeadm-config", ["ClusterConfiguration"], {
  namespace: "kube-system",
  toStored: (config) => withRedacted(config, "ClusterConfiguration", redactClusterConfiguration),
});

/** A well-formed API version that is neither kubeadm's nor a typo of it. */
const ANOTHER_GROUP = /^(?!kubead[a-z]*(\.k8s)?(\.io)?\/)([a-z\d.-]+\/)?v\d\w*$/;

function isKubeadmVersion(apiVersion: unknown): boolean {
  return typeof apiVersion !== "string" || (apiVersion.includes("kubead") && !ANOTHER_GROUP.test(apiVersion));
}

/** The ConfigMap that `kubeadm init` would make of a bare ClusterConfiguration, or nothing for any other document. */
export function kubeadmConfigOf(raw: Record<string, unknown>): Record<string, unknown> | undefined {
  if (raw.kind !== "ClusterConfiguration" || !isKubeadmVersion(raw.apiVersion)) return undefined;
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "kube-system", name: "kubeadm-config" },
    data: { ClusterConfiguration: JSON.stringify(raw) },
  };
}
