import { type Api, hasStatus } from "../../client/api.ts";
import { podRefusalIn, reasonWord, schedulerPhrasesIn } from "../../kube/free-text.ts";
import { GUARD } from "../../kube/names.ts";
import { fields, list, number, optional, refined, text, textOrEmpty, withDefault } from "../../util/decode.ts";
import { counted } from "../../util/text/phrases.ts";
import { oneLine } from "../../util/text/printable.ts";
import type { Obstacle } from "./obstacle.ts";

const count = withDefault(number, 0);
const reasonAndMessage = { reason: refined(text, reasonWord), message: textOrEmpty };
const conditions = list(fields({ type: text, status: text, ...reasonAndMessage }));

/** A DaemonSet or a Deployment. The counts of the other kind read as zero. */
const readWorkload = fields({
  kind: text,
  metadata: fields({ generation: count }),
  spec: fields({ replicas: count }),
  status: fields({
    observedGeneration: count,
    desiredNumberScheduled: count,
    updatedNumberScheduled: count,
    numberReady: count,
    replicas: count,
    updatedReplicas: count,
    readyReplicas: count,
    conditions,
  }),
});
type Workload = ReturnType<typeof readWorkload>;

const containerState = fields({
  waiting: optional(fields(reasonAndMessage)),
  terminated: optional(fields(reasonAndMessage)),
});
const readPod = fields({
  metadata: fields({ name: textOrEmpty, deletionTimestamp: text }),
  status: fields({ conditions, containerStatuses: list(fields({ state: containerState, lastState: containerState })) }),
});
type Pod = ReturnType<typeof readPod>;
const readPods = fields({ items: list(readPod) });

const NO_NODES =
  "There are no control-plane nodes for the guard to run on: no node has the label node-role.kubernetes.io/control-plane, " +
  "or those of nodeSelector. On a managed cluster or a vcluster, set placement=cluster.";

async function findWorkload(api: Api, namespace: string): Promise<Workload | undefined> {
  for (const resource of ["daemonsets", "deployments"]) {
    try {
      return readWorkload(await api.call("GET", `/apis/apps/v1/namespaces/${namespace}/${resource}/${GUARD}`));
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
  }
  return undefined;
}

function whyNotReady({ metadata, status }: Pod): string | undefined {
  const condition = (wanted: string) => status.conditions.find(({ type }) => type === wanted);
  if (metadata.deletionTimestamp) return "is terminating.";
  if (condition("Ready")?.status === "True") return undefined;
  const scheduled = condition("PodScheduled");
  if (scheduled?.status === "False")
    return `cannot be scheduled: ${schedulerPhrasesIn(scheduled.message) || scheduled.reason}.`;
  const [container] = status.containerStatuses;
  const terminated = container?.state.terminated ?? container?.lastState.terminated;
  // The termination message is the end of the log. Only the guard's own error is known to hold no secret.
  if (terminated) return `has crashed: ${terminated.message.match(/^reachguard: .*/gm)?.at(-1) ?? terminated.reason}`;
  const waiting = container ? container.state.waiting : { reason: "Pending" };
  if (waiting) return `has not started: ${waiting.reason} (kubectl describe shows its events).`;
  return "runs, but has not synced its cache yet. If that persists, see its log and check controlPlane.apiserver.";
}

async function podProblems(api: Api, namespace: string): Promise<string[]> {
  const query = { labelSelector: `app.kubernetes.io/name=${GUARD},app.kubernetes.io/component=guard` };
  const { items } = readPods(await api.call("GET", `/api/v1/namespaces/${namespace}/pods`, { query }));
  if (items.length === 0)
    return ["It has no pod. Its events say why; for example, Pod Security may forbid the host network."];
  return items.flatMap((pod) => {
    const problem = whyNotReady(pod);
    return problem ? `Pod ${pod.metadata.name} ${oneLine(problem, 400)}` : [];
  });
}

/** Undefined once every pod is ready and up to date. Until then, an old pod could be the one to pass the self-test. */
export async function rolloutObstacle(api: Api, namespace: string): Promise<Obstacle | undefined> {
  const workload = await findWorkload(api, namespace);
  if (!workload) return { message: `There is no DaemonSet or Deployment ${namespace}/${GUARD}.` };
  const { kind, metadata, spec, status } = workload;
  if (status.observedGeneration < metadata.generation) {
    return { message: `The controller manager has not yet acted on the guard's ${kind}.` };
  }
  const wanted = status.desiredNumberScheduled + spec.replicas;
  if (wanted === 0 && kind === "DaemonSet") return { message: NO_NODES, permanent: true };
  const updated = status.updatedNumberScheduled + status.updatedReplicas;
  const ready = status.numberReady + status.readyReplicas;
  if (updated >= wanted && ready >= wanted && status.replicas <= updated) return undefined;

  const replicaFailures = status.conditions.flatMap(({ type, message }) =>
    type === "ReplicaFailure" ? `It cannot create a pod: ${podRefusalIn(message) || "its events say why"}.` : [],
  );
  const progress = `The guard's ${kind} wants ${counted(wanted, "pod")}: ${updated} up to date, ${ready} ready.`;
  return { message: [progress, ...replicaFailures, ...(await podProblems(api, namespace))].join(" ") };
}
