import { CAUSES } from "../evidence/causes.ts";
import { nodeLabel, nodePathHops, silenceOf } from "../evidence/node-path.ts";
import { surveyOf } from "../evidence/probe-results.ts";
import { internalIPsOf, type Node } from "../kube/nodes.ts";
import type { ClusterView } from "../kube/resource.ts";
import { networkOf } from "../network/active-cni.ts";
import type { Network } from "../network/cni/cni.ts";
import { describeEncapsulation } from "../network/encapsulation.ts";
import { isSimulated } from "../network/node-addresses.ts";
import { nodes } from "../network/shared-resources.ts";
import { listed } from "../util/text/phrases.ts";
import { nodePairProblems } from "./node-pair-problems.ts";
import { sentence } from "./ranges/wording.ts";
import { defineRule, type Problem } from "./rule.ts";

/** Reads the probes' survey of nodes, and the CNI's encapsulation. */
export const podNetworkUnreachable = defineRule({
  id: "pod-network-unreachable",
  action: "warn",
  since: 1,
  rank: 80,
  subjects: ["Cluster"],
  about: {
    finds:
      "A node that answers the apiserver while none of its pods does, and nodes that share one tunnel address. With `doctor --probe --mesh`, also two nodes that reach each other while pod traffic between them is lost.",
    why: "The node stays Ready, so pods keep landing on it, and any webhook or aggregated API among them times out.",
    passes:
      "Pods that a NetworkPolicy isolates and host-network pods are not sampled. A node that is down is no finding.",
    fix: CAUSES["pod-network"].fix,
  },
  check(_write, { cluster }) {
    return [...sharedTunnels(cluster), ...unreachableNodes(cluster), ...nodePairProblems(cluster)];
  },
});

function unreachableNodes(cluster: ClusterView): Problem[] {
  const paths = surveyOf(cluster).nodes;
  const reachable = paths.filter(({ state }) => state === "reachable").map(({ name }) => name);
  const others = reachable.length > 0 ? `; pods on ${listed(reachable)} do` : "";
  return paths
    .filter(({ state }) => state === "pods-unreachable")
    .map((path): Problem => {
      const { name, from, fromAddress } = path;
      const tunnel = describeEncapsulation(cluster, { name: from, address: fromAddress }, name);
      const doubtful = path.address !== undefined && !path.proven;
      const firewall = doubtful ? [`a host firewall on ${name} would look the same, and do no harm`] : [];
      return {
        proof: doubtful ? "suspected" : "proven",
        cause: "pod-network",
        object: { kind: "Node", name },
        message: `From ${from}, ${nodeLabel(cluster, name)} answers, but its pods ${doubtful ? "may" : "do"} not.`,
        evidence: [`${silenceOf(path)}${others}`, ...firewall, ...tunnel.evidence],
        fix: tunnel.fix,
        figure: { kind: "path", from, hops: nodePathHops(cluster, path) },
      };
    });
}

/** Only suspected, since nodes behind one NAT gateway can share an address. Probes that reach the pods of all refute it. */
function sharedTunnels(cluster: ClusterView): Problem[] {
  const network = networkOf(cluster);
  if (!network.known) return [];
  const { name, useInternalIP } = network.value;
  const reached = new Set(surveyOf(cluster).nodes.flatMap((path) => (path.state === "reachable" ? path.name : [])));
  return sharedTunnelAddresses(cluster).flatMap(({ address, nodes }): Problem[] => {
    const names = nodes.map(({ metadata }) => metadata.name);
    if (names.every((each) => reached.has(each))) return [];
    const isInternalIP = nodes.every((node) => internalIPsOf(node).includes(address));
    const instruction = isInternalIP
      ? "give each kubelet --node-ip with an address of its own, and restart the CNI's pods"
      : (useInternalIP ?? "have the CNI use the interface that has each node's InternalIP");
    return [
      {
        proof: "suspected",
        cause: "pod-network",
        object: { kind: "Node", name: names[0] ?? "" },
        message: `${name} sends pod traffic for ${listed(names)} to one address, ${address}, so it cannot reach the pods of each. It has probably picked a NAT interface.`,
        evidence: [
          `InternalIPs: ${listed(nodes.map((node) => `${node.metadata.name} ${internalIPsOf(node)[0] ?? "none"}`))}`,
        ],
        fix: sentence(instruction),
      },
    ];
  });
}

interface SharedAddress {
  readonly address: string;
  readonly nodes: readonly Node[];
}

function tunnelAddressOf(node: Node, network: Network): string | undefined {
  if (network.tunnelAddress) return network.tunnelAddress(node)?.split("/")[0];
  return network.encapsulation && internalIPsOf(node)[0];
}

/** The addresses at which several nodes end their tunnels. A node that has stopped reporting may have lost its address to another. */
function sharedTunnelAddresses(cluster: ClusterView): SharedAddress[] {
  const network = networkOf(cluster);
  if (!network.known) return [];
  const byAddress = new Map<string, Node[]>();
  for (const node of cluster.list(nodes)) {
    const address = tunnelAddressOf(node, network.value);
    if (address && !isSimulated(node) && node.status.conditions[0]?.status !== "Unknown")
      byAddress.set(address, [...(byAddress.get(address) ?? []), node]);
  }
  return [...byAddress].flatMap(([address, sharing]) => (sharing.length > 1 ? { address, nodes: sharing } : []));
}
