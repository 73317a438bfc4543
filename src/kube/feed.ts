import type { KubeObject } from "./metadata.ts";
import { isMapping, type Shape } from "./shape.ts";

/** One stream of objects that the guard reads: where it comes from, and which fields of it are kept. */
export interface Feed<T extends KubeObject = KubeObject> {
  /** Names the feed in saved snapshots, so it never changes: `resource[.group][/narrowing]`. */
  readonly id: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly resource: string;
  readonly namespace?: string;
  /** Only objects of this name, which lets RBAC grant just that name. */
  readonly name?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly read: Shape<T>;
  /** Commands that look once list it; the guard does not watch it. */
  readonly unwatched?: true;
  /** No apiserver serves it: another source fills it, such as a route table, Neutron or the probes. */
  readonly external?: true;
  /** Its objects' earlier versions are remembered, for settings that running pods may still hold. */
  readonly remembered?: true;
  /** Its objects are many and few are ever looked at, and they have no map with free keys. They are held as text. */
  readonly seldomRead?: true;
  /** The keys under which `Objects.find` gives this object. */
  index?(object: T): readonly string[];
  /** The object without its secrets, as a snapshot saves it. */
  redact?(object: T): T;
}

export type ItemOf<F> = F extends Feed<infer T> ? T : never;

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

export function feed<T extends KubeObject>(definition: Omit<Feed<T>, "id">): Feed<T> {
  const { resource, apiVersion, name, labels = {} } = definition;
  const narrowing = name ?? Object.values(labels).join(",");
  const id = [resource, groupOf(apiVersion)].filter(Boolean).join(".") + (narrowing && `/${narrowing}`);
  return { id, ...definition };
}

/** Whether an object from a file belongs to the feed. Any version of its API group will do. */
export function carries(feed: Feed, raw: Record<string, unknown>): boolean {
  if (raw.kind !== feed.kind || groupOf(String(raw.apiVersion ?? "")) !== groupOf(feed.apiVersion)) return false;
  const metadata = isMapping(raw.metadata) ? raw.metadata : {};
  const labels = isMapping(metadata.labels) ? metadata.labels : {};
  return (
    (!feed.name || metadata.name === feed.name) &&
    // A file with no namespace may be applied with `-n`.
    (!feed.namespace || !metadata.namespace || metadata.namespace === feed.namespace) &&
    (!feed.labels || Object.entries(feed.labels).every(([key, value]) => labels[key] === value))
  );
}

/** Read access to the objects known of a cluster. A feed with a gap looks empty: stale data proves nothing. */
export interface Objects {
  list<T extends KubeObject>(feed: Feed<T>): readonly T[];
  /** By `namespace/name`. */
  get<T extends KubeObject>(feed: Feed<T>, key: string): T | undefined;
  /** By one of the keys that the feed's `index` gives. */
  find<T extends KubeObject>(feed: Feed<T>, indexKey: string): readonly T[];
  /** Replaced versions of a `remembered` feed's objects, each with the time until which it stood. */
  earlier<T extends KubeObject>(feed: Feed<T>): readonly { readonly object: T; readonly until: number }[];
  /** Why the feed cannot be trusted now: stale, forbidden, or not yet listed. */
  gap(feed: Feed): string | undefined;
  /** Whether an object's absence from the feed proves that it does not exist. */
  complete(feed: Feed): boolean;
  /** The result of a pure function of the objects, kept until something that it read changes. */
  derive<T>(derivation: (objects: Objects) => T): T;
}
