import type { ConfigMap } from "../kube/config-maps.ts";
import { keyOf } from "../kube/metadata.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import { daemonSetTemplates } from "../kube/workloads.ts";
import type { Found, Reads } from "./reads.ts";
import { daemonSets, deploymentsOf, nodes } from "./shared-resources.ts";
import { type DecodedWorkload, toWorkload } from "./workloads.ts";

function usualNamespaces(reads: Reads): string[] {
  return [...(reads.namespaces ?? []), "kube-system"];
}

/** Every CNI's agent runs on the host network. A tenant may ask for that too, but Pod Security then refuses its pods. */
function runsOnHostNetwork(cluster: ClusterView, daemonSet: DecodedWorkload): boolean {
  if (daemonSet.status.currentNumberScheduled === 0) return false;
  const template = cluster.get(daemonSetTemplates, keyOf(daemonSet))?.spec.template;
  // The oldest snapshots hold no templates.
  return template?.spec.hostNetwork ?? !["complete", "partial"].includes(cluster.syncState(daemonSetTemplates));
}

/** The declared DaemonSets, those in a usual namespace first. Elsewhere a name alone proves nothing: any team can use it. */
export function findDaemonSets(cluster: ClusterView, reads: Reads): DecodedWorkload[] {
  const named = (reads.daemonSets ?? []).flatMap((name) => cluster.find(daemonSets, name));
  const usual = named.filter(({ metadata }) => usualNamespaces(reads).includes(metadata.namespace));
  return [...usual, ...named.filter((each) => !usual.includes(each) && runsOnHostNetwork(cluster, each))];
}

/** Looks up what a declaration names. */
export function findDeclared(cluster: ClusterView, reads: Reads): Found<Required<Reads>> {
  const ownDaemonSets = findDaemonSets(cluster, reads);
  const usual = usualNamespaces(reads);
  const actual = ownDaemonSets.map(({ metadata }) => metadata.namespace);
  // An object of the same name in some team's namespace must not decide for the cluster, so only these are searched.
  const namespaces = [...new Set([...usual.filter((namespace) => actual.includes(namespace)), ...usual, ...actual])];
  return {
    cluster,
    daemonSets: ownDaemonSets.map(toWorkload),
    deployments: deploymentsOf(reads)
      .flatMap((resource) =>
        namespaces.flatMap((namespace) => cluster.get(resource, `${namespace}/${resource.name}`) ?? []),
      )
      .map(toWorkload),
    nodes: cluster.list(nodes),
    configMap: (resource) => findConfigMap(cluster, resource, namespaces),
  };
}

function findConfigMap(
  cluster: ClusterView,
  resource: Resource<ConfigMap>,
  namespaces: readonly string[],
): ConfigMap | undefined {
  const get = (namespace: string): ConfigMap | undefined => cluster.get(resource, `${namespace}/${resource.name}`);
  // A manifest that names no namespace lands in `default`. Unlike a live object there, it has no UID.
  const inDefault = get("default");
  return namespaces.map(get).find(Boolean) ?? (inDefault?.metadata.uid ? undefined : inDefault);
}
