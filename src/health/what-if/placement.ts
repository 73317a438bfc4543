import { labelsOfNamespace } from "../../calls/matching.ts";
import { candidatesFor } from "../../kube/label-index.ts";
import { isReady, type Node } from "../../kube/nodes.ts";
import { hasEnded, namespaces, pods } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { selects } from "../../kube/selector.ts";
import { type AffinityTerm, detailsOf } from "../../kube/what-if-resources.ts";
import { resourceOf, type Workload } from "../../kube/workloads.ts";
import { nodes } from "../../network/shared-resources.ts";
import { mayRunOn } from "../prediction/scheduling.ts";

/** Whether some node may run a new pod of the workload, or of an unknown one. Room and volumes are not evaluated. */
export function hasNodeFor(workload: Workload | undefined, cluster: ClusterView): boolean {
  if (!cluster.complete(nodes)) return true;
  const usable = cluster.list(nodes).filter((node) => node.status.conditions.length === 0 || isReady(node));
  if (!workload) return usable.some(({ spec }) => !spec.unschedulable);
  const { podAffinity, podAntiAffinity } =
    detailsOf(cluster, resourceOf(workload), workload)?.spec?.template?.spec.affinity ?? {};
  const [near, apart] = [podAffinity, podAntiAffinity].map((rules) =>
    (rules?.requiredDuringSchedulingIgnoredDuringExecution ?? []).map((term) => domainsOf(term, workload, cluster)),
  );
  const isIn = ({ metadata }: Node, { key, values }: Domains): boolean => values.has(metadata.labels[key]);
  return usable.some(
    (node) =>
      mayRunOn(workload, node) &&
      // With no such pod left, it is the first of its kind, or follows one that is being replaced too.
      near?.every((domains) => domains.values.size === 0 || isIn(node, domains)) &&
      !apart?.some((domains) => isIn(node, domains)),
  );
}

/** The values of one label on the nodes where a term's pods run. */
interface Domains {
  readonly key: string;
  readonly values: ReadonlySet<string | undefined>;
}

function domainsOf(term: AffinityTerm, { metadata }: Workload, cluster: ClusterView): Domains {
  const { labelSelector, namespaceSelector, topologyKey: key } = term;
  const selected = (namespaceSelector ? cluster.list(namespaces) : [])
    .map((each) => each.metadata.name)
    .filter((name) => namespaceSelector && selects(namespaceSelector, labelsOfNamespace(cluster, name)));
  const names =
    namespaceSelector || term.namespaces.length > 0 ? [...term.namespaces, ...selected] : [metadata.namespace];
  const values = names
    .flatMap((name) => (labelSelector ? candidatesFor(cluster, pods, name, labelSelector.matchLabels) : []))
    .filter((pod) => labelSelector && selects(labelSelector, pod.metadata.labels) && !hasEnded(pod))
    .flatMap(({ spec }) => cluster.get(nodes, spec.nodeName ?? "")?.metadata.labels[key] ?? []);
  return { key, values: new Set(values) };
}
