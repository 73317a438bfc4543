import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { HOSTS, type NodeName, TUNNEL_MTU } from "../network/hosts.ts";
import { cniPlugins } from "../programs/kubernetes.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { PAUSE_IMAGE } from "./images.ts";

export function containerdSocket(sandbox: Sandbox, node: NodeName): string {
  return sandbox.statePath(`${node}.sock`);
}

/** Writes the node's configuration files, and gives their paths. */
export async function writeConfiguration(sandbox: Sandbox, node: NodeName) {
  const folder = join(sandbox.dir, node);
  const files = { containerd: join(folder, "containerd.toml"), kubelet: join(folder, "kubelet.json") };
  await mkdir(join(folder, "cni"), { recursive: true });
  await writeFile(join(folder, "cni", "pods.conflist"), JSON.stringify(podNetwork(node)));
  await writeFile(files.containerd, containerd(sandbox, node, await cniPlugins()));
  await writeFile(files.kubelet, JSON.stringify(kubelet(sandbox, node)));
  return files;
}

function podNetwork(node: NodeName): object {
  const ipam = { type: "host-local", ranges: [[{ subnet: `${HOSTS[node].pods}.0/24` }]] };
  const bridge = { type: "bridge", isDefaultGateway: true, hairpinMode: true, mtu: TUNNEL_MTU, ipam };
  return { cniVersion: "1.0.0", name: "pods", plugins: [bridge] };
}

function containerd(sandbox: Sandbox, node: NodeName, plugins: string): string {
  const quote = JSON.stringify;
  return `version = 2
root = ${quote(sandbox.statePath(node))}
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = ${quote(containerdSocket(sandbox, node))}

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = ${quote(PAUSE_IMAGE)}
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = ${quote(plugins)}
conf_dir = ${quote(join(sandbox.dir, node, "cni"))}
`;
}

function kubelet(sandbox: Sandbox, node: NodeName): object {
  return {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    containerRuntimeEndpoint: `unix://${containerdSocket(sandbox, node)}`,
    volumePluginDir: sandbox.statePath("flex-volumes"),
    // For `kubectl logs` and `exec`. Nothing outside the cluster can reach the kubelet.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: "AlwaysAllow" },
    // Several kubelets share a machine that none of them owns, so none manages its resources.
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    failSwapOn: false,
    oomScoreAdj: 0,
    evictionHard: { "memory.available": "1Mi" },
    imageGCHighThresholdPercent: 100,
    featureGates: { KubeletInUserNamespace: true },
    makeIPTablesUtilChains: false,
    resolvConf: "",
    // A changed Secret or ConfigMap reaches a Pod's volume within this time.
    syncFrequency: "10s",
  };
}
