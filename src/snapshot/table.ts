import type { Feed } from "../kube/feed.ts";
import type { KubeObject } from "../kube/metadata.ts";
import { sharing } from "./sharing.ts";

/** More edits than this within one restart of a CNI's pods are not worth remembering. */
const MOST_REMEMBERED = 8;

/** The objects of one feed, with their index. */
export class Table<T extends KubeObject> {
  readonly objects = new Map<string, T>();
  readonly index = new Map<string, T[]>();
  earlier: readonly { object: T; until: number }[] = [];
  gap: string | undefined;
  complete = false;
  readonly #feed: Feed<T>;
  #latest: T | undefined;

  constructor(feed: Feed<T>) {
    this.#feed = feed;
  }

  /** Sets or removes an object. Gives the index keys that this touched, or nothing if it changed no kept field. */
  write(key: string, given: T | undefined, at: number): readonly string[] | undefined {
    const old = this.objects.get(key);
    const object = sharing(given, old ?? this.#latest);
    if (object === old) return undefined;
    this.#latest = object;
    if (object) this.objects.set(key, object);
    else this.objects.delete(key);
    if (old && this.#feed.remembered)
      this.earlier = [...this.earlier, { object: old, until: at }].slice(-MOST_REMEMBERED);
    return [...(old ? this.#unindex(old) : []), ...(object ? this.#index(object) : [])];
  }

  #index(object: T): readonly string[] {
    const keys = this.#feed.index?.(object) ?? [];
    for (const key of keys) {
      const group = this.index.get(key);
      if (group) group.push(object);
      else this.index.set(key, [object]);
    }
    return keys;
  }

  #unindex(object: T): readonly string[] {
    const keys = this.#feed.index?.(object) ?? [];
    for (const key of keys) {
      const group = this.index.get(key) ?? [];
      group.splice(group.indexOf(object), 1);
      if (group.length === 0) this.index.delete(key);
    }
    return keys;
  }
}
