import { podsOf } from "../../calls/endpoints.ts";
import { workloadNameOf } from "../../calls/pod-ports.ts";
import { registeredCallers } from "../../calls/registered-callers.ts";
import { tunnelAgentsOf } from "../../calls/tunnel.ts";
import type { Change } from "../../kube/cache/as-if-written.ts";
import { candidatesFor } from "../../kube/label-index.ts";
import { keyOf } from "../../kube/metadata.ts";
import type { Node } from "../../kube/nodes.ts";
import { hasEnded, type Pod, pods } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { selects } from "../../kube/selector.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { services } from "../../kube/services.ts";
import { type DisruptionBudget, disruptionBudgets } from "../../kube/what-if-resources.ts";
import { nodes } from "../../network/shared-resources.ts";
import { groupBy } from "../../util/group-by.ts";
import { isHealthy, ownerKindOf, workloadOf } from "./owners.ts";

/** A pod whose eviction is refused at first. */
export interface HeldPod {
  readonly pod: Pod;
  readonly budgets: readonly DisruptionBudget[];
  /** It is let go once the pods evicted before it are replaced. If not, it never is. */
  readonly awaitsReplacement: boolean;
}

/** The pods that calls depend on: those behind a backend, and the tunnel's agents. */
export function servingPods(cluster: ClusterView): ReadonlySet<Pod> {
  return cluster.derive(findServingPods);
}

function findServingPods(cluster: ClusterView): Set<Pod> {
  const behind = registeredCallers(cluster).flatMap(({ backend: { service: target } }) => {
    const service = target && cluster.get(services, serviceKey(target));
    return service ? podsOf(cluster, service) : [];
  });
  return new Set([...behind, ...tunnelAgentsOf(cluster)]);
}

/** The worst moment of `kubectl drain`: it cordons all the nodes, and waits for no replacement unless a budget makes it. */
export function drainOf(drained: readonly Node[], cluster: ClusterView): { changes: Change[]; held: HeldPod[] } {
  const serving = servingPods(cluster);
  // It leaves the pods of DaemonSets, and static pods.
  const evicted = drained
    .flatMap((node) => cluster.find(pods, `node:${keyOf(node)}`))
    .filter((pod) => !["DaemonSet", "Node"].includes(ownerKindOf(pod) ?? ""));
  const guarded = evicted.filter((pod) => serving.has(pod) && isHealthy(pod));
  // A budget may span several workloads. Evictions race, so each workload may be the one to use it up.
  const held = groupBy(guarded, (pod) => `${pod.metadata.namespace}/${workloadNameOf(pod)}`).flatMap((own) => {
    const budgets = budgetsOf(own[0], cluster);
    const [budget, second] = budgets;
    if (!budget) return [];
    // The apiserver evicts no pod that has two budgets.
    const allowed = second ? 0 : disruptionsAllowed(budget, cluster);
    return own.slice(allowed).map((pod) => ({ pod, budgets, awaitsReplacement: allowed > 0 }));
  });
  const changes = [
    ...drained.map((node) => ({ resource: nodes, object: { ...node, spec: { ...node.spec, unschedulable: true } } })),
    ...evicted
      .filter((pod) => !held.some((each) => each.pod === pod))
      .map((object) => ({ resource: pods, object, removed: true })),
  ];
  return { changes, held };
}

export function budgetsOf({ metadata: { namespace, labels } }: Pod, cluster: ClusterView): DisruptionBudget[] {
  return cluster
    .find(disruptionBudgets, namespace)
    .filter(({ spec: { selector } }) => selector && selects(selector, labels));
}

/** As the disruption controller counts. */
function disruptionsAllowed({ metadata, spec }: DisruptionBudget, cluster: ClusterView): number {
  const { selector, minAvailable = 0, maxUnavailable } = spec;
  const selected = candidatesFor(cluster, pods, metadata.namespace, selector?.matchLabels ?? {}).filter(
    (pod) => selector && selects(selector, pod.metadata.labels) && !hasEnded(pod),
  );
  const expected = groupBy(selected, workloadNameOf).reduce(
    (sum, own) => sum + (workloadOf(own[0], cluster)?.spec.replicas ?? own.length),
    0,
  );
  const count = (value: number | string): number =>
    typeof value === "number" ? value : Math.ceil((Number.parseInt(value, 10) * expected) / 100);
  const wanted = maxUnavailable === undefined ? count(minAvailable) : Math.max(0, expected - count(maxUnavailable));
  return Math.max(0, selected.filter(isHealthy).length - wanted);
}
