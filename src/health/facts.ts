import {
  type Endpoint,
  fingerprintOf,
  podsOf,
  readyEndpointsOf,
  workloadsChangedSince,
  workloadsOf,
} from "../calls/endpoints.ts";
import { atTargetPort, type PodLike, type PodPort, podFromTemplate, targetPortOf } from "../calls/pod-ports.ts";
import { type ProbeResult, probeResults } from "../evidence/probe-results.ts";
import { isReady } from "../kube/nodes.ts";
import { type ServiceReference, serviceKey } from "../kube/service-reference.ts";
import { hasSelector, type Service, services } from "../kube/services.ts";
import type { Call, CallingWrite } from "../rules/calls.ts";
import type { Context, Problem } from "../rules/rule.ts";

/** All that is known of one call's backend. With no field set, it is unverified. */
export interface BackendStatus {
  /** Why the apiserver cannot call it. */
  readonly fault?: Problem | undefined;
  /** What probes found of the backend as it is now. */
  readonly probeResult?: ProbeResult | undefined;
  /** No probe has a result yet, but every node that its pods may run on answers (`reachable`), or some do not (`at-risk`). */
  readonly prediction?: "reachable" | "at-risk" | undefined;
}

/** What each check of a backend starts from. */
export interface BackendFacts {
  readonly call: Call;
  readonly write: CallingWrite;
  readonly context: Context;
  /** Absent for a URL. */
  readonly target: ServiceReference | undefined;
  /** Absent for a URL, and for a Service that is not known. */
  readonly service: Service | undefined;
  /** The ready endpoints behind the port that is called. */
  readonly endpoints: readonly Endpoint[];
  /** Only a result that says something, and that still holds. */
  readonly probeResult: ProbeResult | undefined;
}

/** The facts of a backend whose Service exists. */
export interface ServiceFacts extends BackendFacts {
  readonly target: ServiceReference;
  readonly service: Service;
}

/** Settles the backend's status, or returns undefined to leave it to the next check. */
export type Check = (facts: BackendFacts) => BackendStatus | undefined;

/** Gives a fault that the objects show, and that a successful probe would refute. */
export type Suspicion = (facts: BackendFacts) => Problem | undefined;

/** Makes a check or a suspicion apply only to a backend whose Service exists. */
export function ofService<T>(find: (facts: ServiceFacts) => T | undefined): (facts: BackendFacts) => T | undefined {
  return ({ target, service, ...rest }) => target && service && find({ ...rest, target, service });
}

export function backendFactsOf(call: Call, write: CallingWrite, context: Context): BackendFacts {
  const { cluster } = context;
  const target = call.backend.service;
  const service = target && cluster.get(services, serviceKey(target));
  const endpoints = service ? readyEndpointsOf(cluster, service, target.port) : [];
  const stored = cluster.get(probeResults, call.backend.key);
  const holds = stored && stored.state !== "unknown" && (!target || (service && isAbout(stored, service, endpoints)));
  return { call, write, context, target, service, endpoints, probeResult: holds ? stored : undefined };
}

/** A success still counts after a rolling restart. A failure counts only while the endpoints stay the same. */
function isAbout({ uid, state, fingerprint }: ProbeResult, service: Service, endpoints: readonly Endpoint[]): boolean {
  return uid === service.metadata.uid && (state === "reachable" || fingerprint === fingerprintOf(service, endpoints));
}

/** The pods that the Service selects. Templates stand for those that are yet to be created or replaced. */
export function expectedPods({ service, write, context: { cluster } }: ServiceFacts): PodLike[] {
  const existing = podsOf(cluster, service);
  if (existing.length === 0 || (write.before && workloadsChangedSince(write.before, cluster, service).length > 0)) {
    return workloadsOf(cluster, service).map(podFromTemplate);
  }
  const ready = existing.filter(isReady);
  return ready.length > 0 ? ready : existing;
}

/** Where calls go. The endpoints of a Service with a selector may be older than the write, so its pods count. */
export function calledPods(facts: ServiceFacts): PodPort[] {
  const { endpoints, service, target } = facts;
  if (hasSelector(service))
    return atTargetPort(expectedPods(facts), targetPortOf(facts.context.cluster, service, target.port));
  return endpoints.flatMap(({ pod, port }) => (pod ? { pod, port } : []));
}
