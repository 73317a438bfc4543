import { internalIPsOf } from "../kube/nodes.ts";
import type { ClusterView } from "../kube/resource.ts";
import { nodes } from "../network/shared-resources.ts";
import type { NodePath } from "./probe-results.ts";

/** "node w2 192.168.29.20". */
export function nodeLabel(cluster: ClusterView, name: string): string {
  const node = cluster.get(nodes, name);
  return ["node", name, ...(node ? internalIPsOf(node).slice(0, 1) : [])].join(" ");
}

/** The evidence that a node's pods are unreachable. */
export function silenceOf({ name, podsTried, address }: NodePath): string {
  return address
    ? `${name} has no pod to try, and does not answer at ${address}, its own address on the pod network`
    : `no pod on ${name} answers (0 of ${podsTried})`;
}

/** The path to a node's pods, for a figure: first the node, then its pods. */
export function nodePathHops(cluster: ClusterView, { name, state }: NodePath): Hop[] {
  return [
    { label: nodeLabel(cluster, name), passed: state !== "node-unreachable" },
    { label: "its pods", passed: state === "reachable" },
  ];
}

/** One step on the path of a call: "node w2 192.168.29.20". */
export interface Hop {
  readonly label: string;
  readonly passed: boolean;
}
