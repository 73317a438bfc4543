import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Cache } from "../kube/cache/cache.ts";
import { ALL_KEYS } from "../kube/cache/reads.ts";
import { type KubeObject, keyOf } from "../kube/metadata.ts";
import type { Reads, Resource } from "../kube/resource.ts";
import { endpointSlices } from "../kube/services.ts";
import { customResourceDefinitions } from "../kube/webhooks.ts";
import { TokenBucket } from "../util/runtime/pacing.ts";
import type { Api, RequestOptions } from "./api.ts";
import { type Page, pathOf, selectorsOf } from "./listing.ts";
import { STALLED } from "./reflector.ts";
import { STALLED_AFTER_MS, type Watches } from "./watches.ts";

/** A healthy watch delivers a change within this time. */
const WATCH_DELAY_MS = 250;

/**
 * Denials this close together share one read. It serves for longer while it is under way, or once a burst has used up its
 * allowance.
 */
const SHARED_FOR_MS = 50;
const SHARED_IN_BURST_FOR_MS = 1000;
const MAX_READS_IN_BURST = 20;

const MAX_LISTS = 6;
/** A resource with more objects than this is not listed whole. */
const MAX_OBJECTS = 10;

/** One small list, and the objects of the cache that it should return. */
interface Query {
  readonly resource: Resource;
  readonly namespace?: string | undefined;
  readonly selectors?: RequestOptions["query"];
  cached(): readonly KubeObject[];
}

interface Reading {
  readonly startedAt: number;
  /** Absent once it is done. */
  pending?: Promise<void> | undefined;
}

/** Reads the few objects that a denial rests on again, so that a stalled watch cannot cause one. */
export class Rereader {
  readonly #cache: Cache;
  readonly #api: Api;
  readonly #watches: Pick<Watches, "has" | "distrust">;
  readonly #allowance = new TokenBucket(MAX_READS_IN_BURST, SHARED_IN_BURST_FOR_MS);
  readonly #readings = new Map<string, Reading>();

  constructor(cache: Cache, api: Api, watches: Pick<Watches, "has" | "distrust">) {
    this.#cache = cache;
    this.#api = api;
    this.#watches = watches;
  }

  /**
   * Compares what `judge` reads from the cache with the apiserver. A resource that differs or cannot be read is marked
   * unsynced, so the caller must judge again afterwards. Denials of one `group` share a read, and nothing is returned if
   * one has just confirmed the cache. The promise never rejects. A busy apiserver is no sign of a stale cache, so the read
   * may outlast the write that waits for it.
   */
  confirm(group: string, judge: () => unknown): Promise<void> | undefined {
    const last = this.#readings.get(group);
    if (last && this.#isShared(last)) return last.pending;
    this.#allowance.take();
    for (const [each, reading] of this.#readings) if (!this.#isShared(reading)) this.#readings.delete(each);

    const reading: Reading = { startedAt: performance.now() };
    const queries = this.#queriesFor(this.#cache.track(judge).reads);
    reading.pending = Promise.all(queries.map((query) => this.#check(query))).then((confirmed) => {
      reading.pending = undefined;
      if (confirmed.includes(false) && this.#readings.get(group) === reading) this.#readings.delete(group);
    });
    this.#readings.set(group, reading);
    return reading.pending;
  }

  #isShared({ startedAt, pending }: Reading): boolean {
    const sharedForMs = this.#allowance.available && !pending ? SHARED_FOR_MS : SHARED_IN_BURST_FOR_MS;
    return performance.now() - startedAt < sharedForMs;
  }

  /** Named settings such as the CNI's ConfigMap come first, then single objects, then small resources that were read whole. */
  #queriesFor(reads: Reads): Query[] {
    const [named, single, whole]: [Query[], Query[], Query[]] = [[], [], []];
    for (const [resource, keys] of reads) {
      // CRDs are too large to read while a write waits.
      if (!this.#watches.has(resource) || resource === customResourceDefinitions || keys.size === 0) continue;
      const all: Query = { resource, cached: () => this.#cache.list(resource) };
      if (resource.name) named.push(all);
      else if (keys.has(ALL_KEYS)) whole.push(all);
      else single.push(...[...keys].slice(0, MAX_LISTS).map((key) => this.#queryFor(resource, key)));
    }
    const isSmall = ({ cached }: Query): boolean => cached().length > 0 && cached().length <= MAX_OBJECTS;
    return [...named, ...single, ...whole].filter(isSmall).slice(0, MAX_LISTS);
  }

  /** The guard may list but not get, so it selects by name. EndpointSlices are looked up by their Service. */
  #queryFor(resource: Resource, key: string): Query {
    const [name, namespace] = key.split("/").reverse();
    if (resource === endpointSlices) {
      const selectors = { labelSelector: `kubernetes.io/service-name=${name}` };
      return { resource, namespace, selectors, cached: () => this.#cache.find(resource, key) };
    }
    const selectors = { fieldSelector: `metadata.name=${name}` };
    return { resource, namespace, selectors, cached: () => [this.#cache.get(resource, key) ?? []].flat() };
  }

  /** What is read is never stored: the watch may deliver a newer version while the reply is on its way. */
  async #check({ resource, namespace, selectors, cached }: Query): Promise<boolean> {
    const before = byKey(cached());
    try {
      const query = { ...selectorsOf(resource), ...selectors };
      const page = await this.#api.call("GET", pathOf(resource, namespace), { query, timeout: STALLED_AFTER_MS });
      if (isDeepStrictEqual(byKey(((page as Page).items ?? []).map(resource.read)), byKey(cached()))) return true;
      await sleep(WATCH_DELAY_MS);
      if (isDeepStrictEqual(before, byKey(cached()))) this.#watches.distrust(resource, new Error(STALLED));
    } catch (error) {
      this.#watches.distrust(resource, error);
    }
    return false;
  }
}

function byKey(objects: readonly KubeObject[]): Record<string, KubeObject> {
  return Object.fromEntries(objects.map((object) => [keyOf(object), object]));
}
