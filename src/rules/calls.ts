import { type Caller, callersOfAPIService, callersOfConversion, callersOfWebhooks } from "../calls/caller.ts";
import type { Fault } from "../health/fault.ts";
import { backendForecastOf, forecastOf, type Health, healthOf, impactOf } from "../health/health.ts";
import type { World } from "../health/world.ts";
import type { Call, Problem, Rule } from "./rule.ts";
import type { Write } from "./write.ts";

// What the rules on webhooks, conversions and APIServices share. They only turn health into problems.

export const CALLING_SUBJECTS = ["WebhookConfiguration", "CustomResourceDefinition", "APIService"] as const;
type CallingSubject = (typeof CALLING_SUBJECTS)[number];

export function defineCallRule<const Id extends string>(
  rule: Omit<Rule<CallingSubject, Id>, "check"> & Required<Pick<Rule, "checkCalls">>,
): Rule<CallingSubject, Id> {
  return { ...rule, check: (write, context) => rule.checkCalls(callsOf(write), context) };
}

function callersIn(write: Write, which: "object" | "old"): Caller[] {
  if (write.subject === "WebhookConfiguration")
    return write[which] ? callersOfWebhooks(write[which], write.via === "file") : [];
  if (write.subject === "APIService") return write[which] ? callersOfAPIService(write[which]) : [];
  return write.subject === "CustomResourceDefinition" && write[which] ? callersOfConversion(write[which]) : [];
}

export function callsOf(write: Write): Call[] {
  if (write.operation === "DELETE") return [];
  const before = callersIn(write, "old");
  return callersIn(write, "object").map((caller) => ({
    ...caller,
    owner: write.ref,
    via: write.via,
    old: before.find((old) => old.webhook?.name === caller.webhook?.name),
    introduced: !before.some(
      (old) =>
        old.webhook?.name === caller.webhook?.name &&
        old.backend.key === caller.backend.key &&
        (old.failClosed || !caller.failClosed),
    ),
  }));
}

/** In admission the rules must agree with the gate, which knows only about backends. */
export function isAdmission({ via }: Call): boolean {
  return via === "apply" || via === "dry-run";
}

/** A write is judged by how its calls will fare once the rest of its apply has arrived and started. */
export function healthFor(call: Call, world: World): Health {
  if (call.via === "audit") return healthOf(call, world);
  return isAdmission(call) ? backendForecastOf(call.backend, world) : forecastOf(call, world);
}

export function problemOfFault(fault: Fault, call: Call): Problem {
  const { proof, cause, message, evidence, fix, command, figure, excusable } = fault;
  const isNew =
    call.via === "file" && !fault.source && cause.startsWith("certificate-") && call.old?.caBundle !== call.caBundle;
  const ceiling = excusable ? "warn" : undefined;
  return { proof, cause, message, evidence, fix, command, figure, ceiling, impact: impactOf(fault, call), isNew };
}

export function problemOfKind(kind: Fault["kind"], call: Call, world: World): Problem | undefined {
  const fault = healthFor(call, world).faults.find((each) => each.kind === kind);
  return fault && problemOfFault(fault, call);
}

function priorityOf({ introduced, failClosed }: Call): number {
  return Number(introduced) * 2 + Number(failClosed);
}

function ceilingOf({ ceiling, isNew }: Problem, { owner, failClosed, introduced, via }: Call): Problem["ceiling"] {
  // The guard does not intercept writes of CRDs or APIServices, so `check` must not promise a denial.
  const deniable = failClosed && (via === "audit" || !["CustomResourceDefinition", "APIService"].includes(owner.kind));
  return introduced || isNew ? (ceiling ?? (deniable ? undefined : "warn")) : "audit";
}

/**
 * Asks `find` about each call of one object, and reports each fault once, for the call that it affects most. A fault
 * can deny only a fail-closed call that the write introduces.
 */
export function problemsOfCalls(calls: readonly Call[], find: (call: Call) => Problem | undefined): Problem[] {
  const problems = new Map<string, Problem & { readonly callers: Caller[] }>();
  for (const call of calls.toSorted((a, b) => priorityOf(b) - priorityOf(a))) {
    const problem = find(call);
    if (!problem) continue;
    const shared = problems.get(problem.message);
    if (shared) {
      shared.callers.push(call);
      continue;
    }
    problems.set(problem.message, {
      ...problem,
      ceiling: ceilingOf(problem, call),
      impact: problem.impact ?? "none",
      callers: [call],
      exemptAs: call.backend.service ?? { name: new URL(call.backend.key).hostname },
      field: call.field,
    });
  }
  return [...problems.values()];
}

/** Adds to the evidence which requests fail or wait while the backend is down. */
export function withConsequence(problem: Problem | undefined, call: Call): Problem | undefined {
  return problem && !isAdmission(call) ? { ...problem, evidence: [...problem.evidence, consequenceOf(call)] } : problem;
}

function consequenceOf({ webhook, failClosed, isUnused, blocks }: Caller): string {
  if (isUnused && webhook) return `webhook ${webhook.name} has no rules yet, and fails once its server fills them in`;
  if (isUnused) return "nothing fails until the CRD gets a second version";
  const effect = failClosed ? `blocks ${blocks}` : `delays ${blocks}, then lets it pass unchecked`;
  return `${webhook ? `webhook ${webhook.name}` : "it"} ${effect}`;
}
