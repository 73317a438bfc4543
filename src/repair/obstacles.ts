import { gunzipSync } from "node:zlib";
import { loadAll } from "js-yaml";
import { intercepts } from "../calls/interception.ts";
import { callersOfService, type RegisteredCaller } from "../calls/registered-callers.ts";
import type { Api } from "../client/api.ts";
import { keyOf } from "../kube/metadata.ts";
import type { ClusterView } from "../kube/resource.ts";
import { services } from "../kube/services.ts";
import { fields, list, text, textOrEmpty, texts } from "../util/decode.ts";
import { listed } from "../util/text/phrases.ts";
import { keyOfSaved, type SavedService, type WholeService } from "./saved-service.ts";

export const HELM = "helm";

/** Field managers that apply their manifest again by themselves: Argo CD, Flux, Fleet, and the add-ons of k3s and k0s. */
const RECONCILERS = /^(argocd|kustomize-controller|helm-controller|fleet|deploy@|k0s)/;

/** Field managers that act only when a person or a script runs them. */
const COMMAND_LINE_TOOLS = /^(kubectl|oc$|curl$|unknown$)/;

function isClusterDns({ metadata: { namespace, name, labels } }: WholeService): boolean {
  if (namespace === "openshift-dns") return name === "dns-default";
  return (
    namespace === "kube-system" &&
    (/kube-dns|coredns/.test(name) || /^(kube-dns|coredns)$/.test(labels?.["k8s-app"] ?? ""))
  );
}

/** The field managers whose manifest sets the ClusterIP. An address that the apiserver chose belongs to none. */
export function managersOfAddress({ metadata }: WholeService): string[] {
  const namesAddress = (spec = {}): boolean => "f:clusterIP" in spec || "f:clusterIPs" in spec;
  return (metadata.managedFields ?? []).flatMap(({ manager = "", fieldsV1 }) =>
    namesAddress(fieldsV1?.["f:spec"]) ? manager : [],
  );
}

/** Who would write the old address again. */
function restorerOf(service: WholeService): string | undefined {
  const { labels = {}, ownerReferences = [] } = service.metadata;
  const controller = ownerReferences.find((owner) => owner.controller);
  const managers = managersOfAddress(service).filter((manager) => manager !== HELM);
  if (managers.length > 0 && labels["addonmanager.kubernetes.io/mode"] === "Reconcile") return "the add-on manager";
  if (controller && managers.some((manager) => !COMMAND_LINE_TOOLS.test(manager))) {
    return `the controller of ${controller.kind} ${controller.name}`;
  }
  return managers.find((manager) => RECONCILERS.test(manager));
}

/** The fail-closed webhooks behind the Service that are called when it, or its Endpoints, is created. With it gone, they would refuse it. */
function ownGatekeepers(service: WholeService, cluster: ClusterView): RegisteredCaller[] {
  const { namespace, labels = {} } = service.metadata;
  const resources = service.spec.selector ? ["services"] : ["services", "endpoints"];
  const writes = resources.map((resource) => ({ operation: "CREATE", apiVersion: "v1", resource, namespace, labels }));
  return callersOfService(cluster, keyOf(service)).filter(
    ({ failClosed, webhook }) => failClosed && webhook && writes.some((write) => intercepts(webhook, write, cluster)),
  );
}

/** An update accepts any ports on one node port. A create accepts only those with the first node port of one number. */
function sharedNodePort({ spec: { ports = [] } }: WholeService): number | undefined {
  const allocated = ports.filter((each) => {
    const first = ports.find(({ port }) => port === each.port);
    return each.nodePort && (each === first || each.nodePort !== first?.nodePort);
  });
  return allocated.map(({ nodePort }) => nodePort).find((nodePort, index, all) => all.indexOf(nodePort) < index);
}

/** Why the Service cannot be created at these addresses. A dry run allocates nothing, so it would not tell. */
export function obstacleAt(
  clusterIPs: readonly string[],
  saved: SavedService,
  cluster: ClusterView,
): string | undefined {
  for (const text of clusterIPs) {
    const holder = cluster.find(services, text).find((service) => keyOf(service) !== keyOfSaved(saved));
    if (holder) return `Service ${keyOf(holder)} now has the address ${text}.`;
  }
  return undefined;
}

/** Why deleting the Service and creating it again is not safe, and what a person can do. Undefined if it is safe. */
export async function obstacleTo(
  api: Api,
  service: WholeService,
  cluster: ClusterView,
  ignored: readonly string[],
): Promise<string | undefined> {
  const { labels = {}, finalizers = [], deletionTimestamp } = service.metadata;
  if (keyOf(service) === "default/kubernetes") {
    return "The apiserver always gives it the first address of its range. Make the CNI route that address.";
  }
  if (isClusterDns(service)) {
    return "It is the cluster's DNS, and every kubelet has its address as clusterDNS. Change both together.";
  }
  if (service.spec.type === "LoadBalancer") {
    return "It is a LoadBalancer: deleting it releases the load balancer and its external address. Recreate it when that is acceptable.";
  }
  if (deletionTimestamp) return "It is being deleted.";
  if (finalizers.length > 0) {
    return `It has the finalizer ${listed(finalizers)}, whose controller may clean up more than the Service. Recreate it by hand.`;
  }
  const shared = sharedNodePort(service);
  if (shared) {
    return `Two of its ports share the node port ${shared}, which the apiserver refuses in a new Service. Give each its own first.`;
  }
  if (Object.keys(labels).some((label) => label.startsWith("vcluster.loft.sh/"))) {
    return "A vcluster's syncer manages it, and would put it back. Recreate the tenant's Service, under `allocation: routed`.";
  }
  if (managersOfAddress(service).includes(HELM) && (await releaseNamesAddress(api, service))) {
    return "Its Helm release sets spec.clusterIP, so every upgrade would fail after a move. Upgrade it without that field first.";
  }
  const restorer = restorerOf(service);
  if (restorer) return `The manifest of ${restorer} sets spec.clusterIP, and would put it back. Remove it there first.`;
  const gatekeeper = ownGatekeepers(service, cluster).find(({ webhook }) => !ignored.includes(webhook?.name ?? ""));
  return (
    gatekeeper &&
    `It is the backend of ${gatekeeper.webhook?.name}, which must admit every new Service, so it could not be created again. ` +
      `That webhook needs failurePolicy: Ignore first, which --apply sets with --ignore-webhook ${gatekeeper.webhook?.name}.`
  );
}

const readSecrets = fields({ items: list(fields({ data: fields({ release: textOrEmpty }) })) });
const readRelease = fields({ manifest: textOrEmpty });
const readHead = fields({ kind: text, metadata: fields({ name: text, namespace: text }) });
const readAddresses = fields({ spec: fields({ clusterIP: text, clusterIPs: texts }) });

/** The objects of a release's deployed revision. Helm stores it in a Secret, as gzipped JSON in base64. */
async function deployedObjects(api: Api, namespace: string, release: string): Promise<unknown[]> {
  const query = { labelSelector: `owner=helm,name=${release},status=deployed` };
  const reply = await api.call("GET", `/api/v1/namespaces/${encodeURIComponent(namespace)}/secrets`, { query });
  return readSecrets(reply).items.flatMap(({ data }) => {
    const json = gunzipSync(Buffer.from(atob(data.release), "base64")).toString();
    return loadAll(readRelease(JSON.parse(json)).manifest, null, { json: true });
  });
}

/**
 * Whether the Service's Helm release names an address for it. Helm 4 also manages a `clusterIP` that the chart leaves
 * empty, so only the release's manifest can tell. True if that cannot be read.
 */
async function releaseNamesAddress(api: Api, { metadata }: WholeService): Promise<boolean> {
  const { "meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": home } = metadata.annotations ?? {};
  if (!release || !home) return true;
  const isThisService = (object: unknown): boolean => {
    const { kind, metadata: found } = readHead(object);
    return kind === "Service" && found.name === metadata.name && (found.namespace || home) === metadata.namespace;
  };
  try {
    const service = (await deployedObjects(api, home, release)).find(isThisService);
    if (!service) return true;
    const { clusterIP, clusterIPs } = readAddresses(service).spec;
    return [clusterIP, ...clusterIPs].some(Boolean);
  } catch {
    // The error is not shown, since it could quote the Secret.
    return true;
  }
}
