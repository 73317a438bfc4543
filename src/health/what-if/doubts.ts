import { callSourceOf, hostOf } from "../../calls/egress.ts";
import { readyEndpointsOf } from "../../calls/endpoints.ts";
import { nameOfCaller, type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import { keyOf } from "../../kube/metadata.ts";
import { internalIPsOf } from "../../kube/nodes.ts";
import { pods } from "../../kube/pods.ts";
import type { ClusterView, Resource } from "../../kube/resource.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { clusterIPsOf, hasSelector, services } from "../../kube/services.ts";
import { apiServices, customResourceDefinitions, webhookConfigurations } from "../../kube/webhooks.ts";
import { DETAILS, disruptionBudgets } from "../../kube/what-if-resources.ts";
import { workloadNamed, workloads } from "../../kube/workloads.ts";
import { networkOf } from "../../network/active-cni.ts";
import { nodes } from "../../network/shared-resources.ts";
import type { Unknown } from "../../util/fact.ts";
import { formatAddress } from "../../util/net/address.ts";
import { listed } from "../../util/text/phrases.ts";
import { servingPods } from "./drain.ts";
import type { Action, Forecast } from "./forecast.ts";
import { ownerKindOf, workloadOf } from "./owners.ts";

// What a forecast cannot predict.

export interface Doubt extends Unknown {
  /** It could hide an outage, so a forecast of none is no all-clear. */
  readonly hidesOutage?: boolean;
}

export function doubtsAbout(action: Action, forecast: Forecast, cluster: ClusterView): Doubt[] {
  return [
    ...unreadKinds(action, cluster),
    ...backendsWithoutPods(action, forecast, cluster),
    ...lostNetwork(forecast, cluster),
    ...ofReplacements(action, forecast, cluster),
    ...ofDeletion(action, forecast, cluster),
  ];
}

function movesPods(action: Action): boolean {
  return action.verb === "delete" ? action.target.kind === "Node" : ["drain", "upgrade"].includes(action.verb);
}

/** A dump cannot show that a cluster has no object of a kind, so only the kinds that every forecast needs must be there. */
function unreadKinds(action: Action, cluster: ClusterView): Doubt[] {
  const hasBackends = registeredCallers(cluster).some(({ backend }) => backend.service);
  const needed: Resource[] = [
    ...(webhookConfigurations.some((each) => cluster.complete(each)) ? [] : webhookConfigurations),
    ...(hasBackends ? [services, pods] : []),
    ...(action.verb === "upgrade" ? [nodes] : []),
  ];
  const telling: Resource[] = [...webhookConfigurations, customResourceDefinitions, apiServices];
  const helping = [...workloads, nodes, ...(["drain", "upgrade"].includes(action.verb) ? [disruptionBudgets] : [])];
  return [...new Set([...needed, ...telling, ...helping])]
    .filter((resource) => !cluster.complete(resource))
    .map((resource) => {
      const error = cluster.syncError(resource);
      const hidesOutage = needed.includes(resource) || (error !== undefined && telling.includes(resource));
      return { subject: resource.id, reason: error ?? "the saved cluster does not hold them all", hidesOutage };
    });
}

/** The hosts or addresses that a caller's calls go to, if no selector says which pods take them. */
function unselectedHosts({ backend }: RegisteredCaller, cluster: ClusterView): string[] | undefined {
  if (!backend.service) return [hostOf(backend).host];
  const service = cluster.get(services, serviceKey(backend.service));
  if (!service || hasSelector(service)) return undefined;
  return readyEndpointsOf(cluster, service, backend.service.port).map(({ address }) => address);
}

function backendsWithoutPods(action: Action, { after }: Forecast, cluster: ClusterView): Doubt[] {
  const callers = registeredCallers(after).filter((each) => each.failClosed && unselectedHosts(each, cluster));
  if (callers.length === 0) return [];
  const stopped = cluster.list(pods).filter((pod) => action.verb === "upgrade" || !after.get(pods, keyOf(pod)));
  const touched = cluster.list(nodes).filter((node) => action.verb === "upgrade" || !after.get(nodes, keyOf(node)));
  // A URL may name a Service's address, and so the pods behind it.
  const namespaces = new Set(stopped.map(({ metadata }) => metadata.namespace));
  const nearby = cluster.list(services).filter((each) => namespaces.has(each.metadata.namespace));
  const atRisk = new Set([
    ...stopped.map(({ status }) => status.podIP),
    ...touched.flatMap(internalIPsOf),
    ...nearby.flatMap(clusterIPsOf).map(formatAddress),
  ]);
  return callers.map((caller) => ({
    subject: nameOfCaller(caller),
    reason: "no selector says which pods serve it",
    hidesOutage: unselectedHosts(caller, cluster)?.some((host) => atRisk.has(host)),
  }));
}

/** Calls need the CNI and kube-proxy, whose rules outlive their pods for a time that no object shows. */
function lostNetwork({ after }: Forecast, cluster: ClusterView): Doubt[] {
  const network = networkOf(cluster);
  const agents = [...(network.known ? network.value.agents : []), { namespace: "kube-system", name: "kube-proxy" }];
  const runs = (view: ClusterView, { namespace, name }: (typeof agents)[number]): boolean => {
    const workload = workloadNamed(view, namespace, name);
    return workload !== undefined && workload.spec.replicas !== 0;
  };
  return agents
    .filter((agent) => runs(cluster, agent) && !runs(after, agent))
    .map(({ namespace, name }) => ({
      subject: `how long calls get through without ${namespace}/${name}`,
      reason: "it is part of the cluster's network",
      hidesOutage: true,
    }));
}

function ofReplacements(action: Action, { outages }: Forecast, cluster: ClusterView): Doubt[] {
  const replaced = outages.flatMap(({ obstacle, stopped }) => (obstacle ? [] : stopped));
  const source = callSourceOf(cluster);
  return [
    ...(movesPods(action) && !source.known ? [{ subject: "the tunnel's agents", reason: source.reason }] : []),
    ...replaced.map((pod) => ({
      subject: workloadOf(pod, cluster) ? "whether a replacement starts" : `what replaces pod ${keyOf(pod)}`,
      reason: workloadOf(pod, cluster)
        ? "free CPU and memory, quotas, volumes, host ports, spread constraints and image pulls are not evaluated"
        : `the template of its ${pod.metadata.ownerReferences?.[0]?.kind} is not known`,
    })),
    ...outages
      .filter(({ step, obstacle }) => step !== "restart" && obstacle?.reason === "admission")
      .map(() => ({
        subject: "whether a replacement is admitted just in time",
        reason: "a pod may still answer while it shuts down, which is a race",
      })),
    ...outages.flatMap(({ caller, obstacle, isDoubtful }): Doubt[] => {
      if (obstacle?.reason === "no-node")
        return [{ subject: "whether an autoscaler adds a node", reason: "only the nodes that exist count" }];
      const subject = `whether ${nameOfCaller(caller)} comes back`;
      return isDoubtful
        ? [{ subject, reason: "matchConditions are not evaluated", hidesOutage: caller.failClosed }]
        : [];
    }),
  ];
}

function ofDeletion(action: Action, { outages }: Forecast, cluster: ClusterView): Doubt[] {
  const isUndoable = outages.some(({ obstacle }) => obstacle?.reason === "removed" || obstacle?.reason === "missing");
  const subject = "whether an operator, an autoscaler or a GitOps tool puts it back, or removes the webhook";
  const doubts: Doubt[] = isUndoable ? [{ subject, reason: "what controllers do is not predicted" }] : [];
  if (action.verb === "delete" && action.target.kind === "Service" && outages.length > 0)
    doubts.push({ subject: "how soon calls fail", reason: "an open connection to a pod outlives its Service" });
  if (action.verb === "uninstall") {
    const { hooks } = action.release;
    if (!hooks) {
      const reason = "Helm's record was not read, so the release is what Helm's annotations show";
      doubts.push({ subject: "the release's hooks, Secrets and ConfigMaps", reason });
    } else if (hooks.length > 0) {
      doubts.push({ subject: `what the release's hooks do (${listed(hooks)})`, reason: "they are not run" });
    }
  }
  if (action.verb !== "delete" || !["Secret", "ConfigMap"].includes(action.target.kind)) return doubts;
  const { kind, namespace } = action.target;
  // A snapshot that is too old to hold the details lacks the workloads' volumes too.
  const isOld = [...DETAILS.values()].some((resource) => cluster.syncState(resource) === "not-saved");
  const near = [...servingPods(cluster)].filter((pod) => pod.metadata.namespace === namespace);
  const unseen = near.filter((pod) => ownerKindOf(pod) !== "Node" && (isOld || !workloadOf(pod, cluster)));
  return [
    ...doubts,
    ...unseen.map((pod) => ({
      subject: `whether pod ${keyOf(pod)} mounts it`,
      reason: "the volumes of its template are not known",
      hidesOutage: true,
    })),
    ...(near.length > 0
      ? [{ subject: `whether a server reads the ${kind} itself`, reason: "only mounts and variables show" }]
      : []),
  ];
}
