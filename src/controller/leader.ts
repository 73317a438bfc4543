import { Roster } from "../gate/roster.ts";
import type { Feed } from "../kube/feed.ts";
import { services } from "../kube/services.ts";
import { Apiservers } from "../probe/apiservers.ts";
import { Canary } from "../probe/canary.ts";
import { GUARD_CANARY } from "../probe/canary-entries.ts";
import { DialThread } from "../probe/dial-thread.ts";
import { amendSurvey, surveys, verdicts } from "../snapshot/evidence.ts";
import type { Api } from "../sources/api.ts";
import { type Condition, enforcing, policyValid } from "./conditions.ts";
import { Events } from "./events.ts";
import type { Guard } from "./guard.ts";
import { complainer } from "./log.ts";
import { NodeWatch } from "./node-watch.ts";
import { inSlices, Routine } from "./pacing.ts";
import { Prober } from "./prober.ts";
import { Publisher, type Summary } from "./publisher.ts";
import { type SelfTestResult, selfTest } from "./self-test.ts";
import { Tally } from "./tally.ts";

export interface LeaderOptions {
  readonly namespace: string;
  readonly probe: boolean;
}

/** One term of the work that only one replica does: probing, publishing, the audit and the self-test. */
export class Leader {
  tally = new Tally();
  readonly publisher: Publisher;
  readonly canary: Canary;
  readonly #guard: Guard;
  readonly #options: LeaderOptions;
  readonly #apiservers: Apiservers;
  readonly #events: Events;
  readonly #roster = new Roster();
  #selfTest: SelfTestResult | undefined;

  constructor(guard: Guard, api: Api, options: LeaderOptions) {
    this.#guard = guard;
    this.#options = options;
    this.#apiservers = new Apiservers(api, guard.snapshot);
    this.canary = new Canary(api, GUARD_CANARY);
    this.#events = new Events(api);
    this.publisher = new Publisher(guard, api, this.#roster);
  }

  get enforcing(): Condition {
    return enforcing(this.#guard, this.#selfTest);
  }

  start(term: AbortSignal): void {
    const { log, snapshot } = this.#guard;
    const prober = this.#options.probe ? this.#startProbing(term) : undefined;
    const publishing = new Routine({ soonest: 50, latest: 1000 }, async () => {
      const scene = this.#guard.scene();
      await inSlices(this.#roster.refresh(scene));
      const candidates = this.#roster.toProbe(scene);
      if (prober) await inSlices(prober.step(candidates, scene));
      await this.publisher.publish(candidates, () => this.#summary(), term);
    });
    const auditing = new Routine({ soonest: 5000, latest: 15_000 }, () => this.#audit());
    let failures = 0;
    const testing = new Routine({ soonest: 500, latest: 10_000 }, async () => {
      failures = (await this.#test()) ? 0 : failures + 1;
      // An install should hear at once that it works. A guard that was switched off need not ask twice a second for ever.
      if (failures > 0 && failures < 100) testing.wake();
      publishing.wake();
    });
    this.#guard.listen((feed: Feed | undefined, key) => {
      if (feed === services && key) this.#roster.noteChange(key);
      if (!feed || feed === verdicts || feed === surveys) auditing.wake();
      // Whatever this passes over is still seen by the next round, a second later at most.
      if (!feed || !key || this.#roster.isMovedBy(feed, key, this.#guard.scene())) publishing.wake();
    }, term);
    if (!prober) {
      snapshot.retain(verdicts, new Set());
      amendSurvey(snapshot, { trouble: "probing is off", nodes: [] });
    }
    void publishing.run(term, complainer(log, "cannot publish to the gate"));
    void auditing.run(term, complainer(log, "the audit failed"));
    void testing.run(term, complainer(log, "the self-test failed to run"));
  }

  #startProbing(term: AbortSignal): Prober {
    const { log, snapshot } = this.#guard;
    const thread = new DialThread(
      term,
      complainer(log, "the thread for direct dials failed; they go on beside the reviews"),
    );
    const nodes = new NodeWatch(snapshot, thread.dial);
    void new Routine({ soonest: 15_000, latest: 15_000 }, () => nodes.round(term)).run(
      term,
      complainer(log, "cannot survey the nodes"),
    );
    term.addEventListener("abort", () => void this.canary.stop(), { once: true });
    return new Prober(this.#guard, this.canary, this.#apiservers, thread.dial, term);
  }

  #summary(): Summary {
    const { failing, findings, unknown } = this.tally;
    return { conditions: [this.enforcing, policyValid(this.#guard)], failing, findings, unknown };
  }

  async #audit(): Promise<void> {
    const scene = this.#guard.scene();
    this.tally = await inSlices(new Tally().take(scene));
    for (const [rule, error] of this.tally.crashes)
      this.#guard.log.error({ rule, error }, "a rule failed in the audit");
    await this.#events.raise(this.tally.eventful, scene.cluster, scene.now);
  }

  /** Asks each apiserver: one whose own guard is down admits everything, and says nothing. */
  async #test(): Promise<boolean> {
    const options = { ...this.#options, mutating: this.#guard.policies.policy.settings.allocation === "routed" };
    const asked = (await this.#apiservers.list()).flatMap(({ name, api }) => (api ? [{ name, api }] : []));
    const results = await Promise.all(
      asked.map(async ({ name, api }) => {
        const result = await selfTest(api, options);
        return result.passed || asked.length === 1 ? result : { ...result, message: `on ${name}, ${result.message}` };
      }),
    );
    const result = results.find(({ passed }) => !passed) ?? results[0];
    if (result?.reason !== this.#selfTest?.reason)
      this.#guard.log[result?.passed ? "info" : "warn"](result, "self-test");
    this.#selfTest = result;
    return result?.passed ?? false;
  }
}
