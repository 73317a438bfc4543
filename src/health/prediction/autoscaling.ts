import { autoscalerStatuses } from "../../kube/config-maps.ts";
import { keyOf } from "../../kube/metadata.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { workloads } from "../../kube/workloads.ts";
import { nodes } from "../../network/shared-resources.ts";

const AUTOSCALER_NAME = /cluster-autoscaler|karpenter/;
const AUTOSCALED_NODE_LABEL = /^karpenter\.sh\//;

/** The object which shows that the cluster may add nodes by itself, if there is one. */
export function autoscalerOf(cluster: ClusterView): string | undefined {
  return cluster.derive(findAutoscaler);
}

function findAutoscaler(cluster: ClusterView): string | undefined {
  const [status] = cluster.list(autoscalerStatuses);
  if (status) return `ConfigMap ${keyOf(status)}`;
  const workload = workloads
    .flatMap((resource) => cluster.list(resource))
    .find(({ metadata, spec }) => AUTOSCALER_NAME.test(metadata.name) && spec.replicas !== 0);
  if (workload) return `${workload.kind} ${keyOf(workload)}`;
  const node = cluster
    .list(nodes)
    .find(({ metadata }) => Object.keys(metadata.labels).some((key) => AUTOSCALED_NODE_LABEL.test(key)));
  return node && `Karpenter's labels on node ${keyOf(node)}`;
}
