import { podsOf, readyEndpointsOf } from "../calls/endpoints.ts";
import { callersOfService } from "../calls/registered-callers.ts";
import { compare, isRemoval, type Worsening } from "../health/compare.ts";
import { simulate } from "../health/simulate.ts";
import type { Outage } from "../health/what-if/foresee.ts";
import { isHealthy } from "../health/what-if/owners.ts";
import { type Loss, lossesOf } from "../health/what-if/recovery.ts";
import type { World } from "../health/world.ts";
import type { Change } from "../kube/cache/as-if-written.ts";
import { forWording } from "../kube/cache/views.ts";
import { keyOf } from "../kube/metadata.ts";
import { pods } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { type Service, services } from "../kube/services.ts";
import { resourceOf, type Workload } from "../kube/workloads.ts";
import type { CallContext } from "./rule.ts";
import type { Write } from "./write.ts";

const REMOVED: Loss = { stopped: [], isTunnel: false, obstacle: { reason: "removed" } };

/** The manifest of a workload with no replicas, as the scale that it amounts to. */
export function asScaleToZero(write: Write): Write<"Stop"> | undefined {
  if (write.subject !== "Workload" || write.object.spec.replicas !== 0 || write.old?.spec.replicas === 0)
    return undefined;
  return { ...write, subject: "Stop", object: { verb: "scale", resource: resourceOf(write.object) }, old: undefined };
}

/** None if the object is unknown, or is a workload whose pods are on their way out already. */
function changesOf({ object: { verb, resource }, ref, before }: Write<"Stop">, cluster: ClusterView): Change[] {
  const object = (before ?? cluster).get(resource, keyOf({ metadata: ref }));
  const spec = (object as Partial<Workload> | undefined)?.spec;
  if (!object || spec?.replicas === 0) return [];
  const scaled = { ...object, spec: { ...spec, replicas: 0 } };
  return [verb === "scale" ? { resource, object: scaled } : { resource, object, removed: true }];
}

/** The Services that would lose a pod, and that something calls fail-closed. For nearly every stop there is none. */
export function backendsBehind(write: Write<"Stop">, world: World): Service[] {
  const { cluster } = world;
  return simulate(world, changesOf(write, cluster))
    .affected.filter((key) => callersOfService(cluster, key).some(({ failClosed }) => failClosed))
    .flatMap((key) => cluster.get(services, key) ?? []);
}

/** The fail-closed callers from which this takes the last ready pod. */
export function stoppedBy(write: Write<"Stop">, context: CallContext): Outage[] {
  const { cluster, settings, now } = context;
  const before = { cluster: write.before ?? cluster, settings, now };
  const after = simulate(before, changesOf(write, cluster), write.before && cluster);
  const stopped = compare(before, after, context.couldNotCheck).flatMap((worsening): Worsening[] => {
    const { caller, fault } = worsening;
    const target = caller.backend.service;
    const service = target && before.cluster.get(services, serviceKey(target));
    if (!service || !caller.failClosed || !(isRemoval(fault) || fault.cause === "no-endpoints")) return [];
    if (!podsOf(before.cluster, service).some(isHealthy)) return [];
    // Under `publishNotReadyAddresses`, a pod that is not Ready takes calls too.
    if (readyEndpointsOf(after.cluster, service, target.port).length > 0) return [];
    // A pod that is still starting is no excuse: calls fail until it is Ready.
    const proof = cluster.complete(pods, target.namespace) ? "proven" : "suspected";
    return [{ ...worsening, fault: { ...fault, proof } }];
  });
  const mayBeReplaced = write.object.verb === "evict" && stopped.length > 0;
  const losses = mayBeReplaced
    ? forWording(cluster, () => lossesOf(stopped, { before, after, isRestart: false }))
    : undefined;
  return stopped.map((worsening) => ({ ...worsening, ...(losses?.get(worsening.caller) ?? REMOVED) }));
}
