import { DELETION_TTL_MS, deletedServices, PREVIOUS_CLUSTER_IP } from "../kube/deleted-services.ts";
import { keyOf, timeOf, timestampOf } from "../kube/metadata.ts";
import { REACHABILITY, reachabilities } from "../kube/reachability.ts";
import type { ClusterView } from "../kube/resource.ts";
import { clusterIPsOf, type Service } from "../kube/services.ts";
import { unroutedShareOf } from "../network/allocator.ts";
import { limitOn } from "../network/routing.ts";
import { isMapping } from "../util/decode.ts";
import { FAMILIES, formatAddress } from "../util/net/address.ts";
import type { EvaluationContext } from "./evaluation-context.ts";

// A deleted Service may come back with any address. Only a running guard saw it go, so the leader tells `check --live`,
// and the replicas that start later.

const MAX_PUBLISHED = 100;

function lastDeleted(cluster: ClusterView) {
  return cluster
    .list(deletedServices)
    .toSorted((a, b) => a.deletedAt - b.deletedAt)
    .slice(-MAX_PUBLISHED);
}

/** Until when each may come back, by `namespace/name`. Empty where no address could be refused, which spares the writes. */
export function deletionsToPublish({ cluster, policy, now }: EvaluationContext): Record<string, string> {
  const declared = policy.settings.routedServiceCIDRs;
  const mayRefuse = FAMILIES.some((family) => {
    const share = unroutedShareOf(cluster, declared, family);
    return share.known ? share.value.fraction > 0 : limitOn(cluster, family, declared) !== undefined;
  });
  return Object.fromEntries(
    (mayRefuse ? cluster.derive(lastDeleted) : [])
      .filter(({ deletedAt }) => now <= deletedAt + DELETION_TTL_MS)
      .map((deletion) => [keyOf(deletion), timestampOf(deletion.deletedAt + DELETION_TTL_MS)]),
  );
}

/** When each Service in the leader's status was deleted, by `namespace/name`. */
export function publishedDeletions(cluster: ClusterView): Map<string, number> {
  const deleted = cluster.get(reachabilities, REACHABILITY)?.status.deleted;
  return new Map(
    // Release 0.2.0 stored `namespace/name@address`.
    Object.entries(isMapping(deleted) ? deleted : {}).map(([key, until]) => [
      key.replace(/@.*/, ""),
      (timeOf(String(until)) ?? 0) - DELETION_TTL_MS,
    ]),
  );
}

/** A new Service, annotated as one that comes back if the guard saw it deleted. */
export function withPreviousAddresses(service: Service, cluster: ClusterView, now: number): Service {
  const deletedAt = cluster.derive(publishedDeletions).get(keyOf(service));
  if (deletedAt === undefined || now - deletedAt > DELETION_TTL_MS) return service;
  const previous = clusterIPsOf(service).map(formatAddress).join();
  const annotations = { ...service.metadata.annotations, [PREVIOUS_CLUSTER_IP]: previous };
  return { ...service, metadata: { ...service.metadata, annotations } };
}
