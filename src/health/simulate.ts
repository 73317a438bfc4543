import { podsOf } from "../calls/endpoints.ts";
import { workloadNameOf } from "../calls/pod-ports.ts";
import { callersOfService, registeredCallers } from "../calls/registered-callers.ts";
import { tunnelAgentsOf } from "../calls/tunnel.ts";
import { callCounts, callKey, callResults } from "../evidence/call-results.ts";
import { probeResults } from "../evidence/probe-results.ts";
import { asIfWritten, type Change } from "../kube/cache/as-if-written.ts";
import { candidatesFor } from "../kube/label-index.ts";
import { keyOf } from "../kube/metadata.ts";
import { type NetworkPolicy, networkPolicies } from "../kube/network-policies.ts";
import { namespaces, type Pod, pods } from "../kube/pods.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { endpointSlices, hasSelector, services, servicesSelecting } from "../kube/services.ts";
import { type Workload, workloads } from "../kube/workloads.ts";
import { limitsIngressOf } from "../netpol/kubernetes.ts";
import { AGENT } from "../network/platforms/konnectivity.ts";
import { nodes } from "../network/shared-resources.ts";
import { isHealthy, ownerKindOf } from "./what-if/owners.ts";
import type { World } from "./world.ts";

/** A world with changes in it, and the keys of the Services whose calls they bear on. */
export interface Simulation extends World {
  readonly before: ClusterView;
  readonly affected: readonly string[];
  /** They stop the last ready agent of the tunnel that carries calls to every Service. */
  readonly cutsTunnel: boolean;
}

/**
 * The world after these changes, once the controllers have followed them: the pods of what is deleted or scaled to zero
 * are gone, EndpointSlices follow, and no evidence of an affected backend is left. `written` is the cluster with the
 * changes in it, if that holds the rest of an apply too.
 */
export function simulate(world: World, changes: readonly Change[], written?: ClusterView): Simulation {
  const before = world.cluster;
  const stopped = changes.flatMap((change) => podsStoppedBy(change, before));
  const direct = [...changes, ...stopped.map(removalOf)].flatMap((change) => servicesAffectedBy(change, before));
  const cutsTunnel = stopsLastAgent(stopped, before);
  const tunnelled = cutsTunnel ? registeredCallers(before).flatMap(({ backend }) => backend.service ?? []) : [];
  const affected = [...new Set([...direct, ...tunnelled.map(serviceKey)])].filter(
    (key) => callersOfService(before, key).length > 0,
  );
  // A pod that is shutting down may still be Ready, and must not pass for one that remains.
  const leaving = stopped.length > 0 ? affected.flatMap((key) => terminatingPodsOf(key, before)) : [];
  const changed = asIfWritten(written ?? asIfWritten(before, changes), [...stopped, ...leaving].map(removalOf));
  const consequences = affected.flatMap((key) => [...endpointsOf(key, changed), ...evidenceOf(key, changed)]);
  return {
    cluster: asIfWritten(changed, consequences),
    settings: world.settings,
    now: world.now,
    before,
    affected,
    cutsTunnel,
  };
}

function removalOf(object: Pod): Change {
  return { resource: pods, object, removed: true };
}

function podsStoppedBy({ resource, object, removed }: Change, cluster: ClusterView): readonly Pod[] {
  const { name, namespace = "" } = object.metadata;
  if (resource === pods && removed) return [object as Pod];
  if (resource === namespaces && removed) return cluster.find(pods, `namespace:${name}`);
  if (resource === nodes && removed) return cluster.find(pods, `node:${name}`);
  if (!workloads.some((each) => each === resource)) return [];
  const own = cluster
    .find(pods, `namespace:${namespace}`)
    .filter((pod) => ownerKindOf(pod) === resource.kind && workloadNameOf(pod) === name);
  const { replicas = 1 } = (object as Workload).spec ?? {};
  if (removed || replicas === 0) return own;
  // A Deployment gives up its ready pods last, and a StatefulSet its lowest ordinals.
  const ordinalOf = ({ metadata }: Pod): number => Number(metadata.name.replace(/.*-/, ""));
  return resource.kind === "StatefulSet" ? own.toSorted((a, b) => ordinalOf(a) - ordinalOf(b)).slice(replicas) : [];
}

function terminatingPodsOf(key: string, cluster: ClusterView): Pod[] {
  const service = cluster.get(services, key);
  return service ? podsOf(cluster, service).filter(({ metadata }) => metadata.deletionTimestamp) : [];
}

function stopsLastAgent(stopped: readonly Pod[], cluster: ClusterView): boolean {
  const keys = new Set(stopped.filter(({ metadata }) => metadata.namespace === AGENT.namespace).map(keyOf));
  const ready = keys.size > 0 ? tunnelAgentsOf(cluster).filter(isHealthy) : [];
  return ready.length > 0 && ready.every((agent) => keys.has(keyOf(agent)));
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
