import pMap from "p-map";
import { type AdmissionRequest, labelsOfNamespace, NAMESPACE_NAME_LABEL } from "../../calls/matching.ts";
import { type Api, hasStatus } from "../../client/api.ts";
import { Discovery, mayBeAggregated, pathTo, type ServedResource } from "../../client/discovery.ts";
import { readDocuments } from "../../files/documents.ts";
import { located } from "../../files/located.ts";
import { objectsOf } from "../../files/manifests.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { apiServices } from "../../kube/webhooks.ts";
import { type DryRunWrite, dryRun } from "../../probe/calls/dry-run.ts";
import { fields, isMapping, text, textMap, textOrEmpty } from "../../util/decode.ts";
import { InputError } from "../../util/input-error.ts";
import { messageOf } from "../../util/text/printable.ts";

const MAX_CONCURRENT_DRY_RUNS = 8;

const readIdentity = fields({
  apiVersion: textOrEmpty,
  kind: textOrEmpty,
  metadata: fields({ name: text, namespace: text, labels: textMap }),
});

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
  const discovery = new Discovery(destination.api);
  return pMap(objects, (object) => tryObject(object, destination, discovery), { concurrency: MAX_CONCURRENT_DRY_RUNS });
}

async function tryObject(object: FileObject, destination: Destination, discovery: Discovery): Promise<Attempt> {
  const label = `${object.kind} ${object.metadata.name ?? ""}`.trim();
  try {
    const served = await resourceOf(object, destination.cluster, discovery);
    const equivalents = await discovery.equivalentsOf(served);
    const { write, request } = writeOf(object, served, destination);
    const { status, message } = await dryRun(destination.api, write);
    const sent = { write, request: { ...request, equivalents, operation: status === 200 ? "UPDATE" : "CREATE" } };
    return { label, sent, error: status === 200 || status === 201 ? undefined : message };
  } catch (error) {
    return { label, error: messageOf(error) };
  }
}

async function resourceOf(
  { apiVersion, kind }: FileObject,
  cluster: ClusterView,
  discovery: Discovery,
): Promise<ServedResource> {
  if (!/^([a-z0-9][a-z0-9.-]*\/)?v\w+$/.test(apiVersion)) throw new Error("its apiVersion is not valid");
  const resources = await discovery.resourcesIn(apiVersion).catch((error) => {
    if (hasStatus(error, 404)) return [];
    // Worded as kubectl words it, so that an aggregated API that is down is recognised.
    const why = hasStatus(error, 503) ? "the server is currently unable to handle the request" : messageOf(error);
    throw new Error(`couldn't get resource list for ${apiVersion}: ${why}`);
  });
  const served = resources.find((each) => each.kind === kind);
  if (!served) throw new Error(`the cluster serves no ${kind} in ${apiVersion}`);
  if (!mayBeAggregated(cluster, apiVersion)) return served;
  const unlisted = cluster.syncError(apiServices);
  const doubt = unlisted ? `, and ${apiVersion} may be one: ${unlisted}` : "";
  throw new Error(`it was not sent, because an aggregated API may store a dry run${doubt}`);
}

function writeOf(
  { apiVersion, kind, metadata, body }: FileObject,
  { resource, namespaced }: ServedResource,
  destination: Destination,
) {
  const { name, labels } = metadata;
  const namespace = namespaced ? metadata.namespace || destination.namespace || "default" : undefined;
  const path = pathTo({ apiVersion, resource }, namespace, name);
  // An object with only a generateName cannot be applied.
  const write: DryRunWrite = name ? { method: "PATCH", patch: "apply", path, body } : { method: "POST", path, body };
  const ownLabels = kind === "Namespace" ? { ...labels, [NAMESPACE_NAME_LABEL]: name ?? "" } : undefined;
  const namespaceLabels = namespace ? labelsOfNamespace(destination.cluster, namespace) : ownLabels;
  return { write, request: { apiVersion, resource, namespaced, labels, namespaceLabels } };
}
