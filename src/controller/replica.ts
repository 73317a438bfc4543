import type { Feed } from "../kube/feed.ts";
import { reachabilities } from "../kube/reachability.ts";
import { adoptPublished } from "../snapshot/evidence.ts";
import { FEEDS } from "../snapshot/feeds.ts";
import type { Api } from "../sources/api.ts";
import { Reflector } from "../sources/reflector.ts";
import { Election } from "./election.ts";
import type { Guard } from "./guard.ts";
import { Leader, type LeaderOptions } from "./leader.ts";
import { complainer } from "./log.ts";
import { pause, Routine } from "./pacing.ts";

export const WATCHED: readonly Feed[] = FEEDS.filter(({ unwatched, external }) => !unwatched && !external);

/** A guard's tie to a live cluster: it watches, and it leads when chosen. */
export class Replica {
  /** Whether every first list has been answered. It never goes back: a guard that cannot see admits. */
  ready = false;
  leader: Leader | undefined;
  readonly #guard: Guard;
  readonly #api: Api;
  readonly #options: LeaderOptions;

  constructor(guard: Guard, api: Api, options: LeaderOptions) {
    this.#guard = guard;
    this.#api = api;
    this.#options = options;
  }

  /** `working` ends the leadership at once. `alive` ends the watches, which a draining replica still needs. */
  async run(working: AbortSignal, alive: AbortSignal): Promise<void> {
    const { snapshot, log } = this.#guard;
    const reflectors = WATCHED.map(
      (feed) =>
        new Reflector(feed, snapshot, this.#api.fork(), ({ status, message }) =>
          log.info({ feed: feed.id, status, reason: message }, "the watch's version has expired; listing anew"),
        ),
    );
    for (const reflector of reflectors) void reflector.run(alive);
    this.#logGaps(alive);
    await firstLists(reflectors, working);
    if (working.aborted) return;
    this.#followLeader(alive);
    this.ready = true;
    log.info("ready");
    const election = new Election(this.#api, this.#options.namespace);
    await election.run(working, (term) => this.#lead(term), complainer(log, "cannot take part in the election"));
  }

  #lead(term: AbortSignal): void {
    const { log, snapshot, now } = this.#guard;
    log.info("leading");
    adoptPublished(snapshot, now());
    this.leader = new Leader(this.#guard, this.#api, this.#options);
    this.leader.start(term);
    term.addEventListener("abort", () => {
      log.info("no longer leading");
      this.leader = undefined;
    });
  }

  /** So that every replica judges a webhook configuration by the same evidence. */
  #followLeader(signal: AbortSignal): void {
    const adoption = new Routine({ soonest: 200, latest: 5000 }, async () => {
      if (!this.leader) adoptPublished(this.#guard.snapshot, this.#guard.now());
    });
    this.#guard.listen((feed) => feed === reachabilities && adoption.wake(), signal);
    void adoption.run(signal, complainer(this.#guard.log, "cannot read the published verdicts"));
  }

  #logGaps(signal: AbortSignal): void {
    const { snapshot, log } = this.#guard;
    const blind = new Set<Feed>();
    this.#guard.listen((feed, key) => {
      if (!feed || key !== undefined) return;
      const reason = snapshot.gap(feed);
      if (reason) log.warn({ feed: feed.id, reason }, "facts are unknown, and deny nothing");
      if (reason) blind.add(feed);
      else if (blind.delete(feed)) log.info({ feed: feed.id }, "facts are known again");
    }, signal);
  }
}

/** An aggregated API that the apiserver cannot reach may never answer, and that is just when the guard is needed. */
async function firstLists(reflectors: readonly Reflector[], signal: AbortSignal): Promise<void> {
  while (!signal.aborted && !(reflectors.some(({ answered }) => answered) && reflectors.every(({ tried }) => tried))) {
    await pause(10, signal);
  }
}
