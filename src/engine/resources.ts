import { callCounts } from "../evidence/call-results.ts";
import { probeResults, surveys } from "../evidence/probe-results.ts";
import { apiserverPods } from "../kube/apiserver-pods.ts";
import { CALICO_KINDS } from "../kube/calico-policies.ts";
import { ciliumClusterwidePolicies, ciliumPolicies } from "../kube/cilium-policies.ts";
import { autoscalerStatuses } from "../kube/config-maps.ts";
import { events } from "../kube/events.ts";
import { peerAuthentications } from "../kube/istio.ts";
import { kubeadmConfigs } from "../kube/kubeadm/config-map.ts";
import { NODE_CONFIGURATION } from "../kube/kubeadm/node-configuration.ts";
import { clusterRoleBindings, clusterRoles, secretCertificates } from "../kube/manifest-only.ts";
import { networkPolicies } from "../kube/network-policies.ts";
import { namespaces, pods } from "../kube/pods.ts";
import { reachabilities } from "../kube/reachability.ts";
import type { Resource } from "../kube/resource.ts";
import { endpointSlices, serviceCIDRs, services } from "../kube/services.ts";
import { UNREAD_KINDS } from "../kube/unread-policies.ts";
import { apiServices, customResourceDefinitions, webhookConfigurations } from "../kube/webhooks.ts";
import { workloads } from "../kube/workloads.ts";
import { CNIS } from "../network/cni/index.ts";
import { routeTables } from "../network/host-routes.ts";
import { PLATFORM_RESOURCES } from "../network/platforms/index.ts";
import { nodes } from "../network/shared-resources.ts";

/** Everything that is ever read of a cluster. The chart's RBAC rules follow this list. */
export const RESOURCES: readonly Resource[] = [
  ...new Set<Resource>([
    services,
    endpointSlices,
    serviceCIDRs,
    kubeadmConfigs,
    ...NODE_CONFIGURATION,
    apiserverPods,
    nodes,
    pods,
    namespaces,
    networkPolicies,
    ...CALICO_KINDS.flat(),
    ciliumPolicies,
    ciliumClusterwidePolicies,
    peerAuthentications,
    ...workloads,
    autoscalerStatuses,
    ...webhookConfigurations,
    customResourceDefinitions,
    apiServices,
    reachabilities,
    probeResults,
    surveys,
    callCounts,
    events,
    routeTables,
    secretCertificates,
    clusterRoles,
    clusterRoleBindings,
    ...PLATFORM_RESOURCES,
    ...CNIS.flatMap((cni) => cni.resources),
    ...UNREAD_KINDS.map(({ resource }) => resource),
  ]),
];
