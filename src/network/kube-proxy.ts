import { candidatesFor } from "../kube/label-index.ts";
import { hasEnded, pods } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { hasLabels, type Labels } from "../kube/selector.ts";
import { platformOf } from "./platforms/index.ts";
import { daemonSets } from "./shared-resources.ts";

const NAMESPACE = "kube-system";

/** Static pods have the first label, and the pods of a DaemonSet the second. */
const POD_LABELS: readonly Labels[] = [{ component: "kube-proxy" }, { "k8s-app": "kube-proxy" }];

function hasPod(cluster: ClusterView): boolean {
  // Few clusters show it only here, so no denial waits for the pods to be read.
  if (cluster.syncError(pods)) return false;
  return POD_LABELS.some((labels) =>
    candidatesFor(cluster, pods, NAMESPACE, labels).some(
      (pod) => hasLabels(pod.metadata.labels, labels) && pod.spec.hostNetwork && !hasEnded(pod),
    ),
  );
}

/** Whether kube-proxy runs on the hosts: as a DaemonSet, as static pods, or as a part of the platform. */
export function runsKubeProxy(cluster: ClusterView): boolean {
  const daemonSet = cluster.get(daemonSets, `${NAMESPACE}/kube-proxy`);
  if (daemonSet && daemonSet.status.desiredNumberScheduled !== 0) return true;
  return platformOf(cluster)?.startsKubeProxy === true || hasPod(cluster);
}
