import pMap from "p-map";
import { hostOf } from "../../calls/egress.ts";
import { readyEndpointsOf } from "../../calls/endpoints.ts";
import { interceptsPodStartup } from "../../calls/interception.ts";
import { type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import type { Api } from "../../client/api.ts";
import { MAX_CONCURRENT_LISTS } from "../../client/list-cluster.ts";
import { listPartInto, markFailed } from "../../client/listing.ts";
import type { Cache } from "../../kube/cache/cache.ts";
import { pods } from "../../kube/pods.ts";
import type { ClusterView, Resource } from "../../kube/resource.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { endpointSlices, services } from "../../kube/services.ts";
import { workloads } from "../../kube/workloads.ts";
import { networkOf } from "../../network/active-cni.ts";
import { sampleOfEndpoints } from "../../probe/probe-backend.ts";

/** A large cluster has tens of thousands of these, so `why` reads only those around its backends. */
export const NUMEROUS: readonly Resource[] = [
  services,
  endpointSlices,
  pods,
  ...workloads.filter(({ kind }) => kind !== "DaemonSet"),
];

const MAX_OTHER_NAMESPACES = 6;

interface Part {
  readonly resource: Resource;
  readonly namespace?: string;
  readonly fieldSelector?: string;
}

/** Reads as much of the numerous resources as the probes and the rules need for these callers. */
export async function readSurroundings(cluster: Cache, api: Api, callers: readonly RegisteredCaller[]): Promise<void> {
  const read = ({ resource, ...part }: Part): Promise<void> =>
    listPartInto(cluster, resource, api, part).catch((error) => markFailed(cluster, resource, error));
  const inNamespaces = [...namespacesAround(cluster, callers)].flatMap((namespace) =>
    NUMEROUS.map((resource) => ({ resource, namespace })),
  );
  await pMap([...inNamespaces, ...namesakesOf(callers), ...agentsOfCni(cluster)], read, {
    concurrency: MAX_CONCURRENT_LISTS,
  });
  await pMap(neighboursOf(cluster, callers), read, { concurrency: MAX_CONCURRENT_LISTS });
}

/**
 * `default` has the apiservers' addresses, and `kube-system` a tunnel's agents. Other webhooks' backends may be in a
 * deadlock with these, and a healthy one shows whether calls take a tunnel.
 */
function namespacesAround(cluster: ClusterView, callers: readonly RegisteredCaller[]): Set<string> {
  const namespacesOf = (some: readonly RegisteredCaller[]): string[] => [
    ...new Set(some.flatMap(({ backend }) => backend.service?.namespace ?? [])),
  ];
  const all = registeredCallers(cluster);
  const blockingPods = all.filter(({ webhook, failClosed }) => webhook && failClosed && interceptsPodStartup(webhook));
  const others = namespacesOf([...blockingPods, ...all]).slice(0, MAX_OTHER_NAMESPACES);
  return new Set([...namespacesOf(callers), "default", "kube-system", ...others]);
}

/** A CNI that limits ClusterIPs may still route by the settings that its pods started with. */
function agentsOfCni(cluster: ClusterView): Part[] {
  const network = networkOf(cluster);
  if (!network.known || network.value.services.binding !== "full") return [];
  return network.value.agents.map(({ namespace }) => ({ resource: pods, namespace }));
}

/** A webhook may name its Service in the wrong namespace, or in a `url`. */
function namesakesOf(callers: readonly RegisteredCaller[]): Part[] {
  const names = new Set(callers.flatMap(({ backend }) => /^[a-z0-9-]+(?=\.|$)/.exec(hostOf(backend).host) ?? []));
  return [...names].map((name) => ({ resource: services, fieldSelector: `metadata.name=${name}` }));
}

/** The other pods on a backend's node show whether the fault is the pod's or the node's. */
function neighboursOf(cluster: ClusterView, callers: readonly RegisteredCaller[]): Part[] {
  const nodes = callers.flatMap(({ backend: { service: target } }) => {
    const service = target && cluster.get(services, serviceKey(target));
    const endpoints = service ? readyEndpointsOf(cluster, service, target.port) : [];
    return sampleOfEndpoints(endpoints).flatMap(({ node, pod }) => node ?? pod?.spec.nodeName ?? []);
  });
  return [...new Set(nodes)].map((node) => ({ resource: pods, fieldSelector: `spec.nodeName=${node}` }));
}
