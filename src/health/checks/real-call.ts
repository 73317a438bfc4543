import { type CallResult, callResultOf, onlyRealCallsShow } from "../../evidence/call-results.ts";
import type { Problem } from "../../rules/rule.ts";
import type { BackendFacts, BackendStatus } from "../facts.ts";
import { mentioning } from "./suspicions.ts";

function problemOfCall({ cause = "unknown", message, evidence, fix }: CallResult): Problem {
  return { proof: "proven", cause, message, evidence, fix };
}

/** A real call settles what objects and probes only suggest: a success refutes it, and a failure proves it. */
export function withRealCall({ call, write, context }: BackendFacts, status: BackendStatus): BackendStatus {
  const result = callResultOf(context.cluster, write.ref, call);
  if (!result || result.state === "unknown" || result.state === "hidden") return status;
  const { fault, probeResult } = status;
  if (result.state !== "failed" || onlyRealCallsShow(result.cause)) {
    // A pooled connection can outlive the path that a probe finds broken, so a probe's failure stands.
    return fault?.proof === "suspected" && !probeResult ? { ...status, fault: undefined } : status;
  }
  return withFailedCall(status, result);
}

function withFailedCall(status: BackendStatus, result: CallResult): BackendStatus {
  const { fault, probeResult } = status;
  if (fault && (probeResult || fault.proof === "proven")) return { ...status, fault: { ...fault, proof: "proven" } };
  if (!fault && probeResult?.state === "degraded") return status;
  const explained = fault && fits(fault, result) ? fault : mentioning(fault ? [fault] : [], problemOfCall(result));
  // No probe confirms the cause, so it must not deny.
  return { ...status, fault: { ...explained, proof: "proven", ceiling: "warn" } };
}

/** The apiserver's error would have named these causes. */
const NAMED_BY_ERROR = /^(connection-refused|certificate-|no-endpoints|service-type)/;

/** Whether the suspicion can explain the way in which the call failed. */
function fits({ cause = "unknown" }: Problem, result: CallResult): boolean {
  return cause === result.cause || ((result.cause ?? "unknown") === "unknown" && !NAMED_BY_ERROR.test(cause));
}
