import { podsOf } from "../calls/endpoints.ts";
import { workloadNameOf } from "../calls/pod-ports.ts";
import { callersOfService } from "../calls/registered-callers.ts";
import { callCounts, callKey, callResults } from "../evidence/call-results.ts";
import { probeResults } from "../evidence/probe-results.ts";
import { asIfWritten, type Change } from "../kube/cache/as-if-written.ts";
import { candidatesFor } from "../kube/label-index.ts";
import { keyOf } from "../kube/metadata.ts";
import { type NetworkPolicy, networkPolicies } from "../kube/network-policies.ts";
import { namespaces, type Pod, pods } from "../kube/pods.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import { endpointSlices, hasSelector, services, servicesSelecting } from "../kube/services.ts";
import { type Workload, workloads } from "../kube/workloads.ts";
import { limitsIngressOf } from "../netpol/kubernetes.ts";
import { nodes } from "../network/shared-resources.ts";
import type { World } from "./world.ts";

/** A world with changes in it, and the keys of the Services whose calls they bear on. */
export interface Simulation extends World {
  readonly before: ClusterView;
  readonly affected: readonly string[];
}

/**
 * The world after these changes, once the controllers have followed them: the pods of what is deleted or scaled to zero
 * are gone, EndpointSlices follow, and no evidence of an affected backend is left. `written` is the cluster with the
 * changes in it, if that holds the rest of an apply too.
 */
export function simulate(world: World, changes: readonly Change[], written?: ClusterView): Simulation {
  const before = world.cluster;
  const stopped = changes.flatMap((change) => podsStoppedBy(change, before));
  const removals = stopped.map((object) => ({ resource: pods, object, removed: true }));
  const affected = [
    ...new Set([...changes, ...removals].flatMap((change) => servicesAffectedBy(change, before))),
  ].filter((key) => callersOfService(before, key).length > 0);
  const changed = asIfWritten(written ?? asIfWritten(before, changes), removals);
  const consequences = affected.flatMap((key) => [...endpointsOf(key, changed), ...evidenceOf(key, changed)]);
  return { cluster: asIfWritten(changed, consequences), settings: world.settings, now: world.now, before, affected };
}

function podsStoppedBy({ resource, object, removed }: Change, cluster: ClusterView): readonly Pod[] {
  const { name, namespace = "" } = object.metadata;
  if (resource === namespaces && removed) return cluster.find(pods, `namespace:${name}`);
  if (resource === nodes && removed) return cluster.list(pods).filter(({ spec }) => spec.nodeName === name);
  const workload = workloads.some((each) => each === resource) ? (object as Workload) : undefined;
  if (!workload || !(removed || workload.spec.replicas === 0)) return [];
  return cluster.find(pods, `namespace:${namespace}`).filter((pod) => workloadNameOf(pod) === name);
}

function servicesAffectedBy({ resource, object }: Change, cluster: ClusterView): string[] {
  const { namespace = "" } = object.metadata;
  const selecting = ({ metadata }: Pod): string[] => servicesSelecting(cluster, namespace, metadata.labels).map(keyOf);
  if (resource === services) return [keyOf(object)];
  if (resource === pods) return selecting(object as Pod);
  if (resource !== networkPolicies) return [];
  return [object as NetworkPolicy, cluster.get(networkPolicies, keyOf(object)) ?? []]
    .flat()
    .flatMap((policy) =>
      candidatesFor(cluster, pods, namespace, policy.spec.podSelector.matchLabels).filter((pod) =>
        limitsIngressOf(policy, pod),
      ),
    )
    .flatMap(selecting);
}

/** Takes the endpoints whose pods the Service no longer selects out of its EndpointSlices. */
function endpointsOf(key: string, cluster: ClusterView): Change[] {
  const service = cluster.get(services, key);
  if (!service || !hasSelector(service)) return [];
  const selected = new Set(podsOf(cluster, service).map(({ metadata }) => metadata.name));
  return cluster.find(endpointSlices, key).map((slice) => {
    const endpoints = slice.endpoints.filter(({ targetRef }) => selected.has(targetRef?.name ?? ""));
    return { resource: endpointSlices, object: { ...slice, endpoints } };
  });
}

function evidenceOf(key: string, cluster: ClusterView): Change[] {
  const removal = (resource: Resource, name: string): Change => ({
    resource,
    object: { metadata: { name } },
    removed: true,
  });
  return callersOfService(cluster, key).flatMap((caller) => [
    removal(probeResults, caller.backend.key),
    removal(callResults, callKey(caller)),
    removal(callCounts, callKey(caller)),
  ]);
}
