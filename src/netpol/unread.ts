// What may stop a call and is not evaluated. It is only named: nothing of it is interpreted.
import { declaredPorts, type PodLike, type PodPort } from "../calls/pod-ports.ts";
import { calicoGlobalPolicies, calicoPolicies } from "../kube/calico-policies.ts";
import { ciliumClusterwidePolicies, ciliumPolicies } from "../kube/cilium-policies.ts";
import { LINKERD_INBOUND_POLICY, LINKERD_INJECTION } from "../kube/istio.ts";
import { keyOf } from "../kube/metadata.ts";
import { namespaces } from "../kube/pods.ts";
import { type ClusterView, groupOf, type Resource } from "../kube/resource.ts";
import { UNREAD_KINDS } from "../kube/unread-policies.ts";
import { customResourceDefinitions } from "../kube/webhooks.ts";
import { networkOf } from "../network/active-cni.ts";
import { listed } from "../util/text/phrases.ts";
import { isBehindIstio } from "./mesh-mtls.ts";

/** These are evaluated only under a CNI that is known to enforce them. */
const KINDS_OF_CNIS = [...calicoPolicies, ...calicoGlobalPolicies, ciliumPolicies, ciliumClusterwidePolicies];

/** With these values of its annotation, Linkerd refuses nobody. */
const OPEN_TO_ALL = ["all-unauthenticated", "audit"];

function objectsOf(resource: Resource, cluster: ClusterView): string[] {
  const keys = cluster.syncError(resource) ? [] : cluster.list(resource).map(keyOf);
  return keys.length > 0
    ? [`${resource.kind} ${listed(keys.sort())} (${groupOf(resource.apiVersion)}) is not evaluated`]
    : [];
}

function presenceOf(resource: Resource, cluster: ClusterView): string[] {
  const objects = objectsOf(resource, cluster);
  if (objects.length > 0 || cluster.syncError(customResourceDefinitions)) return objects;
  return cluster.get(customResourceDefinitions, resource.id)
    ? [`the cluster serves ${resource.kind} (${groupOf(resource.apiVersion)}), which is not read`]
    : [];
}

/** The network's kinds of policy and its modes, as clauses. They may close a port, or open one. */
export function unreadInNetwork(cluster: ClusterView): string[] {
  const network = networkOf(cluster);
  return [
    ...UNREAD_KINDS.flatMap(({ resource, mesh }) => (mesh ? [] : presenceOf(resource, cluster))),
    ...(network.known ? [] : KINDS_OF_CNIS.flatMap((resource) => objectsOf(resource, cluster))),
    ...(network.known && network.value.cilium?.closesEveryPod
      ? ["Cilium runs with enable-policy: always, which also closes the pods that no policy selects"]
      : []),
  ];
}

/** A template's annotations are not known, so its pods may join. */
function mayBeInLinkerd(pod: PodLike, injection: string | undefined): boolean {
  return (
    !pod.status ||
    "linkerd.io/control-plane-ns" in pod.metadata.labels ||
    declaredPorts(pod).some(({ name }) => name === "linkerd-proxy") ||
    (injection !== undefined && injection !== "disabled")
  );
}

/** The same, and those of the meshes that this pod is in. */
export function unreadOver(cluster: ClusterView, to: PodPort): string[] {
  const { metadata, spec } = to.pod;
  if (spec.hostNetwork) return [];
  const annotations = { ...cluster.get(namespaces, metadata.namespace)?.metadata.annotations, ...metadata.annotations };
  const isIn = { Istio: isBehindIstio(cluster, to), Linkerd: mayBeInLinkerd(to.pod, annotations[LINKERD_INJECTION]) };
  const inbound = annotations[LINKERD_INBOUND_POLICY];
  return [
    ...cluster.derive(unreadInNetwork),
    ...UNREAD_KINDS.flatMap(({ resource, mesh }) => (mesh && isIn[mesh] ? presenceOf(resource, cluster) : [])),
    ...(inbound && !OPEN_TO_ALL.includes(inbound)
      ? [`Linkerd's annotation ${LINKERD_INBOUND_POLICY}: ${inbound} is not evaluated`]
      : []),
  ];
}
