import type { NodePairPath } from "../../evidence/node-pair-results.ts";
import type { Target } from "./manifests.ts";
import type { NodePairPod, ProbeEvent } from "./pods.ts";

/** A new pod's route may take a moment to reach other nodes, so one failure proves nothing. */
const MIN_FAILURES = 2;
const PATH_ERROR = /i\/o timeout|no route to host|network is unreachable/;

/** One direction under test, and the container whose probes test it. */
export interface Trial {
  readonly from: string;
  readonly target: Target;
  readonly pod: string;
  readonly container: string;
}

/** What the kubelet has reported of one direction. Undefined until that settles it. */
export function outcomeOf(
  { from, target, pod, container }: Trial,
  pods: ReadonlyMap<string, NodePairPod>,
  events: readonly ProbeEvent[],
): NodePairPath | undefined {
  const own = events.filter(
    ({ involvedObject: { name, fieldPath }, message }) =>
      name === pod && fieldPath === `spec.containers{${container}}` && message.includes("Liveness probe failed"),
  );
  const ready = pods.get(pod)?.status.containerStatuses.find(({ name }) => name === container)?.ready;
  const path = { from, to: target.name, podIP: target.podIP, nodeAnswers: ready, error: undefined };
  if (own.some(({ message }) => message.includes("connection refused"))) return path;

  const failures = own.filter(({ message }) => PATH_ERROR.test(message));
  if (failures.reduce((sum, { count }) => sum + count, 0) < MIN_FAILURES) return undefined;
  // A target that was evicted or deleted meanwhile is silent too.
  const alive = [...pods.values()].some(({ status }) => status.podIP === target.podIP && status.phase === "Running");
  return alive ? { ...path, error: PATH_ERROR.exec(failures[0]?.message ?? "")?.[0] } : undefined;
}

/** Why a pod will not start, if that is clear by now. */
export function startFailureOf({ status }: NodePairPod): string | undefined {
  if (status.phase === "Failed") return `its test pod failed (${status.reason ?? "no reason is given"})`;
  const lacksImage = status.containerStatuses.some(({ state }) => state.waiting.reason === "ErrImageNeverPull");
  return lacksImage ? "no pause image was found on the node, and this test pulls none" : undefined;
}
