import type { Logger } from "pino";
import type { Scene } from "../gate/scene.ts";
import type { Feed } from "../kube/feed.ts";
import { isPaused, REACHABILITY, reachabilities } from "../kube/reachability.ts";
import type { Snapshot } from "../snapshot/snapshot.ts";
import { complainer } from "./log.ts";
import { Routine } from "./pacing.ts";
import type { PolicyKeeper } from "./policy-keeper.ts";

/** Told of a change to an object, to a whole feed (no key), or to the policy (neither). */
export type Listener = (feed?: Feed, key?: string) => void;

/** What one replica knows: the cluster, the policy and the time. */
export class Guard {
  readonly snapshot: Snapshot;
  readonly policies: PolicyKeeper;
  readonly log: Logger;
  readonly now: () => number;
  /** As last seen: losing sight of the object must not end a pause. */
  paused = false;
  readonly #listeners = new Set<Listener>();

  constructor(snapshot: Snapshot, policies: PolicyKeeper, log: Logger, now: () => number) {
    this.snapshot = snapshot;
    this.policies = policies;
    this.log = log;
    this.now = now;
    snapshot.onChange = (feed, key) => this.#changed(feed, key);
    this.#changed(reachabilities);
  }

  /** With the policy as written. The gate applies a pause itself, so that it works when the guard is dead. */
  scene(): Scene {
    return { cluster: this.snapshot, policy: this.policies.policy, now: this.now() };
  }

  listen(listener: Listener, signal: AbortSignal): void {
    this.#listeners.add(listener);
    signal.addEventListener("abort", () => this.#listeners.delete(listener), { once: true });
  }

  followPolicy(signal: AbortSignal): Promise<void> {
    const reload = async (): Promise<void> => {
      if (!(await this.policies.reload())) return;
      const { fault, policy } = this.policies;
      if (fault) this.log.error({ error: fault }, "the policy is bad; the last good one stays in force");
      else this.log.info({ mode: policy.mode }, "policy reloaded");
      this.#changed();
    };
    return new Routine({ soonest: 1000, latest: 1000 }, reload).run(
      signal,
      complainer(this.log, "cannot reload the policy"),
    );
  }

  #changed(feed?: Feed, key?: string): void {
    if (feed === reachabilities && !this.snapshot.gap(feed)) {
      const paused = isPaused(this.snapshot.get(reachabilities, REACHABILITY));
      if (paused !== this.paused) this.log.warn(paused ? "paused: denials are now warnings" : "the pause has ended");
      this.paused = paused;
    }
    for (const listener of this.#listeners) listener(feed, key);
  }
}
