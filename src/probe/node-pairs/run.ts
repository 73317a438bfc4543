import { setTimeout as sleep } from "node:timers/promises";
import { hasStatus } from "../../client/api.ts";
import { NODE_PAIRS, type NodePairPath, nodePairResults } from "../../evidence/node-pair-results.ts";
import type { Cache } from "../../kube/cache/cache.ts";
import { pods } from "../../kube/pods.ts";
import { policiesOver } from "../../netpol/network-policy.ts";
import type { Unknown } from "../../util/fact.ts";
import { messageOf, oneLine } from "../../util/text/printable.ts";
import { containerName, NODE_PAIRS_NAMESPACE, sourcePod, type Target, targetPod } from "./manifests.ts";
import { outcomeOf, startFailureOf, type Trial } from "./outcome.ts";
import type { NodePairPod, NodePairPods } from "./pods.ts";
import { type NodePairNode, sampleNodes } from "./sample.ts";

const SUBJECT = "pod traffic between nodes";
const STAGE_TIMEOUT_MS = 90_000;
const POLL_INTERVAL_MS = 1000;
/** A kubelet reports 25 Events for a pod and then drops most. Starting one container takes three. */
const MAX_TARGETS_PER_POD = 3;

export interface NodePairOptions {
  readonly signal: AbortSignal;
  onProgress(text: string): void;
}

interface Run extends NodePairOptions {
  readonly nodePairPods: NodePairPods;
  readonly images: ReadonlyMap<string, string>;
  readonly unknown: Unknown[];
}

/** Tests pod traffic between nodes, stores the result in the cache, and returns what it could not test. The caller removes the pods. */
export async function probeNodePairs(
  cache: Cache,
  nodePairPods: NodePairPods,
  options: NodePairOptions,
): Promise<Unknown[]> {
  const { nodes, note } = sampleNodes(cache);
  const untested = (reason: string): Unknown[] => [{ subject: SUBJECT, reason }];
  if (nodes.length < 2) return untested("fewer than two Ready nodes are known");
  if (policiesOver(cache, pods.read(targetPod("", ""))).length > 0) {
    return untested(`a NetworkPolicy in ${NODE_PAIRS_NAMESPACE} would isolate the test's pods`);
  }
  try {
    await nodePairPods.removeAll();
    const images = await pauseImages(nodePairPods, nodes);
    if (images.size === 0) return untested("no node reports a pause image, and this test pulls none");
    const run: Run = { ...options, nodePairPods, images, unknown: [] };
    const targets = await startTargets(run, nodes);
    const paths = await awaitOutcomes(run, await startSources(run, targets));
    cache.put(nodePairResults, { metadata: { name: NODE_PAIRS }, nodes: nodes.map(({ name }) => name), note, paths });
    return run.unknown;
  } catch (error) {
    return untested(explain(error));
  }
}

function explain(error: unknown): string {
  const message = oneLine(messageOf(error), 300);
  if (!hasStatus(error, 403)) return message;
  if (message.includes("PodSecurity")) {
    const label = `kubectl label --overwrite namespace ${NODE_PAIRS_NAMESPACE} pod-security.kubernetes.io/enforce=privileged`;
    return `Pod Security forbids the test's pods, which need hostNetwork and probes with a host; allow them with: ${label}`;
  }
  const needed = `to get nodes, to create, list and delete pods in ${NODE_PAIRS_NAMESPACE}, and to list events there`;
  return /cannot \w+ resource/.test(message) ? `it needs permission ${needed}` : message;
}

/** A node reports only its 50 largest images. One that names no pause image very likely has that of the others. */
async function pauseImages(nodePairPods: NodePairPods, nodes: readonly NodePairNode[]): Promise<Map<string, string>> {
  const reported = await Promise.all(nodes.map(({ name }) => nodePairPods.pauseImageOf(name)));
  const usual = reported.find(Boolean);
  return new Map(usual ? nodes.map(({ name }, index) => [name, reported[index] ?? usual]) : []);
}

function create({ nodePairPods, signal }: Run, pod: object): Promise<string> {
  signal.throwIfAborted();
  return nodePairPods.create(pod);
}

/** Reads until `isSettled` holds or the stage's time is up, and returns the last reading. */
async function poll<T>({ signal }: Run, read: () => Promise<T>, isSettled: (reading: T) => boolean): Promise<T> {
  for (const deadline = performance.now() + STAGE_TIMEOUT_MS; ; ) {
    await sleep(POLL_INTERVAL_MS, undefined, { signal });
    const reading = await read();
    if (isSettled(reading) || performance.now() > deadline) return reading;
  }
}

async function startTargets(run: Run, nodes: readonly NodePairNode[]): Promise<Target[]> {
  run.onProgress(`mesh: starting a pod on each of ${nodes.length} nodes`);
  const names = await Promise.all(nodes.map(({ name }) => create(run, targetPod(name, run.images.get(name) ?? ""))));
  const addressOf = (pod: NodePairPod | undefined) => (pod?.status.phase === "Running" ? pod.status.podIP : undefined);
  const listed = await poll(
    run,
    () => run.nodePairPods.list(),
    (all) => names.map((name) => all.get(name)).every((pod) => !pod || addressOf(pod) || startFailureOf(pod)),
  );
  return nodes.flatMap((node, index) => {
    const pod = listed.get(names[index] ?? "");
    const podIP = addressOf(pod);
    if (podIP) return [{ ...node, podIP }];
    const reason = (pod && startFailureOf(pod)) ?? "its test pod did not start in time";
    run.unknown.push({ subject: `pod traffic to and from ${node.name}`, reason });
    return [];
  });
}

async function startSources(run: Run, targets: readonly Target[]): Promise<Trial[]> {
  const startSource = async (from: string, group: readonly Target[]): Promise<Trial[]> => {
    const pod = await create(run, sourcePod(from, run.images.get(from) ?? "", group));
    return group.map((target, index) => ({ from, target, pod, container: containerName(index) }));
  };
  const started = targets.flatMap(({ name }) => {
    const others = targets.filter((other) => other.name !== name);
    return Array.from({ length: Math.ceil(others.length / MAX_TARGETS_PER_POD) }, () =>
      startSource(name, others.splice(0, MAX_TARGETS_PER_POD)),
    );
  });
  return (await Promise.all(started)).flat();
}

async function awaitOutcomes(run: Run, trials: readonly Trial[]): Promise<NodePairPath[]> {
  const read = async () => {
    const [listed, events] = await Promise.all([run.nodePairPods.list(), run.nodePairPods.probeEvents()]);
    const outcomes = trials.map((trial) => outcomeOf(trial, listed, events));
    run.onProgress(`mesh: ${outcomes.filter(Boolean).length} of ${trials.length} paths tested`);
    return outcomes;
  };
  const outcomes = await poll(run, read, (all) => all.every(Boolean));
  for (const { from, target } of trials.filter((_, index) => !outcomes[index])) {
    run.unknown.push({
      subject: `pod traffic from ${from} to ${target.name}`,
      reason: "the kubelet gave no result in time",
    });
  }
  return outcomes.filter((outcome) => outcome !== undefined);
}
