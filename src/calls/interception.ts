import { namespaces, pods } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { type LabelSelector, type Labels, selects, selectsAll } from "../kube/selector.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { hasSelector, services } from "../kube/services.ts";
import type { Webhook } from "../kube/webhooks.ts";
import { workloadNamed } from "../kube/workloads.ts";
import { networkOf } from "../network/active-cni.ts";
import { platformOf } from "../network/platforms/index.ts";
import { nodes } from "../network/shared-resources.ts";
import type { Backend } from "./caller.ts";
import { podsOf, workloadsOf } from "./endpoints.ts";
import { labelsOfNamespace, rulesMatch } from "./matching.ts";

/** Pods that must be able to start, as far as a webhook's selectors can tell them apart. */
export interface PodGroup {
  readonly namespace: string;
  /** Undefined if their Service is not known. */
  readonly labels: Labels | undefined;
  /** Set if no pod or template was seen, so that they may have more labels. */
  readonly partial?: boolean;
}

/** A write to a resource that has only this version. */
interface Request {
  readonly operation: string;
  readonly apiVersion: string;
  readonly resource: string;
}

/** The writes without which no pod starts and gets traffic. `labelled`: the object written has the pod's labels. */
const POD_WRITES: readonly (Request & { readonly labelled: boolean })[] = [
  { operation: "CREATE", apiVersion: "v1", resource: "pods", labelled: true },
  { operation: "CREATE", apiVersion: "v1", resource: "pods/binding", labelled: false },
  { operation: "UPDATE", apiVersion: "v1", resource: "pods/status", labelled: true },
  { operation: "UPDATE", apiVersion: "discovery.k8s.io/v1", resource: "endpointslices", labelled: false },
  { operation: "CREATE", apiVersion: "v1", resource: "serviceaccounts/token", labelled: false },
];

/** A write, to something other than a pod, that a cluster needs before any webhook's pod can serve. */
export interface ClusterWrite extends Request {
  /** Absent for a cluster-scoped object, to which no namespaceSelector applies. */
  readonly namespace?: string;
  /** Set if only this CNI makes the write. */
  readonly cni?: string;
  /** Completes "it fails closed on UPDATE of nodes, without which …". */
  readonly without: string;
}

export const LEASES = { operation: "UPDATE", apiVersion: "coordination.k8s.io/v1", resource: "leases" };

const CLUSTER_WRITES: readonly ClusterWrite[] = [
  {
    operation: "UPDATE",
    apiVersion: "v1",
    resource: "nodes",
    without: "a restarted node is not set up for pods again",
  },
  { operation: "UPDATE", apiVersion: "v1", resource: "nodes/status", without: "no node becomes Ready" },
  {
    operation: "CREATE",
    apiVersion: "v1",
    resource: "nodes",
    without: "no node can join to replace those that are gone",
  },
  { ...LEASES, namespace: "kube-system", without: "the scheduler and the controller manager have no leader" },
  { ...LEASES, namespace: "kube-node-lease", without: "nodes miss their heartbeats and turn NotReady" },
  {
    operation: "CREATE",
    apiVersion: "crd.projectcalico.org/v1",
    resource: "ipamhandles",
    cni: "Calico",
    without: "Calico gives no pod an address",
  },
  {
    operation: "CREATE",
    apiVersion: "cilium.io/v2",
    resource: "ciliumidentities",
    cni: "Cilium",
    without: "Cilium cannot connect a new kind of pod",
  },
];

function matches(webhook: Webhook, request: Request, namespaced: boolean): boolean {
  const [resource = "", subresource] = request.resource.split("/");
  return rulesMatch(webhook, { ...request, equivalents: [request.apiVersion], resource, subresource, namespaced });
}

function selectsNamespace(
  { namespaceSelector, coversKubeSystem }: Webhook,
  namespace: string,
  cluster: ClusterView,
): boolean {
  if (namespace === "kube-system" && !coversKubeSystem && platformOf(cluster)?.exemptsKubeSystem) return false;
  return selects(namespaceSelector, labelsOfNamespace(cluster, namespace));
}

/** Whether the webhook is called for a write to a namespaced object. Its matchConditions are not evaluated. */
export function intercepts(
  webhook: Webhook,
  request: Request & { readonly namespace: string; readonly labels: Labels },
  cluster: ClusterView,
): boolean {
  return (
    matches(webhook, request, true) &&
    selectsNamespace(webhook, request.namespace, cluster) &&
    selects(webhook.objectSelector, request.labels)
  );
}

/** The Secrets and ConfigMaps without which the backend's pods cannot start, and whose creation the webhook intercepts. */
export function interceptedNeeds(webhook: Webhook, { service: target }: Backend, cluster: ClusterView): string[] {
  const intercepted = (need: string): boolean => {
    const request = {
      operation: "CREATE",
      apiVersion: "v1",
      resource: need.startsWith("Secret") ? "secrets" : "configmaps",
    };
    return (
      target !== undefined && intercepts(webhook, { ...request, namespace: target.namespace, labels: {} }, cluster)
    );
  };
  const service = ["Secret", "ConfigMap"].some(intercepted) && target && cluster.get(services, serviceKey(target));
  return service ? [...new Set(workloadsOf(cluster, service).flatMap(({ needs }) => needs))].filter(intercepted) : [];
}

/** "CREATE of pods". */
export function describeRequest({ operation, resource }: Request): string {
  return `${operation} of ${resource}`;
}

export function interceptsPodStartup(webhook: Webhook): boolean {
  return POD_WRITES.some((write) => matches(webhook, write, true));
}

/** The first write that these pods need in order to run, and that the webhook intercepts: "CREATE of pods". */
export function interceptedWrite(
  webhook: Webhook,
  { namespace, labels }: PodGroup,
  cluster: ClusterView,
): string | undefined {
  if (!labels && !selectsAll(webhook.objectSelector)) return undefined;
  const write = POD_WRITES.find((each) =>
    intercepts(webhook, { ...each, namespace, labels: (each.labelled && labels) || {} }, cluster),
  );
  return write && describeRequest(write);
}

function asksOnlyOf(known: Labels, { matchLabels, matchExpressions }: LabelSelector): boolean {
  return [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)].every((key) => key in known);
}

/** Whether a label that was not seen, of the namespace or of the object that is written, could leave the write out. */
export function mayBeRuledOut(
  webhook: Webhook,
  { namespace, labels = {}, partial }: PodGroup,
  cluster: ClusterView,
): boolean {
  const namespaceKnown =
    cluster.get(namespaces, namespace) !== undefined ||
    asksOnlyOf(labelsOfNamespace(cluster, namespace), webhook.namespaceSelector);
  return !namespaceKnown || (partial === true && !asksOnlyOf(labels, webhook.objectSelector));
}

/** Of the writes that the cluster itself needs, those that the webhook intercepts. */
export function interceptedClusterWrites(webhook: Webhook, cluster: ClusterView): ClusterWrite[] {
  return CLUSTER_WRITES.filter((write) => {
    const { namespace, resource, cni } = write;
    if (!matches(webhook, write, namespace !== undefined)) return false;
    if (namespace && !selectsNamespace(webhook, namespace, cluster)) return false;
    if (cni && !givesAddresses(cni, cluster)) return false;
    // A selector that leaves one node out leaves the webhook somewhere to run.
    const labelled = resource.startsWith("nodes") ? cluster.list(nodes).map(({ metadata }) => metadata.labels) : [];
    return (labelled.length > 0 ? labelled : [{}]).every((labels) => selects(webhook.objectSelector, labels));
  });
}

function givesAddresses(cni: string, cluster: ClusterView): boolean {
  const network = networkOf(cluster);
  return network.known && network.value.name === cni && network.value.ownIpam === true;
}

/** If no pod or workload is known, the Service's selector is all that is known of the labels. */
export function podsBehind({ service: target }: Backend, cluster: ClusterView): PodGroup | undefined {
  const service = target && cluster.get(services, serviceKey(target));
  if (!service) return target && { namespace: target.namespace, labels: undefined };
  if (!hasSelector(service)) return undefined;
  const template = workloadsOf(cluster, service)[0]?.spec.template ?? podsOf(cluster, service)[0];
  return {
    namespace: service.metadata.namespace,
    labels: template?.metadata.labels ?? service.spec.selector,
    partial: !template,
  };
}

export function podsOfWorkload(
  { namespace, name }: { namespace: string; name: string },
  cluster: ClusterView,
): PodGroup {
  const template =
    workloadNamed(cluster, namespace, name)?.spec.template ??
    cluster.find(pods, `namespace:${namespace}`).find(({ metadata }) => metadata.name.startsWith(`${name}-`));
  return { namespace, labels: template?.metadata.labels ?? {}, partial: !template };
}
