import type { Cache } from "../kube/cache/cache.ts";
import { timeOf } from "../kube/metadata.ts";
import { API_VERSION } from "../kube/names.ts";
import { type ClusterView, forbiddenMessage, type Resource } from "../kube/resource.ts";
import { WHAT_IF_RESOURCES } from "../kube/what-if-resources.ts";
import { DecodeError, fields, flag, isMapping, list, text, withDefault, withoutBlanks } from "../util/decode.ts";
import { RESOURCES } from "./resources.ts";

// The stored format calls the resources `feeds`, and a sync error `gap`.

const KIND = "Snapshot";

export const SAVED_RESOURCES: readonly Resource[] = [...RESOURCES, ...WHAT_IF_RESOURCES];

/** The cluster as a JSON document with one object to a line, which suits both `grep` and `diff`. */
export function save(cluster: ClusterView, takenAt: number): string {
  const head = JSON.stringify({ apiVersion: API_VERSION, kind: KIND, takenAt: new Date(takenAt).toISOString() });
  const resources = SAVED_RESOURCES.map(
    (resource) => `${JSON.stringify(resource.id)}:${saveResource(cluster, resource)}`,
  );
  return `${head.slice(0, -1)},"feeds":{\n${resources.join(",\n")}\n}}\n`;
}

function saveResource(cluster: ClusterView, resource: Resource): string {
  const syncError = cluster.syncError(resource);
  if (syncError !== undefined) return JSON.stringify({ gap: syncError });
  const toStored = resource.toStored ?? ((object) => object);
  const lines = (values: readonly unknown[]): string =>
    `[${values.map((value) => `\n  ${JSON.stringify(value, withoutBlanks)}`).join(",")}]`;
  return `{"complete":${cluster.complete(resource)},"items":${lines(cluster.list(resource).map(toStored))}}`;
}

export function isSaved(value: unknown): value is Record<string, unknown> {
  return isMapping(value) && value.kind === KIND && String(value.apiVersion).startsWith("reachguard.dev/");
}

/**
 * Fills the cache from a snapshot, and gives the time at which that was taken. Resources that this version does not
 * know are passed over. Throws a DecodeError.
 */
export function restore(saved: Record<string, unknown>, cache: Cache): number | undefined {
  if (saved.apiVersion !== API_VERSION) {
    throw new DecodeError(`must be ${API_VERSION}; a newer reachguard wrote this snapshot`, ["apiVersion"]);
  }
  if (!isMapping(saved.feeds)) throw new DecodeError("must be a mapping", ["feeds"]);
  for (const resource of SAVED_RESOURCES) {
    if (Object.hasOwn(saved.feeds, resource.id)) restoreResource(saved, resource, cache);
    else if (!resource.external) cache.markNotSaved(resource);
  }
  return timeOf(fields({ takenAt: text })(saved).takenAt);
}

function restoreResource(saved: unknown, resource: Resource, cache: Cache): void {
  const entry = fields({ gap: text, complete: withDefault(flag, false), items: list(resource.read) });
  const { feeds } = fields({ feeds: fields({ [resource.id]: entry }) })(saved);
  const { gap, complete, items = [] } = feeds[resource.id] ?? {};
  for (const object of items) cache.put(resource, object);
  // The format keeps only the words of an error.
  if (gap !== undefined) cache.markUnsynced(resource, gap, gap === forbiddenMessage(resource) ? "forbidden" : "failed");
  else if (complete) cache.markComplete(resource);
}
