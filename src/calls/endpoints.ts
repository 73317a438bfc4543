import { isDeepStrictEqual } from "node:util";
import { candidatesFor } from "../kube/label-index.ts";
import { keyOf } from "../kube/metadata.ts";
import { hasEnded, type Pod, pods } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { hasLabels } from "../kube/selector.ts";
import { clusterIPsOf, endpointSlices, hasSelector, type Service } from "../kube/services.ts";
import { type Workload, workloads } from "../kube/workloads.ts";
import { digest } from "../util/digest.ts";
import { servicePortOf } from "./pod-ports.ts";

export interface Endpoint {
  readonly address: string;
  readonly port: number;
  readonly node?: string | undefined;
  readonly pod?: Pod | undefined;
}

/** The ready endpoints behind one port of a Service, in the family of its primary address. */
export function readyEndpointsOf(cluster: ClusterView, service: Service, port: number): Endpoint[] {
  const servicePort = servicePortOf(cluster, service, port);
  const family = clusterIPsOf(service)[0]?.family ?? service.spec.ipFamilies[0];
  const found = new Map<string, Endpoint>();
  for (const slice of cluster.find(endpointSlices, keyOf(service))) {
    const target = servicePort && slice.ports.find(({ name }) => (name ?? "") === (servicePort.name ?? ""))?.port;
    if (!target || (family && slice.addressType !== family)) continue;
    for (const { addresses, conditions, nodeName, targetRef } of slice.endpoints) {
      const [address] = addresses;
      const pod = cluster.get(pods, `${service.metadata.namespace}/${targetRef?.name}`);
      if (address && conditions.ready !== false) found.set(address, { address, port: target, node: nodeName, pod });
    }
  }
  return [...found.values()].sort((a, b) => (a.address < b.address ? -1 : 1));
}

/** Changes whenever a call to the backend would go somewhere else. */
export function fingerprintOf(service: Service, endpoints: readonly Endpoint[]): string {
  const { clusterIP, externalName } = service.spec;
  return digest([clusterIP, externalName, ...endpoints.map(({ address, port }) => `${address}:${port}`)].join());
}

/** The pods that a Service selects, Ready or not. */
export function podsOf(cluster: ClusterView, service: Service): Pod[] {
  const near = hasSelector(service)
    ? candidatesFor(cluster, pods, service.metadata.namespace, service.spec.selector)
    : [];
  return near.filter((pod) => hasLabels(pod.metadata.labels, service.spec.selector) && !hasEnded(pod));
}

/** The workloads whose pods a Service would select. */
export function workloadsOf(cluster: ClusterView, service: Service): Workload[] {
  return (hasSelector(service) ? workloads : [])
    .flatMap((resource) => candidatesFor(cluster, resource, service.metadata.namespace, service.spec.selector))
    .filter(({ spec }) => spec.replicas !== 0 && hasLabels(spec.template.metadata.labels, service.spec.selector));
}

/** Those of the Service's workloads that are new or different from what they were `before`. */
export function workloadsChangedSince(before: ClusterView, cluster: ClusterView, service: Service): Workload[] {
  const isUnchanged = (workload: Workload): boolean =>
    workloads.some((resource) => isDeepStrictEqual(before.get(resource, keyOf(workload))?.spec, workload.spec));
  return workloadsOf(cluster, service).filter((workload) => !isUnchanged(workload));
}
