import type { Node } from "../../kube/nodes.ts";
import { hasLabels, type Labels } from "../../kube/selector.ts";
import type { NodeRequirement, PodTemplateSpec, Workload } from "../../kube/workloads.ts";

// Too few nodes could cause a wrong denial, so whatever is not evaluated here lets a pod run anywhere: resources,
// volumes, spread constraints, affinity to other pods, and operators that a later Kubernetes adds.

type Taint = Node["spec"]["taints"][number];
type Toleration = PodTemplateSpec["tolerations"][number];

const CORDON: Taint = { key: "node.kubernetes.io/unschedulable", value: undefined, effect: "NoSchedule" };

/** The DaemonSet controller adds tolerations for the taints that stand for a node's conditions. */
const CONDITION_TAINT_PREFIX = "node.kubernetes.io/";

/** Whether one of the workload's pods may run on the node. */
export function mayRunOn({ kind, spec: { template } }: Workload, node: Node): boolean {
  const pod = template.spec;
  if (pod.nodeName) return pod.nodeName === node.metadata.name;
  // The kubelet refuses a pod whose selector or affinity its node does not match, whichever scheduler chose the node.
  if (!hasLabels(node.metadata.labels, pod.nodeSelector) || !matchesAffinity(pod, node)) return false;
  // Another scheduler may ignore taints, and a RuntimeClass may add tolerations.
  if (pod.schedulerName !== "default-scheduler" || pod.runtimeClassName) return true;
  return [...node.spec.taints, ...(node.spec.unschedulable ? [CORDON] : [])]
    .filter(({ effect }) => effect === "NoSchedule" || effect === "NoExecute")
    .filter(({ key }) => kind !== "DaemonSet" || !key.startsWith(CONDITION_TAINT_PREFIX))
    .every((taint) => pod.tolerations.some((toleration) => tolerates(toleration, taint)));
}

/** Whether the workload names its node, so that a new node would not help it. */
export function isPinned({ spec: { template } }: Workload): boolean {
  return Boolean(template.spec.nodeName || template.spec.nodeSelector["kubernetes.io/hostname"]);
}

function matchesAffinity({ affinity }: PodTemplateSpec, { metadata: { name, labels } }: Node): boolean {
  const required = affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution;
  return (
    !required ||
    required.nodeSelectorTerms.some(
      ({ matchExpressions, matchFields }) =>
        matchExpressions.every((requirement) => meets(labels, requirement)) &&
        matchFields.every(
          (requirement) => requirement.key !== "metadata.name" || meets({ "metadata.name": name }, requirement),
        ),
    )
  );
}

function meets(labels: Labels, { key, operator, values }: NodeRequirement): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    case "Gt":
      return Number(value) > Number(values[0]);
    case "Lt":
      return Number(value) < Number(values[0]);
    default:
      return true;
  }
}

function tolerates({ key, operator, value = "", effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  const comparesValues = !operator || operator === "Equal";
  return !comparesValues || value === (taint.value ?? "");
}
