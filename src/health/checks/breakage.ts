// The faults that only the difference between two states shows: a port that the pods had, or a policy that let calls in.

import { serviceBackend } from "../../calls/caller.ts";
import { egressOf } from "../../calls/egress.ts";
import { podsOf, workloadsChangedSince } from "../../calls/endpoints.ts";
import {
  atTargetPort,
  declares,
  type PodLike,
  type PodPort,
  podFromTemplate,
  targetPortOf,
} from "../../calls/pod-ports.ts";
import { forWording } from "../../kube/cache/views.ts";
import { isReady } from "../../kube/nodes.ts";
import { pods } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { describeLabels } from "../../kube/selector.ts";
import { type ServiceReference, serviceKey } from "../../kube/service-reference.ts";
import { hasSelector, type Service, services } from "../../kube/services.ts";
import { daemonSetTemplates } from "../../kube/workloads.ts";
import {
  type Dropped,
  droppedCalls,
  isOpenToAll,
  knownNetwork,
  type PolicedCall,
} from "../../netpol/network-policy.ts";
import { unreadInNetwork, unreadOver } from "../../netpol/unread.ts";
import { nodes } from "../../network/shared-resources.ts";
import type { BackendFacts } from "../facts.ts";
import type { Fault } from "../fault.ts";
import { mayRunOn } from "../prediction/scheduling.ts";
import { describeDropped, policiesInFrontOf } from "./policy-faults.ts";
import { describeDeclared } from "./port-faults.ts";

export interface ClusterChange {
  readonly before: ClusterView;
  readonly after: ClusterView;
}

type Breakage = Pick<Fault, "proof" | "cause" | "evidence" | "fix" | "command"> & { readonly why: string };

type CouldNotCheck = BackendFacts["couldNotCheck"];

/** Only suspected: someone may mean to keep the endpoints by hand. */
const SELECTOR_REMOVED: Breakage = {
  proof: "suspected",
  cause: "no-endpoints",
  why: "with no selector, the Service's endpoints no longer follow its pods",
  evidence: ["calls fail once those pods are replaced"],
  fix: "Keep the selector, unless something else will keep the Service's EndpointSlices up to date.",
};

export function breakageOf(
  target: ServiceReference,
  change: ClusterChange,
  couldNotCheck: CouldNotCheck,
): Breakage | undefined {
  const { before, after } = change;
  const [old, service] = [before, after].map((cluster) => cluster.get(services, serviceKey(target)));
  if (!old || !service) return undefined;
  const working = old.spec.type === "ExternalName" ? [] : workingPods(before, old, target);
  if (working.length === 0) return undefined;
  if (service.spec.type === "ExternalName") return madeExternal(service, after);
  if (!service.spec.ports.some(({ port }) => port === target.port)) return undefined;
  if (!hasSelector(service)) return SELECTOR_REMOVED;

  const templates = workloadsChangedSince(before, after, service).map(podFromTemplate);
  const selected = [...podsOf(after, service).filter(isReady), ...templates];
  const targetPort = targetPortOf(after, service, target.port);
  const called = atTargetPort(selected, targetPort);
  const [first] = selected;
  if (!first) return noReadyPod(after, service);
  if (!called.some((to) => mayListen(to, working))) return portUnserved(first, targetPort, working);
  return newlyDropped(target, { service, working, called }, change, couldNotCheck);
}

/** The Ready pods that take the calls now. */
function workingPods(cluster: ClusterView, service: Service, target: ServiceReference): PodPort[] {
  if (!service.spec.ports.some(({ port }) => port === target.port)) return [];
  return atTargetPort(podsOf(cluster, service).filter(isReady), targetPortOf(cluster, service, target.port));
}

/** A pod need not declare its port, so one that stays as it was counts unless the pods used to declare it. */
function mayListen({ pod, port }: PodPort, working: readonly PodPort[]): boolean {
  return declares(pod, port) || working.some((was) => was.port === port && !declares(was.pod, port));
}

/** An apiserver that connects to ClusterIPs does follow an ExternalName, so the outside host may take the calls. */
function madeExternal(service: Service, cluster: ClusterView): Breakage {
  const { toEndpoints, visible } = egressOf(cluster);
  return {
    proof: toEndpoints && visible ? "proven" : "suspected",
    cause: "service-type",
    why: "as an ExternalName, the Service no longer leads to its pods",
    evidence: [
      toEndpoints
        ? "this apiserver connects to endpoints, and an ExternalName has none"
        : `calls work only if the apiserver's host can resolve and reach ${service.spec.externalName}`,
    ],
    fix: "Keep the Service's type. To move the server out of the cluster, name its host in clientConfig.url first.",
  };
}

function noReadyPod(cluster: ClusterView, service: Service): Breakage {
  const isStarting = podsOf(cluster, service).length > 0;
  return {
    proof: isStarting || !cluster.complete(pods, service.metadata.namespace) ? "suspected" : "proven",
    cause: "no-endpoints",
    why: `the selector ${describeLabels(service.spec.selector)} matches no ${isStarting ? "Ready " : ""}pod`,
    evidence: [],
    fix: "Correct the selector. If it is for new pods, start them first, and change the Service once they are Ready.",
  };
}

function portUnserved(pod: PodLike, targetPort: number | string, working: readonly PodPort[]): Breakage {
  const isNamed = typeof targetPort === "string";
  return {
    proof: isNamed ? "proven" : "suspected",
    cause: isNamed ? "no-endpoints" : "connection-refused",
    why: `no pod that it selects has the targetPort ${targetPort}`,
    evidence: [describeDeclared(pod), `calls go to port ${working[0]?.port} now`],
    fix: "Keep the selector and the targetPort on the pods and the port of the webhook's server. If the server moves, roll it out first.",
  };
}

function newlyDropped(
  target: ServiceReference,
  { service, working, called }: { service: Service } & Readonly<Record<"working" | "called", readonly PodPort[]>>,
  { before, after }: ClusterChange,
  couldNotCheck: CouldNotCheck,
): Breakage | undefined {
  const subject = policiesInFrontOf(serviceBackend(target));
  const dropped = droppedCalls(after, called);
  const unread = [...new Set(called.flatMap((to) => forWording(after, () => unreadOver(after, to))))];
  for (const reason of dropped.known ? unread : [dropped.reason, ...unread]) couldNotCheck({ subject, reason });
  if (!dropped.known || !dropped.value) return undefined;
  const was = droppedCalls(before, working);
  if (was.known && was.value && (was.value.all || !dropped.value.all)) return undefined;
  const { why, evidence, ...advice } = describeDropped(dropped.value, { cluster: after, service, target, called });
  const doubts = [...doubtsAbout(dropped.value, after), ...(was.known ? [] : [`before this write, ${was.reason}`])];
  return {
    proof: doubts.length === 0 ? "proven" : "suspected",
    cause: "network-policy",
    why,
    evidence: [...evidence, ...doubts],
    ...advice,
  };
}

/** Objects prove a breakage only if an enforcer runs on the pod's node, calls come from another, and no source is admitted. */
function doubtsAbout({ all, enforced, calls }: Dropped, cluster: ClusterView): string[] {
  const isRemote = ({ from, pod: { spec } }: PolicedCall): boolean =>
    from.kind !== "any" && spec.nodeName !== undefined && from.node !== spec.nodeName;
  const hasEnforcer = enforced && calls.every(({ pod }) => hasAgentsBeside(pod, cluster));
  return [
    ...(all ? [] : ["some calls would still pass"]),
    ...(hasEnforcer ? [] : ["it is not known whether the CNI enforces policies on the pod's node"]),
    ...(calls.every(isRemote) ? [] : ["calls may come from the pod's own node"]),
    ...(calls.every((to) => isOpenToAll(cluster, to) === false)
      ? []
      : ["the port is open to some sources, and only a probe shows which one the pod sees"]),
    ...cluster.derive(unreadInNetwork),
  ];
}

/** False if the pod's node is missing among the known ones, or the CNI's DaemonSet leaves it out. */
function hasAgentsBeside({ spec }: PodLike, cluster: ClusterView): boolean {
  const node = cluster.get(nodes, spec.nodeName ?? "");
  if (!node) return cluster.list(nodes).length === 0;
  const agents = (knownNetwork(cluster)?.agents ?? []).flatMap(
    ({ namespace, name }) => cluster.get(daemonSetTemplates, `${namespace}/${name}`) ?? [],
  );
  return agents.length === 0 || agents.some((agent) => mayRunOn(agent, node));
}
