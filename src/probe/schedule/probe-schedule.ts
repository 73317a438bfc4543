import { retryOf } from "../../backends/causes.ts";
import type { ProbeResult } from "../../backends/probe-results.ts";
import type { Sweep } from "../sweep.ts";

const SECOND = 1000;
const MINUTE = 60 * SECOND;

/** How long a success holds. The rotation confirms every healthy backend within half of this. */
export const MAX_RESULT_AGE_MS = 8 * 60 * MINUTE;

/** How long a failure still holds after its retry was due. */
const FAILURE_SLACK_MS = 2 * MINUTE;

const MIN_RETRY_MS = 5 * SECOND;
/** A denial must lift within two minutes of the repair. Where a sweep would see the repair, or nothing is denied, there is no hurry. */
const MAX_RETRY_IF_DENYING_MS = MINUTE;
const MAX_RETRY_MS = 10 * MINUTE;

const FAILING_SWEEP_INTERVAL_MS = 5 * SECOND;

/**
 * How often a healthy backend is swept (connected to directly), given the connections that a sweep of all takes. At 8 s a
 * new fault is refused within 30 s; at 45 s it is an Event within 90. In between, handshakes are held to ten a second.
 */
export function sweepInterval(connections: number): number {
  return Math.min(Math.max(8 * SECOND, connections * 100), 45 * SECOND);
}

/** After this many confirmations of a failure, its cause is investigated again. */
const MAX_CONFIRMATIONS = 4;

export function isHealthy(probeResult: ProbeResult | undefined): boolean {
  return probeResult?.state === "reachable" && probeResult.certificates.length === 0;
}

/** When one backend is next to be probed, and how thoroughly. It makes no connection itself. */
export class ProbeSchedule {
  probing = false;
  sweeping = false;
  lastSweep: Sweep | undefined;
  /** When the apiserver was last asked to connect to it. */
  lastProbeAt = 0;
  /** Nothing calls it yet, so its faults hurt nobody. */
  speculative = false;
  #basis: string | undefined;
  #retryAt = Number.POSITIVE_INFINITY;
  #sweepAt = 0;
  #retryMs = MIN_RETRY_MS;
  #confirmations = 0;
  /** Something changed since the last investigation began. */
  #outdated = false;

  /** An earlier leader's healthy result is kept if nothing about the backend has changed. */
  constructor(adopted: ProbeResult | undefined) {
    this.#basis = isHealthy(adopted) ? adopted?.basis : undefined;
  }

  /** Notes what the objects say now. */
  update(basis: string, speculative: boolean): void {
    if (this.speculative && !speculative && Number.isFinite(this.#retryAt)) this.#retryAt = 0;
    this.speculative = speculative;
    if (basis === this.#basis) return;
    this.#basis = basis;
    this.#outdated = true;
    this.#retryMs = MIN_RETRY_MS;
    this.lastSweep = undefined;
    this.#sweepAt = 0;
  }

  /** Which probe is due: a full investigation, or one connection to confirm a known failure. */
  probeDue(now: number, probeResult: ProbeResult | undefined): "investigate" | "confirm" | undefined {
    if (this.probing) return undefined;
    if (this.#outdated || !probeResult) return now - this.lastProbeAt >= SECOND ? "investigate" : undefined;
    if (now < this.#retryAt) return undefined;
    const settled =
      probeResult.state === "unreachable" && (probeResult.proven || retryOf(probeResult.cause) === "objects");
    return settled && this.#confirmations < MAX_CONFIRMATIONS ? "confirm" : "investigate";
  }

  /** When something may next be due. While a probe or a sweep runs or waits for its turn, that is a time in the past. */
  nextCheckAt(probeResult: ProbeResult | undefined): number {
    const pending = this.probing || this.sweeping || this.#outdated || !probeResult;
    return pending ? 0 : Math.min(this.#retryAt, this.#sweepAt);
  }

  begin(now: number, investigation: boolean): void {
    this.probing = true;
    this.lastProbeAt = now;
    this.#confirmations = investigation ? 0 : this.#confirmations + 1;
    if (investigation) this.#outdated = false;
  }

  /** Has a failure investigated anew at this time, unless a probe has begun since. */
  investigateAt(time: number): void {
    if (this.lastProbeAt >= time) return;
    this.#retryAt = Math.min(this.#retryAt, time);
    this.#confirmations = MAX_CONFIRMATIONS;
  }

  requestInvestigation(): void {
    this.#outdated = true;
  }

  /** Plans the retry, and returns when the result expires. On a control-plane node, sweeps take the apiserver's path. */
  end(now: number, probeResult: ProbeResult, onControlPlane: boolean): number {
    if (isHealthy(probeResult)) {
      // After a recovery, the next failing sweep must count as a change even if no sweep saw the backend work.
      const recovered = Number.isFinite(this.#retryAt);
      if (recovered && this.lastSweep?.callFails) this.lastSweep = undefined;
      this.#retryAt = Number.POSITIVE_INFINITY;
      this.#retryMs = MIN_RETRY_MS;
      return now + MAX_RESULT_AGE_MS;
    }
    this.#sweepAt = Math.min(this.#sweepAt, now + FAILING_SWEEP_INTERVAL_MS);
    const delayMs = this.#retryDelay(probeResult, onControlPlane);
    this.#retryMs = delayMs * 2;
    this.#retryAt = now + delayMs;
    return this.#retryAt + FAILURE_SLACK_MS;
  }

  #retryDelay({ state, cause, proven }: ProbeResult, onControlPlane: boolean): number {
    const { callFails, endpointFails, backendRejects } = this.lastSweep ?? {};
    const maxMs = this.speculative ? MAX_RESULT_AGE_MS / 2 : MAX_RETRY_MS;
    const seenDirectly = retryOf(cause) === "backend" ? backendRejects : onControlPlane && callFails;
    if (state === "unreachable" && proven && seenDirectly) return maxMs;
    // An ordinary HTTPS Service has a certificate for some other name, and will go on having it.
    if (state === "reachable" && this.speculative) return maxMs;
    const harmless =
      state === "reachable" ||
      retryOf(cause) === "objects" ||
      (onControlPlane && state === "degraded" && endpointFails);
    return Math.min(this.#retryMs, harmless ? maxMs : MAX_RETRY_IF_DENYING_MS);
  }

  isSweepDue(now: number): boolean {
    return !this.sweeping && now >= this.#sweepAt;
  }

  swept(now: number, sweep: Sweep, probeResult: ProbeResult | undefined, intervalMs: number): void {
    const failing = sweep.callFails || sweep.endpointFails;
    // A dead endpoint among several counts even on the first sweep: the apiserver is not normally asked about each.
    const contradictsResult = sweep.endpointFails
      ? probeResult?.state !== "unreachable"
      : failing && isHealthy(probeResult) && !this.probing;
    if (this.lastSweep ? this.lastSweep.signature !== sweep.signature : contradictsResult) this.#outdated = true;
    // A new leader sweeps all backends together. Their second sweeps are spread wide, or every round would be a burst.
    const spread = this.lastSweep ? 0.25 : 0.9;
    this.lastSweep = sweep;
    const interval =
      failing && probeResult?.state !== "reachable" ? Math.max(FAILING_SWEEP_INTERVAL_MS, intervalMs / 3) : intervalMs;
    this.#sweepAt = now + interval * (1 - spread * Math.random());
  }
}
