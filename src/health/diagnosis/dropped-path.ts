import type { CallRoute, EndpointObservation, Observation } from "../../evidence/observation.ts";
import { isAlive, type Outcome } from "../../evidence/outcome.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { policiesOver } from "../../netpol/network-policy.ts";

const isSilent = (outcome: Outcome | undefined): boolean => outcome?.result === "silent";

/**
 * Whether attempts that were too short to tell a stalled handshake from dropped packets have still settled the cause.
 * A host whose server stalls refuses its other ports at once, so one that is silent on those too gets no packets.
 */
export function showsDroppedPath(cluster: ClusterView, route: CallRoute, { calls, endpoints }: Observation): boolean {
  if (!calls.every(isSilent) || route.proxy) return false;
  return route.unrouted || (endpoints.length > 0 && endpoints.every((each) => isCutOff(cluster, each)));
}

function isCutOff(cluster: ClusterView, observed: EndpointObservation): boolean {
  const { endpoint, outcome, otherPort, neighbours = [], node } = observed;
  if (!isSilent(outcome)) return false;
  if (endpoint.hostNetwork) return isSilent(node);
  // A policy may drop every port but the server's, so only the pod's neighbours can speak for such a pod.
  const mayBeOpenOnOnePort = endpoint.pod && !endpoint.closedToCalls && policiesOver(cluster, endpoint.pod).length > 0;
  return isSilent(otherPort) && (!mayBeOpenOnOnePort || (neighbours.some(isSilent) && !neighbours.some(isAlive)));
}
