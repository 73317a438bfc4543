import { retryOf } from "../../evidence/causes.ts";
import type { ProbeResult } from "../../evidence/probe-results.ts";
import type { DirectProbe } from "../probe-directly.ts";

const SECOND = 1000;
const MINUTE = 60 * SECOND;

/** How long a success holds. The rotation confirms every healthy backend within half of this. */
export const MAX_RESULT_AGE_MS = 8 * 60 * MINUTE;

/** How long a failure still holds after its retry was due. */
const FAILURE_SLACK_MS = 2 * MINUTE;

const MIN_RETRY_MS = 5 * SECOND;
/** A denial must lift within two minutes of the repair. Where a direct probe would see the repair, or nothing is denied, there is no hurry. */
const MAX_RETRY_IF_DENYING_MS = MINUTE;
const MAX_RETRY_MS = 10 * MINUTE;

const FAILING_DIRECT_PROBE_INTERVAL_MS = 5 * SECOND;

/**
 * How often a healthy backend is probed directly, given the connections that a direct probe of all takes. At 8 s a
 * new fault is refused within 30 s; at 45 s it is an Event within 90. In between, handshakes are held to ten a second.
 */
export function directProbeInterval(connections: number): number {
  return Math.min(Math.max(8 * SECOND, connections * 100), 45 * SECOND);
}

/** After this many confirmations of a failure, its cause is probed in full again. */
const MAX_CONFIRMATIONS = 4;

export function isHealthy(probeResult: ProbeResult | undefined): boolean {
  return probeResult?.state === "reachable" && probeResult.certificates.length === 0;
}

/** When one backend is next to be probed, and how thoroughly. It makes no connection itself. */
export class ProbeSchedule {
  probing = false;
  probingDirectly = false;
  lastDirectProbe: DirectProbe | undefined;
  /** When the apiserver was last asked to connect to it. */
  lastProbeAt = 0;
  /** Nothing calls it yet, so its faults hurt nobody. */
  speculative = false;
  #basis: string | undefined;
  #retryAt = Number.POSITIVE_INFINITY;
  #directProbeAt = 0;
  #retryMs = MIN_RETRY_MS;
  #confirmations = 0;
  /** Something changed since the last full probe began. */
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
    this.lastDirectProbe = undefined;
    this.#directProbeAt = 0;
  }

  /** Which probe is due: a full probe, or one connection to confirm a known failure. */
  probeDue(now: number, probeResult: ProbeResult | undefined): "full" | "confirm" | undefined {
    if (this.probing) return undefined;
    if (this.#outdated || !probeResult) return now - this.lastProbeAt >= SECOND ? "full" : undefined;
    if (now < this.#retryAt) return undefined;
    const settled =
      probeResult.state === "unreachable" && (probeResult.proven || retryOf(probeResult.cause) === "objects");
    return settled && this.#confirmations < MAX_CONFIRMATIONS ? "confirm" : "full";
  }

  /** When something may next be due. While a probe or a direct probe runs or waits for its turn, that is a time in the past. */
  nextCheckAt(probeResult: ProbeResult | undefined): number {
    const pending = this.probing || this.probingDirectly || this.#outdated || !probeResult;
    return pending ? 0 : Math.min(this.#retryAt, this.#directProbeAt);
  }

  begin(now: number, isFull: boolean): void {
    this.probing = true;
    this.lastProbeAt = now;
    this.#confirmations = isFull ? 0 : this.#confirmations + 1;
    if (isFull) this.#outdated = false;
  }

  /** Has a failure probed in full again at this time, unless a probe has begun since. */
  fullProbeAt(time: number): void {
    if (this.lastProbeAt >= time) return;
    this.#retryAt = Math.min(this.#retryAt, time);
    this.#confirmations = MAX_CONFIRMATIONS;
  }

  requestFullProbe(): void {
    this.#outdated = true;
  }

  /** Plans the retry, and returns when the result expires. On a control-plane node, direct probes take the apiserver's path. */
  end(now: number, probeResult: ProbeResult, onControlPlane: boolean): number {
    if (isHealthy(probeResult)) {
      // After a recovery, the next failing direct probe must count as a change even if no direct probe saw the backend work.
      const recovered = Number.isFinite(this.#retryAt);
      if (recovered && this.lastDirectProbe?.callFails) this.lastDirectProbe = undefined;
      this.#retryAt = Number.POSITIVE_INFINITY;
      this.#retryMs = MIN_RETRY_MS;
      return now + MAX_RESULT_AGE_MS;
    }
    this.#directProbeAt = Math.min(this.#directProbeAt, now + FAILING_DIRECT_PROBE_INTERVAL_MS);
    const delayMs = this.#retryDelay(probeResult, onControlPlane);
    this.#retryMs = delayMs * 2;
    this.#retryAt = now + delayMs;
    return this.#retryAt + FAILURE_SLACK_MS;
  }

  #retryDelay({ state, cause, proven }: ProbeResult, onControlPlane: boolean): number {
    const { callFails, endpointFails, backendRejects } = this.lastDirectProbe ?? {};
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

  isDirectProbeDue(now: number): boolean {
    return !this.probingDirectly && now >= this.#directProbeAt;
  }

  noteDirectProbe(now: number, direct: DirectProbe, probeResult: ProbeResult | undefined, intervalMs: number): void {
    const failing = direct.callFails || direct.endpointFails;
    // A dead endpoint among several counts even on the first direct probe: the apiserver is not normally asked about each.
    const contradictsResult = direct.endpointFails
      ? probeResult?.state !== "unreachable"
      : failing && isHealthy(probeResult) && !this.probing;
    if (this.lastDirectProbe ? this.lastDirectProbe.signature !== direct.signature : contradictsResult)
      this.#outdated = true;
    // A new leader probes all backends directly and together. Their second direct probes are spread wide, or every round would be a burst.
    const spread = this.lastDirectProbe ? 0.25 : 0.9;
    this.lastDirectProbe = direct;
    const interval =
      failing && probeResult?.state !== "reachable"
        ? Math.max(FAILING_DIRECT_PROBE_INTERVAL_MS, intervalMs / 3)
        : intervalMs;
    this.#directProbeAt = now + interval * (1 - spread * Math.random());
  }
}
