import { podsOf, workloadsOf } from "../../calls/endpoints.ts";
import { type PodLike, podFromTemplate, portNamed } from "../../calls/pod-ports.ts";
import { type NodePath, surveyOf } from "../../evidence/probe-results.ts";
import { keyOf } from "../../kube/metadata.ts";
import type { ClusterView } from "../../kube/resource.ts";
import type { Service, ServicePort } from "../../kube/services.ts";
import type { Workload } from "../../kube/workloads.ts";
import { nodes } from "../../network/shared-resources.ts";
import { type FilteredPort, filteredPortsOf } from "./filtered-ports.ts";
import { mayRunOn } from "./scheduling.ts";

/** What is proven of the nodes on which a backend's pods run, or may come to run. */
export interface Prediction {
  readonly workloads: readonly Workload[];
  /** Those nodes' names. There is at least one. */
  readonly nodes: readonly string[];
  /** Those of them on which the apiserver would not reach its pods. */
  readonly unreachable: readonly NodePath[];
  /** Where, among them, its target port is filtered for another backend. */
  readonly filtered: readonly FilteredPort[];
  /** Both are false if the nodes differ, or if nothing is known of one. */
  readonly allUnreachable: boolean;
  readonly allReachable: boolean;
}

/** A node that a pod may run on, and how it would be called there. */
interface Placement {
  readonly node: string;
  readonly hostNetwork: boolean;
  readonly port: number | undefined;
  /** A pod is there now. If not, a template allows one there. */
  readonly exists: boolean;
}

/**
 * Undefined if the Service selects no workload, or nothing is known of any node. `now` is called only if a failure may
 * have expired, since a gate entry that reads the time is judged again every second.
 */
export function predict(
  cluster: ClusterView,
  service: Service,
  port: ServicePort,
  now: () => number,
): Prediction | undefined {
  const paths = cluster.derive(usablePaths);
  const workloads = paths.size > 0 ? workloadsOf(cluster, service) : [];
  const placements = workloads.length > 0 ? placementsOf(cluster, service, port, workloads) : [];
  if (placements.length === 0) return undefined;

  const fresh = placements.flatMap((placement) => {
    const path = paths.get(placement.node);
    return path && (path.until === undefined || now() <= path.until) ? { ...placement, path } : [];
  });
  // A node whose pods are unreachable still answers at its own address.
  const fails = ({ path, hostNetwork }: (typeof fresh)[number]): boolean =>
    path.state === "pods-unreachable" && !hostNetwork;
  const failing = fresh.filter(fails);
  const answering = fresh.filter((placement) => !fails(placement));
  const filtered = filteredPortsOf(cluster).filter((filter) => answering.some((each) => isSamePlace(filter, each)));
  const allUnreachable = failing.length === placements.length;
  // A pod that fails where no template would put one is probably being replaced, as by a change to hostNetwork.
  const atRisk = failing.filter(({ exists }) => allUnreachable || !exists);
  return {
    workloads,
    nodes: [...new Set(placements.map(({ node }) => node))],
    unreachable: [...new Set(atRisk.map(({ path }) => path))].sort((a, b) => a.name.localeCompare(b.name)),
    filtered,
    allUnreachable,
    allReachable: answering.length === placements.length && filtered.length === 0,
  };
}

/** Whether anything is known of any node, without which there is nothing to predict from. */
export function canPredict(cluster: ClusterView): boolean {
  return cluster.derive(usablePaths).size > 0;
}

/** What is proven, and also silence at a node's own address, which is worth a warning even where it is no proof. */
function usablePaths(cluster: ClusterView): Map<string, NodePath> {
  const usable = surveyOf(cluster).nodes.filter(
    ({ proven, state, address }) => proven || (state === "pods-unreachable" && address),
  );
  return new Map(usable.map((path) => [path.name, path]));
}

/** Pods that exist count too: the Service may select some that belong to no workload, or to an earlier template. */
function placementsOf(
  cluster: ClusterView,
  service: Service,
  { port, targetPort = port }: ServicePort,
  workloads: readonly Workload[],
): Placement[] {
  const place = (node: string, pod: PodLike): Placement => ({
    node,
    hostNetwork: pod.spec.hostNetwork === true,
    exists: pod.status !== undefined,
    port: typeof targetPort === "number" ? targetPort : portNamed(pod, targetPort),
  });
  const possible = workloads.flatMap((workload) =>
    cluster
      .list(nodes)
      .filter((node) => mayRunOn(workload, node))
      .map((node) => place(keyOf(node), podFromTemplate(workload))),
  );
  const running = podsOf(cluster, service).flatMap((pod) =>
    pod.spec.nodeName && !pod.metadata.deletionTimestamp ? place(pod.spec.nodeName, pod) : [],
  );
  return [...possible, ...running];
}

function isSamePlace(filter: FilteredPort, { node, port, hostNetwork }: Placement): boolean {
  return filter.node === node && filter.port === port && filter.hostNetwork === hostNetwork;
}
