import { podsOf, workloadsOf } from "../calls/endpoints.ts";
import { labelsOfNamespace } from "../calls/matching.ts";
import { callersOfService, nameOfCaller, type RegisteredCaller } from "../calls/registered-callers.ts";
import type { Outage } from "../health/what-if/foresee.ts";
import { adviceFor, whatFails, whyStuck } from "../health/what-if/words.ts";
import { forWording } from "../kube/cache/views.ts";
import { keyOf } from "../kube/metadata.ts";
import { isReady } from "../kube/nodes.ts";
import { namespaces } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { selects } from "../kube/selector.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { services, servicesSelecting } from "../kube/services.ts";
import type { Workload } from "../kube/workloads.ts";
import { groupBy } from "../util/group-by.ts";
import { listed } from "../util/text/phrases.ts";
import { defineRule, type Problem } from "./rule.ts";
import { stoppedBy } from "./stops.ts";
import type { Write } from "./write.ts";

type Callers = readonly [RegisteredCaller, ...RegisteredCaller[]];

/** Reads the pods that the write stops, the Services that select them, and those Services' callers and other pods. */
export const webhookBackendStopped = defineRule({
  id: "webhook-backend-stopped",
  action: "warn",
  strictAction: "deny",
  since: 3,
  rank: 137,
  subjects: ["Stop"],
  about: {
    finds:
      "A scale to zero, an eviction, the deletion of a workload or a namespace, or a manifest with no replicas, " +
      "that takes the last ready pod from a fail-closed webhook, CRD conversion or APIService.",
    why: "Every write that the webhook matches fails until a pod is back. If it must admit that pod, none comes back.",
    passes:
      "It is silent while another ready pod remains, for a backend that is already down, and once the webhook's configuration or Service is deleted. " +
      "Whatever the policy, it only warns of a deletion by a ServiceAccount, and in a namespace that is being deleted.",
    fix: "Before a drain, run a second replica. Before an uninstall, delete the webhook configuration or APIService.",
  },
  check(write, context) {
    const { cluster } = context;
    const stopped = groupBy(stoppedBy(write, context), ({ caller }) => caller.backend.key).map((alike): Problem => {
      const [outage] = alike;
      const callers: Callers = [outage.caller, ...alike.slice(1).map(({ caller }) => caller)];
      const stuck = outage.obstacle && whyStuck(outage, outage.obstacle);
      const howLong = outage.obstacle ? "and this would not heal by itself" : "until a new pod is Ready";
      return {
        ...problemOf(callers),
        proof: outage.fault.proof,
        ceiling: mayDeny(write, callers, cluster) ? undefined : "warn",
        message: `This would stop the last ready pod of ${describe(callers)}. ${whatFails(outage.caller)}, ${howLong}.${stuck ? ` ${stuck}` : ""}`,
        fix: forWording(cluster, () => fixFor(write, outage, cluster)),
      };
    });
    return write.before ? [...stopped, ...neverStarted(write, write.before, cluster)] : stopped;
  },
});

function problemOf([{ backend }]: Callers): Pick<Problem, "cause" | "evidence" | "exemptAs" | "field"> {
  return { cause: "no-endpoints", evidence: [], exemptAs: backend.service, field: ["spec", "replicas"] };
}

function describe(callers: Callers): string {
  return `${callers[0].backend.key}, which the apiserver calls for ${listed(callers.map(nameOfCaller), 4)}`;
}

function fixFor({ object: { verb } }: Write<"Stop">, outage: Outage, cluster: ClusterView): string {
  const { service: target } = outage.caller.backend;
  const service = target && cluster.get(services, serviceKey(target));
  const starting = service && podsOf(cluster, service).find((pod) => !isReady(pod) && !pod.metadata.deletionTimestamp);
  if (verb === "evict" && starting) return `Wait until pod ${keyOf(starting)} is Ready, or find out why it is not.`;
  return adviceFor(outage, cluster, verb === "delete")
    .map(
      ({ text, command }, index) =>
        `${index === 0 ? "First" : "Better still"}, ${lowerFirst(text)}${command ? ` Run \`${command}\`.` : ""}`,
    )
    .join(" ");
}

function lowerFirst(text: string): string {
  return text.charAt(0).toLowerCase() + text.slice(1);
}

/** A denial would hang a controller's cleanup, or a namespace's deletion. */
function mayDeny({ object, ref }: Write<"Stop">, callers: Callers, cluster: ClusterView): boolean {
  if (object.verb === "delete" && object.byController) return false;
  if (cluster.get(namespaces, ref.namespace ?? ref.name)?.metadata.deletionTimestamp) return false;
  return object.resource !== namespaces || !callers.every((caller) => selectsOnly(ref.name, caller, cluster));
}

/** Such a webhook may have nothing left to block once the namespace is gone. */
function selectsOnly(namespace: string, { webhook }: RegisteredCaller, cluster: ClusterView): boolean {
  const selected = cluster
    .list(namespaces)
    .map(keyOf)
    .filter((name) => !webhook || selects(webhook.namespaceSelector, labelsOfNamespace(cluster, name)));
  return selected.join() === namespace;
}

/** A manifest with no replicas where no ready pod is known, as in a first install. Something else may yet scale it up. */
function neverStarted(write: Write<"Stop">, before: ClusterView, cluster: ClusterView): Problem[] {
  const { metadata, spec } = cluster.get(write.object.resource, keyOf({ metadata: write.ref })) as Workload;
  const callers = servicesSelecting(cluster, metadata.namespace, spec.template.metadata.labels)
    .filter((service) => workloadsOf(cluster, service).length === 0)
    .filter((service) => ![before, cluster].some((view) => podsOf(view, service).some(isReady)))
    .flatMap((service) => callersOfService(cluster, keyOf(service)))
    .filter(({ failClosed }) => failClosed);
  return groupBy(callers, ({ backend }) => backend.key).map((alike) => ({
    ...problemOf(alike),
    proof: "suspected",
    message: `With no replicas, no pod would serve ${describe(alike)}. ${whatFails(alike[0])}.`,
    fix: "Give it a replica, or apply what calls it only once its pods run.",
  }));
}
