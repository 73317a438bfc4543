import { setTimeout as sleep } from "node:timers/promises";
import type { Cache } from "../kube/cache/cache.ts";
import { keyOf } from "../kube/metadata.ts";
import { forbiddenMessage, type Resource } from "../kube/resource.ts";
import { type Service, services } from "../kube/services.ts";
import { customResourceDefinitions } from "../kube/webhooks.ts";
import { messageOf, oneLine } from "../util/text/printable.ts";
import { type Api, ApiError, hasStatus, type RequestOptions } from "./api.ts";
import { Backoff } from "./backoff.ts";
import { pathTo } from "./discovery.ts";

export interface Page {
  readonly items: readonly unknown[] | null;
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
}

/** Small pages keep few undecoded objects in memory, and do not block the event loop for long. */
const GUARD_PAGE_SIZE = 100;
/** A command has nothing else to do meanwhile, so it takes pages as large as kubectl's. */
export const COMMAND_PAGE_SIZE = 500;
/** One CRD can be a megabyte. */
const CRD_PAGE_SIZE = 20;

/** As in client-go. */
const MAX_PAGE_RETRIES = 10;
/** For a page that fails with no request to try again. */
const MAX_UNASKED_RETRIES = 2;
const MAX_PAGE_BACKOFF_MS = 2000;

export function pathOf({ apiVersion, plural, ...resource }: Resource, namespace = resource.namespace): string {
  return pathTo({ apiVersion, resource: plural }, namespace);
}

export function selectorsOf({ name, labels = {} }: Resource): RequestOptions["query"] {
  const labelSelector = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return { fieldSelector: name && `metadata.name=${name}`, labelSelector: labelSelector.join(",") || undefined };
}

/**
 * Lists a resource into the cache and marks it synced. Returns the resourceVersion to watch from, or undefined if the
 * cluster does not serve the kind, which counts as an empty list.
 */
export async function listInto(
  cache: Cache,
  resource: Resource,
  api: Api,
  pageSize = GUARD_PAGE_SIZE,
): Promise<string | undefined> {
  const limit = resource.kind === customResourceDefinitions.kind ? CRD_PAGE_SIZE : pageSize;
  const keys = new Set<string>();
  let lastPage: Page["metadata"] | undefined;
  try {
    do lastPage = await readPage(cache, resource, api, keys, { limit, continue: lastPage?.continue });
    while (lastPage.continue);
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
  }
  cache.retain(resource, keys, api.now());
  cache.markComplete(resource);
  return lastPage?.resourceVersion;
}

/** Adds some of a resource's objects to the cache: those in one namespace, or those that a field selector picks. */
export async function listPartInto(
  cache: Cache,
  resource: Resource,
  api: Api,
  { namespace, fieldSelector }: { readonly namespace?: string; readonly fieldSelector?: string },
): Promise<void> {
  // Version 0 is served from the apiserver's cache. From etcd, a field selector would scan the whole cluster.
  const query = fieldSelector ? { fieldSelector, resourceVersion: "0" } : { limit: COMMAND_PAGE_SIZE };
  let page: Page | undefined;
  do {
    page = await getPage(api, pathOf(resource, namespace), { ...query, continue: page?.metadata.continue });
    for (const object of (page.items ?? []).map(resource.read)) cache.put(resource, object, api.now());
  } while (page.metadata.continue);
  if (namespace && !fieldSelector) cache.markCompleteIn(resource, namespace);
}

/** Stores one page in the cache, adds its objects' keys to `keys`, and returns the list metadata. */
async function readPage(
  cache: Cache,
  resource: Resource,
  api: Api,
  keys: Set<string>,
  paging: RequestOptions["query"],
): Promise<Page["metadata"]> {
  const query = { ...selectorsOf(resource), ...paging };
  const { items, metadata } = await getPage(api, pathOf(resource), query);
  for (const object of (items ?? []).map(resource.read)) {
    keys.add(keyOf(object));
    cache.put(resource, object, api.now());
  }
  return metadata;
}

/** Asks again for the same page when the server is busy, and when a list fails part way, so that no page is read twice. */
async function getPage(api: Api, path: string, query: RequestOptions["query"]): Promise<Page> {
  const backoff = new Backoff();
  for (;;) {
    try {
      return (await api.call("GET", path, { query })) as Page;
    } catch (error) {
      if (backoff.failures >= retriesFor(error, query?.continue !== undefined)) throw error;
      await sleep(backoff.next(MAX_PAGE_BACKOFF_MS, error));
    }
  }
}

function retriesFor(error: unknown, partWay: boolean): number {
  if (error instanceof ApiError && (error.status === 429 || error.retryAfterMs)) return MAX_PAGE_RETRIES;
  const mayPass = !(error instanceof ApiError) || error.status >= 500;
  return partWay && mayPass ? MAX_UNASKED_RETRIES : 0;
}

export function markFailed(cache: Cache, resource: Resource, error: unknown): void {
  if (hasStatus(error, 403)) cache.markUnsynced(resource, forbiddenMessage(resource), "forbidden");
  else cache.markUnsynced(resource, `${resource.id} could not be read: ${oneLine(messageOf(error), 200)}`);
}

/** Asks the apiserver, not the cache. The guard may list but not get, so it selects by name. */
export async function serviceExists(api: Api, { metadata: { namespace, name } }: Service): Promise<boolean> {
  const query = { fieldSelector: `metadata.name=${name}` };
  const page = (await api.call("GET", pathOf(services, namespace), { query })) as Page;
  return (page.items ?? []).length > 0;
}
