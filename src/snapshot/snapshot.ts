import type { Feed, Objects } from "../kube/feed.ts";
import { type KubeObject, keyOf } from "../kube/metadata.ts";
import { Derivations } from "./derivations.ts";
import { Table } from "./table.ts";

/** What is known of one cluster. Sources write to it one object at a time; everything else only reads. */
export class Snapshot implements Objects {
  /** Told of each change: the feed, and the object's key unless the whole feed's standing changed. */
  onChange: (feed: Feed, key?: string) => void = () => {};
  readonly #tables = new Map<Feed, Table<KubeObject>>();
  readonly #derivations = new Derivations();

  list<T extends KubeObject>(feed: Feed<T>): readonly T[] {
    return this.#trusted(feed)?.list() ?? [];
  }

  get<T extends KubeObject>(feed: Feed<T>, key: string): T | undefined {
    return this.#trusted(feed, key)?.get(key);
  }

  find<T extends KubeObject>(feed: Feed<T>, indexKey: string): readonly T[] {
    return this.#trusted(feed, indexKey)?.find(indexKey) ?? [];
  }

  earlier<T extends KubeObject>(feed: Feed<T>): readonly { readonly object: T; readonly until: number }[] {
    return this.#trusted(feed)?.earlier ?? [];
  }

  gap(feed: Feed): string | undefined {
    return this.#table(feed).gap;
  }

  complete(feed: Feed): boolean {
    const table = this.#table(feed);
    return table.complete && table.gap === undefined;
  }

  derive<T>(derivation: (objects: Objects) => T): T {
    return this.#derivations.get(derivation, () => derivation(this));
  }

  /** `at` is when it was written, which matters only to a `remembered` feed. */
  put<T extends KubeObject>(feed: Feed<T>, object: T, at = 0): void {
    this.#write(feed, keyOf(object), object, at);
  }

  remove(feed: Feed, key: string, at = 0): void {
    this.#write(feed, key, undefined, at);
  }

  /** Drops the objects that a fresh list no longer has. */
  retain(feed: Feed, keys: ReadonlySet<string>, at = 0): void {
    for (const key of this.#table(feed).keys()) if (!keys.has(key)) this.remove(feed, key, at);
  }

  /** The feed now holds every object of its kind. */
  markComplete(feed: Feed): void {
    this.#stand(feed, true, undefined);
  }

  /** The feed is not to be trusted until it is marked complete again. */
  markGap(feed: Feed, reason: string): void {
    this.#stand(feed, false, reason);
  }

  #stand(feed: Feed, complete: boolean, gap: string | undefined): void {
    const table = this.#table(feed);
    if (table.complete === complete && table.gap === gap) return;
    Object.assign(table, { complete, gap });
    this.#derivations.clear();
    this.onChange(feed);
  }

  #write<T extends KubeObject>(feed: Feed<T>, key: string, object: T | undefined, at: number): void {
    const touched = this.#table(feed).write(key, object, at);
    if (!touched) return;
    this.#derivations.changed(feed.id, [key, ...touched]);
    this.onChange(feed, key);
  }

  #trusted<T extends KubeObject>(feed: Feed<T>, key?: string): Table<T> | undefined {
    this.#derivations.read(feed.id, key);
    const table = this.#table(feed);
    return table.gap === undefined ? table : undefined;
  }

  #table<T extends KubeObject>(feed: Feed<T>): Table<T> {
    let table = this.#tables.get(feed);
    if (!table) {
      table = new Table(feed);
      this.#tables.set(feed, table);
    }
    return table as Table<T>;
  }
}
