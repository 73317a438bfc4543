import { CNIS } from "../cni/index.ts";
import { apiserverPods } from "../kube/apiserver-pods.ts";
import type { Feed } from "../kube/feed.ts";
import { kubeadmConfigs } from "../kube/kubeadm.ts";
import { networkPolicies } from "../kube/network-policies.ts";
import { nodes } from "../kube/nodes.ts";
import { namespaces, pods, workloads } from "../kube/pods.ts";
import { endpointSlices, serviceCIDRs, services } from "../kube/services.ts";
import { apiServices, customResourceDefinitions, webhookConfigurations } from "../kube/webhooks.ts";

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
    ...CNIS.flatMap((cni) => cni.feeds),
  ]),
];
