import type { Cache } from "../kube/cache/cache.ts";
import { keyOf } from "../kube/metadata.ts";
import type { Resource } from "../kube/resource.ts";
import { pause } from "../util/runtime/pacing.ts";
import { type Api, ApiError, hasStatus, TimeoutError, type WatchEvent } from "./api.ts";
import { Backoff, jittered } from "./backoff.ts";
import { listInto, markFailed, pathOf, selectorsOf } from "./listing.ts";

/** As in client-go, the server is asked to end each watch after five to ten minutes. */
const MAX_WATCH_MS = 600_000;
/** How late the server may be: to open a watch, to end one, or to answer the list after a 410. */
const GRACE_MS = 5000;
/** A server that sends bookmarks sends one about every minute. A watch that has missed two is renewed. */
const MAX_BOOKMARK_GAP_MS = 150_000;
/** A watch that ends sooner than this, with no event, counts as a failure. */
const MIN_WATCH_MS = 500;
/** The time that a resumed watch gets to deliver what was missed, or to say that its version has expired. */
const CATCH_UP_MS = 1000;
/** As in client-go. */
const MAX_BACKOFF_MS = 30_000;
/** A safety net only: the reflector of a kind that is not served is woken when its CRD or APIService appears. */
const MAX_UNSERVED_RETRY_MS = 1_200_000;

export const STALLED = "its watch stalled";

/** Lists and watches one resource into the cache, and sets a sync error whenever the cache may be stale. */
export class Reflector {
  /** Whether the apiserver has answered a list, even with an error such as 403. */
  hasReply = false;
  /** Whether a list has finished or timed out. A connection error does not count. */
  listAttempted = false;
  readonly #resource: Resource;
  readonly #cache: Cache;
  readonly #api: Api;
  readonly #onExpiry: (error: ApiError) => void;
  readonly #backoff = new Backoff();
  /** Where the next watch starts. Without one, the resource has to be listed first. */
  #version: string | undefined;
  /** Ends the current watch. */
  #watching: AbortController | undefined;
  /** Ends the current wait, or else the next. */
  #waiting = new AbortController();
  /** A new CRD takes a moment to be served, so a kind that is expected is retried with back-off. */
  #expected = false;

  constructor(resource: Resource, cache: Cache, api: Api, onExpiry: (error: ApiError) => void = () => {}) {
    this.#onExpiry = onExpiry;
    this.#resource = resource;
    this.#cache = cache;
    this.#api = api;
  }

  /** Never throws, and ends only with the signal. */
  async run(signal: AbortSignal): Promise<void> {
    const stop = (): void => {
      this.renew();
      this.wake();
    };
    signal.addEventListener("abort", stop, { once: true });
    this.#cache.markUnsynced(this.#resource, `${this.#resource.id} has not been listed yet`);
    while (!signal.aborted) {
      const waitMs = await this.#listAndWatch(signal).catch((error) => this.#handleFailure(error));
      await pause(waitMs, this.#waiting.signal);
      this.#waiting = new AbortController();
    }
  }

  /** The kind's CRD or APIService has changed, so it may be served from now on. */
  expectServed(): void {
    this.#expected = true;
    this.wake();
  }

  /** Cuts the back-off short. */
  wake(): void {
    this.#backoff.reset();
    this.#waiting.abort();
  }

  /** Replaces the watch with a new one, from the last version. The resource stays synced if that succeeds. */
  renew(): void {
    this.#watching?.abort();
  }

  /** Marks the resource unsynced until a new watch has caught up. */
  distrust(error: unknown): void {
    if (!this.#version) return;
    this.#markUnsynced(error);
    this.renew();
    this.#api.closeConnections();
  }

  /** Returns only if the kind is not served, with the milliseconds to wait before the next list. */
  async #listAndWatch(signal: AbortSignal): Promise<number> {
    this.#version ??= await listInto(this.#cache, this.#resource, this.#api);
    this.hasReply = this.listAttempted = true;
    while (this.#version && !signal.aborted) {
      await this.#watchOnce(this.#version).catch((error) => this.#relistIfGone(error));
    }
    return this.#expected ? this.#backoff.next(MAX_UNSERVED_RETRY_MS) : jittered(MAX_UNSERVED_RETRY_MS);
  }

  /**
   * The version has expired (410), or the kind was removed (404). The cache was fresh a moment ago, so it stays synced if
   * the list is quick. Two in a row are a failure.
   */
  async #relistIfGone(error: unknown): Promise<void> {
    if (!hasStatus(error, 404, 410) || this.#backoff.failures > 0) throw error;
    this.#backoff.failures++;
    this.#onExpiry(error);
    const staleTimer = setTimeout(() => this.#markUnsynced(error), GRACE_MS);
    this.#version = await listInto(this.#cache, this.#resource, this.#api).finally(() => clearTimeout(staleTimer));
  }

  /** Records the failure, and returns the milliseconds to back off. */
  #handleFailure(error: unknown): number {
    this.hasReply ||= error instanceof ApiError;
    this.listAttempted ||= this.hasReply || error instanceof TimeoutError;
    // A busy or silent server still has our version. After any other failure, such as a restart, it may not.
    if (!hasStatus(error, 429) && !(error instanceof TimeoutError)) this.#version = undefined;
    this.#markUnsynced(error);
    return this.#backoff.next(MAX_BACKOFF_MS, error);
  }

  #markUnsynced(error: unknown): void {
    markFailed(this.#cache, this.#resource, error);
  }

  async #watchOnce(from: string): Promise<void> {
    const watching = new AbortController();
    const { signal } = watching;
    const started = performance.now();
    const timeoutSeconds = Math.round(jittered(MAX_WATCH_MS) / 1000);
    const query = {
      ...selectorsOf(this.#resource),
      resourceVersion: from,
      allowWatchBookmarks: "true",
      timeoutSeconds,
    };
    const overdue = setTimeout(() => this.distrust(new Error(STALLED)), timeoutSeconds * 1000 + GRACE_MS);
    let caughtUp: NodeJS.Timeout | undefined;
    let bookmarksMissed: NodeJS.Timeout | undefined;
    this.#watching = watching;
    try {
      const events = await this.#api.watch(pathOf(this.#resource), { query, timeout: GRACE_MS, signal });
      caughtUp = setTimeout(() => signal.aborted || this.#markCaughtUp(), CATCH_UP_MS);
      for await (const event of events) {
        this.#apply(event);
        if (event.type === "BOOKMARK") bookmarksMissed ??= setTimeout(() => this.renew(), MAX_BOOKMARK_GAP_MS);
        bookmarksMissed?.refresh();
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#watching = undefined;
      for (const timer of [overdue, caughtUp, bookmarksMissed]) clearTimeout(timer);
    }
    // Under load the server closes the watch of a slow reader, and we simply resume. But if it closes every watch at once
    // with no event, back off rather than retry in a tight loop.
    if (!signal.aborted && this.#version === from && performance.now() - started < MIN_WATCH_MS) {
      throw new Error("its watch ended early");
    }
  }

  #markCaughtUp(): void {
    this.#backoff.reset();
    this.#cache.markComplete(this.#resource);
  }

  #apply({ type, object }: WatchEvent): void {
    if (type === "ERROR") {
      const { code, message } = object as { code: number; message: string };
      throw new ApiError({ status: code, message });
    }
    if (type === "DELETED") this.#cache.remove(this.#resource, keyOf(this.#resource.read(object)), this.#api.now());
    else if (type !== "BOOKMARK") this.#cache.put(this.#resource, this.#resource.read(object), this.#api.now());
    this.#version = (object as { metadata: { resourceVersion: string } }).metadata.resourceVersion;
  }
}
