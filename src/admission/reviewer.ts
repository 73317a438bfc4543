import type { BackendReader } from "../client/backend-reader.ts";
import type { LiveState } from "../client/live-state.ts";
import type { Rereader } from "../client/rereader.ts";
import { type Judgement, judge, unconfirmed } from "../engine/judge.ts";
import type { ProvisionalWriter } from "../gate/provisional-writer.ts";
import { clusterIPsOf, type Service } from "../kube/services.ts";
import { steers } from "../policy/allocation.ts";
import type { Policy } from "../policy/policy.ts";
import type { RegisteredRule } from "../rules/index.ts";
import { backendsBehind } from "../rules/stops.ts";
import type { Write } from "../rules/write.ts";
import { DecodeError } from "../util/decode.ts";
import { formatAddress } from "../util/net/address.ts";
import { rateLimitedLogger } from "../util/runtime/log.ts";
import { settlesWithin, TokenBucket } from "../util/runtime/pacing.ts";
import { type AllocationOptions, allocationResponse, RoutedAllocation } from "./allocate.ts";
import type { Metrics } from "./metrics.ts";
import { RecentEvictions } from "./recent-evictions.ts";
import { ADMITTED, type AdmissionResponse, asRetryable, isSelfTest, responseTo, selfTestAnswer } from "./response.ts";
import { type AdmissionRequest, isServerSideApplied, writeOf } from "./review.ts";
import { stopOf } from "./stop-review.ts";

export type Answer = AdmissionResponse | Promise<AdmissionResponse>;

/** The chart's default for `webhook.timeoutSeconds`. */
const DEFAULT_TIMEOUT_MS = 3000;

/** The part of the timeout that a claim, or the read before a denial, may take. The rest is for the answer to arrive. */
const WAITING_SHARE = 2 / 3;

export interface ReviewerOptions {
  readonly state: LiveState;
  readonly metrics: Metrics;
  readonly isReady: () => boolean;
  /** Absent under `serve --state`, which has no cluster to write to. */
  readonly provisionalWriter?: ProvisionalWriter | undefined;
  readonly rereader?: Rereader | undefined;
  readonly backendReader?: Pick<BackendReader, "read"> | undefined;
  readonly claims?: AllocationOptions["claims"];
  readonly exists?: AllocationOptions["exists"];
  /** Under `serve --state`, when the snapshot was saved. */
  readonly takenAt?: number | undefined;
  readonly rules?: readonly RegisteredRule[];
}

/** The write, or undefined if the object is malformed. The apiserver explains a malformed object better than the guard. */
function wellFormedWriteOf(request: AdmissionRequest, at: number): Write | undefined {
  try {
    return writeOf(request, at);
  } catch (error) {
    if (error instanceof DecodeError) return undefined;
    throw error;
  }
}

function withoutDenials(policy: Policy): Policy {
  return policy.mode === "enforce" ? { ...policy, mode: "warn" } : policy;
}

/** Unless it stops the pods, the guard only learns from the write of a Deployment, StatefulSet or DaemonSet. */
function isWorkload({ kind }: AdmissionRequest): boolean {
  return kind.group === "apps";
}

/** Names the denials that rest on the same objects, and so can share one read. Undefined if nothing is denied. */
function denialGroupOf({ subject, ref }: Write, { findings }: Judgement): string | undefined {
  const rules = findings.flatMap(({ rule, action }) => (action === "deny" ? rule : []));
  if (rules.length === 0) return undefined;
  const restsOnRangesAlone = subject === "Service" && rules.every((rule) => rule === "service-ip-unrouted");
  return restsOnRangesAlone ? subject : `${ref.kind} ${ref.namespace}/${ref.name}`;
}

/** Answers admission requests from the cache. It waits only to confirm a denial or an outage, to write a provisional entry, and to claim an address. */
export class Reviewer {
  readonly #options: ReviewerOptions;
  /** Limits log lines, so that a controller retrying a denied write cannot fill the disk. The metrics count them all. */
  readonly #logLimit = new TokenBucket(100, 100);
  readonly #allocation: RoutedAllocation;
  readonly #evictions = new RecentEvictions();
  readonly #logProvisionalError: (error: unknown) => void;

  constructor(options: ReviewerOptions) {
    this.#options = options;
    this.#allocation = new RoutedAllocation({ random: Math.random, claims: options.claims, exists: options.exists });
    this.#logProvisionalError = rateLimitedLogger(options.state.log, "cannot write a provisional entry");
  }

  /** After `timeoutMs` the apiserver admits the write without an answer. */
  validate(request: AdmissionRequest, timeoutMs = DEFAULT_TIMEOUT_MS): Answer {
    const { state, metrics, rules, takenAt = Number.POSITIVE_INFINITY } = this.#options;
    // Judge a snapshot at the time it was saved, or a pod that was starting then would seem to have been failing since.
    const at = Math.min(takenAt, state.now());
    const stop = stopOf(request, at);
    if (stop) return this.#validateStop(stop, this.#policy());
    const write = isWorkload(request) ? wellFormedWriteOf(request, at) : this.#writeWithPicks(request, at);
    if (!write) {
      metrics.countReview("other", "admitted");
      return ADMITTED;
    }
    if (isSelfTest(write)) return this.#selfTest("validate");
    const policy = (): Policy => (isWorkload(request) ? withoutDenials(this.#policy()) : this.#policy());
    const judgeWrite = (): Judgement => judge(write, state.cache, policy(), rules);
    const judgement = judgeWrite();
    const group = denialGroupOf(write, judgement);
    const confirmed =
      write.subject === "Service" && write.operation === "DELETE"
        ? this.#confirmOutage(write, judgement, () => [write.object], policy())
        : group && this.#confirmDenial(group, judgeWrite, timeoutMs);
    if (!confirmed) return this.#answer(write, judgement, timeoutMs);
    const deadline = performance.now() + timeoutMs;
    return confirmed.then((final) => this.#answer(write, final, Math.max(0, deadline - performance.now())));
  }

  #confirmDenial(group: string, judgeWrite: () => Judgement, timeoutMs: number): Promise<Judgement> | undefined {
    const reading = this.#options.rereader?.confirm(group, judgeWrite);
    if (!reading) return undefined;
    return settlesWithin(reading, timeoutMs * WAITING_SHARE).then((isInTime) =>
      isInTime ? judgeWrite() : unconfirmed(judgeWrite()),
    );
  }

  #validateStop(write: Write<"Stop">, policy: Policy): Answer {
    const { state, rules } = this.#options;
    const world = { cluster: state.cache, settings: policy.settings, now: write.at };
    const answer = (judgement: Judgement): AdmissionResponse => {
      const response = responseTo(judgement);
      this.#countAndLog(write, judgement, response);
      if (write.object.verb !== "evict") return response;
      if (response.allowed) this.#evictions.add(write, world);
      return asRetryable(response);
    };
    const judgement = judge(write, this.#evictions.without(state.cache, write), policy, rules);
    return (
      this.#confirmOutage(write, judgement, () => backendsBehind(write, world), policy)?.then(answer) ??
      answer(judgement)
    );
  }

  /**
   * An uninstall deletes a webhook's configuration, Service and workload faster than a watch reports them. So even a
   * warning waits for a read of these backends, and nothing is denied without one.
   */
  #confirmOutage(
    write: Write,
    { findings }: Judgement,
    backends: () => readonly Service[],
    policy: Policy,
  ): Promise<Judgement> | undefined {
    const { backendReader, rules } = this.#options;
    if (!backendReader || findings.every(({ action }) => action === "audit")) return undefined;
    return backendReader.read(backends(), write.via !== "apply").then(({ cluster, isConfirmed }) => {
      const judgement = judge(write, this.#evictions.without(cluster, write), policy, rules);
      return isConfirmed ? judgement : unconfirmed(judgement);
    });
  }

  async mutate(request: AdmissionRequest, timeoutMs = DEFAULT_TIMEOUT_MS): Promise<AdmissionResponse> {
    const { state, metrics } = this.#options;
    const write = wellFormedWriteOf(request, state.now());
    if (write && isSelfTest(write)) return this.#selfTest("mutate");
    const response =
      write?.subject === "Service"
        ? allocationResponse(
            await this.#allocation.allocate(write, state.cache, this.#policy(), timeoutMs * WAITING_SHARE),
          )
        : ADMITTED;
    metrics.countReview("allocation", response.patch ? "patched" : response.warnings ? "warned" : "admitted");
    return response;
  }

  #writeWithPicks(request: AdmissionRequest, at: number): Write | undefined {
    const write = writeOf(request, at);
    if (write?.subject !== "Service" || !isServerSideApplied(request) || !this.#allocation.sawUnaddressed(write))
      return write;
    return { ...write, picked: clusterIPsOf(write.object).map(formatAddress) };
  }

  #answer(write: Write, judgement: Judgement, remainingMs: number): Answer {
    const { cache, policies } = this.#options.state;
    const response = responseTo(judgement);
    this.#countAndLog(write, judgement, response);
    if (write.subject === "Service" && response.allowed && steers(policies.policy)) {
      this.#allocation.reserve(write, cache);
    }
    const written = this.#writeProvisionalEntry(write, !response.allowed, remainingMs);
    return written ? written.then(() => response) : response;
  }

  #policy(): Policy {
    const { state, takenAt } = this.#options;
    let { policy } = state.policies;
    // Exemptions expire by today's clock, not the snapshot's.
    if (takenAt !== undefined) {
      policy = { ...policy, exemptions: policy.exemptions.filter(({ expires }) => !expires || state.now() < expires) };
    }
    return state.paused ? withoutDenials(policy) : policy;
  }

  #selfTest(route: "validate" | "mutate"): AdmissionResponse {
    return this.#options.isReady() ? { allowed: true, warnings: [selfTestAnswer(route)] } : ADMITTED;
  }

  /** A failure to write the entry never changes the answer. */
  #writeProvisionalEntry(write: Write, refused: boolean, remainingMs: number): Promise<void> | undefined {
    const { provisionalWriter, state } = this.#options;
    if (write.via !== "apply") return undefined;
    try {
      return provisionalWriter?.observe(write, refused, state.context(), remainingMs)?.catch(this.#logProvisionalError);
    } catch (error) {
      this.#logProvisionalError(error);
      return undefined;
    }
  }

  #countAndLog(
    { subject, operation, ref, via }: Write,
    { findings, crashes }: Judgement,
    response: AdmissionResponse,
  ): void {
    const { metrics, state } = this.#options;
    const verdict = response.allowed ? (response.warnings ? "warned" : "admitted") : "denied";
    metrics.countReview(subject, verdict);
    for (const { rule } of crashes) metrics.ruleErrors.inc({ rule });
    if (findings.length + crashes.length === 0 || !this.#logLimit.take()) return;
    for (const crash of crashes) state.log.error({ ...crash, object: ref }, "a rule failed, so it admitted the write");
    const found = findings.map(({ rule, action, cause, message, exemption }) => ({
      rule,
      action,
      cause,
      message,
      exempt: exemption?.reason,
    }));
    state.log.info({ operation, object: ref, dryRun: via === "dry-run", findings: found }, verdict);
  }
}
