import { readyEndpointsOf } from "../calls/endpoints.ts";
import { type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import { type Api, hasStatus } from "../client/api.ts";
import { listAll } from "../client/list-cluster.ts";
import { pathOf } from "../client/listing.ts";
import type { ClusterInfo } from "../engine/cluster-report.ts";
import type { Cache } from "../kube/cache/cache.ts";
import { events } from "../kube/events.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { services } from "../kube/services.ts";
import { fields, list, text } from "../util/decode.ts";
import type { Unknown } from "../util/fact.ts";
import { listed } from "../util/text/phrases.ts";
import { messageOf } from "../util/text/printable.ts";
import { forgetCanaries } from "./doctor-probe.ts";

// What `doctor` and `why` read of a live cluster.

/** Events only add detail, so one page of each query is enough. */
const MAX_EVENTS = 500;

export async function readCluster(api: Api, except?: readonly Resource[]): Promise<Cache> {
  const cluster = await listAll(api, except);
  forgetCanaries(cluster);
  return cluster;
}

export async function readClusterInfo(api: Api): Promise<ClusterInfo> {
  const body = await api.call("GET", "/version").catch(() => undefined);
  return { context: api.context, version: fields({ gitVersion: text })(body).gitVersion, time: api.now() };
}

/** Adds the Events of controllers that could not create a pod, and the warnings near each backend that has no ready pod. */
export async function addEvents(cluster: Cache, api: Api, callers = registeredCallers(cluster)): Promise<Unknown[]> {
  if (callers.length === 0) return [];
  const read = async (namespace: string | undefined, fieldSelector: string): Promise<void> => {
    const page = await api.call("GET", pathOf(events, namespace), { query: { fieldSelector, limit: MAX_EVENTS } });
    for (const event of fields({ items: list(events.read) })(page).items) cluster.put(events, event);
  };
  const namespaces = new Set(callers.flatMap((caller) => namespaceIfDown(cluster, caller) ?? []));
  const reads = [read(undefined, "reason=FailedCreate"), ...[...namespaces].map((each) => read(each, "type=Warning"))];
  return (await Promise.allSettled(reads)).flatMap((result) => {
    if (result.status === "fulfilled") return [];
    const reason = hasStatus(result.reason, 403) ? "these credentials may not read them" : messageOf(result.reason);
    return { subject: events.id, reason };
  });
}

function namespaceIfDown(cluster: ClusterView, { backend: { service: target } }: RegisteredCaller): string | undefined {
  const service = target && cluster.get(services, serviceKey(target));
  return service && readyEndpointsOf(cluster, service, target.port).length === 0 ? target.namespace : undefined;
}

/** Why some of these resources could not be listed, naming the permission if that is what is missing. */
export function whyUnlisted(cluster: ClusterView, resources: readonly Resource[]): string | undefined {
  const forbidden = resources.filter((resource) => cluster.syncState(resource) === "forbidden").map(({ id }) => id);
  if (forbidden.length > 0)
    return `these credentials need the RBAC permission to list ${listed(forbidden)} across the cluster`;
  return resources.map((resource) => cluster.syncError(resource)).find(Boolean);
}
