import { type ServiceReference, serviceKey } from "../../kube/callers.ts";
import { timeOf } from "../../kube/metadata.ts";
import { isReady } from "../../kube/nodes.ts";
import { REACHABILITY, reachabilities } from "../../kube/reachability.ts";
import { type Service, services } from "../../kube/services.ts";
import { digest } from "../../snapshot/callers.ts";
import type { Cause } from "../../snapshot/cause.ts";
import { diallingOf, proxyFor } from "../../snapshot/dialling.ts";
import { fingerprintOf, readyEndpointsOf } from "../../snapshot/endpoints.ts";
import { type Verdict, verdicts } from "../../snapshot/evidence.ts";
import type { Context, Problem } from "../rule.ts";
import { type Call, type CallingWrite, isAdmission } from "./calls.ts";
import { addressUnrouted, noEndpoints, portMissing, sentToProxy, serviceMissing, wrongType } from "./object-faults.ts";

/** All that is known of one call's backend. With neither member, it is unverified. */
export interface Standing {
  /** Why the apiserver cannot call it. */
  readonly fault?: Problem | undefined;
  /** What probes found of the backend as it is now. */
  readonly verdict?: Verdict | undefined;
}

/** Failures on the way to a backend, which no amount of waiting for its pods will mend. */
const ON_THE_WAY: readonly (Cause | undefined)[] = [
  "service-route",
  "pod-network",
  "port-filtered",
  "network-policy",
  "tls-stall",
  "proxy",
  "tunnel",
];

/** Failures that a pod may show while it starts. */
const WHILE_STARTING: readonly (Cause | undefined)[] = ["connection-refused", "not-tls"];

export function standingOf(call: Call, write: CallingWrite, context: Context): Standing {
  const { cluster } = context;
  const target = call.backend.service;
  if (!target) return probed(cluster.get(verdicts, call.backend.key), call, write, context);
  const service = cluster.get(services, serviceKey(target));
  if (!service) return { fault: absent(target, call, write, context) };
  if (service.spec.type !== "ExternalName" && !service.spec.ports.some(({ port }) => port === target.port)) {
    return { fault: isAdmission(write) ? undefined : portMissing(target, service) };
  }
  return present({ target, service, call }, write, context);
}

/** In admission the Service may be the next object of the same apply, so its absence proves nothing. */
function absent(target: ServiceReference, call: Call, write: CallingWrite, context: Context): Problem | undefined {
  const { cluster } = context;
  if (!isAdmission(write)) return cluster.complete(services) ? serviceMissing(target, cluster) : undefined;
  const record = cluster.get(reachabilities, REACHABILITY)?.status.recent[call.backend.key];
  if (!record || cluster.gap(services) || write.at > (timeOf(record.until) ?? 0)) return undefined;
  const fault = addressUnrouted(target, record.clusterIP, context);
  if (!fault || !record.refused) return fault;
  return { ...fault, evidence: [...fault.evidence, `the Service ${serviceKey(target)} was just refused`] };
}

function present(
  { target, service, call }: { target: ServiceReference; service: Service; call: Call },
  write: CallingWrite,
  context: Context,
): Standing {
  const { cluster } = context;
  const endpoints = readyEndpointsOf(cluster, service, target.port);
  const stored = cluster.get(verdicts, call.backend.key);
  // A success outlives a rolling restart. A failure does not outlive the endpoints that it was seen on.
  const holds = stored?.state === "reachable" || stored?.fingerprint === fingerprintOf(service, endpoints);
  const verdict = holds && stored?.uid === service.metadata.uid && stored?.state !== "unknown" ? stored : undefined;

  const primary = service.spec.clusterIPs[0] ?? service.spec.clusterIP;
  const unrouted = verdict?.despiteRoute ? undefined : addressUnrouted(target, primary, context);
  if (unrouted) return { fault: { ...unrouted, figure: verdict && figureOf(verdict) } };
  const fault =
    (verdict ? undefined : wrongType(target, service, cluster)) ??
    (endpoints.length > 0 ? undefined : noEndpoints(target, service, write, context));
  if (fault) return { fault };
  // With `publishNotReadyAddresses`, a pod that is still starting is a ready endpoint.
  const starting = endpoints.some(({ pod }) => pod && !isReady(pod));
  if (verdict) return probed(starting ? { ...verdict, since: write.at } : verdict, call, write, context);
  const proxy = proxyFor(diallingOf(cluster), call.backend);
  return { fault: proxy && sentToProxy(target, proxy) };
}

function probed(verdict: Verdict | undefined, call: Call, write: CallingWrite, { settings }: Context): Standing {
  if (!verdict || verdict.state === "unknown") return {};
  if (verdict.state !== "unreachable") return { verdict, fault: certificateFault(verdict, call, write) };
  const overdue = WHILE_STARTING.includes(verdict.cause) && write.at - verdict.since > settings.startupGrace;
  const ceiling = overdue || ON_THE_WAY.includes(verdict.cause) ? undefined : "warn";
  return { verdict, fault: { ...problemOf(verdict), ceiling } };
}

/** Never a denial: the write, or the patch that follows it, may bring the right CA. */
function certificateFault({ certificates }: Verdict, call: Call, write: CallingWrite): Problem | undefined {
  if (call.caBundle === undefined) return undefined;
  const own = digest(call.caBundle);
  const fault = certificates.find(({ trust }) => !trust || trust === own || isAdmission(write));
  if (!fault) return undefined;
  const { cause, message, evidence, fix } = fault;
  return { proof: "proven", ceiling: "warn", cause, message, evidence, fix };
}

function figureOf({ from, hops }: Verdict): Problem["figure"] {
  return hops.length > 0 ? { kind: "path", from, hops } : undefined;
}

export function problemOf(verdict: Verdict): Problem {
  const { proven, cause = "unknown", message, evidence, fix } = verdict;
  return { proof: proven ? "proven" : "suspected", cause, message, evidence, fix, figure: figureOf(verdict) };
}
