import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { ApiClient } from "../client/api.ts";
import { HOSTS, type NodeName, POD_CIDR } from "../network/hosts.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { containerdSocket, writeConfiguration } from "./configuration.ts";
import { baseImages } from "./images.ts";

const PREPARE_NODE = fileURLToPath(new URL("prepare-node.sh", import.meta.url));
const CONTROL_PLANE = "node-role.kubernetes.io/control-plane";

/** containerd unpacks it once a Pod needs it, which on many nodes none does. */
export async function loadImage(sandbox: Sandbox, node: NodeName, archive: string): Promise<void> {
  await sandbox.check([...ctr(sandbox, node), "images", "import", "--no-unpack", resolve(archive)]);
}

export async function containerIds(sandbox: Sandbox, node: NodeName): Promise<string[]> {
  const { stdout } = await sandbox.run([...ctr(sandbox, node), "containers", "list", "--quiet"], { timeout: 10_000 });
  return stdout.match(/^[0-9a-f]{64}$/gm) ?? [];
}

/** Starts the node's container runtime, which needs no apiserver. */
export async function startRuntime(sandbox: Sandbox, node: NodeName): Promise<Runtime> {
  const files = await writeConfiguration(sandbox, node);
  const containerd = await sandbox.startDaemon({
    name: `containerd-${node}`,
    host: node,
    command: ["unshare", "--mount", "--uts", "sh", PREPARE_NODE, node, "containerd", "--config", files.containerd],
    ready: () => sandbox.check([...ctr(sandbox, node), "version"]),
  });
  for (const archive of await baseImages()) await loadImage(sandbox, node, archive);
  const enter = ["nsenter", `--target=${await containerd.pid}`, "--net", "--mount", "--uts"];
  return { node, enter, kubeletConfig: files.kubelet };
}

export interface Runtime {
  node: NodeName;
  /** Put before a command, runs it in the node's namespaces. */
  enter: string[];
  kubeletConfig: string;
}

/** Registers the node, and waits until it takes Pods and routes Services. */
export async function joinNode(sandbox: Sandbox, api: ApiClient, runtime: Runtime): Promise<void> {
  const { node, enter, kubeletConfig } = runtime;
  const kubeconfig = `--kubeconfig=${join(sandbox.dir, "kubeconfig")}`;
  await api.expect("POST", "/api/v1/nodes", nodeObject(node));
  await sandbox.startDaemon({
    name: `kubelet-${node}`,
    command: [...enter, "kubelet", kubeconfig, `--config=${kubeletConfig}`, `--node-ip=${HOSTS[node].address}`],
    ready: async () => {
      const { status } = await api.expect("GET", `/api/v1/nodes/${node}`);
      return status.conditions.some((c: Record<string, string>) => c.type === "Ready" && c.status === "True");
    },
  });
  await sandbox.startDaemon({
    name: `kube-proxy-${node}`,
    command: [
      ...[...enter, "kube-proxy", kubeconfig, "--proxy-mode=nftables", `--cluster-cidr=${POD_CIDR}`],
      // Zero leaves the machine's own settings alone.
      ...["--oom-score-adj=0", "--conntrack-max-per-core=0"],
      ...["--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"],
    ],
    ready: async () => {
      const { stdout } = await sandbox.check(["nft", "list table ip kube-proxy"], { host: node });
      return stdout.includes("default/kubernetes");
    },
  });
}

/** Whether the controllers have lifted the taint that every new node gets. */
export async function takesPods(api: ApiClient, node: NodeName): Promise<boolean> {
  const { spec } = await api.expect("GET", `/api/v1/nodes/${node}`);
  return (spec.taints ?? []).every(({ key }: { key: string }) => key === CONTROL_PLANE);
}

/** With the label and the taint that kubeadm gives a control-plane node. */
function nodeObject(name: NodeName): object {
  const podCIDR = `${HOSTS[name].pods}.0/24`;
  if (!name.startsWith("cp")) return { metadata: { name }, spec: { podCIDR } };
  return {
    metadata: { name, labels: { [CONTROL_PLANE]: "" } },
    spec: { podCIDR, taints: [{ key: CONTROL_PLANE, effect: "NoSchedule" }] },
  };
}

function ctr(sandbox: Sandbox, node: NodeName): string[] {
  return ["ctr", "--address", containerdSocket(sandbox, node), "--namespace", "k8s.io"];
}
