import type { ApiserverPod } from "../kube/apiserver-pods.ts";
import type { ConfigMap } from "../kube/config-maps.ts";
import type { KubeObject, ObjectRef } from "../kube/metadata.ts";
import type { NetworkPolicy } from "../kube/network-policies.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import type { Service, ServiceCIDR } from "../kube/services.ts";
import type { APIService, CustomResourceDefinition, WebhookConfiguration } from "../kube/webhooks.ts";
import type { Workload } from "../kube/workloads.ts";
import type { InstallerConfig } from "../network/platforms/installer-config.ts";

/** A request that stops pods. A Scale or an Eviction only names its object, so rules look that up by the write's `ref`. */
export interface Stop {
  /** `scale` is to no replicas. */
  readonly verb: "scale" | "delete" | "evict";
  /** Of the workload, the namespace or the pod. */
  readonly resource: Resource;
  /** A ServiceAccount or a part of the control plane asks for it. */
  readonly byController?: boolean;
}

/** What rules judge. */
export interface Subjects {
  Service: Service;
  ServiceCIDR: ServiceCIDR;
  /** `kube-system/kubeadm-config`, or a bare ClusterConfiguration wrapped as that ConfigMap. */
  KubeadmConfig: ConfigMap;
  /** The apiserver's static pod, whose flag sets the Service range. */
  ApiserverPod: ApiserverPod;
  /** A CNI's ConfigMap or pool. In a file, also its DaemonSet or Deployment. */
  CniSettings: KubeObject;
  /** The file from which a platform creates a cluster, such as a Talos machine config. */
  InstallerConfig: InstallerConfig;
  WebhookConfiguration: WebhookConfiguration;
  CustomResourceDefinition: CustomResourceDefinition;
  APIService: APIService;
  NetworkPolicy: NetworkPolicy;
  /** A Deployment, StatefulSet or DaemonSet. No rule judges one, but the gate predicts from it. */
  Workload: Workload;
  Stop: Stop;
  /** The cluster as a whole. It is only ever audited. */
  Cluster: undefined;
}
export type Subject = keyof Subjects;

interface WriteOf<S extends Subject> {
  readonly subject: S;
  /** `AUDIT` judges an existing object as if it were new. */
  readonly operation: "CREATE" | "UPDATE" | "DELETE" | "AUDIT";
  /** The object as the user would name it. */
  readonly ref: ObjectRef;
  /** On `DELETE`, the object that is deleted. */
  readonly object: Subjects[S];
  /** On `UPDATE`, the object that is replaced. */
  readonly old?: Subjects[S];
  /**
   * - `apply`: a real write, in which the apiserver has already allocated any ClusterIP.
   * - `dry-run`: the same, but a Service that named no address shows its range's base address.
   * - `file`: as written, with nothing allocated. The cache holds the rest of the same apply, and this object too.
   * - `audit`: an object that exists in the cluster.
   */
  readonly via: "apply" | "dry-run" | "file" | "audit";
  /** For a Service at admission, the ClusterIPs that the apiserver picked, since the client named none. */
  readonly picked?: readonly string[];
  /** For a file, the cluster as it was before the whole apply. */
  readonly before?: ClusterView;
  /** Now, in milliseconds since the epoch. */
  readonly at: number;
  /** For a file, the real time: `at` is that of the saved cluster that it is judged against. */
  readonly today?: number;
}

export type Write<S extends Subject = Subject> = { [K in S]: WriteOf<K> }[S];
