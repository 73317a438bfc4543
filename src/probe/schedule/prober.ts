import type { Backend } from "../../calls/caller.ts";
import { podsOf } from "../../calls/endpoints.ts";
import type { LiveState } from "../../client/live-state.ts";
import type { EvaluationContext } from "../../engine/evaluation-context.ts";
import { PROOF_INTERVAL_MS } from "../../evidence/observation.ts";
import { speaksTls } from "../../evidence/outcome.ts";
import { type ProbeResult, probeResults, updateSurvey } from "../../evidence/probe-results.ts";
import { repairEndOf } from "../../kube/reachability.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { endpointSlices, services } from "../../kube/services.ts";
import { webhookConfigurations } from "../../kube/webhooks.ts";
import { rateLimitedLogger } from "../../util/runtime/log.ts";
import { pause, TokenBucket } from "../../util/runtime/pacing.ts";
import type { Apiservers } from "../apiservers.ts";
import type { Purpose } from "../canary/address-budget.ts";
import type { Canary } from "../canary/canary.ts";
import { connectDirectly } from "../direct.ts";
import { type ProbeSources, probeBackend } from "../probe-backend.ts";
import { directConnectionsOf, probeDirectly } from "../probe-directly.ts";
import { callTo, SHORT_TIMEOUT_SECONDS } from "../probe-from.ts";
import { canarySources, connectFromHere, directSource, localApiserver } from "../sources.ts";
import { type Target, targetOf } from "../target.ts";
import type { Candidate } from "./backend-index.ts";
import { directProbeInterval, isHealthy, MAX_RESULT_AGE_MS, ProbeSchedule } from "./probe-schedule.ts";

const MAX_FULL_PROBES = 16;
const MAX_DIRECT_PROBES = 32;
const DIRECT_PROBE_JITTER_MS = 1000;

/** For each apiserver, so that the whole cluster sees under two requests a minute while all is well. */
const ROTATION_INTERVAL_MS = 35_000;

/** The apiserver caches 200 webhook clients, and leaks a transport for each that falls out. So only this many are rotated often. */
const MAX_ROTATED_OFTEN = 48;

/** A backend that may have been repaired is probed this long before its denial would return: the longest that a probe takes. */
const REPAIR_PROBE_LEAD_MS = 15_000;

/** Webhooks seldom run more replicas than this. */
const USUAL_MAX_REPLICAS = 3;

interface Probed {
  readonly target: Target;
  readonly schedule: ProbeSchedule;
}

/** Runs the probes that are due, within a budget of requests, and stores their results in the cache. */
export class Prober {
  /** The keys of the backends whose first probe waits for the budget. */
  readonly overBudget = new Set<string>();
  readonly #state: LiveState;
  readonly #canary: Canary;
  readonly #apiservers: Apiservers;
  readonly #term: AbortSignal;
  readonly #logError: (error: unknown) => void;
  readonly #probeBudget = new TokenBucket(500, 2000);
  /** Each new target costs the apiserver memory for good, so Services that come and go all day are not all probed. */
  readonly #newLikelyBudget = new TokenBucket(200, 60_000);
  readonly #probed = new Map<string, Probed>();
  #fullProbes = 0;
  #directProbes = 0;
  #directProbeIntervalMs = directProbeInterval(0);
  #rotationDue: number;
  #firstRound = true;
  /** Whether this process shares an apiserver's network. */
  #onControlPlane = false;

  constructor(state: LiveState, canary: Canary, apiservers: Apiservers, term: AbortSignal) {
    this.#state = state;
    this.#canary = canary;
    this.#apiservers = apiservers;
    this.#term = term;
    this.#logError = rateLimitedLogger(state.log, "a probe failed");
    this.#rotationDue = state.now() + ROTATION_INTERVAL_MS;
  }

  /** Drops the results that have expired, and all that is known of backends that are no longer to be probed. */
  prune(candidates: readonly Candidate[], now: number): void {
    const { cache } = this.#state;
    for (const { metadata, until } of cache.list(probeResults)) {
      if (now > until) cache.remove(probeResults, metadata.name);
    }
    if (this.#syncError()) return;
    const keys = new Set(candidates.filter(({ role }) => role !== "unprobed").map(({ backend }) => backend.key));
    for (const key of this.#probed.keys()) if (!keys.has(key)) this.#probed.delete(key);
    for (const key of this.overBudget) if (!keys.has(key)) this.overBudget.delete(key);
    cache.retain(probeResults, keys);
  }

  /** Starts the backend's probe and direct probe if they are due, and waits for neither. Returns when to call again. */
  probeIfDue({ backend, role }: Candidate, context: EvaluationContext): number {
    const { cluster, policy, now } = context;
    if (this.#syncError()) return Number.POSITIVE_INFINITY;
    this.overBudget.delete(backend.key);
    const target = targetOf(cluster, backend, policy.settings);
    if (!target) {
      this.#probed.delete(backend.key);
      return this.#recordUnreadyPods(backend, context);
    }
    const result = cluster.get(probeResults, backend.key);
    const schedule = this.#probed.get(backend.key)?.schedule ?? new ProbeSchedule(result);
    this.#probed.set(backend.key, { target, schedule });
    const speculative = role === "likely";
    schedule.update(target.basis, speculative);
    const repairEnd = isHealthy(result) ? undefined : repairEndOf(cluster, backend.key);
    if (repairEnd) schedule.fullProbeAt(repairEnd - REPAIR_PROBE_LEAD_MS);
    const due = schedule.probeDue(now, result);
    if (due && this.#takeTurn(backend.key, speculative, result))
      this.#startProbe(target, schedule, due === "confirm" ? result : undefined);
    if (schedule.isDirectProbeDue(now) && this.#directProbes < MAX_DIRECT_PROBES)
      this.#probeDirectly(target, schedule).catch(this.#logError);
    return schedule.nextCheckAt(result);
  }

  /** Whether a probe may start now. Likely backends leave room for those that are in use. */
  #takeTurn(key: string, speculative: boolean, result: ProbeResult | undefined): boolean {
    const budget = speculative && !result ? this.#newLikelyBudget : this.#probeBudget;
    if (!result && !budget.available) this.overBudget.add(key);
    return this.#fullProbes < MAX_FULL_PROBES / (speculative ? 2 : 1) && budget.take();
  }

  /** Does the work that spans all backends. Returns the key of the backend whose probe the rotation started, if any. */
  finishPass(candidates: readonly Candidate[], now: number): string | undefined {
    const syncError = this.#syncError();
    this.#firstRound &&= syncError !== undefined || this.#fullProbes > 0;
    const starting = this.#firstRound ? "the first probes are still under way" : undefined;
    updateSurvey(this.#state.cache, { trouble: syncError ?? this.#canary.trouble ?? starting });
    if (syncError) return undefined;
    const probed = candidates.flatMap(({ backend }) => this.#probed.get(backend.key) ?? []);
    this.#directProbeIntervalMs = directProbeInterval(directConnectionsOf(probed.map(({ target }) => target)));
    return now < this.#rotationDue ? undefined : this.#rotate(probed, now);
  }

  /** During a sync error every backend looks deleted. Probing waits, or all would be forgotten and then probed again. */
  #syncError(): string | undefined {
    const needed = [services, endpointSlices, ...webhookConfigurations];
    return needed.map((resource) => this.#state.cache.syncError(resource)).find(Boolean);
  }

  /**
   * Records that a backend with no ready endpoint still has pods, since its startup grace runs from when it last had any.
   * Returns when to look again.
   */
  #recordUnreadyPods(backend: Backend, { policy, now }: EvaluationContext): number {
    const { cache } = this.#state;
    const { startupGrace } = policy.settings;
    const refreshMs = startupGrace / 4;
    const podsSeen = cache.get(probeResults, backend.key)?.podsSeen;
    if (podsSeen !== undefined && now < podsSeen + refreshMs) return podsSeen + refreshMs;
    const service = backend.service && cache.get(services, serviceKey(backend.service));
    if (service && podsOf(cache, service).length > 0) {
      const seen = { metadata: { name: backend.key }, podsSeen: now, until: now + startupGrace };
      cache.put(probeResults, probeResults.read(seen));
      return now + refreshMs;
    }
    if (podsSeen === undefined) cache.remove(probeResults, backend.key);
    return Number.POSITIVE_INFINITY;
  }

  /** Has the apiserver confirm the healthy backend that it has not connected to for longest. */
  #rotate(probed: readonly Probed[], now: number): string | undefined {
    this.#rotationDue = now + ROTATION_INTERVAL_MS * this.#apiservers.count;
    const [next] = probed
      .map((each) => ({ ...each, result: this.#state.cache.get(probeResults, each.target.backend.key) }))
      .filter(
        ({ result }, index) =>
          result && isHealthy(result) && (index < MAX_ROTATED_OFTEN || result.until - now < MAX_RESULT_AGE_MS / 2),
      )
      .sort((a, b) => a.schedule.lastProbeAt - b.schedule.lastProbeAt);
    if (!next || next.schedule.probing) return undefined;
    this.#startProbe(next.target, next.schedule, next.result);
    return next.target.backend.key;
  }

  /** With a result to `confirm`, one connection from each apiserver. Without, a full probe. */
  #startProbe(target: Target, schedule: ProbeSchedule, confirm: ProbeResult | undefined): void {
    schedule.begin(this.#state.now(), !confirm);
    this.#fullProbes++;
    this.#probe(target, schedule, confirm)
      .then((probeResult) => (probeResult ? this.#store(probeResult, schedule) : schedule.requestFullProbe()))
      .catch(this.#logError)
      .finally(() => {
        schedule.probing = false;
        this.#fullProbes--;
      });
  }

  async #probe(
    target: Target,
    schedule: ProbeSchedule,
    confirm: ProbeResult | undefined,
  ): Promise<ProbeResult | undefined> {
    const { cache } = this.#state;
    const apiservers = canarySources(cache, this.#canary, await this.#apiservers.list(), purposeOf(target, schedule));
    this.#onControlPlane = localApiserver(cache) !== undefined;
    if (confirm) return (await isConfirmed(confirm, target, apiservers)) ? confirm : undefined;
    const sources: ProbeSources[] = this.#onControlPlane ? [apiservers, [directSource(cache)]] : [apiservers];
    // On a control-plane node a direct probe connects to each endpoint directly, so skip the canary for them.
    const eachEndpoint =
      !this.#onControlPlane || apiservers.length > 1 || schedule.lastDirectProbe?.endpointFails === true;
    return probeBackend(cache, target, { sources, eachEndpoint });
  }

  #store(found: ProbeResult, schedule: ProbeSchedule): void {
    const { cache, log } = this.#state;
    if (this.#term.aborted) return;
    const now = this.#state.now();
    const old = cache.get(probeResults, found.metadata.name);
    const until = schedule.end(now, found, this.#onControlPlane);
    // A probe that could not be made does not undo a success.
    if (found.state === "unknown" && old?.state === "reachable") return;
    const same = old?.state === found.state && old.cause === found.cause;
    const since = same && old.fingerprint === found.fingerprint ? old.since : now;
    const proven = found.proven || (found.state === "degraded" && now - since >= PROOF_INTERVAL_MS);
    cache.put(
      probeResults,
      probeResults.read({ ...found, proven, since, until, served: schedule.lastDirectProbe?.served }),
    );
    if (!same)
      log.info(
        { backend: found.metadata.name, state: found.state, cause: found.cause, detail: found.message || undefined },
        "probed",
      );
  }

  async #probeDirectly(target: Target, schedule: ProbeSchedule): Promise<void> {
    const { cache, now } = this.#state;
    schedule.probingDirectly = true;
    this.#directProbes++;
    try {
      await pause(Math.random() * DIRECT_PROBE_JITTER_MS, this.#term);
      if (this.#term.aborted) return;
      const seen = await probeDirectly(target, (attempt) => connectFromHere(cache, attempt, connectDirectly));
      if (this.#term.aborted) return;
      const probeResult = cache.get(probeResults, target.backend.key);
      schedule.noteDirectProbe(now(), seen, probeResult, this.#directProbeIntervalMs);
      if (probeResult && seen.served) cache.put(probeResults, { ...probeResult, served: seen.served });
    } finally {
      schedule.probingDirectly = false;
      this.#directProbes--;
    }
  }
}

function purposeOf({ endpoints }: Target, { speculative }: ProbeSchedule): Purpose {
  if (!speculative) return "named";
  return endpoints.length > USUAL_MAX_REPLICAS ? "largeLikely" : "speculative";
}

async function isConfirmed({ state }: ProbeResult, target: Target, apiservers: ProbeSources): Promise<boolean> {
  const outcomes = await Promise.all(apiservers.map((source) => source.connect(callTo(target, SHORT_TIMEOUT_SECONDS))));
  if (state !== "reachable") return outcomes.every((outcome) => !speaksTls(outcome) && outcome.result !== "unknown");
  // The canary trusts no CA, so `certificate-untrusted` means that the path, the dates and the name are all right.
  return (
    outcomes.some(speaksTls) &&
    outcomes.every(({ result }) => result === "certificate-untrusted" || result === "unknown")
  );
}
