import type { Feed } from "../kube/feed.ts";
import { keyOf } from "../kube/metadata.ts";
import { customResourceDefinitions } from "../kube/webhooks.ts";
import type { Snapshot } from "../snapshot/snapshot.ts";
import { messageOf, oneLine } from "../text/printable.ts";
import { type Api, hasStatus, type Request } from "./api.ts";

interface Page {
  readonly items: readonly unknown[] | null;
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
}

export function pathOf({ apiVersion, namespace, resource }: Feed): string {
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ""}/${resource}`;
}

export function selectorsOf({ name, labels = {} }: Feed): Request["query"] {
  const labelSelector = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return { fieldSelector: name && `metadata.name=${name}`, labelSelector: labelSelector.join(",") || undefined };
}

/**
 * Brings a feed up to date and marks it complete. Gives the version to watch from, or nothing when the cluster does not
 * serve the kind, which proves that it has none.
 */
export async function listInto(snapshot: Snapshot, feed: Feed, api: Api): Promise<string | undefined> {
  const keys = new Set<string>();
  let reached: Page["metadata"] | undefined;
  try {
    do reached = await readPage(snapshot, feed, api, keys, reached?.continue);
    while (reached.continue);
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
  }
  snapshot.retain(feed, keys, api.now());
  snapshot.markComplete(feed);
  return reached?.resourceVersion;
}

/** Gives only the page's place in the list: a page still held while the next is awaited would fill the old heap with holes. */
async function readPage(
  snapshot: Snapshot,
  feed: Feed,
  api: Api,
  keys: Set<string>,
  from?: string,
): Promise<Page["metadata"]> {
  // Small pages keep whole objects out of memory, and the event loop free. One CRD can be a megabyte.
  const limit = feed === customResourceDefinitions ? 20 : 100;
  const query = { ...selectorsOf(feed), limit, continue: from };
  const { items, metadata } = (await api.call("GET", pathOf(feed), { query })) as Page;
  for (const object of (items ?? []).map(feed.read)) {
    keys.add(keyOf(object));
    snapshot.put(feed, object, api.now());
  }
  return metadata;
}

export function whyUnreadable(feed: Feed, error: unknown): string {
  return hasStatus(error, 403)
    ? `reading ${feed.id} is forbidden`
    : `${feed.id} could not be read: ${oneLine(messageOf(error), 200)}`;
}
