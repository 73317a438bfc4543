import { isDeepStrictEqual } from "node:util";
import { type Backend, parseBackend } from "../../calls/caller.ts";
import { egressOf } from "../../calls/egress.ts";
import { backendAt, canBeCalled, likelihoodOf } from "../../calls/likely.ts";
import { registeredCallers } from "../../calls/registered-callers.ts";
import type { EvaluationContext } from "../../engine/evaluation-context.ts";
import type { Settings } from "../../health/world.ts";
import { keyOf } from "../../kube/metadata.ts";
import { pods } from "../../kube/pods.ts";
import { REACHABILITY, reachabilities } from "../../kube/reachability.ts";
import type { ClusterView, Resource } from "../../kube/resource.ts";
import { endpointSlices, hasSelector, type Service, services } from "../../kube/services.ts";
import { workloads } from "../../kube/workloads.ts";
import { routedOf, unroutedOf } from "../../network/routing.ts";
import { FAMILIES } from "../../util/net/address.ts";

/** Each probed backend has a result in the status, and a client in the apiserver. */
const MAX_PROBED = 400;
const MAX_LIKELY = 100;

export interface Candidate {
  readonly backend: Backend;
  /**
   * `named`: a caller or the policy names it. `likely`: it only looks like a webhook's backend. Both are probed.
   * `unprobed`: it is judged by the cluster's objects alone.
   */
  readonly role: "named" | "likely" | "unprobed";
}

/** The backends that callers or the policy name, fail-closed ones first. */
export function namedBackends(cluster: ClusterView, settings: Settings): Backend[] {
  const callers = registeredCallers(cluster).toSorted((a, b) => Number(b.failClosed) - Number(a.failClosed));
  const named = [
    ...settings.probeBackends.flatMap((key) => parseBackend(key) ?? []),
    ...callers.map(({ backend }) => backend),
  ];
  return [...new Map(named.map((backend) => [backend.key, backend])).values()];
}

/** These change all the time, and never alter the candidates. */
const UNRELATED: readonly Resource[] = [pods, endpointSlices, ...workloads];

/** Services' UIDs by their keys, oldest first. */
type Group = Map<string, string | undefined>;
const groupPerLikelihood = (): readonly [Group, Group, Group] => [new Map(), new Map(), new Map()];

/** Chooses the backends to probe and to list in the gate, without a scan of all Services on each change. */
export class BackendIndex {
  /** The keys of the named and likely backends that there is no room to probe. */
  crowdedOut: readonly string[] = [];
  readonly #routed = groupPerLikelihood();
  readonly #unrouted = groupPerLikelihood();
  readonly #groups = [...this.#routed, ...this.#unrouted];
  #changedServices = new Set<string>();
  /** The sync state, routed ranges and apiserver flags by which the Services were grouped. */
  #groupedBy = "";
  /** The named backends and provisional entries from which the candidates were chosen. */
  #chosenFrom: unknown;
  #candidates: readonly Candidate[] = [];

  /** Returns whether the change may alter the candidates. Most Services do not, nor do endpoints and pods. */
  noteChange(resource: Resource, key: string, context: EvaluationContext): boolean {
    if (resource !== services) return !UNRELATED.includes(resource);
    const matters = this.#groups.some((group) => group.has(key)) || this.#groupFor(key, context) !== undefined;
    if (matters) this.#changedServices.add(key);
    return matters;
  }

  /** Each backend once, most important first. Yields so that the caller can pause. */
  *candidates(context: EvaluationContext): Generator<void, readonly Candidate[]> {
    const { cluster, policy } = context;
    const regrouped = yield* this.#regroup(context);
    const named = namedBackends(cluster, policy.settings);
    const provisional = Object.keys(cluster.get(reachabilities, REACHABILITY)?.status.recent ?? {});
    const chosenFrom = [named.map(({ key }) => key), provisional];
    if (regrouped || !isDeepStrictEqual(chosenFrom, this.#chosenFrom)) {
      this.#chosenFrom = chosenFrom;
      this.#candidates = this.#choose(cluster, named, provisional);
    }
    return this.#candidates;
  }

  /** Regroups the changed Services, or all of them if the routed ranges changed. Returns whether there was any to do. */
  *#regroup(context: EvaluationContext): Generator<void, boolean> {
    const { cluster, policy } = context;
    const routed = FAMILIES.map((family) => routedOf(cluster, family, policy.settings.routedServiceCIDRs));
    const groupedBy = [
      cluster.complete(services),
      egressOf(cluster).toEndpoints,
      ...routed.map((fact) => fact.known && fact.value !== "any" && fact.value.ranges),
    ].join();
    const all = groupedBy !== this.#groupedBy;
    const keys = all ? cluster.list(services).map(keyOf) : [...this.#changedServices];
    this.#groupedBy = groupedBy;
    this.#changedServices = new Set();
    if (all) for (const group of this.#groups) group.clear();
    for (const key of keys) yield this.#place(key, context);
    return all || keys.length > 0;
  }

  #place(key: string, context: EvaluationContext): void {
    const group = this.#groupFor(key, context);
    const uid = context.cluster.get(services, key)?.metadata.uid;
    // An edit does not make a Service new: it would push another out of the likely ones, and cost a probe.
    if (group?.has(key) && group.get(key) === uid) return;
    for (const each of this.#groups) each.delete(key);
    group?.set(key, uid);
  }

  #groupFor(key: string, { cluster, policy }: EvaluationContext): Group | undefined {
    const service = cluster.get(services, key);
    if (!service) return undefined;
    const likelihood = Math.max(0, ...service.spec.ports.map((port) => likelihoodOf(service, port)));
    if (unroutedOf(cluster, service, policy.settings.routedServiceCIDRs).length > 0) return this.#unrouted[likelihood];
    return likelihood > 0 && hasSelector(service) && canBeCalled(cluster, service)
      ? this.#routed[likelihood]
      : undefined;
  }

  #choose(cluster: ClusterView, named: readonly Backend[], provisional: readonly string[]): Candidate[] {
    const namedKeys = new Set(named.map(({ key }) => key));
    const likely = this.#likelyBackends(cluster).filter(({ key }) => !namedKeys.has(key));
    const wanted = [...named, ...likely];
    const probed = wanted.slice(0, Math.min(named.length + MAX_LIKELY, MAX_PROBED));
    this.crowdedOut = wanted.slice(probed.length).map(({ key }) => key);
    const probedKeys = new Set(probed.map(({ key }) => key));
    const roleOf = (key: string): Candidate["role"] => {
      if (!probedKeys.has(key)) return "unprobed";
      return namedKeys.has(key) ? "named" : "likely";
    };
    const ordered = [
      ...provisional.flatMap((key) => parseBackend(key) ?? []),
      ...probed,
      ...named,
      ...this.#unroutedBackends(cluster),
    ];
    const distinct = new Map(ordered.map((backend) => [backend.key, backend]));
    return Array.from(distinct.values(), (backend) => ({ backend, role: roleOf(backend.key) }));
  }

  /** The newest Services come first, as their webhooks are yet to be registered. */
  #likelyBackends(cluster: ClusterView): Backend[] {
    const keys = [this.#routed[2], this.#routed[1], this.#unrouted[2], this.#unrouted[1]].flatMap((group) =>
      [...group.keys()].reverse(),
    );
    return inFairOrder(
      servicesAt(cluster, keys).flatMap((service) =>
        service.spec.ports.filter((port) => likelihoodOf(service, port) > 0).map((port) => backendAt(service, port)),
      ),
    );
  }

  #unroutedBackends(cluster: ClusterView): Backend[] {
    return this.#unrouted
      .toReversed()
      .flatMap((group) =>
        inFairOrder(
          servicesAt(cluster, [...group.keys()]).flatMap((service) =>
            service.spec.ports.map((port) => backendAt(service, port)),
          ),
        ),
      );
  }
}

function servicesAt(cluster: ClusterView, keys: readonly string[]): Service[] {
  return keys.flatMap((key) => cluster.get(services, key) ?? []);
}

/**
 * Orders backends so that any first part of the list is shared evenly among namespaces, and within a namespace among its
 * Services. Within each round, they keep the order in which they are given.
 */
function inFairOrder(backends: readonly Backend[]): Backend[] {
  return takingTurns(takingTurns(backends, nameOfService), ({ service }) => service?.namespace);
}

function nameOfService({ service }: Backend): string {
  return `${service?.namespace}/${service?.name}`;
}

/** Each group's first item, then each group's second, and so on. */
function takingTurns<T>(items: readonly T[], groupOf: (item: T) => string | undefined): T[] {
  const rounds: T[][] = [];
  const taken = new Map<string | undefined, number>();
  for (const item of items) {
    const group = groupOf(item);
    const round = taken.get(group) ?? 0;
    taken.set(group, round + 1);
    rounds[round] ??= [];
    rounds[round].push(item);
  }
  return rounds.flat();
}
