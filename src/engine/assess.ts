import { type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import { type CallerHealth, healthOf } from "../health/health.ts";
import { RULES } from "../rules/index.ts";
import type { Call } from "../rules/rule.ts";
import { groupBy } from "../util/group-by.ts";
import { audit } from "./audit.ts";
import type { EvaluationContext } from "./evaluation-context.ts";
import { combine, type Judgement, judgeCalls } from "./judge.ts";

/** What is wrong with a cluster, root causes first, and whether each of its webhooks works. */
export interface Assessment extends Judgement {
  readonly health: readonly CallerHealth[];
}

/** Assesses the whole cluster, or `only` some of its webhooks. */
export function assess(context: EvaluationContext, only?: readonly RegisteredCaller[]): Assessment {
  const { cluster, policy, now } = context;
  const judged = combine(only ? auditCallers(only, context) : audit(cluster, policy, now));
  const order = RULES.map(({ id }) => id);
  const world = { cluster, settings: policy.settings, now };
  return {
    ...judged,
    findings: judged.findings.toSorted((a, b) => order.indexOf(a.rule) - order.indexOf(b.rule)),
    health: (only ?? registeredCallers(cluster)).map((caller) => healthOf(caller, world)),
  };
}

/** Whoever asks about one webhook wants its findings, even those that the policy turns off. */
function auditCallers(callers: readonly RegisteredCaller[], context: EvaluationContext): Judgement[] {
  const { policy } = context;
  const off = RULES.filter(({ id }) => policy.rules[id] === "off").map(({ id }) => [id, "audit"]);
  const recording = { ...policy, rules: { ...policy.rules, ...Object.fromEntries(off) } };
  const calls = callers.map((caller): Call => ({ ...caller, introduced: true, via: "audit" }));
  return groupBy(calls, ({ owner }) => `${owner.kind} ${owner.name}`).map((own) => judgeCalls(own, context, recording));
}
