import type { LiveState } from "../client/live-state.ts";
import { RESOURCES } from "../engine/resources.ts";
import type { Condition } from "../kube/conditions.ts";
import { PAUSED } from "../kube/names.ts";
import { pods } from "../kube/pods.ts";
import type { Resource } from "../kube/resource.ts";
import { endpointSlices, services } from "../kube/services.ts";
import { allocatorOf } from "../network/allocator.ts";
import { routedOf } from "../network/routing.ts";
import { isInsideVcluster } from "../network/vcluster.ts";
import type { Shortage } from "../probe/canary/address-budget.ts";
import { FAMILIES } from "../util/net/address.ts";
import { counted, listed } from "../util/text/phrases.ts";
import { oneLine } from "../util/text/printable.ts";
import type { SelfTestResult } from "./self-test.ts";

const MAX_CRASHES = 3;

const AT_LIMIT = "an apiserver has reached its limit of probed addresses";
export const SHORTAGE_NOTES: Readonly<Record<Shortage, string>> = {
  speculative: `${AT_LIMIT}, so until it restarts a fault of a backend that no webhook calls yet may only draw a warning`,
  named: `${AT_LIMIT}, so until it restarts a new fault of any backend may only draw a warning`,
};

/** What the leader's work has shown of its own limits. */
export interface Limits {
  /** The resources whose sync errors turned a denial into a warning in the last audit. */
  readonly cappedBy?: Iterable<Resource>;
  /** The backends that have no room in the gate or among the probed, and how many of them should be refused. */
  readonly leftOut?: readonly string[];
  readonly omittedDenials?: number;
  /** The rules that threw while the gate's entries were built. */
  readonly crashes?: readonly { readonly rule: string; readonly error: string }[];
  /** How far the limit of probed addresses holds probes back. */
  readonly shortage?: Shortage | undefined;
}

/** The unsynced resources that most denials rest on, and those that one has been seen to rest on. */
function neededButUnsynced({ cache, policies }: LiveState, cappedBy: Iterable<Resource>): Resource[] {
  const { unsynced } = cache.tracker.trackUnsynced(() => {
    for (const family of FAMILIES) routedOf(cache, family, policies.policy.settings.routedServiceCIDRs);
    allocatorOf(cache);
    isInsideVcluster(cache);
  });
  const needed = new Set([services, ...unsynced, endpointSlices, pods, ...cappedBy]);
  return [...needed].filter((resource) => cache.syncError(resource));
}

type Verdict = Omit<Condition, "type">;

function verdictOf(state: LiveState, selfTest: SelfTestResult | undefined, limits: Limits): Verdict {
  const off = (reason: string, message: string): Verdict => ({ status: "False", reason, message });
  const { mode } = state.policies.policy;
  if (state.paused) return off("Paused", `the annotation ${PAUSED} turns every denial into a warning`);
  if (selfTest && !selfTest.passed) return off(selfTest.reason, selfTest.message);
  if (mode !== "enforce") return off(mode === "warn" ? "WarnMode" : "AuditMode", `the policy's mode is ${mode}`);
  const [needed] = neededButUnsynced(state, limits.cappedBy ?? []);
  if (needed) return off("FactsUnknown", state.cache.syncError(needed) ?? needed.id);
  if (limits.crashes?.length) return off("RuleFailed", "some backends could not be judged, and count as unverified");
  if (limits.shortage === "named") return off("ProbeLimit", "some backends in use could not be probed in full");
  if (!selfTest) return { ...off("Starting", "the self-test has not run yet"), status: "Unknown" };
  return { status: "True", reason: limitReached(limits) ?? selfTest.reason, message: selfTest.message };
}

function limitReached({ omittedDenials, shortage }: Limits): string | undefined {
  if (omittedDenials) return "GateFull";
  return shortage && "ProbeLimit";
}

/** Each way in which the guard refuses less than it should, whatever the status. */
function notesOn({ cache }: LiveState, { leftOut = [], omittedDenials = 0, crashes = [], shortage }: Limits): string[] {
  const unsynced = RESOURCES.flatMap((resource) => (cache.syncError(resource) ? resource.id : []));
  const ofWhich = omittedDenials > 0 ? `, up to ${omittedDenials} of which should be refused` : "";
  return [
    unsynced.length > 0 ? `a denial that depends on ${listed(unsynced)}, which cannot be read, is only a warning` : [],
    crashes.slice(0, MAX_CRASHES).map(({ rule, error }) => `the rule ${rule} failed: ${oneLine(error, 200)}`),
    leftOut.length > 0
      ? `the gate is full and leaves out ${counted(leftOut.length, "backend")}${ofWhich}: ${listed(leftOut)}`
      : [],
    shortage ? SHORTAGE_NOTES[shortage] : [],
  ].flat();
}

/** True only while the guard refuses what it should. The message names whatever it still lets through. */
export function enforcing(state: LiveState, selfTest: SelfTestResult | undefined, limits: Limits = {}): Condition {
  const { message, ...verdict } = verdictOf(state, selfTest, limits);
  return { type: "Enforcing", ...verdict, message: [message, ...notesOn(state, limits)].join("; ") };
}

export function policyValid({ policies: { loadError } }: LiveState): Condition {
  return loadError
    ? {
        type: "PolicyValid",
        status: "False",
        reason: "BadPolicy",
        message: `the last good policy is in force: ${loadError}`,
      }
    : { type: "PolicyValid", status: "True", reason: "Loaded", message: "the policy is in force" };
}
