import { candidatesFor } from "../../kube/label-index.ts";
import { hasEnded, type Pod, pods } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { hasLabels } from "../../kube/selector.ts";

export const AGENT = { namespace: "kube-system", name: "konnectivity-agent" };

/** Upstream, GKE and k0s use the first label; AKS and hosted OpenShift use the second. The third is Gardener's. */
const KNOWN_AGENTS: readonly { tunnel: string; name: string; label: string }[] = [
  { tunnel: "Konnectivity", name: AGENT.name, label: "k8s-app" },
  { tunnel: "Konnectivity", name: AGENT.name, label: "app" },
  { tunnel: "Gardener's VPN", name: "vpn-shoot", label: "app" },
];

/** The pods through which a control plane calls into the cluster. */
export interface TunnelAgents {
  readonly tunnel: string;
  readonly name: string;
  readonly namespace: string;
  /** Ready or not. There is at least one. Some run on the host network. */
  readonly pods: readonly Pod[];
}

export function findTunnelAgents(cluster: ClusterView): TunnelAgents | undefined {
  const { namespace } = AGENT;
  return KNOWN_AGENTS.map(({ tunnel, name, label }) => {
    const labels = { [label]: name };
    const candidates = candidatesFor(cluster, pods, namespace, labels);
    return {
      tunnel,
      name,
      namespace,
      pods: candidates.filter((pod) => hasLabels(pod.metadata.labels, labels) && !hasEnded(pod)),
    };
  }).find((agents) => agents.pods.length > 0);
}

export function tunnelNameOf(cluster: ClusterView): string {
  return findTunnelAgents(cluster)?.tunnel ?? "Konnectivity";
}
