import { workloadNameOf } from "../../calls/pod-ports.ts";
import { isReady } from "../../kube/nodes.ts";
import type { Pod } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { type Workload, workloads } from "../../kube/workloads.ts";

/** Ready, and not shutting down. */
export function isHealthy(pod: Pod): boolean {
  return isReady(pod) && !pod.metadata.deletionTimestamp;
}

/** The kind of the pod's controller. A ReplicaSet is taken to be a Deployment's. */
export function ownerKindOf({ metadata }: Pod): string | undefined {
  const kind = metadata.ownerReferences?.[0]?.kind;
  return kind === "ReplicaSet" ? "Deployment" : kind;
}

export function workloadOf(pod: Pod, cluster: ClusterView): Workload | undefined {
  const resource = workloads.find(({ kind }) => kind === ownerKindOf(pod));
  return resource && cluster.get(resource, `${pod.metadata.namespace}/${workloadNameOf(pod)}`);
}
