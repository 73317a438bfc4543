import type { World } from "../health/world.ts";
import { asIfWritten } from "../kube/cache/as-if-written.ts";
import { keyOf } from "../kube/metadata.ts";
import { pods } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { backendsBehind } from "../rules/stops.ts";
import type { Write } from "../rules/write.ts";

/** Time for an eviction to reach the cache. A PodDisruptionBudget may yet refuse it, so less than a drain's 5 s between tries. */
const REMEMBERED_MS = 2000;

/** A drain evicts all of a node's pods at once. Without this, each of a webhook's last two pods would count on the other. */
export class RecentEvictions {
  /** When each pod's eviction was admitted. Only pods that serve a fail-closed caller are kept. */
  readonly #admittedAt = new Map<string, number>();

  add(eviction: Write<"Stop">, world: World): void {
    if (eviction.via !== "apply" || backendsBehind(eviction, world).length === 0) return;
    this.#admittedAt.set(keyOf({ metadata: eviction.ref }), eviction.at);
  }

  /** For an eviction, the cluster without the other pods that were just evicted. No other write would be tried again. */
  without(cluster: ClusterView, write: Write): ClusterView {
    if (write.subject !== "Stop" || write.object.verb !== "evict") return cluster;
    for (const [key, at] of this.#admittedAt) if (write.at - at >= REMEMBERED_MS) this.#admittedAt.delete(key);
    const others = [...this.#admittedAt.keys()]
      .filter((key) => key !== keyOf({ metadata: write.ref }))
      .flatMap((key) => cluster.get(pods, key) ?? []);
    return asIfWritten(
      cluster,
      others.map((object) => ({ resource: pods, object, removed: true })),
    );
  }
}
