import { type Decoder, isMapping } from "../util/decode.ts";
import type { KubeObject } from "./metadata.ts";

/** A kind of object that the guard reads: where it comes from, and which fields of it are kept. */
export interface Resource<T extends KubeObject = KubeObject> {
  /** Names the resource in saved snapshots, so it never changes: `resource[.group][/narrowing]`. */
  readonly id: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespace?: string;
  /** Only objects of this name, which lets RBAC grant just that name. */
  readonly name?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly read: Decoder<T>;
  /** One-off commands list it, but the guard does not watch it. */
  readonly unwatched?: true;
  /** No apiserver serves it: another source fills it, such as a route table, Neutron or the probes. */
  readonly external?: true;
  /** Its objects' earlier versions are remembered, for settings that running pods may still hold. */
  readonly keepsHistory?: true;
  /** The keys under which `ClusterView.find` gives this object. */
  index?(object: T): readonly string[];
  /** The object as a snapshot saves it, where that differs: without its secrets, or in the format's own words. */
  toStored?(object: T): object;
}

export type ItemOf<F> = F extends Resource<infer T> ? T : never;

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

export function defineResource<T extends KubeObject>(definition: Omit<Resource<T>, "id">): Resource<T> {
  const { plural, apiVersion, name, labels = {} } = definition;
  const narrowing = name ?? Object.values(labels).join(",");
  const id = [plural, groupOf(apiVersion)].filter(Boolean).join(".") + (narrowing && `/${narrowing}`);
  return { id, ...definition };
}

/** Whether an object from a file belongs to the resource. Any version of its API group will do. */
export function belongsTo(resource: Resource, raw: Record<string, unknown>): boolean {
  if (raw.kind !== resource.kind || groupOf(String(raw.apiVersion ?? "")) !== groupOf(resource.apiVersion))
    return false;
  const metadata = isMapping(raw.metadata) ? raw.metadata : {};
  const labels = isMapping(metadata.labels) ? metadata.labels : {};
  return (
    (!resource.name || metadata.name === resource.name) &&
    // A file with no namespace may be applied with `-n`.
    (!resource.namespace || !metadata.namespace || metadata.namespace === resource.namespace) &&
    (!resource.labels || Object.entries(resource.labels).every(([key, value]) => labels[key] === value))
  );
}

/** What a computation read: each resource, with its object and index keys. There are none if only its sync state was read. */
export type Reads = ReadonlyMap<Resource, ReadonlySet<string>>;

export interface Tracked<T> {
  readonly value: T;
  readonly reads: Reads;
}

export interface Tracker {
  /** Runs a synchronous computation, and tells what it read, directly or through derived facts. */
  track<T>(compute: () => T): Tracked<T>;
  /** Counts earlier reads as reads of the computation that is running. */
  recordAll(reads: Reads): void;
  /**
   * Runs a synchronous computation, and tells which resources looked empty to it only because they are not synced.
   * Those do not count for an enclosing computation, unless they are passed to `recordUnsynced`.
   */
  trackUnsynced<T>(compute: () => T): { readonly value: T; readonly unsynced: ReadonlySet<Resource> };
  recordUnsynced(resources: Iterable<Resource>): void;
}

/**
 * How much of a resource is known. `not-saved` is a kind that a snapshot does not have: it is empty and incomplete. Only
 * `forbidden` and `failed` come with a sync error.
 */
export type SyncState = "complete" | "partial" | "not-saved" | "forbidden" | "failed";

export function forbiddenMessage({ id }: Resource): string {
  return `reading ${id} is forbidden`;
}

/** Read access to the objects known of a cluster. A resource with a sync error looks empty: stale data proves nothing. */
export interface ClusterView {
  /** Records what is read through this view. */
  readonly tracker: Tracker;
  list<T extends KubeObject>(resource: Resource<T>): readonly T[];
  /** By `namespace/name`. */
  get<T extends KubeObject>(resource: Resource<T>, key: string): T | undefined;
  /** By one of the keys that the resource's `index` gives. */
  find<T extends KubeObject>(resource: Resource<T>, indexKey: string): readonly T[];
  /** Replaced versions of a resource with `keepsHistory`'s objects, each with the time at which it was replaced. */
  previousVersions<T extends KubeObject>(
    resource: Resource<T>,
  ): readonly { readonly object: T; readonly until: number }[];
  syncState(resource: Resource): SyncState;
  /** Why the resource cannot be trusted now: stale, forbidden, or not yet listed. */
  syncError(resource: Resource): string | undefined;
  /** Whether an object's absence from the resource proves that it does not exist, anywhere or in this namespace. */
  complete(resource: Resource, namespace?: string): boolean;
  /** The result of a pure function of the objects, kept until something that it read changes. */
  derive<T>(derivation: (cluster: ClusterView) => T): T;
}
