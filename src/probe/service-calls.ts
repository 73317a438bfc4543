import type { Backend } from "../calls/caller.ts";
import { type Endpoint, readyEndpointsOf } from "../calls/endpoints.ts";
import { registeredCallers } from "../calls/registered-callers.ts";
import { speaksTls } from "../evidence/outcome.ts";
import type { ClusterView } from "../kube/resource.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { services } from "../kube/services.ts";
import { isLinkLocal } from "../util/net/link-local.ts";
import type { ProbeSource } from "./attempt.ts";
import { SHORT_TIMEOUT_SECONDS } from "./probe-from.ts";

/** A call goes to one endpoint of many, so a backend with more than this says too little of any one pod. */
const MAX_ENDPOINTS = 4;
const MAX_CALLS_PER_NODE = 3;

interface PodBackend {
  readonly backend: Backend;
  readonly endpoints: readonly Endpoint[];
}

/** The backends in use whose ready endpoints are all pods on the pod network. */
export function backendsOnPodNetwork(cluster: ClusterView): PodBackend[] {
  const backends = new Map(registeredCallers(cluster).map(({ backend }) => [backend.key, backend]));
  return [...backends.values()].flatMap((backend) => {
    const service = backend.service && cluster.get(services, serviceKey(backend.service));
    const endpoints = service ? readyEndpointsOf(cluster, service, backend.service.port) : [];
    const allPods = endpoints.every(({ pod, address }) => pod && !pod.spec.hostNetwork && !isLinkLocal(address));
    return endpoints.length > 0 && endpoints.length <= MAX_ENDPOINTS && allPods ? [{ backend, endpoints }] : [];
  });
}

/** Whether a call to a Service reaches a pod on this node. If so its pods are reachable, whatever probes by address find. */
export async function serviceCallReaches(cluster: ClusterView, node: string, source: ProbeSource): Promise<boolean> {
  const calls = backendsOnPodNetwork(cluster)
    .filter(({ endpoints }) => endpoints.every((endpoint) => endpoint.node === node))
    .slice(0, MAX_CALLS_PER_NODE)
    .map(({ backend, endpoints }) =>
      source.connect({ backend, destination: endpoints[0], timeoutSeconds: SHORT_TIMEOUT_SECONDS }),
    );
  return (await Promise.all(calls)).some(speaksTls);
}
