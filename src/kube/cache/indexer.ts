import { isDeepStrictEqual } from "node:util";
import { shareParts } from "../../util/share-parts.ts";
import type { KubeObject } from "../metadata.ts";
import type { Resource, SyncState } from "../resource.ts";

/** More edits than this within one restart of a CNI's pods are not worth remembering. */
const MAX_REMEMBERED = 8;

/** The objects of one resource, by `namespace/name` and by the resource's own index keys. */
export class Indexer<T extends KubeObject> {
  previousVersions: readonly { object: T; until: number }[] = [];
  syncError: string | undefined;
  syncState: SyncState = "partial";
  /** The namespaces that were listed whole. */
  readonly completeIn = new Set<string | undefined>();
  readonly #resource: Resource<T>;
  readonly #objects = new Map<string, T>();
  /** Most index keys have one object, which is held without a Set to save memory. */
  readonly #index = new Map<string, T | Set<T>>();
  /** What `find` last gave for each Set. Copying a large one for each of its members would take quadratic time. */
  readonly #arrays = new WeakMap<Set<T>, readonly T[]>();
  /**
   * A list is sorted by name, so the next object usually has much in common with this one. Sharing those parts takes a
   * pod from about 1,300 bytes to 660, which is what keeps 150,000 of them under 512 MB.
   */
  #lastWritten: T | undefined;

  constructor(resource: Resource<T>) {
    this.#resource = resource;
  }

  keys(): Iterable<string> {
    return this.#objects.keys();
  }

  list(): readonly T[] {
    return [...this.#objects.values()];
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  find(indexKey: string): readonly T[] {
    const found = this.#index.get(indexKey);
    if (!found) return [];
    if (!(found instanceof Set)) return [found];
    const array = this.#arrays.get(found) ?? [...found];
    this.#arrays.set(found, array);
    return array;
  }

  /** Sets or removes an object. Returns its old and new index keys, or undefined if no kept field changed. */
  write(key: string, object: T | undefined, at: number): readonly string[] | undefined {
    const old = this.#objects.get(key);
    if (isDeepStrictEqual(object, old)) return undefined;
    if (old && this.#resource.keepsHistory) {
      this.previousVersions = [...this.previousVersions, { object: old, until: at }].slice(-MAX_REMEMBERED);
    }
    if (object) {
      shareParts(object, old ?? this.#lastWritten);
      this.#objects.set(key, object);
      this.#lastWritten = object;
    } else {
      this.#objects.delete(key);
    }
    const indexKeys = [...(old ? this.#removeFromIndex(old) : []), ...(object ? this.#addToIndex(object) : [])];
    for (const found of indexKeys.map((each) => this.#index.get(each)))
      if (found instanceof Set) this.#arrays.delete(found);
    return indexKeys;
  }

  #addToIndex(object: T): readonly string[] {
    const keys = this.#resource.index?.(object) ?? [];
    for (const key of keys) {
      const found = this.#index.get(key);
      if (found instanceof Set) found.add(object);
      else this.#index.set(key, found ? new Set([found, object]) : object);
    }
    return keys;
  }

  #removeFromIndex(object: T): readonly string[] {
    const keys = this.#resource.index?.(object) ?? [];
    for (const key of keys) {
      const found = this.#index.get(key);
      if (found instanceof Set) found.delete(object);
      if (found instanceof Set ? found.size === 0 : found === object) this.#index.delete(key);
    }
    return keys;
  }
}
