import { serviceBackend } from "../calls/caller.ts";
import { type Cause, denialOf, describeFailure } from "../evidence/causes.ts";
import { type Failure, failureOf } from "../evidence/failure.ts";
import type { Hop } from "../evidence/node-path.ts";
import type { ServiceReference } from "../kube/service-reference.ts";

/** Where a call goes, and where it stops. */
export interface PathFigure {
  readonly kind: "path";
  readonly from: string;
  readonly hops: readonly Hop[];
}

/** One reason why calls fail, or may. */
export interface Fault {
  readonly cause: Cause;
  /** Whether the cause is proven. */
  readonly proof: "proven" | "suspected";
  /** The evidence that shows it. Absent if the cluster's objects do. */
  readonly source?: "probe" | "call" | "counters" | "condition" | "event" | "forecast";
  /**
   * Absent if calls do not get through to the server.
   * - `degraded`: they do not get through to some endpoints, or from some apiservers.
   * - `handler`: they get through, and still fail.
   * - `ca-expired`: no new connection is trusted.
   * - `timeouts`: requests run out of time, although the webhook fails open.
   */
  readonly kind?: "degraded" | "handler" | "ca-expired" | "timeouts";
  /** Which calls fail, where `proof` would mislead: they can be seen to fail while the cause is in doubt. */
  readonly failing?: "all" | "some" | "unknown";
  /** It may pass by itself or with the next write, or neither objects nor probes prove it. So it must not deny. */
  readonly excusable?: boolean;
  /** What is wrong, in whole sentences, and the clause in it that says why. */
  readonly message: string;
  readonly why?: string;
  /** The facts behind it, each with where it came from. No full stops. */
  readonly evidence: readonly string[];
  readonly fix: string;
  /** Carries out the fix, where that takes several lines. */
  readonly command?: string | undefined;
  readonly figure?: PathFigure | undefined;
}

export function failingCalls({ failing, proof }: Fault): NonNullable<Fault["failing"]> {
  return failing ?? (proof === "proven" ? "all" : "unknown");
}

/** The fault, once calls have been seen to fail. That makes no denial of a suspicion. */
export function confirmed(fault: Fault): Fault {
  return { ...fault, proof: "proven", failing: "all", excusable: fault.excusable || fault.proof === "suspected" };
}

export function cannotCall(target: ServiceReference, why: string): Pick<Fault, "message" | "why"> {
  return { message: `The apiserver cannot call ${serviceBackend(target).key}: ${why}.`, why };
}

/** A proven fault of a Service, worded by its cause. `why` replaces the cause's own clause. */
export function faultOf(
  cause: Cause,
  target: ServiceReference,
  known: Partial<Failure> & { why?: string } = {},
): Fault {
  const { why, evidence, fix } = describeFailure(cause, failureOf(serviceBackend(target), known));
  const excusable = denialOf(cause) === "never";
  return { proof: "proven", excusable, cause, ...cannotCall(target, known.why ?? why), evidence, fix };
}

/** The fault, with other suspicions added to its evidence. */
export function mentioning(others: readonly Fault[], fault: Fault): Fault {
  const lines = others.map(({ why, message }) => `also suspected: ${why ?? message.slice(0, -1)}`);
  return { ...fault, evidence: [...fault.evidence, ...lines] };
}
