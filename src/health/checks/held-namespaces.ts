import { nameOfCaller, type RegisteredCaller } from "../../calls/registered-callers.ts";
import { causeWithoutProbe } from "../../evidence/call-failure.ts";
import { callKey } from "../../evidence/call-results.ts";
import { CAUSES } from "../../evidence/causes.ts";
import { type TerminatingNamespace, terminatingNamespaces } from "../../evidence/stuck-namespaces.ts";
import { forWording } from "../../kube/cache/views.ts";
import { formatDuration, listed } from "../../util/text/phrases.ts";
import { shellCommand } from "../../util/text/shell.ts";
import type { BackendFacts } from "../facts.ts";
import type { Fault } from "../fault.ts";
import { type CallerFacts, kindOf } from "./real-calls.ts";

// The namespace controller records the calls that keep it from emptying a namespace, and retries at least once a minute.

const MAX_NAMED_NAMESPACES = 8;

/** The faults, each naming the namespaces that it holds. If there are none, a recorded failure is a suspicion of its own. */
export function withHeldNamespaces(
  faults: readonly Fault[],
  facts: CallerFacts,
  isAnswered: boolean,
): readonly Fault[] {
  const { caller, cluster } = facts;
  // The entries of one configuration that share a backend share a finding too.
  const held = forWording(cluster, () => terminatingNamespaces(cluster)).filter(({ holders }) =>
    holders.some(
      (each) => each.caller.owner.name === caller.owner.name && each.caller.backend.key === caller.backend.key,
    ),
  );
  if (held.length === 0) return faults;
  const suspicion = faults.length > 0 || isAnswered ? [] : suspicionOf(held, facts);
  return [...faults, ...suspicion].map((fault) => ({
    ...fault,
    evidence: [...fault.evidence, describeHeld(held, facts)],
  }));
}

function describeHeld(held: readonly TerminatingNamespace[], { world }: BackendFacts): string {
  const each = held.map(({ name, since }) => `${name} (for ${formatDuration(Math.max(0, world.now - since))})`);
  return `it keeps ${held.length > 1 ? "namespaces" : "namespace"} ${listed(each, MAX_NAMED_NAMESPACES)} in Terminating`;
}

/** An APIService needs none: its own condition says whether it fails now. */
function suspicionOf(held: readonly TerminatingNamespace[], { caller, probeResult, isForecast }: CallerFacts): Fault[] {
  const own = held.flatMap(({ holders }) => holders).find((each) => callKey(each.caller) === callKey(caller));
  if (!own || isForecast || caller.owner.kind === "APIService") return [];
  const { failure } = own;
  if (failure?.sign === "connection" && probeResult?.state === "reachable") return [];
  const cause = causeWithoutProbe(failure);
  return [
    {
      cause,
      proof: "suspected",
      source: "condition",
      kind: kindOf(cause),
      message: `A namespace's conditions show that calls to ${nameOfCaller(caller)} at ${caller.backend.key} have been failing.`,
      evidence: failure?.error ? [`the call failed with: ${failure.error}`] : [],
      fix: cause === "unknown" ? adviceFor(caller, probeResult !== undefined) : CAUSES[cause].fix,
    },
  ];
}

function adviceFor({ webhook, owner }: RegisteredCaller, isProbed: boolean): string {
  return isProbed
    ? "The path to it works, so read the backend's logs."
    : `Run \`${shellCommand`reachguard why ${(webhook ?? owner).name}`}\` to find the cause.`;
}
