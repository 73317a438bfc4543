import { isDeepStrictEqual } from "node:util";
import { REQUEST_TIMEOUT_SECONDS, timeoutSecondsOf } from "../calls/matching.ts";
import { type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import { type CallResult, callResultOf } from "../evidence/call-results.ts";
import {
  type Chain,
  chainsAmong,
  chainWith,
  describeChain,
  describeLeaseRisk,
  mayBeInChain,
  registeredChains,
} from "../health/checks/timeouts.ts";
import type { Webhook } from "../kube/webhooks.ts";
import { type Fact, known } from "../util/fact.ts";
import { defineCallRule, isAdmission, problemOfKind, problemsOfCalls } from "./calls.ts";
import type { Call, CallContext, Problem } from "./rule.ts";

/** A webhook that takes this share of its timeout fails as soon as it gets a little busier. */
const SLOW_SHARE = 0.6;

/** Reads the results of real calls, and every configuration. */
export const webhookSlow = defineCallRule({
  id: "webhook-slow",
  action: "warn",
  since: 2,
  rank: 115,
  subjects: ["WebhookConfiguration"],
  about: {
    finds:
      `A webhook that takes ${SLOW_SHARE * 100}% or more of its timeoutSeconds to answer. Also fail-open webhooks ` +
      `that match the same write, and whose timeouts add up to the ${REQUEST_TIMEOUT_SECONDS} s that the apiserver gives a request, or one whose timeout outlasts a renewal of the control plane's Leases.`,
    why: "Mutating webhooks are called one after another, some of them twice, and then the validating ones. If together they outlast the request, it fails although each of them fails open.",
    passes:
      "Validating webhooks are called side by side, so only the longest of their timeouts counts. Webhooks with matchConditions are left out until a dry run has timed out.",
    fix: "Make the webhook faster, or lower the timeouts.",
  },
  checkCalls(calls, context) {
    const chains = chainsWith(calls, context);
    return problemsOfCalls(calls, (call) => {
      const result = callResultOf(context.cluster, call);
      const outlasted = call.failClosed ? undefined : problemOfKind("timeouts", call, context);
      const slow = outlasted ?? (call.webhook && nearTimeout(call.webhook, result));
      const chain = slow ? undefined : chainWith(call, chains);
      const risk = slow ? undefined : (describeLeaseRisk(call, context.cluster) ?? (chain && describeChain(chain)));
      return risk ? { proof: "proven", isNew: waitsLonger(call), ...risk } : slow;
    });
  },
});

/** Whether the write may make more requests wait for the webhook, or wait longer. */
function waitsLonger({ webhook, old }: Call): boolean {
  if (!webhook || !old?.webhook) return false;
  const scopeOf = (each: Webhook): unknown[] => [
    each.rules.map(({ scope: _defaulted, ...rule }) => rule),
    each.namespaceSelector,
    each.objectSelector,
    each.reinvocationPolicy === "IfNeeded",
  ];
  return (
    timeoutSecondsOf(webhook) > timeoutSecondsOf(old.webhook) ||
    !isDeepStrictEqual(scopeOf(webhook), scopeOf(old.webhook))
  );
}

function nearTimeout(webhook: Webhook, result: CallResult | undefined): Problem | undefined {
  const timeout = timeoutSecondsOf(webhook);
  const seconds = (result?.latencyMs ?? 0) / 1000;
  if (!result || seconds < timeout * SLOW_SHARE) return undefined;
  return {
    proof: "proven",
    message: `The webhook ${webhook.name} takes ${seconds.toFixed(1)} s to answer, and its timeout is ${timeout} s.`,
    evidence: [`measured on ${result.request}`],
    fix: "Find what the handler waits for, and check its pods' CPU limit. Until then, raise timeoutSeconds (30 at most).",
  };
}

/** In admission the cache does not hold these calls yet. */
function chainsWith(calls: readonly Call[], { cluster, couldNotCheck }: CallContext): Fact<Chain[]> {
  const [first] = calls.filter(mayBeInChain);
  if (!first) return known([]);
  const others = (): RegisteredCaller[] =>
    registeredCallers(cluster).filter(({ owner }) => !isDeepStrictEqual(owner, first.owner));
  const chains = isAdmission(first) ? chainsAmong([...others(), ...calls], cluster) : cluster.derive(registeredChains);
  if (!chains.known) couldNotCheck({ subject: "whether timeouts add up", reason: chains.reason });
  return chains;
}
