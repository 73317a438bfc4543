import { podsOf } from "../../calls/endpoints.ts";
import { canBeCalled, likelihoodOf } from "../../calls/likely.ts";
import { servicePortOf } from "../../calls/pod-ports.ts";
import { timeOf } from "../../kube/metadata.ts";
import type { Pod } from "../../kube/pods.ts";
import { REACHABILITY, reachabilities, repairEndOf } from "../../kube/reachability.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { services } from "../../kube/services.ts";
import { type Call, type CallingWrite, isAdmission } from "../../rules/calls.ts";
import { addressUnrouted } from "../checks/object-faults.ts";
import { type BackendFacts, type BackendStatus, type Check, ofService, type ServiceFacts } from "../facts.ts";
import { type Prediction, predict } from "./predict.ts";
import { predictedFault } from "./predicted-faults.ts";

// What the earlier writes of an apply say about a backend, before any probe can.

/** A Service that was written a moment ago is known only by its provisional entry. */
export const provisional: Check = ({ target, service, call, write, context }) => {
  const { cluster } = context;
  if (!target || service || !isAdmission(write)) return undefined;
  const record = cluster.get(reachabilities, REACHABILITY)?.status.recent[call.backend.key];
  if (!record || cluster.syncError(services) || write.at > (timeOf(record.until) ?? 0)) return undefined;
  const fault = addressUnrouted(target, record.clusterIP, context);
  if (!fault || !record.refused) return { fault };
  return { fault: { ...fault, evidence: [...fault.evidence, `the Service ${serviceKey(target)} was just refused`] } };
};

/**
 * Judges a backend that has no probe result by the nodes that its pods may run on. What `suspected` finds in the objects
 * outranks every prediction but a proven failure.
 */
export function predicted(suspected: (facts: BackendFacts) => BackendStatus): Check {
  return ofService((facts) => {
    const prediction = predictionOf(facts);
    if (!prediction) return undefined;
    const fault = predictedFault(prediction, facts);
    if (fault?.proof === "proven") return { fault, prediction: "at-risk" };
    if (!(fault || prediction.allReachable) || !isStarting(prediction, facts)) return undefined;
    return { fault: suspected(facts).fault ?? fault, prediction: fault ? "at-risk" : "reachable" };
  });
}

function predictionOf({ target, service, probeResult, call, write, context }: ServiceFacts): Prediction | undefined {
  const port = servicePortOf(context.cluster, service, target.port);
  if (probeResult || write.via === "audit" || !port || !canBeCalled(context.cluster, service)) return undefined;
  // The gate has no entry for any other backend, so `check` must not promise a verdict on it.
  const reachesGate =
    isAdmission(write) || likelihoodOf(service, port) > 0 || context.settings.probeBackends.includes(call.backend.key);
  return reachesGate ? predict(context.cluster, service, port, () => write.at) : undefined;
}

/** Whether the backend's pods are Ready or on their way. If not, its lack of endpoints is the finding. */
function isStarting({ workloads }: Prediction, { service, endpoints, call, write, context }: ServiceFacts): boolean {
  if (endpoints.length > 0 || isBeingRepaired(call, write, context.cluster)) return true;
  // An object from a file has no creation time yet.
  const isNew = ({ metadata }: { metadata: { creationTimestamp?: string } }): boolean =>
    write.at - (timeOf(metadata.creationTimestamp) ?? write.at) <= context.settings.startupGrace;
  const pods = podsOf(context.cluster, service).filter(({ metadata }) => !metadata.deletionTimestamp);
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
export function isBeingRepaired({ backend }: Call, write: CallingWrite, cluster: ClusterView): boolean {
  const end = write.via === "audit" ? undefined : repairEndOf(cluster, backend.key);
  return end !== undefined && write.at <= end;
}

/** Lifts a denial that a recent write may have made untrue. A prediction has taken that write into account already. */
export function whileRepairing({ call, write, context }: BackendFacts, status: BackendStatus): BackendStatus {
  const { fault, prediction } = status;
  // A Service's address cannot be changed.
  if (fault?.proof !== "proven" || fault.ceiling || prediction || fault.cause === "service-ip-unrouted") return status;
  if (!isBeingRepaired(call, write, context.cluster)) return status;
  const evidence = ["a change that may fix this was just made, and is yet to be probed", ...fault.evidence];
  return { ...status, fault: { ...fault, ceiling: "warn", evidence } };
}
