import { saveAndDeleteCommand } from "../../calls/leftovers.ts";
import { NAMESPACE_NAME_LABEL, rulesMatch } from "../../calls/matching.ts";
import { freeOwnNamespaceCommand } from "../../calls/own-pods.ts";
import { nameOfCaller, type RegisteredCaller } from "../../calls/registered-callers.ts";
import { keyOf } from "../../kube/metadata.ts";
import type { Pod } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { describeLabels, type LabelSelector, selectsAll } from "../../kube/selector.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { capitalised, listed } from "../../util/text/phrases.ts";
import { shellCommand } from "../../util/text/shell.ts";
import { isRemoval } from "../compare.ts";
import { budgetsOf } from "./drain.ts";
import type { Outage } from "./foresee.ts";
import { workloadOf } from "./owners.ts";
import type { Obstacle } from "./recovery.ts";

// The words for an outage that is yet to happen.

const CREATE_POD = { operation: "CREATE", apiVersion: "v1", resource: "pods", namespaced: true };

/** "Pods could not be created in any namespace", with no full stop. */
export function whatFails({ webhook, blocks }: RegisteredCaller): string {
  if (!webhook || !rulesMatch(webhook, { ...CREATE_POD, equivalents: ["v1"] }))
    return `${capitalised(blocks)} would fail`;
  const isWhole = selectsAll(webhook.objectSelector) && webhook.matchConditions.length === 0;
  return `${isWhole ? "Pods" : "The pods that it selects"} could not be created in ${scopeOf(webhook.namespaceSelector)}`;
}

function scopeOf(selector: LabelSelector): string {
  if (selectsAll(selector)) return "any namespace";
  const { matchLabels, matchExpressions } = selector;
  const labelled = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
  const [only, second] = [...labelled, ...matchExpressions];
  if (only?.key === NAMESPACE_NAME_LABEL && !second && only.values.length > 0)
    return `${only.operator === "NotIn" ? "any namespace but " : ""}${listed(only.values, 4)}`;
  return matchExpressions.length === 0
    ? `namespaces labelled ${describeLabels(matchLabels)}`
    : "the namespaces that its selector matches";
}

/** Why the backend does not come back, in a sentence. */
export function whyStuck({ caller, isDoubtful }: Outage, obstacle: Obstacle): string | undefined {
  switch (obstacle.reason) {
    case "removed":
      return undefined;
    case "missing":
      return `No pod can start without ${obstacle.need.replace("/", " ")}.`;
    case "no-controller":
      return `Pod ${keyOf(obstacle.pod)} has no controller, so nothing would replace it.`;
    case "no-node":
      return `No other node may run pod ${keyOf(obstacle.pod)}, going by cordons, taints, selectors and affinity.`;
    case "admission": {
      const { blocker, write, of, namespace } = obstacle;
      const isOwn = blocker.backend.key === caller.backend.key;
      const what = {
        replacement: isOwn ? "its own replacement" : "the replacement",
        agents: "the Konnectivity agents that carry its calls",
        network: `the CNI's pods in ${namespace}`,
        cluster: `${write}${namespace ? ` in ${namespace}` : ""} before any pod can start`,
      }[of];
      const who = blocker === caller ? "That webhook" : `Webhook ${blocker.webhook.name}, which would be down too,`;
      return `${who} must admit ${what}${isDoubtful ? ", unless matchConditions leave that out" : ""}.`;
    }
  }
}

/** One thing to do before the change. */
export interface Advice {
  readonly text: string;
  readonly command?: string | undefined;
}

/** What to do first, and what is better in the long run. `cluster` is as it is before the change. */
export function adviceFor(outage: Outage, cluster: ClusterView, isDeletion = false): Advice[] {
  const { caller, obstacle, fault } = outage;
  const spare = sparePod(outage.stopped[0], cluster);
  switch (obstacle?.reason) {
    case "removed":
      return [isDeletion || isRemoval(fault) ? unregister(caller) : bypass(caller)];
    case "missing":
      return [{ text: "Keep it, or take it out of the pod template. To renew it, replace it in one write." }];
    case "admission":
      return [freeNamespace(obstacle), ...spare];
    case "no-node":
      return [{ text: "Add or uncordon a node that may run it, and start a second pod there." }];
    case "no-controller":
      return [{ text: "Run it in a Deployment with two replicas." }];
    default:
      return spare.length > 0 ? spare : [bypass(caller)];
  }
}

function bypass(caller: RegisteredCaller): Advice {
  const { service } = caller.backend;
  if (!caller.webhook || !service)
    return { text: `Keep one pod running, or choose a quiet time: ${nameOfCaller(caller)} has no failurePolicy.` };
  return {
    text: "Let writes past it, unchecked, while it is down.",
    command: shellCommand`reachguard bypass ${serviceKey(service)}`,
  };
}

/** Deleting a CRD would delete every object of its kind. */
function unregister({ owner }: RegisteredCaller): Advice {
  const { kind, name } = owner;
  if (kind === "CustomResourceDefinition")
    return {
      text: `Keep its backend, or point the conversion elsewhere. Deleting ${name} would delete all its objects.`,
    };
  return { text: `If it is to go for good, save and delete the ${kind}.`, command: saveAndDeleteCommand(owner) };
}

function freeNamespace({ blocker, namespace, write }: Extract<Obstacle, { reason: "admission" }>): Advice {
  const { service } = blocker.backend;
  if (service && service.namespace === namespace) {
    return {
      text: `Take ${namespace} out of its reach, so that the replacement can start.`,
      command: freeOwnNamespaceCommand(serviceKey(service)),
    };
  }
  const change = namespace ? `Leave ${namespace} out of the namespaceSelector` : `Take ${write} out of the rules`;
  return {
    ...bypass(blocker),
    text: `${change} of ${nameOfCaller(blocker)}. Until then, let writes past it while it is down.`,
  };
}

/** A second replica, or if there are several, a budget that makes a drain take them one at a time. */
export function sparePod(pod: Pod | undefined, cluster: ClusterView): Advice[] {
  const workload = pod && workloadOf(pod, cluster);
  if (!pod || !workload || workload.kind === "DaemonSet") return [];
  const { kind, metadata, spec } = workload;
  const { namespace, name } = metadata;
  if ((spec.replicas ?? 1) === 1) {
    return [
      {
        text: "Start a second pod, and see that it is Ready on another node.",
        command: shellCommand`kubectl -n ${namespace} scale ${`${kind.toLowerCase()}/${name}`} --replicas=2`,
      },
    ];
  }
  // A second budget would stop every eviction.
  const [budget] = budgetsOf(pod, cluster);
  if (budget)
    return [
      { text: `Keep its pods Ready on several nodes, and have PodDisruptionBudget ${keyOf(budget)} keep one of them.` },
    ];
  const selector = describeLabels(spec.template.metadata.labels);
  return [
    {
      text: "Spread its pods over more nodes, and make a drain keep one Ready.",
      command: shellCommand`kubectl -n ${namespace} create poddisruptionbudget ${name} --selector=${selector} --min-available=1`,
    },
  ];
}
