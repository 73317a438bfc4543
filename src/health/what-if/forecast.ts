import { podsOf } from "../../calls/endpoints.ts";
import { registeredCallers } from "../../calls/registered-callers.ts";
import type { Change } from "../../kube/cache/as-if-written.ts";
import { keyOf, type ObjectRef } from "../../kube/metadata.ts";
import type { Node } from "../../kube/nodes.ts";
import { type Pod, pods } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { services } from "../../kube/services.ts";
import { resourceOf, type Workload } from "../../kube/workloads.ts";
import { nodes } from "../../network/shared-resources.ts";
import type { BackendFacts } from "../facts.ts";
import type { World } from "../world.ts";
import { isCollected, type Release, removalsOf } from "./deletion.ts";
import { budgetsOf, drainOf, type HeldPod, servingPods } from "./drain.ts";
import { foresee, type Outage } from "./foresee.ts";
import { isHealthy, ownerKindOf, workloadOf } from "./owners.ts";
import { hasNodeFor } from "./placement.ts";

export type Action =
  | { readonly verb: "drain"; readonly nodes: readonly Node[] }
  | { readonly verb: "scale"; readonly workload: Workload; readonly replicas: number }
  | { readonly verb: "delete"; readonly target: ObjectRef }
  | { readonly verb: "uninstall"; readonly name: string; readonly release: Release }
  | { readonly verb: "upgrade" };

/** An outage, and the part of the action that brings it. */
export interface ForeseenOutage extends Outage {
  readonly step: "drain" | "scale" | "delete" | "restart";
  /** It ends when the garbage collector removes the caller, whose owner is deleted too. */
  readonly isCollected?: boolean;
}

export interface Forecast {
  readonly outages: readonly ForeseenOutage[];
  /** Pods that keep a drain from finishing. */
  readonly held: readonly HeldPod[];
  /** Ready pods of one backend, which nothing keeps an upgrade from taking down together. */
  readonly unbudgeted: readonly (readonly [Pod, ...Pod[]])[];
  /** The cluster once the action is done, before any pod is replaced. After an upgrade it is as it was. */
  readonly after: ClusterView;
}

type CouldNotCheck = BackendFacts["couldNotCheck"];

/** What an action does to the cluster's webhooks, conversions and APIServices. */
export function forecastAction(action: Action, world: World, couldNotCheck: CouldNotCheck): Forecast {
  switch (action.verb) {
    case "drain":
      return drain(action.nodes, world, couldNotCheck);
    case "scale": {
      const { workload, replicas } = action;
      const object = { ...workload, spec: { ...workload.spec, replicas } };
      return change("scale", [{ resource: resourceOf(workload), object }], world, couldNotCheck);
    }
    case "delete":
      return deletion([action.target], world, couldNotCheck);
    case "uninstall":
      return deletion(action.release.deleted, world, couldNotCheck);
    case "upgrade":
      return upgrade(world, couldNotCheck);
  }
}

function change(
  step: ForeseenOutage["step"],
  changes: readonly Change[],
  world: World,
  couldNotCheck: CouldNotCheck,
): Forecast {
  const { after, outages } = foresee(world, changes, couldNotCheck, { isRestart: step === "restart" });
  return { outages: outages.map((each) => ({ ...each, step })), held: [], unbudgeted: [], after: after.cluster };
}

function removals(stopped: readonly Pod[]): Change[] {
  return stopped.map((object) => ({ resource: pods, object, removed: true }));
}

function drain(drained: readonly Node[], world: World, couldNotCheck: CouldNotCheck): Forecast {
  const { changes, held } = drainOf(drained, world.cluster);
  const forecast = change("drain", changes, world, couldNotCheck);
  const isLetGo = ({ pod, awaitsReplacement }: HeldPod): boolean =>
    awaitsReplacement && ownerKindOf(pod) !== undefined && hasNodeFor(workloadOf(pod, world.cluster), forecast.after);
  return { ...forecast, held: held.filter((each) => !isLetGo(each)) };
}

function deletion(deleted: readonly ObjectRef[], world: World, couldNotCheck: CouldNotCheck): Forecast {
  const { cluster } = world;
  const changes = removalsOf(deleted, cluster);
  const now = change("delete", changes, world, couldNotCheck);
  const needs = new Set(deleted.map(({ namespace, kind, name }) => `${namespace}/${kind}/${name}`));
  const missingFor = (pod: Pod): string | undefined =>
    workloadOf(pod, now.after)?.needs.find((need) => needs.has(`${pod.metadata.namespace}/${need}`));
  // These pods run on without their Secret or ConfigMap, until something restarts them.
  const doomed = [...servingPods(cluster)].filter(missingFor);
  const later = change("delete", [...changes, ...removals(doomed)], world, couldNotCheck).outages.flatMap((outage) => {
    const need = outage.stopped.map(missingFor).find(Boolean);
    const isNew = !now.outages.some(({ caller }) => caller === outage.caller);
    return need && isNew ? { ...outage, obstacle: { reason: "missing", need } as const, isDoubtful: false } : [];
  });
  const outages = [...now.outages, ...later];
  return {
    ...now,
    outages: outages.map((each) => ({ ...each, isCollected: isCollected(each.caller.owner, deleted, cluster) })),
  };
}

/** While every node restarts nothing works, so of that step only what does not come back counts. */
function upgrade(world: World, couldNotCheck: CouldNotCheck): Forecast {
  const { cluster } = world;
  const serving = [...servingPods(cluster)];
  const hosts = new Set(serving.map(({ spec }) => spec.nodeName));
  const drains = cluster
    .list(nodes)
    .filter((node) => hosts.has(keyOf(node)))
    .map((node) => drain([node], world, couldNotCheck));
  const outages = drains.flatMap((each) => each.outages);
  const stuck = new Set(outages.flatMap(({ caller, obstacle, isDoubtful }) => (obstacle && !isDoubtful ? caller : [])));
  const restart = change("restart", removals(serving), world, couldNotCheck).outages.filter(
    ({ caller, obstacle }) => obstacle && !stuck.has(caller),
  );
  const reported = new Set([...outages, ...restart].flatMap(({ stopped }) => stopped));
  return {
    outages: [...outages, ...restart],
    held: drains.flatMap(({ held }) => held),
    unbudgeted: unbudgetedPods(cluster).filter(([pod]) => !reported.has(pod)),
    after: cluster,
  };
}

function unbudgetedPods(cluster: ClusterView): [Pod, ...Pod[]][] {
  const called = registeredCallers(cluster).flatMap(({ failClosed, backend: { service } }) =>
    failClosed && service ? serviceKey(service) : [],
  );
  return [...new Set(called)].flatMap((key) => {
    const service = cluster.get(services, key);
    const [first, ...others] = service ? podsOf(cluster, service).filter(isHealthy) : [];
    const isExposed = first && others.length > 0 && ownerKindOf(first) !== "DaemonSet";
    return isExposed && budgetsOf(first, cluster).length === 0 ? [[first, ...others] as [Pod, ...Pod[]]] : [];
  });
}
