import type { Sample } from "../admission/metrics.ts";
import { fingerprintOf } from "../calls/endpoints.ts";
import { type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import type { EvaluationContext } from "../engine/evaluation-context.ts";
import { contextFor } from "../engine/judge.ts";
import { counterKey } from "../evidence/counters.ts";
import { backendFactsOf } from "../health/facts.ts";
import { backendStatusOf } from "../health/health.ts";
import type { ObjectRef } from "../kube/metadata.ts";
import { ALLOCATION, GUARD } from "../kube/names.ts";
import { readWebhookConfiguration } from "../kube/webhooks.ts";
import type { Finding } from "../policy/decide.ts";
import type { CallingWrite } from "../rules/calls.ts";
import { digest } from "../util/digest.ts";
import { inSlices } from "../util/runtime/pacing.ts";
import { oneLine } from "../util/text/printable.ts";
import type { CallCounters, CallsSince } from "./call-counters.ts";
import type { Events, Notice } from "./events.ts";
import { type Evidence, nextStatus, type WebhookStatus } from "./webhook-status.ts";

export const MAX_WEBHOOK_SERIES = 500;
const MAX_EVENTS_PER_UPDATE = 20;
const MAX_EVENT_LENGTH = 1000;
const DEFAULT_TIMEOUT_SECONDS = 10;

interface Monitored {
  readonly caller: RegisteredCaller;
  readonly status: WebhookStatus;
  /** Installs show brief faults, so a webhook is announced as down only when two updates in a row find it so. */
  readonly wasDown: boolean;
  announcedDown: boolean;
}

/** Knows whether each webhook, conversion and APIService works, whatever the policy says, and announces changes. */
export class WebhookMonitor {
  readonly #counters: Pick<CallCounters, "readIfDue">;
  readonly #events: Pick<Events, "post">;
  #monitored = new Map<string, Monitored>();

  constructor(counters: Pick<CallCounters, "readIfDue">, events: Pick<Events, "post">) {
    this.#counters = counters;
    this.#events = events;
  }

  /** The samples of `reachguard_webhook_up`. Past the cap, those that are down are kept. */
  get samples(): Sample[] {
    const known = [...this.#monitored.values()].flatMap(({ caller, status: { up } }): Sample[] => {
      const { kind, name: configuration } = caller.owner;
      const failure_policy = caller.failClosed ? "Fail" : "Ignore";
      return up === undefined ? [] : [[{ kind, configuration, webhook: nameOf(caller), failure_policy }, up]];
    });
    return known.sort(([, a], [, b]) => Number(a) - Number(b)).slice(0, MAX_WEBHOOK_SERIES);
  }

  /** `reported` are the audit's findings that get Events of their own, and so need no second warning. */
  async update(context: EvaluationContext, reported: readonly Finding[]): Promise<void> {
    // The self-test covers the guard's own webhooks.
    const callers = registeredCallers(context.cluster).filter(
      ({ owner, isUnused }) => owner.name !== GUARD && owner.name !== ALLOCATION && !isUnused,
    );
    const hasWebhooks = callers.some(({ webhook }) => webhook);
    const callsSince = await this.#counters.readIfDue(context.now, hasWebhooks);
    this.#monitored = await inSlices(this.#assess(callers, callsSince, context));
    const changed = [...this.#monitored.values()].filter(({ status, wasDown, announcedDown }) =>
      announcedDown ? status.up === true : wasDown && status.up === false,
    );
    for (const each of changed.slice(0, MAX_EVENTS_PER_UPDATE)) {
      if (each.status.up || !isReported(each.caller.owner, reported)) await this.#events.post(noticeOf(each), context);
      each.announcedDown = !each.status.up;
    }
  }

  *#assess(
    callers: readonly RegisteredCaller[],
    callsSince: CallsSince | undefined,
    context: EvaluationContext,
  ): Generator<void, Map<string, Monitored>> {
    const namesakes = new Map<string | undefined, number>();
    for (const key of callers.map(counterKeyOf)) namesakes.set(key, (namesakes.get(key) ?? 0) + 1);
    const monitored = new Map<string, Monitored>();
    for (const caller of callers) {
      const id = `${caller.owner.kind} ${caller.owner.name} ${nameOf(caller)}`;
      const key = counterKeyOf(caller);
      const evidence = {
        ...probedEvidence(caller, context),
        counted: callsSince !== undefined,
        calls: key ? callsSince?.(key, caller.webhook?.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS) : undefined,
        sharesName: key !== undefined && namesakes.get(key) !== 1,
        timeoutSeconds: caller.webhook?.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS,
      };
      const { status: before, announcedDown = false } = this.#monitored.get(id) ?? {};
      const status = nextStatus(before, evidence, context.now);
      monitored.set(id, { caller, status, wasDown: before?.up === false, announcedDown });
      yield;
    }
    return monitored;
  }
}

function nameOf({ webhook, owner }: RegisteredCaller): string {
  return webhook?.name ?? owner.name;
}

/** The apiserver counts only its calls to admission webhooks. */
function counterKeyOf({ webhook, owner }: RegisteredCaller): string | undefined {
  return webhook && counterKey(owner.kind, webhook.name);
}

const NO_ENTRIES = readWebhookConfiguration({ metadata: {} });

function probedEvidence(
  caller: RegisteredCaller,
  { cluster, policy, now }: EvaluationContext,
): Pick<Evidence, "fault" | "reachable" | "basis"> {
  const call = { ...caller, introduced: true };
  // Of the write, a backend's status depends only on the time and on its being an audit.
  const write: CallingWrite = {
    subject: "WebhookConfiguration",
    operation: "AUDIT",
    via: "audit",
    ref: caller.owner,
    object: NO_ENTRIES,
    at: now,
  };
  const context = contextFor(write, cluster, policy, () => {});
  const { value, unsynced } = cluster.tracker.trackUnsynced(() => backendStatusOf(call, write, context));
  const { fault, probeResult } = value;
  const { service, endpoints } = backendFactsOf(call, write, context);
  const { backend, path, webhook, caBundle } = caller;
  const target = [backend, path, webhook?.timeoutSeconds, caBundle, service && fingerprintOf(service, endpoints)];
  return {
    fault: fault?.proof === "proven" && (probeResult || unsynced.size === 0) ? fault : undefined,
    reachable: !fault && probeResult !== undefined,
    basis: digest(JSON.stringify(target)),
  };
}

function isReported({ kind, name }: ObjectRef, findings: readonly Finding[]): boolean {
  return findings.some(
    ({ rule, object }) => rule === "webhook-unreachable" && object.kind === kind && object.name === name,
  );
}

function noticeOf({ caller, status: { fault } }: Monitored): Notice {
  const object = caller.owner;
  const name = caller.webhook ? `Webhook ${caller.webhook.name}` : `The backend ${caller.backend.key}`;
  if (!fault) return { object, type: "Normal", reason: "WebhookRecovered", message: `${name} works again.` };
  const effect = `${caller.failClosed ? "blocks" : "is skipped for"} ${caller.blocks}`;
  const message = `${name} is down (${fault.cause ?? "unknown"}), and ${effect}. ${fault.message} Fix: ${fault.fix}`;
  return { object, type: "Warning", reason: "WebhookDown", message: oneLine(message, MAX_EVENT_LENGTH) };
}
