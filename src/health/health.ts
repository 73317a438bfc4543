import type { Backend, Caller } from "../calls/caller.ts";
import { type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import { type CallResult, callResultOf } from "../evidence/call-results.ts";
import type { ProbeResult } from "../evidence/probe-results.ts";
import type { Unknown } from "../util/fact.ts";
import { caBundleWrong, caOutOfDate } from "./checks/ca-bundle.ts";
import { withHeldNamespaces } from "./checks/held-namespaces.ts";
import { ofCounters, ofRealCalls, settledByCalls } from "./checks/real-calls.ts";
import { citing, recordedFailuresOf, suspicionOf } from "./checks/recorded-failures.ts";
import { leasesStalled, requestOutlasted } from "./checks/timeouts.ts";
import { connectionOf, degradationOf } from "./connection.ts";
import { backendFactsOf } from "./facts.ts";
import { type Fault, failingCalls, type PathFigure } from "./fault.ts";
import type { World } from "./world.ts";

// The one answer to "does this webhook work, and why not?". It sees no write and no policy.

/**
 * - `up`: a real call was answered. `reachable`: only the path was tested.
 * - `degraded`: some calls fail. `down`: all do.
 * - `suspected`: there is a fault, but nothing shows that calls fail. `unknown`: there is no evidence.
 */
export type HealthState = "up" | "reachable" | "degraded" | "down" | "suspected" | "unknown";

/** What a fault does to requests now: they fail, they pass unchecked, or neither is proven. */
export type Impact = "blocking" | "skipped" | "none";

export interface Health {
  readonly state: HealthState;
  /** Those that make calls fail come first, and among them the root cause. */
  readonly faults: readonly Fault[];
  readonly unknown: readonly Unknown[];
  /** What probes found of the backend as it is now. */
  readonly probeResult?: ProbeResult | undefined;
  /** In a forecast with no probe result: every node that its pods may run on answers (`reachable`), or some do not. */
  readonly outlook?: "reachable" | "at-risk" | undefined;
}

export interface CallerHealth extends Health {
  readonly caller: RegisteredCaller;
  readonly impact: Impact;
  /** What a command's own real calls found. */
  readonly callResult: CallResult | undefined;
}

export function isFailing({ state }: Pick<Health, "state">): boolean {
  return state === "down" || state === "degraded";
}

export function isWorking({ state }: Pick<Health, "state">): boolean {
  return state === "up" || state === "reachable";
}

/** Whether requests fail now because of any of them. */
export function isOutage(health: readonly CallerHealth[]): boolean {
  return health.some(({ impact }) => impact === "blocking");
}

export function impactOf(fault: Fault, { failClosed, isUnused }: Caller): Impact {
  if (isUnused || failingCalls(fault) === "unknown") return "none";
  return failClosed || fault.kind === "timeouts" ? "blocking" : "skipped";
}

/** Where the call goes, and where it stops. */
export function pathOf({ faults: [fault], probeResult }: CallerHealth): PathFigure | undefined {
  if (fault?.figure) return fault.figure;
  if (probeResult?.state !== "reachable") return undefined;
  const { from, hops } = probeResult;
  // A connection gets through, so a fault lies beyond it.
  const last = fault?.cause.startsWith("certificate-") ? "certificate" : "the call";
  return { kind: "path", from, hops: fault?.proof === "proven" ? [...hops, { label: last, passed: false }] : hops };
}

/** How the caller's calls fare now. */
export function healthOf(caller: RegisteredCaller, world: World): CallerHealth {
  const health = callerHealth(caller, world, false);
  const recorded = recordedFailuresOf(health, world);
  if (recorded.length === 0) return health;
  if (health.faults.length > 0) return { ...health, faults: health.faults.map((each) => citing(recorded, each)) };
  // An Event names no configuration, so one fault explains it for every webhook of that name.
  const isExplained = registeredCallers(world.cluster)
    .filter(({ webhook }) => webhook?.name === caller.webhook?.name)
    .some((namesake) => callerHealth(namesake, world, false).faults.length > 0);
  return isExplained || !caller.failClosed ? health : withFaults(health, [suspicionOf(recorded, caller)]);
}

/** How they will fare once the pods that are on their way have started. */
export function forecastOf(caller: RegisteredCaller, world: World): CallerHealth {
  return callerHealth(caller, world, true);
}

/** The same for a webhook that is about to be registered on this backend, whatever its caBundle and path. */
export function backendForecastOf(backend: Backend, world: World): Health {
  const unknown: Unknown[] = [];
  const facts = backendFactsOf({ backend, caller: undefined, world, isForecast: true }, (each) => unknown.push(each));
  const { fault, probeResult, outlook } = connectionOf(facts);
  const faults = [fault, degradationOf({ ...facts, probeResult }, fault)].filter((each) => each !== undefined);
  return { state: stateOf(faults, probeResult && "reachable"), faults, unknown, probeResult, outlook };
}

/** The same health, with these faults in place of its own. */
export function withFaults(health: Omit<CallerHealth, "impact" | "faults">, found: readonly Fault[]): CallerHealth {
  const rank = (fault: Fault): number => ["all", "some", "unknown"].indexOf(failingCalls(fault));
  const faults = found.toSorted((a, b) => rank(a) - rank(b));
  const impacts = faults.map((fault) => impactOf(fault, health.caller));
  const impact = (["blocking", "skipped"] as const).find((each) => impacts.includes(each)) ?? "none";
  return { ...health, state: stateOf(faults, health.state), faults, impact };
}

function stateOf(faults: readonly Fault[], otherwise: HealthState = "unknown"): HealthState {
  const failing = faults.map(failingCalls);
  if (failing.includes("all")) return "down";
  if (failing.includes("some")) return "degraded";
  return faults.length > 0 ? "suspected" : otherwise;
}

function callerHealth(caller: RegisteredCaller, world: World, isForecast: boolean): CallerHealth {
  const unknown: Unknown[] = [];
  const all = backendFactsOf({ backend: caller.backend, caller, world, isForecast }, (each) => unknown.push(each));
  const { fault, probeResult, outlook } = connectionOf(all);
  const facts = { ...all, caller, probeResult };
  const callResult = callResultOf(world.cluster, caller);
  const calls = ofRealCalls(callResult, facts) ?? ofCounters({ ...all, caller });
  const faults = [
    ...settledByCalls(fault, calls, probeResult),
    calls === "answered" && !probeResult ? undefined : degradationOf(facts, fault),
    caBundleWrong(facts),
    caOutOfDate(caller, world),
    requestOutlasted(caller, world.cluster),
  ].filter((each) => each !== undefined);
  // A probe tests only the path. It cannot show that a handler that last failed every call works again.
  const state = calls === "answered" ? "up" : probeResult && calls !== "last-failed" ? "reachable" : "unknown";
  const stalled = faults.flatMap((each) => leasesStalled(caller, each, world.cluster) ?? []).slice(0, 1);
  const found = withHeldNamespaces([...faults, ...stalled], facts, state === "up");
  return withFaults({ caller, state, unknown, probeResult, outlook, callResult }, found);
}
