import { RoutedAllocation, responseOf } from "../admission/allocate.ts";
import { ADMITTED, type AdmissionResponse, isSelfTest, responseTo, selfTestAnswer } from "../admission/response.ts";
import { type AdmissionRequest, writeOf } from "../admission/review.ts";
import type { Forewarning } from "../controller/forewarning.ts";
import type { Guard } from "../controller/guard.ts";
import { complainer } from "../controller/log.ts";
import { Allowance } from "../controller/pacing.ts";
import { type Judgement, judge } from "../engine/judge.ts";
import { ShapeError } from "../kube/shape.ts";
import type { Policy } from "../policy/policy.ts";
import type { Rule } from "../rules/rule.ts";
import type { Write } from "../rules/write.ts";
import type { Metrics } from "./metrics.ts";

export type Answer = AdmissionResponse | Promise<AdmissionResponse>;

export interface ReviewerParts {
  readonly guard: Guard;
  readonly metrics: Metrics;
  readonly isReady: () => boolean;
  /** Absent with no cluster. */
  readonly forewarning?: Forewarning | undefined;
  /** When the snapshot was saved, if it is a saved one. */
  readonly takenAt?: number | undefined;
  readonly rules?: readonly Rule[];
}

/** The apiserver validates after it mutates, and has better words for a malformed object than the guard has. */
function unvalidatedWriteOf(request: AdmissionRequest, at: number): Write | undefined {
  try {
    return writeOf(request, at);
  } catch (error) {
    if (error instanceof ShapeError) return undefined;
    throw error;
  }
}

/** Answers admission requests from memory. It waits only to tell the gate of a backend that it has just refused. */
export class Reviewer {
  readonly #parts: ReviewerParts;
  /** A controller that retries a refused write must not fill the disk. The metrics count every one. */
  readonly #logLines = new Allowance(100, 100);
  readonly #allocation = new RoutedAllocation(Math.random);
  readonly #gateFailed: (error: unknown) => void;

  constructor(parts: ReviewerParts) {
    this.#parts = parts;
    this.#gateFailed = complainer(parts.guard.log, "cannot tell the gate of a Service ahead of its webhook");
  }

  validate(request: AdmissionRequest): Answer {
    const { guard, metrics, rules, takenAt = Number.POSITIVE_INFINITY } = this.#parts;
    // A saved cluster stands still: a pod that was starting then has not been failing ever since.
    const write = writeOf(request, Math.min(takenAt, guard.now()));
    if (!write) {
      metrics.countReview("other", "admitted");
      return ADMITTED;
    }
    if (isSelfTest(write)) return this.#selfTest("validate");
    const judgement = judge(write, guard.snapshot, this.#policyInForce(), rules);
    const response = responseTo(judgement);
    this.#record(write, judgement, response);
    const told = this.#tellGate(write, !response.allowed);
    return told ? told.catch(this.#gateFailed).then(() => response) : response;
  }

  mutate(request: AdmissionRequest): Answer {
    const { guard, metrics } = this.#parts;
    const write = unvalidatedWriteOf(request, guard.now());
    if (write && isSelfTest(write)) return this.#selfTest("mutate");
    const response =
      write?.subject === "Service"
        ? responseOf(this.#allocation.allocate(write, guard.snapshot, guard.policies.policy))
        : ADMITTED;
    metrics.countReview("allocation", response.patch ? "patched" : response.warnings ? "warned" : "admitted");
    return response;
  }

  #policyInForce(): Policy {
    const { guard, takenAt } = this.#parts;
    let { policy } = guard.policies;
    // Exemptions run out by today's clock, not the snapshot's.
    if (takenAt !== undefined) {
      policy = { ...policy, exemptions: policy.exemptions.filter(({ expires }) => !expires || guard.now() < expires) };
    }
    return guard.paused && policy.mode === "enforce" ? { ...policy, mode: "warn" } : policy;
  }

  #selfTest(route: "validate" | "mutate"): AdmissionResponse {
    return this.#parts.isReady() ? { allowed: true, warnings: [selfTestAnswer(route)] } : ADMITTED;
  }

  #tellGate(write: Write, refused: boolean): Promise<void> | undefined {
    const { forewarning, guard } = this.#parts;
    if (write.subject !== "Service" || write.operation !== "CREATE" || write.via !== "apply") return undefined;
    return forewarning?.send(write.object, refused, guard.scene());
  }

  #record(
    { subject, operation, ref, via }: Write,
    { findings, crashes }: Judgement,
    response: AdmissionResponse,
  ): void {
    const { metrics, guard } = this.#parts;
    const verdict = response.allowed ? (response.warnings ? "warned" : "admitted") : "denied";
    metrics.countReview(subject, verdict);
    for (const { rule } of crashes) metrics.ruleErrors.inc({ rule });
    if (findings.length + crashes.length === 0 || !this.#logLines.take()) return;
    for (const crash of crashes) guard.log.error({ ...crash, object: ref }, "a rule failed, so it admitted the write");
    const found = findings.map(({ rule, action, cause, message, exemption }) => ({
      rule,
      action,
      cause,
      message,
      exempt: exemption?.reason,
    }));
    guard.log.info({ operation, object: ref, dryRun: via === "dry-run", findings: found }, verdict);
  }
}
