import type { Api } from "../client/api.ts";
import type { LiveState } from "../client/live-state.ts";
import type { Rereader } from "../client/rereader.ts";
import { probeResults, surveys, updateSurvey } from "../evidence/probe-results.ts";
import { BackendReconciler } from "../gate/backend-reconciler.ts";
import { StatusReconciler, type Summary } from "../gate/status-reconciler.ts";
import type { Condition } from "../kube/conditions.ts";
import { Apiservers } from "../probe/apiservers.ts";
import type { Shortage } from "../probe/canary/address-budget.ts";
import { Canary } from "../probe/canary/canary.ts";
import { GUARD_CANARY } from "../probe/canary/entries.ts";
import { NodeProber } from "../probe/schedule/node-prober.ts";
import { Prober } from "../probe/schedule/prober.ts";
import { rateLimitedLogger } from "../util/runtime/log.ts";
import { inSlices, Loop } from "../util/runtime/pacing.ts";
import { AuditSummary } from "./audit-summary.ts";
import { CallCounters } from "./call-counters.ts";
import { enforcing, policyValid, SHORTAGE_NOTES } from "./conditions.ts";
import { Events } from "./events.ts";
import { type SelfTestResult, selfTest } from "./self-test.ts";
import { WebhookMonitor } from "./webhook-monitor.ts";

const RECONCILE_INTERVAL = { minMs: 50, maxMs: 1000 };
const AUDIT_INTERVAL = { minMs: 5000, maxMs: 15_000 };
const SELF_TEST_INTERVAL = { minMs: 500, maxMs: 10_000 };
const NODE_SAMPLE_INTERVAL = { minMs: 15_000, maxMs: 15_000 };

/** A new install should learn at once that it works, but a guard that was switched off need not ask twice a second for ever. */
const MAX_QUICK_SELF_TESTS = 100;

export interface LeaderOptions {
  readonly namespace: string;
  readonly probe: boolean;
  readonly rereader: Rereader;
}

/** One term of the work that only one replica does: probing, publishing, the audit and the self-test. */
export class Leader {
  auditSummary = new AuditSummary();
  selfTest: SelfTestResult | undefined;
  readonly webhooks: WebhookMonitor;
  readonly reconciler: StatusReconciler;
  readonly canary: Canary;
  readonly #state: LiveState;
  readonly #options: LeaderOptions;
  readonly #apiservers: Apiservers;
  readonly #events: Events;
  readonly #backends: BackendReconciler;
  readonly #term: AbortSignal;
  #loggedShortage: Shortage | undefined;

  constructor(state: LiveState, api: Api, options: LeaderOptions, term: AbortSignal) {
    this.#term = term;
    this.#state = state;
    this.#options = options;
    this.#apiservers = new Apiservers(api, state.cache);
    this.canary = new Canary(api, GUARD_CANARY);
    this.#events = new Events(api);
    const onError = rateLimitedLogger(state.log, "cannot read the apiserver's webhook counters");
    this.webhooks = new WebhookMonitor(
      state.cache,
      new CallCounters(this.#apiservers, onError, this.canary.addresses),
      this.#events,
    );
    const prober = options.probe ? new Prober(state, this.canary, this.#apiservers, term) : undefined;
    this.#backends = new BackendReconciler(state.cache, prober);
    this.reconciler = new StatusReconciler(state, api, this.#backends, options.rereader);
  }

  get enforcing(): Condition {
    const { cappedBy } = this.auditSummary;
    return enforcing(this.#state, this.selfTest, {
      ...this.reconciler,
      cappedBy,
      shortage: this.canary.addresses.shortage,
    });
  }

  start(): void {
    const { cache } = this.#state;
    const reconciling = new Loop(RECONCILE_INTERVAL, () =>
      this.reconciler.reconcile(() => this.#summary(), this.#term),
    );
    const auditing = new Loop(AUDIT_INTERVAL, () => this.#audit());
    let failures = 0;
    const testing = new Loop(SELF_TEST_INTERVAL, async () => {
      failures = (await this.#test()) ? 0 : failures + 1;
      if (failures > 0 && failures < MAX_QUICK_SELF_TESTS) testing.wake();
      reconciling.wake();
    });
    this.#state.listen((resource, key, indexKeys) => {
      if (!resource || resource === probeResults || resource === surveys) auditing.wake();
      if (this.#backends.enqueue(this.#state.context(), resource, key, indexKeys)) reconciling.wake();
    }, this.#term);
    if (this.#options.probe) {
      const nodes = new NodeProber(this.#state, this.canary, this.#apiservers);
      this.#run(new Loop(NODE_SAMPLE_INTERVAL, () => nodes.round(this.#term)), "cannot probe the nodes");
      this.#term.addEventListener("abort", () => void this.canary.stop(), { once: true });
    } else {
      cache.retain(probeResults, new Set());
      updateSurvey(cache, { trouble: "probing is off", nodes: [] });
    }
    this.#run(reconciling, "cannot publish to the gate");
    this.#run(auditing, "the audit failed");
    this.#run(testing, "the self-test failed to run");
  }

  #run(loop: Loop, errorMessage: string): void {
    void loop.run(this.#term, rateLimitedLogger(this.#state.log, errorMessage));
  }

  #summary(): Summary {
    const { findings, unknown } = this.auditSummary;
    const { failing } = this.webhooks;
    return { conditions: [this.enforcing, policyValid(this.#state)], failing, findings, unknown };
  }

  #logShortage(): void {
    const { shortage } = this.canary.addresses;
    if (shortage === this.#loggedShortage) return;
    this.#loggedShortage = shortage;
    if (shortage) this.#state.log.warn({ shortage }, SHORTAGE_NOTES[shortage]);
    else this.#state.log.info("the limit of probed addresses no longer holds any probe back");
  }

  async #audit(): Promise<void> {
    this.#logShortage();
    const context = this.#state.context();
    this.auditSummary = await inSlices(new AuditSummary().take(context));
    for (const [rule, error] of this.auditSummary.crashes)
      this.#state.log.error({ rule, error }, "a rule failed in the audit");
    await this.webhooks.update(this.#state.context(), this.auditSummary.forEvents);
    await this.#events.raise(this.auditSummary.forEvents, context.cluster, context.now);
  }

  /** Asks each apiserver: one whose own guard is down admits everything, and says nothing. */
  async #test(): Promise<boolean> {
    const options = { ...this.#options, mutating: this.#state.policies.policy.settings.allocation !== "apiserver" };
    const asked = (await this.#apiservers.list()).flatMap(({ name, api }) => (api ? [{ name, api }] : []));
    const results = await Promise.all(
      asked.map(async ({ name, api }) => {
        const result = await selfTest(api, options);
        return result.passed || asked.length === 1 ? result : { ...result, message: `on ${name}, ${result.message}` };
      }),
    );
    const result = results.find(({ passed }) => !passed) ?? results[0];
    if (result?.reason !== this.selfTest?.reason)
      this.#state.log[result?.passed ? "info" : "warn"](result, "self-test");
    this.selfTest = result;
    return result?.passed ?? false;
  }
}
