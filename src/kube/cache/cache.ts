import { type KubeObject, keyOf } from "../metadata.ts";
import type { ClusterView, Resource, SyncState, Tracked } from "../resource.ts";
import { Derivations } from "./derivations.ts";
import { Indexer } from "./indexer.ts";
import { ALL_KEYS, ReadTracker } from "./reads.ts";

/** What is known of one cluster. Sources write to it one object at a time; everything else only reads. */
export class Cache implements ClusterView {
  /** Called with a changed object's key and its old and new index keys, or with no key if the resource's sync state changed. */
  onChange: (resource: Resource, key?: string, indexKeys?: readonly string[]) => void = () => {};
  readonly #indexers = new Map<Resource, Indexer<KubeObject>>();
  readonly tracker = new ReadTracker();
  readonly #derivations = new Derivations(this.tracker);

  list<T extends KubeObject>(resource: Resource<T>): readonly T[] {
    return this.#read(resource, ALL_KEYS)?.list() ?? [];
  }

  get<T extends KubeObject>(resource: Resource<T>, key: string): T | undefined {
    return this.#read(resource, key)?.get(key);
  }

  find<T extends KubeObject>(resource: Resource<T>, indexKey: string): readonly T[] {
    return this.#read(resource, indexKey)?.find(indexKey) ?? [];
  }

  previousVersions<T extends KubeObject>(
    resource: Resource<T>,
  ): readonly { readonly object: T; readonly until: number }[] {
    return this.#read(resource, ALL_KEYS)?.previousVersions ?? [];
  }

  syncState(resource: Resource): SyncState {
    this.tracker.record(resource);
    return this.#indexer(resource).syncState;
  }

  syncError(resource: Resource): string | undefined {
    this.tracker.record(resource);
    return this.#indexer(resource).syncError;
  }

  complete(resource: Resource, namespace?: string): boolean {
    const state = this.syncState(resource);
    return state === "complete" || (state === "partial" && this.#indexer(resource).completeIn.has(namespace));
  }

  derive<T>(derivation: (cluster: ClusterView) => T): T {
    return this.#derivations.get(derivation, () => derivation(this));
  }

  /** Runs a synchronous computation, and tells what it read from this cache, directly or through derived facts. */
  track<T>(compute: () => T): Tracked<T> {
    return this.tracker.track(compute);
  }

  /** `at` is when it was written, which matters only to a resource with `keepsHistory`. */
  put<T extends KubeObject>(resource: Resource<T>, object: T, at = 0): void {
    this.#write(resource, keyOf(object), object, at);
  }

  remove(resource: Resource, key: string, at = 0): void {
    this.#write(resource, key, undefined, at);
  }

  /** Drops the objects that a fresh list no longer has. */
  retain(resource: Resource, keys: ReadonlySet<string>, at = 0): void {
    for (const key of this.#indexer(resource).keys()) if (!keys.has(key)) this.remove(resource, key, at);
  }

  /** The cache now holds every object of the resource. */
  markComplete(resource: Resource): void {
    this.#setSyncState(resource, "complete");
  }

  /** The cache now holds every object of the resource in this namespace. A sync error stays. */
  markCompleteIn(resource: Resource, namespace: string): void {
    this.#indexer(resource).completeIn.add(namespace);
    this.#derivations.clear();
    this.onChange(resource);
  }

  /** The resource is not to be read until it is marked complete again. */
  markUnsynced(resource: Resource, reason: string, state: "forbidden" | "failed" = "failed"): void {
    this.#setSyncState(resource, state, reason);
  }

  markNotSaved(resource: Resource): void {
    this.#setSyncState(resource, "not-saved");
  }

  #setSyncState(resource: Resource, syncState: SyncState, syncError?: string): void {
    const indexer = this.#indexer(resource);
    if (indexer.syncState === syncState && indexer.syncError === syncError) return;
    Object.assign(indexer, { syncState, syncError });
    this.#derivations.clear();
    this.onChange(resource);
  }

  #write<T extends KubeObject>(resource: Resource<T>, key: string, object: T | undefined, at: number): void {
    const indexKeys = this.#indexer(resource).write(key, object, at);
    if (!indexKeys) return;
    this.#derivations.invalidate(resource, [key, ...indexKeys]);
    this.onChange(resource, key, indexKeys);
  }

  /** Records the read. Returns undefined for an unsynced resource, which so looks empty. */
  #read<T extends KubeObject>(resource: Resource<T>, key: string): Indexer<T> | undefined {
    this.tracker.record(resource, [key]);
    const indexer = this.#indexer(resource);
    if (indexer.syncError === undefined) return indexer;
    this.tracker.recordUnsynced([resource]);
    return undefined;
  }

  #indexer<T extends KubeObject>(resource: Resource<T>): Indexer<T> {
    let indexer = this.#indexers.get(resource);
    if (!indexer) {
      indexer = new Indexer(resource);
      this.#indexers.set(resource, indexer);
    }
    return indexer as Indexer<T>;
  }
}
