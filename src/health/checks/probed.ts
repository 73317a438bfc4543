import { denialOf } from "../../evidence/causes.ts";
import type { ProbeResult } from "../../evidence/probe-results.ts";
import { forWording } from "../../kube/cache/views.ts";
import { isReady } from "../../kube/nodes.ts";
import { digest } from "../../util/digest.ts";
import type { BackendFacts, Check } from "../facts.ts";
import { cannotCall, type Fault, type PathFigure } from "../fault.ts";
import { whyNodeLost } from "./pod-state.ts";
import { withServingSecret } from "./serving-secret.ts";

/** The fault that probes found, if calls fail from every apiserver. */
export const probeFailed: Check = (facts) => {
  const { probeResult, endpoints, world } = facts;
  if (probeResult?.state !== "unreachable") return certificateFault(facts);
  // With `publishNotReadyAddresses`, a pod that is still starting is a ready endpoint.
  const starting = endpoints.some(({ pod }) => pod && !isReady(pod));
  const pastGrace = !starting && world.now - probeResult.since > world.settings.startupGrace;
  const denies = denialOf(probeResult.cause);
  const excusable = !(denies === "on-probe" || (denies === "after-startup-grace" && pastGrace));
  return { ...faultOfProbe(probeResult), ...ofLostNode(facts), excusable };
};

/** Endpoints stay ready for a while after their node is lost. */
function ofLostNode({ target, endpoints, cluster, probeResult }: BackendFacts): Partial<Fault> | undefined {
  const pods = endpoints.flatMap(({ pod }) => pod ?? []);
  if (!target || probeResult?.cause !== "unknown" || pods.length < endpoints.length) return undefined;
  const lost = forWording(cluster, () => whyNodeLost(cluster, pods));
  return lost && { ...cannotCall(target, lost.why), fix: lost.fix };
}

/** Always excusable: a write, or the patch that follows it, may bring the right CA. */
export const certificateFault: Check = (facts) => {
  const { probeResult, caller } = facts;
  if (caller && caller.caBundle === undefined) return undefined;
  const fault = probeResult?.certificates.find(
    ({ trust }) => !trust || !caller || trust === digest(caller.caBundle ?? ""),
  );
  if (!fault) return undefined;
  const { cause, message, evidence, fix } = fault;
  return withServingSecret({ proof: "proven", source: "probe", excusable: true, cause, message, evidence, fix }, facts);
};

export function figureOf({ from, hops }: ProbeResult): PathFigure | undefined {
  return hops.length > 0 ? { kind: "path", from, hops } : undefined;
}

export function faultOfProbe(probeResult: ProbeResult): Fault {
  const { proven, repeated, cause = "unknown", message, evidence, fix } = probeResult;
  const fault: Fault = { proof: proven ? "proven" : "suspected", source: "probe", cause, message, evidence, fix };
  return { ...fault, ...(repeated && { failing: "all" }), figure: figureOf(probeResult) };
}
