// What a dump leaves out. An object that was not dumped must not be taken for one that does not exist.
import { registeredCallers } from "../../calls/registered-callers.ts";
import type { Manifest } from "../../engine/apply.ts";
import { RESOURCES } from "../../engine/resources.ts";
import type { Cache } from "../../kube/cache/cache.ts";
import { calicoGlobalPolicies, calicoPolicies } from "../../kube/calico-policies.ts";
import { ciliumClusterwidePolicies, ciliumPolicies } from "../../kube/cilium-policies.ts";
import { minorOf } from "../../kube/kubeadm/limits.ts";
import { keyOf } from "../../kube/metadata.ts";
import { namespaces, pods } from "../../kube/pods.ts";
import { type ClusterView, groupOf, type Resource } from "../../kube/resource.ts";
import { endpointSlices, hasSelector, type Service, serviceCIDRs, services } from "../../kube/services.ts";
import { webhookConfigurations } from "../../kube/webhooks.ts";
import { networkOf } from "../../network/active-cni.ts";
import { nodes } from "../../network/shared-resources.ts";
import { isMapping } from "../../util/decode.ts";
import type { Unknown } from "../../util/fact.ts";
import { listed } from "../../util/text/phrases.ts";
import { type InputDocument, manifestsOf } from "../manifests.ts";
import { isInMustGather, marksBundle, namespaceOfServiceList } from "./layout.ts";

/** Every cluster has default, kube-system, kube-public and kube-node-lease. The last two have no Service or pod. */
const MIN_NAMESPACES = 4;
const MIN_EMPTY_NAMESPACES = 2;

/** `kubectl get` fails as a whole if one kind is not served, and ServiceCIDRs are served by default from 1.33. */
const FIRST_MINOR_WITH_SERVICE_CIDRS = 33;

const POLICY_RESOURCES: Readonly<Record<"Calico" | "Cilium", readonly Resource[]>> = {
  Calico: [calicoPolicies[0], calicoGlobalPolicies[0]],
  Cilium: [ciliumPolicies, ciliumClusterwidePolicies],
};

function kindOf({ value }: InputDocument): unknown {
  return isMapping(value) && value.kind;
}

/** Whether there is a list of this kind, even an empty one. */
function holdsListOf(documents: readonly InputDocument[], kind: string): boolean {
  return documents.some((document) => kindOf(document) === `${kind}List`);
}

function namespacesOf(wanted: Resource, manifests: readonly Manifest[]): string[] {
  return manifests.flatMap(({ resource, object }) => (resource === wanted && object.metadata.namespace) || []);
}

/**
 * `cluster-info dump` prints one list of this kind for each namespace. It does not say whether it was given -A, but
 * then it also has the empty namespaces, which nobody would name.
 */
function isShortClusterInfoDump(documents: readonly InputDocument[], manifests: readonly Manifest[]): boolean {
  const count = documents.filter((document) => kindOf(document) === "ReplicationControllerList").length;
  const inUse = new Set([...namespacesOf(services, manifests), ...namespacesOf(pods, manifests)]).size;
  return count > 0 && count < Math.max(MIN_NAMESPACES, inUse + MIN_EMPTY_NAMESPACES);
}

/** What `kubectl get services -A` prints. The tools that write dumps give each namespace a list of its own. */
function listsAllServices(document: InputDocument): boolean {
  return kindOf(document) === "List" && new Set(namespacesOf(services, [...manifestsOf(document)])).size > 1;
}

/** The namespaces whose Services the files hold, even if they have none. */
function namespacesDumped(documents: readonly InputDocument[], manifests: readonly Manifest[]): Set<string> {
  // `kubectl get` prints a plain List, so a PodList comes from a tool that took the whole namespace.
  const podLists = documents.filter((document) => kindOf(document) === "PodList");
  return new Set([
    ...namespacesOf(services, manifests),
    ...podLists.flatMap((document) => namespacesOf(pods, [...manifestsOf(document)])),
    ...documents.flatMap(({ file = "" }) => namespaceOfServiceList(file) ?? []),
  ]);
}

function namespacesCalled(cluster: ClusterView): string[] {
  return [...new Set(registeredCallers(cluster).flatMap(({ backend }) => backend.service?.namespace ?? []))];
}

/** The namespaces whose Services are all known, or undefined if the files stand for the whole cluster. */
function namespacesCovered(
  documents: readonly InputDocument[],
  manifests: readonly Manifest[],
  cluster: ClusterView,
): Iterable<string> | undefined {
  const files = documents.flatMap(({ file }) => file ?? []);
  if (
    documents.some(({ partial }) => partial) ||
    isShortClusterInfoDump(documents, manifests) ||
    files.some(isInMustGather)
  )
    return namespacesDumped(documents, manifests);
  if (!files.some(marksBundle)) return undefined;
  // Troubleshoot lists every namespace, but passes over those that its user may not read.
  const dumped = namespacesDumped(documents, manifests);
  if (cluster.list(namespaces).every(({ metadata }) => dumped.has(metadata.name))) return undefined;
  const deleted = namespacesCalled(cluster).filter((name) => !cluster.get(namespaces, name));
  return [...dumped, ...deleted];
}

/** Marks what the files hold all of. A kind must appear: files with no Services may simply not have listed them. */
export function markComplete(
  cluster: Cache,
  documents: readonly InputDocument[],
  manifests: readonly Manifest[],
): void {
  const complete = new Set([
    ...manifests.map(({ resource }) => resource),
    ...webhookConfigurations.filter(({ kind }) => holdsListOf(documents, kind)),
  ]);
  const covered = namespacesCovered(documents, manifests, cluster);
  if (covered && !documents.some(listsAllServices)) {
    complete.delete(services);
    for (const name of covered) cluster.markCompleteIn(services, name);
  }
  // Each Service with a selector has a slice, so one that has none here came without the rest of its namespace.
  const lacksSlice = (each: Service): boolean =>
    hasSelector(each) && cluster.find(endpointSlices, keyOf(each)).length === 0;
  if (covered && cluster.list(services).some(lacksSlice)) complete.delete(endpointSlices);
  for (const resource of complete) cluster.markComplete(resource);
}

/** A kind that this cluster serves whatever is installed on it, and that is read whole. */
function isBuiltIn(resource: Resource, cluster: ClusterView): boolean {
  if (resource === serviceCIDRs) {
    const minors = cluster.list(nodes).map(({ status }) => minorOf(status.nodeInfo.kubeletVersion) ?? 0);
    return minors.some((minor) => minor >= FIRST_MINOR_WITH_SERVICE_CIDRS);
  }
  const { apiVersion, name, labels, external } = resource;
  return /^(|apps|\w+\.k8s\.io)$/.test(groupOf(apiVersion)) && !name && !labels && !external;
}

function lacking(subject: string, command: string): Unknown {
  return { subject, reason: `the dump holds none; if the cluster has any, \`${command}\` gets them` };
}

function lackingKinds(names: readonly string[]): Unknown[] {
  return names.length > 0 ? [lacking(listed(names, names.length), `kubectl get ${names.join(",")} -A -o yaml`)] : [];
}

function lackingPolicies(held: ReadonlySet<Resource>, cluster: ClusterView): Unknown[] {
  const network = networkOf(cluster);
  const engine = network.known && network.value.policyEngine;
  return lackingKinds((engine ? POLICY_RESOURCES[engine] : []).filter((each) => !held.has(each)).map(({ id }) => id));
}

function lackingNamespaces(cluster: ClusterView): Unknown[] {
  if (cluster.syncState(services) !== "partial" || cluster.list(services).length === 0) return [];
  const leftOut = namespacesCalled(cluster).filter((namespace) => !cluster.complete(services, namespace));
  const subject = leftOut.length > 0 ? `the backends in ${listed(leftOut)}` : "the Services of other namespaces";
  return [lacking(subject, "kubectl get services,endpointslices,pods -A -o yaml")];
}

/** The kinds and namespaces that a dump lacks, each with the command that gets them. */
export function missingFromDump(
  documents: readonly InputDocument[],
  manifests: readonly Manifest[],
  cluster: ClusterView,
): Unknown[] {
  const held = new Set(manifests.map(({ resource }) => resource));
  const builtIn = RESOURCES.filter(
    (resource) => isBuiltIn(resource, cluster) && !held.has(resource) && !holdsListOf(documents, resource.kind),
  );
  const hasConfigMaps = holdsListOf(documents, "ConfigMap") || [...held].some(({ kind }) => kind === "ConfigMap");
  return [
    ...lackingKinds([...new Set(builtIn.map(({ plural }) => plural))]),
    ...lackingPolicies(held, cluster),
    ...(hasConfigMaps ? [] : [lacking("the ConfigMaps of kubeadm and the CNI", "reachguard snapshot")]),
    ...lackingNamespaces(cluster),
  ];
}
