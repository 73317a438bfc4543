import { type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import type { Policy } from "../policy/policy.ts";
import { RULES } from "../rules/index.ts";
import { audit, auditCallers } from "./audit.ts";
import { type CallStatus, callStatusesOf } from "./call-status.ts";
import type { EvaluationContext } from "./evaluation-context.ts";
import { combine, type Judgement } from "./judge.ts";
import { withRecordedFailures } from "./recorded-failures.ts";

/** What is wrong with a cluster, root causes first, and whether each of its webhooks works. */
export interface Assessment extends Judgement {
  readonly calls: readonly CallStatus[];
}

/** Assesses the whole cluster, or `only` some of its webhooks. */
export function assess(context: EvaluationContext, only?: readonly RegisteredCaller[]): Assessment {
  const { cluster, now } = context;
  const policy = withWebhookRules(context.policy);
  const callers = only ?? registeredCallers(cluster);
  const judged = combine(only ? auditCallers(only, { cluster, policy, now }) : audit(cluster, policy, now));
  const order = RULES.map(({ id }) => id);
  const findings = withRecordedFailures(judged.findings, callers, { cluster, policy, now }).sort(
    (a, b) => order.indexOf(a.rule) - order.indexOf(b.rule),
  );
  return {
    ...judged,
    // Whoever asks about one webhook wants its fault, even if the policy does not.
    findings: only ? findings : findings.filter(({ rule }) => context.policy.rules[rule] !== "off"),
    calls: callStatusesOf(cluster, callers, findings),
  };
}

/** A policy may turn off a rule's findings, but a report must still not call a failing webhook healthy. */
function withWebhookRules(policy: Policy): Policy {
  const off = RULES.filter(
    ({ id, subjects }) => policy.rules[id] === "off" && subjects.includes("WebhookConfiguration"),
  );
  return { ...policy, rules: { ...policy.rules, ...Object.fromEntries(off.map(({ id }) => [id, "audit"])) } };
}
