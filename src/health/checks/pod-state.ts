import { type Backend, serviceBackend } from "../../calls/caller.ts";
import { podsOf } from "../../calls/endpoints.ts";
import { blockerOfOwnPods, freeOwnNamespaceCommand } from "../../calls/own-pods.ts";
import { targetPortOf } from "../../calls/pod-ports.ts";
import { events, lastSeen } from "../../kube/events.ts";
import { candidatesFor } from "../../kube/label-index.ts";
import { keyOf } from "../../kube/metadata.ts";
import { isReady } from "../../kube/nodes.ts";
import type { Pod } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { hasLabels } from "../../kube/selector.ts";
import type { Service } from "../../kube/services.ts";
import { workloads } from "../../kube/workloads.ts";
import { nodes } from "../../network/shared-resources.ts";
import { listed } from "../../util/text/phrases.ts";
import { shellCommand } from "../../util/text/shell.ts";

// Why a Service has no ready pod, from what the kubelet, the scheduler and the controllers have recorded.

export interface Explanation {
  /** Completes "The apiserver cannot call shop/checker:443: …". */
  readonly why: string;
  readonly evidence: readonly string[];
  readonly fix: string;
}

interface PodState {
  /** Completes "pod shop/checker-7d9f …". It leaves out counts and times, so that it stays the same while the fault does. */
  readonly is: string;
  readonly fix: string;
  readonly detail?: string | undefined;
}

type Container = NonNullable<Pod["status"]["containerStatuses"]>[number];

const MAX_DESCRIBED_PODS = 4;

/** Undefined if no pod shows a fault, as while they are starting. */
export function whyNotReady(cluster: ClusterView, service: Service, port: number): Explanation | undefined {
  const lost = whyNodeLost(cluster, podsOf(cluster, service));
  if (lost) return { ...lost, fix: afterOwnNamespace(lost.fix, backendOf(service, port), cluster) };
  const faults = podsOf(cluster, service)
    .filter((pod) => !isReady(pod) && !pod.metadata.deletionTimestamp)
    .sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))
    .slice(0, MAX_DESCRIBED_PODS)
    .flatMap((pod) => {
      const state = stateOf(cluster, pod);
      return state
        ? { ...state, sentence: `${describePod(pod, targetPortOf(cluster, service, port))} ${state.is}` }
        : [];
    });
  const [first, ...others] = faults;
  if (!first) return undefined;
  return {
    why: `no pod is Ready, and ${first.sentence}`,
    evidence: [...(first.detail ? [first.detail] : []), ...others.map(({ sentence }) => sentence)],
    fix: afterOwnNamespace(first.fix, backendOf(service, port), cluster),
  };
}

/** If every one of these pods is on a node that is not Ready. Those that are being evicted from it count too. */
export function whyNodeLost(cluster: ClusterView, all: readonly Pod[]): Explanation | undefined {
  const [pod] = all.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  if (!pod || !all.every((each) => isOnLostNode(cluster, each))) return undefined;
  const names = [...new Set(all.flatMap(({ spec }) => spec.nodeName ?? []))].sort();
  return {
    why: `${names.length > 1 ? `nodes ${listed(names)} are` : `node ${names[0]} is`} lost (NotReady), and no other node runs its pods`,
    evidence: [`pod ${keyOf(pod)} is on a node that is not Ready`],
    fix: fixForLostNode(pod),
  };
}

function isOnLostNode(cluster: ClusterView, { spec: { nodeName } }: Pod): boolean {
  const node = nodeName && cluster.complete(nodes) ? cluster.get(nodes, nodeName) : undefined;
  return node !== undefined && node.status.conditions.length > 0 && !isReady(node);
}

function fixForLostNode({ metadata, spec: { nodeName = "" } }: Pod): string {
  const bringBack = `Bring the node back (\`${shellCommand`kubectl describe node ${nodeName}`}\` says why it is NotReady)`;
  // Nothing would replace a pod that has no controller.
  if (metadata.ownerReferences?.[0]?.kind !== "ReplicaSet" || metadata.deletionTimestamp) return `${bringBack}.`;
  const command = shellCommand`kubectl delete pod -n ${metadata.namespace} ${metadata.name} --wait=false`;
  return `${bringBack}, or delete the pod so that it starts on another: \`${command}\`.`;
}

function backendOf({ metadata: { namespace, name } }: Service, port: number): Backend {
  return serviceBackend({ namespace, name, port });
}

/** Any fix needs a new pod, which a webhook that is down may have to admit. */
export function afterOwnNamespace(fix: string, backend: Backend, cluster: ClusterView): string {
  if (!blockerOfOwnPods(backend, cluster)) return fix;
  return `The webhook would block its own new pod, so first run \`${freeOwnNamespaceCommand(backend.key)}\`. ${fix}`;
}

/** A command on the pod's workload. A StatefulSet's rollout does not get past a pod that is not Ready. */
export function rolloutCommand(verb: "undo" | "restart", { metadata }: Pod): string | undefined {
  const { kind, name = "" } = metadata.ownerReferences?.[0] ?? {};
  const rollout = shellCommand`kubectl rollout ${verb} -n ${metadata.namespace}`;
  // A Deployment names its ReplicaSet with the hash that it labels the pods with.
  const suffix = `-${metadata.labels["pod-template-hash"]}`;
  if (kind === "ReplicaSet" && name.endsWith(suffix))
    return `${rollout} ${shellCommand`deployment/${name.slice(0, -suffix.length)}`}`;
  return kind === "DaemonSet" || (kind === "StatefulSet" && verb === "restart")
    ? `${rollout} ${shellCommand`${kind.toLowerCase()}/${name}`}`
    : undefined;
}

function orRollBack(pod: Pod): string {
  const undo = rolloutCommand("undo", pod);
  return undo ? ` If a rollout began this, go back: \`${undo}\`.` : "";
}

/** For a Service that selects no pod. Undefined if no workload explains that. */
export function whyNoPods(cluster: ClusterView, service: Service, port: number): Explanation | undefined {
  const { namespace } = service.metadata;
  const { selector } = service.spec;
  const owners = workloads
    .filter((resource) => cluster.complete(resource, namespace))
    .flatMap((resource) => candidatesFor(cluster, resource, namespace, selector))
    .filter(({ spec }) => hasLabels(spec.template.metadata.labels, selector));
  const owner = owners.find(({ spec }) => spec.replicas !== 0) ?? owners[0];
  if (!owner) return undefined;
  const { kind, metadata, spec } = owner;
  const named = `${kind} ${keyOf(owner)}`;
  const workload = shellCommand`-n ${namespace} ${kind.toLowerCase()}/${metadata.name}`;
  const backend = backendOf(service, port);
  const blocker = blockerOfOwnPods(backend, cluster)?.webhook?.name;
  if (spec.replicas === 0) {
    const deadlock = blocker ? `, and webhook ${blocker} would block its own new pod (a deadlock)` : "";
    return {
      why: `it selects no pod, because ${named} is scaled to zero${deadlock}`,
      evidence: [],
      fix: afterOwnNamespace(`Scale it up: \`kubectl scale ${workload} --replicas=1\`.`, backend, cluster),
    };
  }
  // A Deployment's pods are created by a ReplicaSet, whose name adds a hash.
  const isCreator = (name: string): boolean =>
    (kind === "Deployment" ? name.replace(/-[^-]+$/, "") : name) === metadata.name;
  const refusal = latestEvent(cluster, "FailedCreate", namespace, isCreator);
  const evidence = refusal ? [`its FailedCreate Event says: ${refusal}`] : [];
  // Events expire, and the guard reads none, but the objects show a deadlock too.
  if (blocker && (!refusal || refusal.startsWith("failed calling webhook"))) {
    return {
      why: `it is in a deadlock, as webhook ${blocker} must admit the pod of ${named} that would serve it`,
      evidence,
      fix: `Its controller retries ever more slowly, so \`kubectl rollout restart ${workload}\` may save minutes after this step. Free the webhook's own namespace: \`${freeOwnNamespaceCommand(backend.key)}\`.`,
    };
  }
  if (!refusal) return undefined;
  const getEvents = shellCommand`kubectl get events -n ${namespace} --field-selector reason=FailedCreate`;
  return {
    why: `it selects no pod, because ${named} cannot create one`,
    evidence,
    fix: `Correct the pod's template, or what refuses it. \`${getEvents}\` shows the whole error.`,
  };
}

/** "pod shop/checker-7d9f (node w1, port 8443)". */
function describePod(pod: Pod, target: number | string): string {
  const declared = pod.spec.containers.flatMap(({ ports }) => ports).find(({ name }) => name === target);
  const node = pod.spec.nodeName ? `node ${pod.spec.nodeName}` : "no node";
  return `pod ${keyOf(pod)} (${node}, port ${declared?.containerPort ?? target})`;
}

function kubectl(verb: "describe pod" | "logs", { metadata }: Pod, flags = ""): string {
  return `\`kubectl ${verb} ${shellCommand`-n ${metadata.namespace} ${metadata.name}`}${flags}\``;
}

function stateOf(cluster: ClusterView, pod: Pod): PodState | undefined {
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status;
  const unready = [...initContainerStatuses, ...containerStatuses].filter(({ ready }) => !ready);
  return (
    placementFault(cluster, pod) ??
    unready.map((container) => containerFault(pod, container)).find(Boolean) ??
    (containerStatuses.some(({ ready, state }) => state.running && !ready)
      ? probeFault(cluster, pod)
      : setupFault(cluster, pod))
  );
}

/** The node comes first: while it is not Ready, the states of its containers are out of date. */
function placementFault(cluster: ClusterView, pod: Pod): PodState | undefined {
  if (isOnLostNode(cluster, pod)) return { is: "is on a node that is not Ready", fix: fixForLostNode(pod) };
  const unscheduled = pod.status.conditions.find(({ type }) => type === "PodScheduled");
  return (
    unscheduled && {
      is: `is unschedulable (${unscheduled.reason ?? "Pending"})`,
      detail: unscheduled.message && `the scheduler says: ${unscheduled.message}`,
      fix: "Give it a node: add capacity, or correct its resource requests, node selector, affinity or tolerations.",
    }
  );
}

function containerFault(pod: Pod, container: Container): PodState | undefined {
  const { reason = "", message = "" } = container.state.waiting ?? {};
  if (/^(ImagePullBackOff|ErrImage\w+|InvalidImageName)$/.test(reason)) {
    return {
      // The kubelet alternates between ErrImagePull and ImagePullBackOff.
      is: `cannot pull its image (${reason === "ErrImagePull" ? "ErrImagePull, then ImagePullBackOff" : reason})`,
      fix: `Correct the name and tag of the image of container ${container.name}, its imagePullSecrets or its imagePullPolicy. ${kubectl("describe pod", pod)} shows the error.${orRollBack(pod)}`,
    };
  }
  if (/^(CreateContainer(Config)?Error|RunContainerError)$/.test(reason)) {
    const fix = `Correct container ${container.name}: ${kubectl("describe pod", pod)} shows the error.${orRollBack(pod)}`;
    return missingObject(pod, message) ?? { is: `cannot start its container (${reason})`, fix };
  }
  return crashFault(pod, container);
}

function crashFault(pod: Pod, { name, state, lastState }: Container): PodState | undefined {
  const ended = state.terminated ?? lastState.terminated;
  // A container that runs again may have recovered, and an init container is meant to end.
  if (state.running || (ended?.exitCode === 0 && pod.status.phase === "Pending")) return undefined;
  if (!ended && state.waiting?.reason !== "CrashLoopBackOff") return undefined;
  const code = ended?.exitCode === undefined ? "" : ` with exit code ${ended.exitCode}`;
  if (ended?.reason === "OOMKilled") {
    return {
      is: `keeps running out of memory (OOMKilled${code})`,
      fix: `Raise the memory limit of container ${name}.${orRollBack(pod)}`,
    };
  }
  return {
    is: `keeps crashing (CrashLoopBackOff${code})`,
    fix: `Read why it crashes with ${kubectl("logs", pod, shellCommand` -c ${name} --previous`)}, and fix that.${orRollBack(pod)}`,
  };
}

function probeFault(cluster: ClusterView, pod: Pod): PodState {
  const ended = pod.status.containerStatuses?.find(({ ready }) => !ready)?.lastState.terminated;
  const restarted = ended ? `, and last ended with exit code ${ended.exitCode} (${ended.reason ?? "Error"})` : "";
  const recorded = eventOfPod(cluster, "Unhealthy", pod);
  return {
    is: `is running, but its readiness probe does not pass${restarted}`,
    detail: recorded && `its Unhealthy Event says: ${recorded}`,
    fix: `If it has only just started, wait. If not, check the probe's port and path with ${kubectl("describe pod", pod)}, and read ${kubectl("logs", pod)}.`,
  };
}

/** A pod whose volumes or network cannot be set up only shows ContainerCreating. Its Events say why. */
function setupFault(cluster: ClusterView, pod: Pod): PodState | undefined {
  if (pod.status.phase !== "Pending") return undefined;
  const missing = missingObject(pod, eventOfPod(cluster, "FailedMount", pod) ?? "");
  if (missing || !eventOfPod(cluster, "FailedCreatePodSandBox", pod)) return missing;
  return {
    is: "cannot get a network (FailedCreatePodSandBox)",
    fix: `Check the CNI's pod on ${pod.spec.nodeName}. ${kubectl("describe pod", pod)} shows the error.`,
  };
}

function missingObject({ metadata: { namespace } }: Pod, message: string): PodState | undefined {
  const [, type, name] = /(secret|configmap) "([^"]+)" not found/.exec(message) ?? [];
  if (!name) return undefined;
  const named = `${type === "secret" ? "Secret" : "ConfigMap"} ${namespace}/${name}`;
  const hint =
    type === "secret" ? " If it holds the serving certificate, find out why its issuer or Job has not made it." : "";
  return { is: `cannot start, because the ${named} is missing`, fix: `Create the ${named}.${hint}` };
}

function eventOfPod(cluster: ClusterView, reason: string, { metadata }: Pod): string | undefined {
  return latestEvent(cluster, reason, metadata.namespace, (name) => name === metadata.name);
}

/** The message of the newest Event with this reason on a wanted object. */
function latestEvent(
  cluster: ClusterView,
  reason: string,
  namespace: string,
  isWanted: (name: string) => boolean,
): string | undefined {
  return cluster
    .find(events, reason)
    .filter(({ metadata, involvedObject }) => metadata.namespace === namespace && isWanted(involvedObject.name))
    .sort((a, b) => lastSeen(b) - lastSeen(a))[0]?.message;
}
