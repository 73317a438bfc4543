import type { Backend } from "../calls/caller.ts";
import {
  type Endpoint,
  fingerprintOf,
  podsOf,
  readyEndpointsOf,
  workloadsChangedSince,
  workloadsOf,
} from "../calls/endpoints.ts";
import { atTargetPort, type PodLike, type PodPort, podFromTemplate, targetPortOf } from "../calls/pod-ports.ts";
import type { RegisteredCaller } from "../calls/registered-callers.ts";
import { type CallResult, callResults } from "../evidence/call-results.ts";
import { type ProbeResult, probeResults } from "../evidence/probe-results.ts";
import { isReady } from "../kube/nodes.ts";
import type { ClusterView } from "../kube/resource.ts";
import { type ServiceReference, serviceKey } from "../kube/service-reference.ts";
import { hasSelector, type Service, services } from "../kube/services.ts";
import type { Unknown } from "../util/fact.ts";
import type { Fault } from "./fault.ts";
import type { World } from "./world.ts";

/** What each check of a backend starts from. */
export interface BackendFacts {
  readonly backend: Backend;
  /** Absent for the gate, which knows only backends. */
  readonly caller: RegisteredCaller | undefined;
  readonly world: World;
  readonly cluster: ClusterView;
  /** Whether the question is how calls will fare once pods that are on their way have started. */
  readonly isForecast: boolean;
  /** Absent for a URL. */
  readonly target: ServiceReference | undefined;
  /** Absent for a URL, and for a Service that is not known. */
  readonly service: Service | undefined;
  /** The ready endpoints behind the port that is called. */
  readonly endpoints: readonly Endpoint[];
  /** Only a result that says something, and that still holds. */
  readonly probeResult: ProbeResult | undefined;
  /** Records something that a check needed and could not know. */
  couldNotCheck(unknown: Unknown): void;
}

/** The facts of a backend whose Service exists. */
export interface ServiceFacts extends BackendFacts {
  readonly target: ServiceReference;
  readonly service: Service;
}

/** Looks for one fault. */
export type Check = (facts: BackendFacts) => Fault | undefined;

function hasService(facts: BackendFacts): facts is ServiceFacts {
  return facts.service !== undefined;
}

/** Makes a check apply only to a backend whose Service exists. */
export function ofService<T>(find: (facts: ServiceFacts) => T | undefined): (facts: BackendFacts) => T | undefined {
  return (facts) => (hasService(facts) ? find(facts) : undefined);
}

export function backendFactsOf(
  { backend, caller, world, isForecast }: Pick<BackendFacts, "backend" | "caller" | "world" | "isForecast">,
  couldNotCheck: BackendFacts["couldNotCheck"] = () => {},
): BackendFacts {
  const { cluster } = world;
  const target = backend.service;
  const service = target && cluster.get(services, serviceKey(target));
  const endpoints = service ? readyEndpointsOf(cluster, service, target.port) : [];
  const stored = cluster.get(probeResults, backend.key);
  const holds = stored && stored.state !== "unknown" && (!target || (service && isAbout(stored, service, endpoints)));
  const probeResult = holds ? withoutExplained(stored, cluster.find(callResults, backend.key)) : undefined;
  return { backend, caller, world, cluster, isForecast, target, service, endpoints, probeResult, couldNotCheck };
}

/** A success still counts after a rolling restart. A failure counts only while the endpoints stay the same. */
function isAbout({ uid, state, fingerprint }: ProbeResult, service: Service, endpoints: readonly Endpoint[]): boolean {
  return uid === service.metadata.uid && (state === "reachable" || fingerprint === fingerprintOf(service, endpoints));
}

/** The probe's result, without the faults that real calls or the packet tests have explained better. */
function withoutExplained(probeResult: ProbeResult, calls: readonly CallResult[]): ProbeResult {
  if (!calls.some(({ state, packetFault }) => packetFault || (state !== "unknown" && state !== "hidden")))
    return probeResult;
  // A server may never answer the probe's own path. What it does with a real call is what counts.
  const certificates = probeResult.certificates.filter(({ cause }) => cause !== "unknown");
  const isStalled = probeResult.state === "unreachable" || probeResult.cause === "tls-stall";
  return isStalled && calls.some(({ packetFault }) => packetFault)
    ? { ...probeResult, state: "reachable", cause: undefined, hops: [], certificates }
    : { ...probeResult, certificates };
}

/** The pods that the Service selects. Templates stand for those that are yet to be created or replaced. */
export function expectedPods({ service, cluster, world: { before } }: ServiceFacts): PodLike[] {
  const existing = podsOf(cluster, service);
  if (existing.length === 0 || (before && workloadsChangedSince(before, cluster, service).length > 0)) {
    return workloadsOf(cluster, service).map(podFromTemplate);
  }
  const ready = existing.filter(isReady);
  return ready.length > 0 ? ready : existing;
}

/** Where calls go. The endpoints of a Service with a selector may be older than a change to it, so its pods count. */
export function calledPods(facts: ServiceFacts): PodPort[] {
  const { endpoints, service, target } = facts;
  if (hasSelector(service)) return atTargetPort(expectedPods(facts), targetPortOf(facts.cluster, service, target.port));
  return endpoints.flatMap(({ pod, port }) => (pod ? { pod, port } : []));
}
