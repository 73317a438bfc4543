import { apiserverPods } from "../kube/apiserver-pods.ts";
import type { Feed } from "../kube/feed.ts";
import { kubeadmConfigs } from "../kube/kubeadm.ts";
import { serviceCIDRs, services } from "../kube/services.ts";
import { apiServices, customResourceDefinitions, webhookConfigurations } from "../kube/webhooks.ts";
import type { Subject } from "../rules/write.ts";

/** The feeds whose objects are judged, and as what. */
export const SUBJECTS: ReadonlyMap<Feed, Subject> = new Map<Feed, Subject>([
  [kubeadmConfigs, "KubeadmConfig"],
  [apiserverPods, "ApiserverPod"],
  [serviceCIDRs, "ServiceCIDR"],
  [services, "Service"],
  ...webhookConfigurations.map((feed): [Feed, Subject] => [feed, "WebhookConfiguration"]),
  [customResourceDefinitions, "CustomResourceDefinition"],
  [apiServices, "APIService"],
]);
