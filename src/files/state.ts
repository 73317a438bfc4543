import type { Manifest, State } from "../engine/apply.ts";
import { isDump } from "../engine/dump.ts";
import { RESOURCES } from "../engine/resources.ts";
import { isSaved, restore } from "../engine/snapshot.ts";
import { Cache } from "../kube/cache/cache.ts";
import { timeOf } from "../kube/metadata.ts";
import { DecodeError, fields, list, text } from "../util/decode.ts";
import { InputError } from "../util/input-error.ts";
import { readDocuments } from "./documents.ts";
import { markComplete, missingFromDump } from "./dumps/coverage.ts";
import { REDACTOR_MARK } from "./dumps/redaction.ts";
import { located } from "./located.ts";
import { type InputDocument, manifestsOf, objectsOf } from "./manifests.ts";

/** The cluster that a file or folder describes: manifests, a dump, a saved snapshot, or manifests on top of one. */
export async function readDatedState(
  path: string,
  resources = RESOURCES,
): Promise<State & { readonly skipped: readonly string[] }> {
  const { documents, skipped } = await readDocuments([path]);
  const manifests = documents.flatMap((document) => [...manifestsOf(document, undefined, resources)]);
  return { ...stateOf(documents, manifests), skipped };
}

/** Pass `manifests` if the documents are already decoded, or if only some of their objects are the cluster's. */
export function stateOf(
  documents: readonly InputDocument[],
  manifests: readonly Manifest[] = documents.flatMap((document) => [...manifestsOf(document)]),
): State {
  const cluster = new Cache();
  const [saved, second] = documents.filter(({ value }) => isSaved(value));
  if (second) throw new InputError("a state can hold only one saved snapshot, and this is a second", second.locate([]));
  const takenAt = saved && located(saved.locate, () => restore(saved.value as Record<string, unknown>, cluster));
  for (const { resource, object } of manifests) cluster.put(resource, object);
  if (!saved) markComplete(cluster, documents, manifests);
  markRedacted(cluster, manifests);
  if (saved || !isDump(manifests)) return { cluster, takenAt, unknown: [] };
  return { cluster, takenAt: timeOfDump(documents), unknown: missingFromDump(documents, manifests, cluster) };
}

/** Nothing can be concluded from a resource of which a redactor has hidden a part. */
export function markRedacted(cluster: Cache, manifests: readonly Manifest[]): void {
  for (const { resource } of manifests.filter(({ redacted }) => redacted)) {
    cluster.markUnsynced(resource, `a redactor has replaced values in ${resource.id} with ${REDACTOR_MARK}`);
  }
}

const readTimes = fields({
  metadata: fields({ creationTimestamp: text }),
  lastTimestamp: text,
  status: fields({ conditions: list(fields({ lastHeartbeatTime: text })) }),
});

/**
 * About when a dump was taken: the newest time in it. A kubelet writes its Node's heartbeat every five minutes, so this is
 * at most that much too early. With no heartbeat the newest time may be months old, and none is given.
 */
function timeOfDump(documents: readonly InputDocument[]): number | undefined {
  let heartbeat = 0;
  let newest = 0;
  for (const { raw } of documents.flatMap((document) => [...objectsOf(document)])) {
    try {
      const { metadata, lastTimestamp, status } = readTimes(raw);
      heartbeat = Math.max(heartbeat, ...status.conditions.map((each) => timeOf(each.lastHeartbeatTime) ?? 0));
      newest = Math.max(newest, timeOf(metadata.creationTimestamp) ?? 0, timeOf(lastTimestamp) ?? 0);
    } catch (error) {
      // A custom resource may use these fields in its own way.
      if (!(error instanceof DecodeError)) throw error;
    }
  }
  return heartbeat ? Math.max(heartbeat, newest) : undefined;
}
