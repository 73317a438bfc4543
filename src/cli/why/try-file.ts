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
import { anything, fields, isMapping, map, text, textMap, textOrEmpty } from "../../util/decode.ts";
import { InputError } from "../../util/input-error.ts";
import { settlesWithin } from "../../util/runtime/pacing.ts";
import { messageOf } from "../../util/text/printable.ts";
import { createdFor, type Manifest } from "./workload-writes.ts";

const MAX_CONCURRENT_DRY_RUNS = 8;

/** A dry run that takes longer is probably waiting for a webhook's timeout. */
const SLOW_MS = 1000;

const readIdentity = fields({
  apiVersion: textOrEmpty,
  kind: textOrEmpty,
  metadata: fields({ name: text, namespace: text, labels: textMap }),
});

export interface FileObject extends ReturnType<typeof readIdentity> {
  readonly body: object;
  /** Set on what a workload's controller would create: "a pod of Deployment web". */
  readonly label?: string;
}

export interface Sent {
  readonly write: DryRunWrite;
  readonly request: AdmissionRequest;
}

/** One object of the file, and how its dry run ended. */
export interface Attempt {
  /** "Deployment web". */
  readonly label: string;
  readonly isByController?: boolean;
  /** Absent if it could not be sent. */
  readonly sent?: Sent;
  /** The apiserver's message, unless it passed. */
  readonly error?: string | undefined;
}

export function fileObjectOf({ label, body }: Manifest): FileObject {
  return { ...readIdentity(body), label, body };
}

/** The file's objects, each followed by what its controller would create. */
export async function readObjects(path: string): Promise<FileObject[]> {
  const { documents } = await readDocuments([path]);
  const objects = documents
    .flatMap((document) => [...objectsOf(document)])
    .flatMap(({ raw, locate }) => {
      // The output of `kubectl get` has fields that belong to the stored object, and that an apply would be refused for.
      const stored = { managedFields: undefined, resourceVersion: undefined, uid: undefined };
      const metadata = { ...(isMapping(raw.metadata) && raw.metadata), ...stored };
      return located(locate, () => [
        { ...readIdentity(raw), body: { ...raw, metadata } },
        ...createdFor(raw).map(fileObjectOf),
      ]);
    });
  if (objects.length === 0) throw new InputError("there is no Kubernetes object to try", { file: path });
  return objects;
}

export interface Destination {
  readonly api: Api;
  readonly cluster: ClusterView;
  /** For objects that name none. */
  readonly namespace: string | undefined;
  /** Called once, with the writes that are slow to be answered, if there are any. */
  readonly onSlow?: (waiting: readonly Sent[]) => void;
}

/** Applies each object as a server-side dry run, which calls the webhooks and stores nothing. */
export async function tryObjects(objects: readonly FileObject[], destination: Destination): Promise<Attempt[]> {
  const discovery = new Discovery(destination.api);
  const waiting = new Set<Sent>();
  const send = async (object: FileObject): Promise<Omit<Attempt, "label">> => {
    const served = await resourceOf(object, destination.cluster, discovery);
    const equivalents = await discovery.equivalentsOf(served);
    const { write, request } = writeOf(object, served, destination);
    const sent = { write, request: { ...request, equivalents, operation: "CREATE" } };
    waiting.add(sent);
    const { status, message } = await dryRun(destination.api, write);
    waiting.delete(sent);
    if (status === 200) return { sent: { write, request: { ...sent.request, operation: "UPDATE" } } };
    const again = object.label && withoutServiceAccount(object, message, objects);
    return again ? send(again) : { sent, error: status === 201 ? undefined : message };
  };
  const tryObject = async (object: FileObject): Promise<Attempt> => ({
    label: object.label ?? `${object.kind} ${object.metadata.name ?? ""}`.trim(),
    isByController: object.label !== undefined,
    ...(await send(object).catch((error) => ({ error: messageOf(error) }))),
  });
  const attempts = pMap(objects, tryObject, { concurrency: MAX_CONCURRENT_DRY_RUNS });
  if (!(await settlesWithin(attempts, SLOW_MS))) destination.onSlow?.([...waiting]);
  return attempts;
}

/** A pod gets to no webhook without its ServiceAccount. If the same file would create that, the default one stands in. */
function withoutServiceAccount(pod: FileObject, error: string, objects: readonly FileObject[]): FileObject | undefined {
  const [, missing] = /serviceaccount "([^"]+)" not found/.exec(error) ?? [];
  const isInFile = objects.some(({ kind, metadata }) => kind === "ServiceAccount" && metadata.name === missing);
  const { spec } = fields({ spec: map(anything) })(pod.body);
  if (!missing || !isInFile || missing !== (spec.serviceAccountName ?? spec.serviceAccount)) return undefined;
  return { ...pod, body: { ...pod.body, spec: { ...spec, serviceAccountName: undefined, serviceAccount: undefined } } };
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
