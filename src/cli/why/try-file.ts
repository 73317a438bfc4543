import pMap from "p-map";
import { type AdmissionRequest, labelsOfNamespace, NAMESPACE_NAME_LABEL } from "../../calls/matching.ts";
import type { Api } from "../../client/api.ts";
import { readDocuments } from "../../files/documents.ts";
import { located } from "../../files/located.ts";
import { objectsOf } from "../../files/manifests.ts";
import { type ClusterView, groupOf } from "../../kube/resource.ts";
import { apiServices } from "../../kube/webhooks.ts";
import { pathTo } from "../../probe/calls/discovery.ts";
import { type DryRunWrite, dryRun } from "../../probe/calls/dry-run.ts";
import { fields, flag, isMapping, list, text, textMap, textOrEmpty, withDefault } from "../../util/decode.ts";
import { InputError } from "../../util/input-error.ts";
import { messageOf } from "../../util/text/printable.ts";

const MAX_CONCURRENT_DRY_RUNS = 8;

const readIdentity = fields({
  apiVersion: textOrEmpty,
  kind: textOrEmpty,
  metadata: fields({ name: text, namespace: text, labels: textMap }),
});
const readDiscovery = fields({
  resources: list(fields({ name: textOrEmpty, kind: text, namespaced: withDefault(flag, false) })),
});
type ServedKind = ReturnType<typeof readDiscovery>["resources"][number];

export interface FileObject extends ReturnType<typeof readIdentity> {
  readonly body: object;
}

/** One object of the file, and how its dry run ended. */
export interface Attempt {
  /** "Deployment web". */
  readonly label: string;
  /** Absent if it could not be sent. */
  readonly sent?: { readonly write: DryRunWrite; readonly request: AdmissionRequest };
  /** The apiserver's message, unless it passed. */
  readonly error?: string | undefined;
}

export async function readObjects(path: string): Promise<FileObject[]> {
  const { documents } = await readDocuments([path]);
  const objects = documents
    .flatMap((document) => [...objectsOf(document)])
    .map(({ raw, locate }) => {
      // The output of `kubectl get` has fields that belong to the stored object, and that an apply would be refused for.
      const stored = { managedFields: undefined, resourceVersion: undefined, uid: undefined };
      const metadata = { ...(isMapping(raw.metadata) && raw.metadata), ...stored };
      return { ...located(locate, () => readIdentity(raw)), body: { ...raw, metadata } };
    });
  if (objects.length === 0) throw new InputError("there is no Kubernetes object to try", { file: path });
  return objects;
}

interface Destination {
  readonly api: Api;
  readonly cluster: ClusterView;
  /** For objects that name none. */
  readonly namespace: string | undefined;
}

/** Applies each object as a server-side dry run, which calls the webhooks and stores nothing. */
export function tryObjects(objects: readonly FileObject[], destination: Destination): Promise<Attempt[]> {
  return pMap(objects, (object) => tryObject(object, destination), { concurrency: MAX_CONCURRENT_DRY_RUNS });
}

async function tryObject(object: FileObject, destination: Destination): Promise<Attempt> {
  const label = `${object.kind} ${object.metadata.name ?? ""}`.trim();
  try {
    const { write, request } = writeOf(object, await resourceOf(object, destination), destination);
    const { status, message } = await dryRun(destination.api, write);
    const sent = { write, request: { ...request, operation: status === 200 ? "UPDATE" : "CREATE" } };
    return { label, sent, error: status === 200 || status === 201 ? undefined : message };
  } catch (error) {
    return { label, error: messageOf(error) };
  }
}

async function resourceOf({ apiVersion, kind }: FileObject, { api, cluster }: Destination): Promise<ServedKind> {
  if (!/^([a-z0-9][a-z0-9.-]*\/)?v\w+$/.test(apiVersion)) throw new Error("its apiVersion is not valid");
  const reply = await api.send("GET", `/${groupOf(apiVersion) ? "apis" : "api"}/${apiVersion}`);
  // Worded as kubectl words it, so that an aggregated API that is down is recognised.
  if (reply.status === 503)
    throw new Error(
      `couldn't get resource list for ${apiVersion}: the server is currently unable to handle the request`,
    );
  if (cluster.get(apiServices, apiVersion.split("/").reverse().join("."))?.spec.service)
    throw new Error("it was not sent, because an aggregated API may store a dry run");
  const served = readDiscovery(reply.body).resources.find((each) => each.kind === kind && !each.name.includes("/"));
  if (!served) throw new Error(`the cluster serves no ${kind} in ${apiVersion}`);
  return served;
}

function writeOf(
  { apiVersion, kind, metadata, body }: FileObject,
  { name: resource, namespaced }: ServedKind,
  destination: Destination,
) {
  const { name, labels } = metadata;
  const namespace = namespaced ? metadata.namespace || destination.namespace || "default" : undefined;
  const path = pathTo({ apiVersion, resource }, namespace, name);
  // An object with only a generateName cannot be applied.
  const write: DryRunWrite = name ? { method: "PATCH", patch: "apply", path, body } : { method: "POST", path, body };
  const ownLabels = kind === "Namespace" ? { ...labels, [NAMESPACE_NAME_LABEL]: name ?? "" } : undefined;
  const namespaceLabels = namespace ? labelsOfNamespace(destination.cluster, namespace) : ownLabels;
  return { write, request: { group: groupOf(apiVersion), resource, namespaced, labels, namespaceLabels } };
}
