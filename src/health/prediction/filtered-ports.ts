import { parseBackend } from "../../calls/caller.ts";
import { readyEndpointsOf } from "../../calls/endpoints.ts";
import { probeResults } from "../../evidence/probe-results.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { services } from "../../kube/services.ts";

/** A port to which probes of some backend proved that packets are dropped. */
export interface FilteredPort {
  readonly node: string | undefined;
  readonly port: number;
  readonly hostNetwork: boolean;
  /** The key of the backend that was probed. */
  readonly backend: string;
}

export function filteredPortsOf(cluster: ClusterView): readonly FilteredPort[] {
  return cluster.derive(findFilteredPorts);
}

function findFilteredPorts(cluster: ClusterView): FilteredPort[] {
  return cluster
    .list(probeResults)
    .filter(({ state, cause, proven }) => state === "unreachable" && cause === "port-filtered" && proven)
    .flatMap(({ metadata: { name: backend } }) => {
      const target = parseBackend(backend)?.service;
      const service = target && cluster.get(services, serviceKey(target));
      const endpoints = service ? readyEndpointsOf(cluster, service, target.port) : [];
      return endpoints.map(({ node, port, pod }) => ({
        node,
        port,
        hostNetwork: pod?.spec.hostNetwork === true,
        backend,
      }));
    });
}
