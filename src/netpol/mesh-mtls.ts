import type { PodLike, PodPort } from "../calls/pod-ports.ts";
import { ISTIO_ANNOTATIONS, type PeerAuthentication, peerAuthentications } from "../kube/istio.ts";
import { keyOf, timeOf } from "../kube/metadata.ts";
import { namespaces } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { hasLabels } from "../kube/selector.ts";
import { type Fact, known, unknown } from "../util/fact.ts";

/** Istio's default, and that of AKS' add-on. A mesh-wide policy in another root namespace is not seen. */
const ROOT_NAMESPACES = ["istio-system", "aks-istio-system"];

/** The PeerAuthentication that makes Istio refuse all but the mesh's mutual TLS on this port of the pod, if one does. */
export function strictPolicyOver(cluster: ClusterView, to: PodPort): Fact<PeerAuthentication | undefined> {
  if (!isBehindIstio(cluster, to)) return known(undefined);
  const syncError = cluster.syncError(peerAuthentications);
  if (syncError) return unknown(syncError);
  const { namespace, labels } = to.pod.metadata;
  const own = oldestFirst(cluster, namespace);
  // Istio ignores a policy with a selector in its root namespace, even for that namespace's own pods.
  const ofWorkload = (ROOT_NAMESPACES.includes(namespace) ? [] : own).find(
    (policy) => hasSelector(policy) && hasLabels(labels, policy.spec.selector.matchLabels),
  );
  const wider = [own, ...ROOT_NAMESPACES.map((root) => oldestFirst(cluster, root))].map((policies) =>
    policies.find((policy) => !hasSelector(policy)),
  );
  // The narrowest setting wins. One that is unset inherits from the next.
  const settings = [
    { policy: ofWorkload, mode: ofWorkload?.spec.portLevelMtls[to.port]?.mode },
    ...[ofWorkload, ...wider].map((policy) => ({ policy, mode: policy?.spec.mtls.mode })),
  ];
  const { policy, mode } = settings.find((setting) => setting.mode && setting.mode !== "UNSET") ?? {};
  if (!policy || mode !== "STRICT") return known(undefined);
  if (!willJoinMesh(to.pod, cluster)) return known(policy);
  return unknown(
    `PeerAuthentication ${keyOf(policy)} sets STRICT for the pods that ${keyOf(to.pod)} will have, ` +
      `so calls fail unless its template keeps port ${to.port} out of the mesh`,
  );
}

/** Whether Istio takes the calls to this port, or will once the pod is made. */
export function isBehindIstio(cluster: ClusterView, to: PodPort): boolean {
  return willJoinMesh(to.pod, cluster) || isIntercepted(to);
}

/** Whether labels ask Istio to take a pod that is yet to be made. Its annotations, which may exempt a port, are not known. */
function willJoinMesh({ metadata, spec, status }: PodLike, cluster: ClusterView): boolean {
  if (status || spec.hostNetwork) return false;
  const labels = { ...cluster.get(namespaces, metadata.namespace)?.metadata.labels, ...metadata.labels };
  if (labels["istio.io/dataplane-mode"] === "ambient") return true;
  const [ofNamespace, ofPod] = [labels["istio-injection"], labels["sidecar.istio.io/inject"]];
  if (ofNamespace === "disabled" || ofPod === "false") return false;
  return ofNamespace === "enabled" || ofPod === "true" || "istio.io/rev" in labels;
}

function isIntercepted({ pod, port }: PodPort): boolean {
  const { annotations = {} } = pod.metadata;
  if (annotations[ISTIO_ANNOTATIONS.ambient] === "enabled") return true;
  if (!(ISTIO_ANNOTATIONS.sidecar in annotations) || annotations[ISTIO_ANNOTATIONS.interception] === "NONE")
    return false;
  const lists = (ports: string): boolean => ports.split(",").some((each) => ["*", String(port)].includes(each.trim()));
  return (
    lists(annotations[ISTIO_ANNOTATIONS.includedPorts] ?? "*") &&
    !lists(annotations[ISTIO_ANNOTATIONS.excludedPorts] ?? "")
  );
}

function hasSelector({ spec }: PeerAuthentication): boolean {
  return Object.keys(spec.selector.matchLabels).length > 0;
}

/** Of several policies with the same scope, Istio uses the oldest. One in a file is yet to be created. */
function oldestFirst(cluster: ClusterView, namespace: string): PeerAuthentication[] {
  const created = ({ metadata }: PeerAuthentication): number => timeOf(metadata.creationTimestamp) ?? Number.MAX_VALUE;
  return cluster.find(peerAuthentications, namespace).toSorted((a, b) => created(a) - created(b));
}
