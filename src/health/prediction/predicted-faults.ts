import { nodePathHops, silenceOf } from "../../evidence/node-path.ts";
import type { NodePath } from "../../evidence/probe-results.ts";
import { forWording } from "../../kube/cache/views.ts";
import { autoscalerStatuses } from "../../kube/config-maps.ts";
import { keyOf } from "../../kube/metadata.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { workloads } from "../../kube/workloads.ts";
import { describeEncapsulation } from "../../network/encapsulation.ts";
import { nodes } from "../../network/shared-resources.ts";
import { counted, listed } from "../../util/text/phrases.ts";
import type { ServiceFacts } from "../facts.ts";
import type { Fault } from "../fault.ts";
import type { FilteredPort } from "./filtered-ports.ts";
import type { Prediction } from "./predict.ts";
import { isPinned } from "./scheduling.ts";

const MAX_NODES_IN_EVIDENCE = 3;

/** What is wrong with the nodes that a backend's pods may run on, if anything is known to be. */
export function predictedFault(prediction: Prediction, facts: ServiceFacts): Fault | undefined {
  const [path] = prediction.unreachable;
  if (path) return podsUnreachable(prediction, path, facts);
  const [filter] = prediction.filtered;
  return filter && portFiltered(prediction, filter, facts);
}

function podsUnreachable(prediction: Prediction, first: NodePath, { backend, cluster }: ServiceFacts): Fault {
  const { workloads, unreachable, allUnreachable: everywhere } = prediction;
  const names = unreachable.map(({ name }) => name);
  const autoscaler = everywhere && !workloads.every(isPinned) ? autoscalerOf(cluster) : undefined;
  const doubtful = unreachable.filter((path) => !path.proven).map(({ name }) => name);
  const proven = everywhere && !autoscaler && doubtful.length === 0;
  const from = { name: first.from, address: first.fromAddress };
  const tunnel = forWording(cluster, () => describeEncapsulation(cluster, from, first.name));
  const where = everywhere ? `can run only on ${listed(names)}` : `may run on ${shareOf(names, prediction)}`;
  const elsewhere = everywhere ? "" : `keep its pods off ${listed(names)}, or `;
  return {
    proof: proven ? "proven" : "suspected",
    source: "forecast",
    cause: "pod-network",
    message:
      `The apiserver ${proven ? "will" : "may"} not be able to call ${backend.key}: ` +
      `the pods of ${namesOf(prediction)} ${where}, where it reaches no pod.`,
    evidence: [
      ...(autoscaler ? [`the cluster may add nodes (${autoscaler})`] : []),
      ...(doubtful.length > 0 ? [`a host firewall on ${listed(doubtful)} would look the same, and do no harm`] : []),
      ...tunnel.evidence,
      ...unreachable.slice(0, MAX_NODES_IN_EVIDENCE).map(silenceOf),
    ],
    fix: `${tunnel.fix} As a workaround, ${elsewhere}set hostNetwork: true in its pod template.`,
    figure: { kind: "path", from: first.from, hops: nodePathHops(cluster, first) },
  };
}

/** Only a suspicion: the filter may apply to the other backend's pods alone. */
function portFiltered(
  prediction: Prediction,
  { port, backend: other }: FilteredPort,
  { backend }: ServiceFacts,
): Fault {
  const names = [...new Set(prediction.filtered.flatMap(({ node }) => node ?? []))];
  return {
    proof: "suspected",
    source: "forecast",
    cause: "port-filtered",
    message:
      `The apiserver may not be able to call ${backend.key}: the pods of ${namesOf(prediction)} may run on ` +
      `${shareOf(names, prediction)}, where packets to port ${port} of other pods are dropped.`,
    evidence: [`probes of ${other} found that port filtered`],
    fix: `Allow TCP ${port} from the control plane to ${listed(names)}, in each firewall and security group on the way.`,
  };
}

function shareOf(names: readonly string[], { nodes }: Prediction): string {
  return `${listed(names)} (${names.length} of ${counted(nodes.length, "possible node")})`;
}

function namesOf({ workloads }: Prediction): string {
  return listed(workloads.map((workload) => `${workload.kind} ${keyOf(workload)}`));
}

const AUTOSCALER_NAME = /cluster-autoscaler|karpenter/;
const AUTOSCALED_NODE_LABEL = /^karpenter\.sh\//;

/** The object which shows that the cluster may add nodes by itself, if there is one. */
function autoscalerOf(cluster: ClusterView): string | undefined {
  return cluster.derive(findAutoscaler);
}

function findAutoscaler(cluster: ClusterView): string | undefined {
  const [status] = cluster.list(autoscalerStatuses);
  if (status) return `ConfigMap ${keyOf(status)}`;
  const workload = workloads
    .flatMap((resource) => cluster.list(resource))
    .find(({ metadata, spec }) => AUTOSCALER_NAME.test(metadata.name) && spec.replicas !== 0);
  if (workload) return `${workload.kind} ${keyOf(workload)}`;
  const node = cluster
    .list(nodes)
    .find(({ metadata }) => Object.keys(metadata.labels).some((key) => AUTOSCALED_NODE_LABEL.test(key)));
  return node && `Karpenter's labels on node ${keyOf(node)}`;
}
