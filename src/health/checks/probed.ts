import { denialOf } from "../../evidence/causes.ts";
import type { ProbeResult } from "../../evidence/probe-results.ts";
import { isReady } from "../../kube/nodes.ts";
import { type Call, type CallingWrite, isAdmission } from "../../rules/calls.ts";
import type { Problem } from "../../rules/rule.ts";
import { digest } from "../../util/digest.ts";
import type { Check } from "../facts.ts";

/** The status that the probes give a backend, if they have a result for it. */
export const probed: Check = ({ probeResult, endpoints, call, write, context }) => {
  if (!probeResult) return undefined;
  if (probeResult.state !== "unreachable") return { probeResult, fault: certificateFault(probeResult, call, write) };
  // With `publishNotReadyAddresses`, a pod that is still starting is a ready endpoint.
  const starting = endpoints.some(({ pod }) => pod && !isReady(pod));
  const pastGrace = !starting && write.at - probeResult.since > context.settings.startupGrace;
  const denies = denialOf(probeResult.cause);
  const ceiling = denies === "on-probe" || (denies === "after-startup-grace" && pastGrace) ? undefined : "warn";
  return { probeResult, fault: { ...problemOf(probeResult), ceiling } };
};

/** Never a denial: the write, or the patch that follows it, may bring the right CA. */
function certificateFault({ certificates }: ProbeResult, call: Call, write: CallingWrite): Problem | undefined {
  if (call.caBundle === undefined) return undefined;
  const own = digest(call.caBundle);
  const fault = certificates.find(({ trust }) => !trust || trust === own || isAdmission(write));
  if (!fault) return undefined;
  const { cause, message, evidence, fix } = fault;
  return { proof: "proven", ceiling: "warn", cause, message, evidence, fix };
}

export function figureOf({ from, hops }: ProbeResult): Problem["figure"] {
  return hops.length > 0 ? { kind: "path", from, hops } : undefined;
}

export function problemOf(probeResult: ProbeResult): Problem {
  const { proven, cause = "unknown", message, evidence, fix } = probeResult;
  return { proof: proven ? "proven" : "suspected", cause, message, evidence, fix, figure: figureOf(probeResult) };
}
