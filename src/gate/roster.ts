import { type Backend, parseBackend } from "../kube/callers.ts";
import type { Objects } from "../kube/feed.ts";
import { keyOf } from "../kube/metadata.ts";
import { REACHABILITY, reachabilities } from "../kube/reachability.ts";
import { hasSelector, services } from "../kube/services.ts";
import { FAMILIES } from "../net/address.ts";
import type { Settings } from "../rules/rule.ts";
import { registeredCallers } from "../snapshot/callers.ts";
import { routedOf, unroutedOf } from "../snapshot/routing.ts";
import type { Scene } from "./entries.ts";
import { backendAt, likelihoodOf } from "./likely.ts";

/** Each probed backend has a verdict in the status, and a client in the apiserver. */
const MOST_PROBED = 400;
const MOST_LIKELY = 100;

export interface Candidate {
  readonly backend: Backend;
  /** Nothing calls it or lists it: it only looks like a webhook. */
  readonly speculative: boolean;
}

/** The backends that callers or the policy name, fail-closed ones first. */
export function namedBackends(cluster: Objects, settings: Settings): Backend[] {
  const callers = registeredCallers(cluster).toSorted((a, b) => Number(b.failClosed) - Number(a.failClosed));
  const named = [
    ...settings.probeBackends.flatMap((key) => parseBackend(key) ?? []),
    ...callers.map(({ backend }) => backend),
  ];
  return [...new Map(named.map((backend) => [backend.key, backend])).values()];
}

/** Knows which Services the gate needs a verdict on ahead of need, without a scan of all of them on each change. */
export class Roster {
  /** Service keys by the likelihood of their best port, oldest first. */
  readonly #likely = [new Set<string>(), new Set<string>(), new Set<string>()] as const;
  readonly #unrouted = [new Set<string>(), new Set<string>(), new Set<string>()] as const;
  #changed = new Set<string>();
  #basis = "";

  noteChange(key: string): void {
    this.#changed.add(key);
  }

  /** Sorts the changed Services anew, or all of them if the routed ranges changed. Yields after each. */
  *refresh({ cluster, policy: { settings } }: Scene): Generator<void> {
    const routed = FAMILIES.map((family) => routedOf(cluster, family, settings.routedServiceCIDRs));
    const basis = [
      cluster.complete(services),
      ...routed.map((fact) => fact.known && fact.value !== "any" && fact.value.ranges),
    ].join();
    const changed = this.#changed;
    this.#changed = new Set();
    if (basis !== this.#basis) {
      this.#basis = basis;
      for (const set of [...this.#likely, ...this.#unrouted]) set.clear();
      for (const service of cluster.list(services)) yield this.#sort(keyOf(service), cluster, settings);
    } else {
      for (const key of changed) yield this.#sort(key, cluster, settings);
    }
  }

  #sort(key: string, cluster: Objects, settings: Settings): void {
    for (const set of [...this.#likely, ...this.#unrouted]) set.delete(key);
    const service = cluster.get(services, key);
    if (!service) return;
    const likelihood = Math.max(0, ...service.spec.ports.map((port) => likelihoodOf(service, port)));
    if (unroutedOf(cluster, service, settings.routedServiceCIDRs).length > 0) this.#unrouted[likelihood]?.add(key);
    else if (likelihood > 0 && hasSelector(service)) this.#likely[likelihood]?.add(key);
  }

  /** What to probe, most important first. Of the likely ones the newest count, as their webhooks are yet to come. */
  toProbe({ cluster, policy }: Scene): Candidate[] {
    const named = namedBackends(cluster, policy.settings);
    const taken = new Set(named.map(({ key }) => key));
    const likely = [this.#likely[2], this.#likely[1], this.#unrouted[2], this.#unrouted[1]]
      .flatMap((keys) => [...keys].slice(-MOST_LIKELY).reverse())
      .slice(0, MOST_LIKELY)
      .flatMap((key) => cluster.get(services, key) ?? [])
      .flatMap((service) =>
        service.spec.ports.filter((port) => likelihoodOf(service, port)).map((port) => backendAt(service, port)),
      )
      .filter(({ key }) => !taken.has(key))
      .slice(0, MOST_LIKELY);
    return [
      ...named.map((backend) => ({ backend, speculative: false })),
      ...likely.map((backend) => ({ backend, speculative: true })),
    ].slice(0, MOST_PROBED);
  }

  /** What to publish, most important first. A backend may come more than once. */
  *toPublish(scene: Scene): Generator<Backend> {
    const { cluster } = scene;
    const recent = Object.keys(cluster.get(reachabilities, REACHABILITY)?.status.recent ?? {});
    yield* recent.flatMap((key) => parseBackend(key) ?? []);
    for (const { backend } of this.toProbe(scene)) yield backend;
    for (const keys of this.#unrouted.toReversed()) {
      for (const key of keys) {
        const service = cluster.get(services, key);
        if (service) yield* service.spec.ports.map((port) => backendAt(service, port));
      }
    }
  }
}
