import { CNIS } from "../cni/index.ts";
import { apiserverPods } from "../kube/apiserver-pods.ts";
import type { Feed } from "../kube/feed.ts";
import { kubeadmConfigs } from "../kube/kubeadm.ts";
import { networkPolicies } from "../kube/network-policies.ts";
import { nodes } from "../kube/nodes.ts";
import { namespaces, pods, workloads } from "../kube/pods.ts";
import { reachabilities } from "../kube/reachability.ts";
import { endpointSlices, serviceCIDRs, services } from "../kube/services.ts";
import { apiServices, customResourceDefinitions, webhookConfigurations } from "../kube/webhooks.ts";
import { surveys, verdicts } from "./evidence.ts";
import { routeTables } from "./host-routes.ts";

/** Everything that is ever read of a cluster. The chart's rights follow this list. */
export const FEEDS: readonly Feed[] = [
  ...new Set<Feed>([
    services,
    endpointSlices,
    serviceCIDRs,
    kubeadmConfigs,
    apiserverPods,
    nodes,
    pods,
    namespaces,
    networkPolicies,
    ...workloads,
    ...webhookConfigurations,
    customResourceDefinitions,
    apiServices,
    reachabilities,
    verdicts,
    surveys,
    routeTables,
    ...CNIS.flatMap((cni) => cni.feeds),
  ]),
];
