import { type Caller, callersOfAPIService, callersOfConversion, callersOfWebhooks } from "../calls/caller.ts";
import type { Impact, Problem } from "./rule.ts";
import type { Write } from "./write.ts";

export const CALLING_SUBJECTS = ["WebhookConfiguration", "CustomResourceDefinition", "APIService"] as const;
export type CallingWrite = Write<(typeof CALLING_SUBJECTS)[number]>;

export interface Call extends Caller {
  /** Whether this write starts the call, or makes it fail closed. The gate's `added` says the same in CEL. */
  readonly introduced: boolean;
}

function callersIn(write: CallingWrite, which: "object" | "old"): Caller[] {
  if (write.subject === "WebhookConfiguration") return write[which] ? callersOfWebhooks(write[which]) : [];
  if (write.subject === "APIService") return write[which] ? callersOfAPIService(write[which]) : [];
  return write[which] ? callersOfConversion(write[which]) : [];
}

export function callsOf(write: CallingWrite): Call[] {
  if (write.operation === "DELETE") return [];
  const before = callersIn(write, "old");
  return callersIn(write, "object").map((caller) => ({
    ...caller,
    introduced: !before.some(
      (old) =>
        old.webhook?.name === caller.webhook?.name &&
        old.backend.key === caller.backend.key &&
        (old.failClosed || !caller.failClosed),
    ),
  }));
}

function priorityOf({ introduced, failClosed }: Call): number {
  return Number(introduced) * 2 + Number(failClosed);
}

/** Whether the write is in admission. There the rules must agree with the gate, which knows only about backends. */
export function isAdmission({ via }: CallingWrite): boolean {
  return via === "apply" || via === "dry-run";
}

/** What it does to requests when this call fails. */
export function impactOfFailure({ failClosed, isUnused }: Caller): Impact {
  if (isUnused) return "none";
  return failClosed ? "blocking" : "skipped";
}

/** Only a problem with a cause makes calls fail, and a suspicion does not show that they do. */
function impactOf({ impact, cause, proof }: Problem, call: Call): Impact {
  return impact ?? (cause && proof === "proven" ? impactOfFailure(call) : "none");
}

function ceilingOf({ ceiling }: Problem, call: Call, { via }: CallingWrite): Problem["ceiling"] {
  // The guard does not intercept writes of CRDs or APIServices, so `check` must not promise a denial.
  const deniable = call.failClosed && (call.webhook !== undefined || via === "audit");
  return call.introduced ? (ceiling ?? (deniable ? undefined : "warn")) : "audit";
}

/** What to do with the caller of a missing Service. Deleting a CRD would delete every object of its kind. */
function ifUninstalled({ subject, ref }: CallingWrite): string {
  return subject === "CustomResourceDefinition"
    ? `If its operator was uninstalled, install it again. Keep the CRD ${ref.name}: every object of its kind would go with it.`
    : `If its product was uninstalled, save and delete this ${subject === "APIService" ? subject : "configuration"}.`;
}

/**
 * Asks `find` about each call, and reports each fault once, for the call that it affects most. A fault can deny only a
 * fail-closed call that the write introduces.
 */
export function problemsOfCalls(write: CallingWrite, find: (call: Call) => Problem | undefined): Problem[] {
  const problems = new Map<string, Problem & { readonly callers: Caller[] }>();
  for (const call of callsOf(write).sort((a, b) => priorityOf(b) - priorityOf(a))) {
    const problem = find(call);
    if (!problem) continue;
    const shared = problems.get(problem.message);
    if (shared) {
      shared.callers.push(call);
      continue;
    }
    problems.set(problem.message, {
      ...problem,
      ...(problem.cause === "service-missing" && { fix: `${problem.fix} ${ifUninstalled(write)}` }),
      ceiling: ceilingOf(problem, call, write),
      impact: impactOf(problem, call),
      callers: [call],
      exemptAs: call.backend.service ?? { name: new URL(call.backend.key).hostname },
      field: call.field,
    });
  }
  return [...problems.values()];
}

/** Adds to the evidence which requests fail or wait while the backend is down. */
export function withConsequence(problem: Problem, call: Call, write: CallingWrite): Problem {
  if (isAdmission(write)) return problem;
  return { ...problem, evidence: [...problem.evidence, consequenceOf(call)] };
}

function consequenceOf({ webhook, failClosed, isUnused, blocks }: Caller): string {
  if (isUnused) return "nothing fails until the CRD gets a second version";
  const effect = failClosed ? `blocks ${blocks}` : `delays ${blocks}, then lets it pass unchecked`;
  return `${webhook ? `webhook ${webhook.name}` : "it"} ${effect}`;
}
