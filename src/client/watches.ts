import { groupOf, type Resource } from "../kube/resource.ts";
import { apiServices, customResourceDefinitions } from "../kube/webhooks.ts";
import { pause } from "../util/runtime/pacing.ts";
import { type Api, hasStatus, TimeoutError } from "./api.ts";
import type { LiveState } from "./live-state.ts";
import { Reflector, STALLED } from "./reflector.ts";

/** A small read that takes longer shows a stalled connection, and not just a busy apiserver. */
export const STALLED_AFTER_MS = 8000;
/** With that, the longest that every connection can be stalled without our knowing. */
const HEARTBEAT_INTERVAL_MS = 5000;
const FIRST_LISTS_POLL_MS = 10;

/** One reflector for each resource, and what they share: a heartbeat, and the news that a kind is now served. */
export class Watches {
  readonly #state: LiveState;
  readonly #api: Api;
  readonly #reflectors = new Map<Resource, Reflector>();

  constructor(resources: readonly Resource[], state: LiveState, api: Api) {
    this.#state = state;
    this.#api = api.fork();
    for (const resource of resources) {
      const reflector = new Reflector(resource, state.cache, api.fork(), ({ status, message }) =>
        state.log.info(
          { feed: resource.id, status, reason: message },
          "the watch's version has expired; listing again",
        ),
      );
      this.#reflectors.set(resource, reflector);
    }
  }

  start(signal: AbortSignal): void {
    this.#state.listen((resource, key) => {
      if (key && (resource === customResourceDefinitions || resource === apiServices)) this.#wakeKindsOf(key);
    }, signal);
    for (const reflector of this.#reflectors.values()) void reflector.run(signal);
    void this.#heartbeat(signal);
  }

  /** An aggregated API that the apiserver cannot reach may never answer, and that is just when the guard is needed. */
  async firstLists(signal: AbortSignal): Promise<void> {
    const all = [...this.#reflectors.values()];
    while (
      !signal.aborted &&
      !(all.some(({ hasReply }) => hasReply) && all.every(({ listAttempted }) => listAttempted))
    ) {
      await pause(FIRST_LISTS_POLL_MS, signal);
    }
  }

  has(resource: Resource): boolean {
    return this.#reflectors.has(resource);
  }

  /** Marks the resource unsynced until a new watch has caught up. */
  distrust(resource: Resource, error: unknown): void {
    this.#reflectors.get(resource)?.distrust(error);
    // An open watch outlives its permission. Only new ones show what else may no longer be read.
    if (hasStatus(error, 401, 403)) for (const reflector of this.#reflectors.values()) reflector.renew();
  }

  /** A CRD is named `plural.group`, and an APIService `version.group`. */
  #wakeKindsOf(name: string): void {
    for (const [{ plural, apiVersion }, reflector] of this.#reflectors) {
      const group = groupOf(apiVersion);
      if (name === `${plural}.${group}` || name === `${apiVersion.slice(group.length + 1)}.${group}`)
        reflector.expectServed();
    }
  }

  /**
   * A quiet watch and a stalled one look alike. A small request, on a connection that is as old as theirs, tells them
   * apart when a load balancer or a network falls silent. Any reply will do.
   */
  async #heartbeat(signal: AbortSignal): Promise<void> {
    let answering = true;
    while (!signal.aborted) {
      try {
        await this.#api.send("GET", "/version", { timeout: STALLED_AFTER_MS, signal });
        if (!answering) this.#wakeUnsynced();
        answering = true;
      } catch (error) {
        if (answering && !signal.aborted) this.#distrustAll(error);
        answering = false;
      }
      await pause(HEARTBEAT_INTERVAL_MS, signal);
    }
  }

  #distrustAll(error: unknown): void {
    const reason = error instanceof TimeoutError ? new Error(STALLED) : error;
    for (const reflector of this.#reflectors.values()) reflector.distrust(reason);
  }

  #wakeUnsynced(): void {
    for (const [resource, reflector] of this.#reflectors) if (this.#state.cache.syncError(resource)) reflector.wake();
  }
}
