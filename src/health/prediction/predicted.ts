import type { Backend } from "../../calls/caller.ts";
import { podsOf } from "../../calls/endpoints.ts";
import { canBeCalled, likelihoodOf } from "../../calls/likely.ts";
import { servicePortOf } from "../../calls/pod-ports.ts";
import { timeOf } from "../../kube/metadata.ts";
import type { Pod } from "../../kube/pods.ts";
import { repairEndOf } from "../../kube/reachability.ts";
import type { ServiceFacts } from "../facts.ts";
import type { Fault } from "../fault.ts";
import type { World } from "../world.ts";
import { type Prediction, predict } from "./predict.ts";
import { predictedFault } from "./predicted-faults.ts";

// What the nodes that a backend's pods may run on say about it, before any probe can.

export interface Outlook {
  readonly fault: Fault | undefined;
  readonly outlook: "reachable" | "at-risk";
}

/** For a forecast with no probe result. What `suspected` finds in the objects outranks all but a proven failure. */
export function outlookOf(facts: ServiceFacts, suspected: () => Fault | undefined): Outlook | undefined {
  const prediction = facts.isForecast ? predictionOf(facts) : undefined;
  if (!prediction) return undefined;
  const fault = predictedFault(prediction, facts);
  if (fault?.proof === "proven") return { fault, outlook: "at-risk" };
  if (!(fault || prediction.allReachable) || !isStarting(prediction, facts)) return undefined;
  return { fault: suspected() ?? fault, outlook: fault ? "at-risk" : "reachable" };
}

function predictionOf({
  backend,
  caller,
  target,
  service,
  probeResult,
  cluster,
  world,
}: ServiceFacts): Prediction | undefined {
  const port = servicePortOf(cluster, service, target.port);
  if (probeResult || !port || !canBeCalled(cluster, service)) return undefined;
  // The gate has no entry for any other backend, so `check` must not promise a verdict on it.
  const reachesGate = !caller || likelihoodOf(service, port) > 0 || world.settings.probeBackends.includes(backend.key);
  return reachesGate ? predict(cluster, service, port, () => world.now) : undefined;
}

/** Whether the backend's pods are Ready or on their way. If not, its lack of endpoints is the fault. */
function isStarting({ workloads }: Prediction, { backend, service, endpoints, cluster, world }: ServiceFacts): boolean {
  if (endpoints.length > 0 || isDenialLifted(backend, world)) return true;
  // An object from a file has no creation time yet.
  const isNew = ({ metadata }: { metadata: { creationTimestamp?: string } }): boolean =>
    world.now - (timeOf(metadata.creationTimestamp) ?? world.now) <= world.settings.startupGrace;
  const pods = podsOf(cluster, service).filter(({ metadata }) => !metadata.deletionTimestamp);
  return pods.length > 0 ? pods.some((pod) => isNew(pod) && !isStuck(pod)) : workloads.some(isNew);
}

const WAITING_NORMALLY: readonly unknown[] = [undefined, "ContainerCreating", "PodInitializing"];

/** It cannot be scheduled, cannot pull an image, or has crashed. */
function isStuck({ status: { conditions, initContainerStatuses = [], containerStatuses = [] } }: Pod): boolean {
  return (
    conditions.some(({ type }) => type === "PodScheduled") ||
    [...initContainerStatuses, ...containerStatuses].some(
      ({ restartCount, state }) => restartCount || !WAITING_NORMALLY.includes(state.waiting?.reason),
    )
  );
}

/** Whether a recent write may have repaired the backend, which was denied until then. */
export function isDenialLifted({ key }: Backend, world: World): boolean {
  const end = repairEndOf(world.cluster, key);
  return end !== undefined && world.now <= end;
}
