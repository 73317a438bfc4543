import { EventEmitter, once } from "node:events";
import { PathToken } from "../admission/path-token.ts";
import type { Api } from "../client/api.ts";
import { BackendReader } from "../client/backend-reader.ts";
import { LeaderElection } from "../client/leader-election.ts";
import type { LiveState } from "../client/live-state.ts";
import { Rereader } from "../client/rereader.ts";
import { Watches } from "../client/watches.ts";
import { RESOURCES } from "../engine/resources.ts";
import { adoptPublished } from "../evidence/probe-results.ts";
import { reachabilities } from "../kube/reachability.ts";
import type { Resource } from "../kube/resource.ts";
import { rateLimitedLogger } from "../util/runtime/log.ts";
import { Loop } from "../util/runtime/pacing.ts";
import { Leader, type LeaderOptions } from "./leader.ts";

const FOLLOW_INTERVAL = { minMs: 200, maxMs: 5000 };

type ReplicaOptions = Omit<LeaderOptions, "rereader">;

export const WATCHED: readonly Resource[] = RESOURCES.filter(({ unwatched, external }) => !unwatched && !external);

/** One running copy of the guard: it watches the cluster, and leads when elected. */
export class Replica {
  /** Whether every first list has been answered. It never goes back: after a sync error the guard still answers, and admits. */
  ready = false;
  leader: Leader | undefined;
  readonly rereader: Rereader;
  readonly backendReader: BackendReader;
  readonly pathToken: PathToken;
  readonly #watches: Watches;
  readonly #state: LiveState;
  readonly #api: Api;
  readonly #options: ReplicaOptions;
  readonly #events = new EventEmitter();

  constructor(state: LiveState, api: Api, options: ReplicaOptions) {
    this.#state = state;
    this.#api = api;
    this.#options = options;
    this.#watches = new Watches(WATCHED, state, api);
    this.rereader = new Rereader(state.cache, api.fork(), this.#watches);
    this.backendReader = new BackendReader(state.cache, api.fork());
    this.pathToken = new PathToken(state, api.fork(), options.namespace);
  }

  /** `working` ends the leadership at once. `alive` ends the watches, which a draining replica still needs. */
  async run(working: AbortSignal, alive: AbortSignal): Promise<void> {
    const { log } = this.#state;
    this.#watches.start(alive);
    this.#logSyncErrors(alive);
    await this.#watches.firstLists(working);
    if (working.aborted) return;
    this.#followLeader(alive);
    await this.pathToken.follow(working);
    this.ready = true;
    this.#events.emit("ready");
    log.info("ready");
    const election = new LeaderElection(this.#api, this.#options.namespace);
    const lead = (term: AbortSignal): void =>
      this.#lead(
        this.#api.withWriteCheck(() => election.assertHeld()),
        term,
      );
    await election.run(working, lead, rateLimitedLogger(log, "cannot take part in the election"));
  }

  async untilReady(signal: AbortSignal): Promise<void> {
    if (!this.ready) await once(this.#events, "ready", { signal });
  }

  /** `api` writes nothing once another replica has the Lease, even if this one was frozen and has yet to notice. */
  #lead(api: Api, term: AbortSignal): void {
    const { log, cache, now } = this.#state;
    log.info("leading");
    adoptPublished(cache, now());
    this.leader = new Leader(this.#state, api, { ...this.#options, rereader: this.rereader }, term);
    this.leader.start();
    term.addEventListener("abort", () => {
      log.info("no longer leading");
      this.leader = undefined;
    });
  }

  /** Copies the leader's probe results, so that every replica judges a webhook configuration alike. */
  #followLeader(signal: AbortSignal): void {
    const adoption = new Loop(FOLLOW_INTERVAL, async () => {
      if (!this.leader) adoptPublished(this.#state.cache, this.#state.now());
    });
    this.#state.listen((resource) => resource === reachabilities && adoption.wake(), signal);
    void adoption.run(signal, rateLimitedLogger(this.#state.log, "cannot read the published probe results"));
  }

  #logSyncErrors(signal: AbortSignal): void {
    const { cache, log } = this.#state;
    const unsynced = new Set<Resource>();
    this.#state.listen((resource, key) => {
      if (!resource || key !== undefined) return;
      const reason = cache.syncError(resource);
      if (reason) log.warn({ feed: resource.id, reason }, "facts are unknown, and deny nothing");
      if (reason) unsynced.add(resource);
      else if (unsynced.delete(resource)) log.info({ feed: resource.id }, "facts are known again");
    }, signal);
  }
}
