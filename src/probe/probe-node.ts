import { setTimeout as sleep } from "node:timers/promises";
import { PROOF_INTERVAL_MS } from "../evidence/observation.ts";
import { isAlive, type Outcome } from "../evidence/outcome.ts";
import type { NodePath } from "../evidence/probe-results.ts";
import { keyOf } from "../kube/metadata.ts";
import { isReady, type Node } from "../kube/nodes.ts";
import type { ClusterView } from "../kube/resource.ts";
import { networkOf } from "../network/active-cni.ts";
import { nodes } from "../network/shared-resources.ts";
import type { ProbeSource } from "./attempt.ts";
import { kubeletOf, samplePodsOn, unusedPort } from "./endpoint.ts";
import type { ProbeSources } from "./probe-backend.ts";
import { tryAddress } from "./probe-from.ts";
import { serviceCallReaches } from "./service-calls.ts";

const MAX_PODS = 3;

/** A node's own address on the pod network, which is tried when it has no pod to sample. */
export interface OwnAddress {
  readonly address: string;
  /** The node may not have it, so only an answer means anything. */
  readonly guessed: boolean;
}
export type FindOwnAddress = (cluster: ClusterView, node: Node) => OwnAddress | undefined;

/** The address that the CNI has given the node. */
export const declaredAddressOf: FindOwnAddress = (cluster, node) => {
  const network = networkOf(cluster);
  const address = network.known ? network.value.podNetworkAddress?.(node) : undefined;
  return address ? { address, guessed: false } : undefined;
};

/** The Ready nodes that have something to sample: first one from each subnet, as firewalls work by subnet, then the rest. */
export function* nodesToProbe(cluster: ClusterView, ownAddressOf = declaredAddressOf): Generator<void, string[]> {
  const all: { name: string; address: string }[] = [];
  for (const node of cluster.list(nodes)) {
    const kubelet = isReady(node) && kubeletOf(node);
    if (kubelet && (samplePodsOn(cluster, kubelet.name, 1).length > 0 || ownAddressOf(cluster, node)))
      all.push(kubelet);
    yield;
  }
  const onePerSubnet = new Map(all.map(({ name, address }) => [address.replace(/[.:][^.:]*$/, ""), name]));
  return [...new Set([...onePerSubnet.values(), ...all.map(({ name }) => name)])];
}

/** Whether the node's pods answer. From several apiservers, the worst that any of them finds, which is proven if all do. */
export async function probeNode(
  cluster: ClusterView,
  name: string,
  sources: ProbeSources,
  ownAddressOf = declaredAddressOf,
): Promise<NodePath> {
  const paths = await Promise.all(sources.map((source) => probeNodeFrom(cluster, name, source, ownAddressOf)));
  const worstFirst = ["pods-unreachable", "node-unreachable", "reachable", "unknown"];
  const worst = paths.reduce((a, b) => (worstFirst.indexOf(b.state) < worstFirst.indexOf(a.state) ? b : a));
  const unanimous = sources.every(({ conclusive }) => conclusive) && paths.every(({ state }) => state === worst.state);
  return unanimous && (worst.state === "reachable" || worst.state === "pods-unreachable")
    ? { ...worst, proven: true }
    : worst;
}

async function probeNodeFrom(
  cluster: ClusterView,
  name: string,
  source: ProbeSource,
  ownAddressOf: FindOwnAddress,
): Promise<NodePath> {
  const node = cluster.get(nodes, name);
  const kubelet = kubeletOf(node);
  const sampled = samplePodsOn(cluster, name, MAX_PODS);
  const own = node && sampled.length === 0 ? ownAddressOf(cluster, node) : undefined;
  const path = { name, from: source.name, fromAddress: source.address, address: own?.address };
  // A pod refuses a port that nothing listens on at once, and no application sees the connection. A node's own address
  // is tried on the kubelet's port, which its firewall is most likely to have open.
  const targets = own && kubelet ? [{ address: own.address, port: kubelet.port }] : sampled.flatMap(portsToTry);
  if (!targets[0] || !kubelet) return { ...path, state: "unknown", podsTried: 0 };
  const first = await tryAddress(source, targets[0].address, targets[0].port);
  if (isAlive(first)) return { ...path, state: "reachable", podsTried: Math.min(sampled.length, 1) };
  if (first.result !== "silent" || own?.guessed) return { ...path, state: "unknown", podsTried: 0 };

  await sleep(Math.max(0, first.began + PROOF_INTERVAL_MS - performance.now()));
  const [host, answers, called, misleading] = await Promise.all([
    tryAddress(source, kubelet.address, kubelet.port),
    Promise.all(targets.map(({ address, port }) => tryAddress(source, address, port))),
    serviceCallReaches(cluster, name, source),
    own && ownAddressesMislead(cluster, source),
  ]);
  if (called) return { ...path, state: "reachable", podsTried: sampled.length };
  const state = misleading ? "unknown" : stateFrom(host, answers);
  return { ...path, state, podsTried: state === "unknown" ? 0 : sampled.length };
}

/** `host` is the outcome at the node's InternalIP, and `answers` are those on its pod network. */
function stateFrom(host: Outcome, answers: readonly Outcome[]): NodePath["state"] {
  if (answers.some(isAlive)) return "reachable";
  if ([host, ...answers].some((outcome) => !isAlive(outcome) && outcome.result !== "silent")) return "unknown";
  return isAlive(host) ? "pods-unreachable" : "node-unreachable";
}

function portsToTry({ spec, status }: ReturnType<typeof samplePodsOn>[number]): { address: string; port: number }[] {
  const declared = spec.containers.flatMap(({ ports }) => ports).find(({ protocol = "TCP" }) => protocol === "TCP");
  const ports = new Set([unusedPort(), declared?.containerPort ?? unusedPort()]);
  return [...ports].map((port) => ({ address: status.podIP, port }));
}

/** Whether another node is silent at its own address although its pod answers, as a firewall on the hosts can cause. */
async function ownAddressesMislead(cluster: ClusterView, source: ProbeSource): Promise<boolean> {
  for (const node of cluster.list(nodes)) {
    const [kubelet, own] = [kubeletOf(node), declaredAddressOf(cluster, node)];
    const [pod] = own && keyOf(node) !== source.name ? samplePodsOn(cluster, keyOf(node), 1) : [];
    if (!kubelet || !own || !pod) continue;
    const [atPod, atNode] = await Promise.all([
      tryAddress(source, pod.status.podIP, unusedPort()),
      tryAddress(source, own.address, kubelet.port),
    ]);
    return isAlive(atPod) && !isAlive(atNode);
  }
  return false;
}
