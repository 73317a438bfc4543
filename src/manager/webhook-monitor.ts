import type { Sample } from "../admission/metrics.ts";
import { timeoutSecondsOf } from "../calls/matching.ts";
import { type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import type { EvaluationContext } from "../engine/evaluation-context.ts";
import { callCounts, callKey } from "../evidence/call-results.ts";
import { answersIn, type Counts, counterKey, sumOfCounts } from "../evidence/counters.ts";
import { basisOfCounts } from "../health/checks/real-calls.ts";
import { type CallerHealth, healthOf, isFailing, isWorking } from "../health/health.ts";
import type { World } from "../health/world.ts";
import type { Cache } from "../kube/cache/cache.ts";
import type { ObjectRef } from "../kube/metadata.ts";
import { ALLOCATION, GUARD } from "../kube/names.ts";
import type { Finding } from "../policy/decide.ts";
import { inSlices } from "../util/runtime/pacing.ts";
import { oneLine } from "../util/text/printable.ts";
import { type CallCounters, type CallsSince, MIN_READING_INTERVAL_MS } from "./call-counters.ts";
import type { Events, Notice } from "./events.ts";

export const MAX_WEBHOOK_SERIES = 500;

const MAX_EVENTS_PER_UPDATE = 20;
const MAX_EVENT_LENGTH = 1000;

/** Longer than an alert waits, so that a webhook that is seldom called still pages. */
const COUNTS_VALID_MS = 15 * 60_000;
/** Failures beside successes may be a fault that is already over, so they count only until a hanging call would show. */
const MIXED_COUNTS_VALID_MS = 45_000;

interface Monitored {
  readonly health: CallerHealth;
  readonly basis: string;
  /** It changed while it was failing, so the next reading of the counters may still hold failures from before a repair. */
  readonly mayBeRepaired: boolean;
  /** Installs show brief faults, so a webhook is announced as down only when two updates in a row find it so. */
  readonly wasFailing: boolean;
  announcedDown: boolean;
}

/** Stores the apiservers' counters as evidence, and shows each webhook's health as a metric, a count and Events. */
export class WebhookMonitor {
  readonly #cache: Cache;
  readonly #counters: Pick<CallCounters, "readIfDue">;
  readonly #events: Pick<Events, "post">;
  #monitored = new Map<string, Monitored>();

  constructor(cache: Cache, counters: Pick<CallCounters, "readIfDue">, events: Pick<Events, "post">) {
    this.#cache = cache;
    this.#counters = counters;
    this.#events = events;
  }

  /** The samples of `reachguard_webhook_up`. Past the cap, those that are down are kept. */
  get samples(): Sample[] {
    const known = [...this.#monitored.values()].flatMap(({ health }): Sample[] => {
      const { owner, webhook, failClosed } = health.caller;
      const names = { kind: owner.kind, configuration: owner.name, webhook: webhook?.name ?? owner.name };
      const labels = { ...names, failure_policy: failClosed ? "Fail" : "Ignore" };
      return isFailing(health) || isWorking(health) ? [[labels, isWorking(health)]] : [];
    });
    return known.sort(([, a], [, b]) => Number(a) - Number(b)).slice(0, MAX_WEBHOOK_SERIES);
  }

  /** How many backends have a caller whose calls fail. */
  get failing(): number {
    const failing = [...this.#monitored.values()].filter(({ health }) => isFailing(health));
    return new Set(failing.map(({ health }) => health.caller.backend.key)).size;
  }

  /** `reported` are the audit's findings that get Events of their own, and so need no second warning. */
  async update(context: EvaluationContext, reported: readonly Finding[]): Promise<void> {
    // The self-test covers the guard's own webhooks.
    const callers = registeredCallers(context.cluster).filter(
      ({ owner, isUnused }) => owner.name !== GUARD && owner.name !== ALLOCATION && !isUnused,
    );
    const hasWebhooks = callers.some(({ webhook }) => webhook);
    const callsSince = await this.#counters.readIfDue(context.now, hasWebhooks);
    const world = { cluster: this.#cache, settings: context.policy.settings, now: context.now };
    this.#monitored = await inSlices(this.#assess(callers, callsSince, world));
    this.#cache.retain(callCounts, new Set(this.#monitored.keys()));

    const changed = [...this.#monitored.values()].filter(({ health, wasFailing, announcedDown }) =>
      announcedDown ? isWorking(health) : wasFailing && isFailing(health),
    );
    for (const each of changed.slice(0, MAX_EVENTS_PER_UPDATE)) {
      const { health } = each;
      if (isWorking(health) || !isReported(health.caller.owner, reported))
        await this.#events.post(noticeOf(health), context);
      each.announcedDown = isFailing(health);
    }
  }

  *#assess(
    callers: readonly RegisteredCaller[],
    callsSince: CallsSince | undefined,
    world: World,
  ): Generator<void, Map<string, Monitored>> {
    const monitored = new Map<string, Monitored>();
    for (const caller of callers) {
      const last = this.#monitored.get(callKey(caller));
      const basis = basisOfCounts(caller, world);
      const wasFailing = last !== undefined && isFailing(last.health);
      const mayBeRepaired = last?.mayBeRepaired === true || (wasFailing && last.basis !== basis);
      // The apiserver counts only its calls to admission webhooks.
      const rise =
        caller.webhook &&
        callsSince?.(counterKey(caller.owner.kind, caller.webhook.name), timeoutSecondsOf(caller.webhook));
      const isTelling = rise && !(mayBeRepaired && answersIn(rise) < rise.calls);
      this.#store(caller, isTelling ? rise : undefined, { basis, wasFailing }, world.now);
      monitored.set(callKey(caller), {
        health: healthOf(caller, world),
        basis,
        mayBeRepaired: mayBeRepaired && !callsSince,
        wasFailing,
        announcedDown: last?.announcedDown ?? false,
      });
      yield;
    }
    return monitored;
  }

  #store(
    caller: RegisteredCaller,
    rise: Counts | undefined,
    { basis, wasFailing }: Pick<Monitored, "basis" | "wasFailing">,
    now: number,
  ): void {
    const name = callKey(caller);
    if (this.#cache.get(callCounts, name)?.basis !== basis) this.#cache.remove(callCounts, name);
    if (!rise) return;
    // A webhook that is seldom called fails only once between two readings, so failures in a row add up.
    const last = this.#cache.get(callCounts, name);
    const isInARow = last && now <= last.until && answersIn(last.counts) + answersIn(rise) === 0;
    const counts = isInARow ? sumOfCounts(last.counts, rise) : rise;
    const isMixed = answersIn(counts) > 0 && answersIn(counts) < counts.calls;
    // The first successes after a fault are probably its end, which the very next reading settles.
    const mixedValidMs = wasFailing ? MIN_READING_INTERVAL_MS : MIXED_COUNTS_VALID_MS;
    const until = now + (isMixed ? mixedValidMs : COUNTS_VALID_MS);
    this.#cache.put(callCounts, { metadata: { name }, basis, until, counts });
  }
}

function isReported({ kind, name }: ObjectRef, findings: readonly Finding[]): boolean {
  return findings.some(
    ({ rule, object }) => rule === "webhook-unreachable" && object.kind === kind && object.name === name,
  );
}

function noticeOf({ caller, faults: [fault] }: CallerHealth): Notice {
  const object = caller.owner;
  const name = caller.webhook ? `Webhook ${caller.webhook.name}` : `The backend ${caller.backend.key}`;
  if (!fault) return { object, type: "Normal", reason: "WebhookRecovered", message: `${name} works again.` };
  const effect = `${caller.failClosed ? "blocks" : "is skipped for"} ${caller.blocks}`;
  const tally = fault.source === "counters" ? `${fault.evidence[0]}. ` : "";
  const message = `${name} is down (${fault.cause}), and ${effect}. ${fault.message} ${tally}Fix: ${fault.fix}`;
  return { object, type: "Warning", reason: "WebhookDown", message: oneLine(message, MAX_EVENT_LENGTH) };
}
