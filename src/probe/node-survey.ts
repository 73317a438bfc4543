import type { Objects } from "../kube/feed.ts";
import { isReady, nodes } from "../kube/nodes.ts";
import type { NodePath } from "../snapshot/evidence.ts";
import { addressDial, isAlive, type Outcome, type Vantage } from "./dial.ts";
import type { Vantages } from "./investigate.ts";
import { kubeletOf, openPodsOn, sparePort } from "./places.ts";
import { BRIEF } from "./sighting.ts";

const MOST_PODS = 3;

/** The Ready nodes that have a pod to sample: one from each subnet, as faults follow subnets, then the rest. */
export function* nodesToSurvey(objects: Objects): Generator<void, string[]> {
  const all: { name: string; address: string }[] = [];
  for (const node of objects.list(nodes)) {
    const kubelet = isReady(node) && kubeletOf(node);
    if (kubelet && openPodsOn(objects, kubelet.name, 1).length > 0) all.push(kubelet);
    yield;
  }
  const spread = new Map(all.map(({ name, address }) => [address.replace(/[.:][^.:]*$/, ""), name]));
  return [...new Set([...spread.values(), ...all.map(({ name }) => name)])];
}

/** Whether the node's pods answer. From several apiservers, the worst that any of them finds. */
export async function surveyNode(objects: Objects, name: string, vantages: Vantages): Promise<NodePath> {
  const paths = await Promise.all(vantages.map((vantage) => surveyFrom(objects, name, vantage)));
  const worstFirst = ["dark", "silent", "lit", "unknown"];
  return paths.reduce((worst, path) =>
    worstFirst.indexOf(path.state) < worstFirst.indexOf(worst.state) ? path : worst,
  );
}

async function surveyFrom(objects: Objects, name: string, vantage: Vantage): Promise<NodePath> {
  const sampled = openPodsOn(objects, name, MOST_PODS);
  const kubelet = kubeletOf(objects.get(nodes, name));
  const path = (state: NodePath["state"], podsTried: number): NodePath => ({
    name,
    state,
    podsTried,
    from: vantage.name,
    fromAddress: vantage.address,
  });
  const knock = (address: string, port: number): Promise<Outcome> => vantage.dial(addressDial(address, port, BRIEF));
  if (!sampled[0] || !kubelet) return path("unknown", 0);
  // A port that nothing listens on is refused at once, and no application hears of it.
  const first = await knock(sampled[0].status.podIP, sparePort());
  if (first.result !== "silent") return path(isAlive(first) ? "lit" : "unknown", 1);

  const knocks = sampled.flatMap(({ spec, status }) => {
    const declared = spec.containers.flatMap(({ ports }) => ports).find(({ protocol = "TCP" }) => protocol === "TCP");
    return [...new Set([sparePort(), declared?.containerPort ?? sparePort()])].map((port) => knock(status.podIP, port));
  });
  const [node, answers] = await Promise.all([knock(kubelet.address, kubelet.port), Promise.all(knocks)]);
  if (answers.some(isAlive)) return path("lit", sampled.length);
  if ([node, ...answers].some((outcome) => !isAlive(outcome) && outcome.result !== "silent")) return path("unknown", 0);
  return path(isAlive(node) ? "dark" : "silent", sampled.length);
}
