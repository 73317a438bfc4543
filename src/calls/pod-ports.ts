import { keyOf } from "../kube/metadata.ts";
import type { Pod } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import type { Labels } from "../kube/selector.ts";
import type { Service } from "../kube/services.ts";
import type { Workload } from "../kube/workloads.ts";
import { egressOf } from "./egress.ts";

type ServicePort = Service["spec"]["ports"][number];
type Containers = Readonly<Pod["spec"]["containers"]>;
export type ContainerPort = Containers[number]["ports"][number];

/** A pod, or one that a workload's template will make. */
export interface PodLike {
  readonly metadata: { readonly namespace: string; readonly name: string; readonly labels: Labels } & Partial<
    Pod["metadata"]
  >;
  readonly spec: { readonly containers: Containers } & Partial<Omit<Pod["spec"], "containers">>;
  readonly status?: Pod["status"];
}

/** A pod, and the port on which a call reaches it. */
export interface PodPort {
  readonly pod: PodLike;
  readonly port: number;
}

export function podFromTemplate({ metadata: { namespace, name }, spec: { template } }: Workload): PodLike {
  const { hostNetwork, containers } = template.spec;
  return { metadata: { namespace, name, labels: template.metadata.labels }, spec: { hostNetwork, containers } };
}

/** "pod shop/checker-7d9f", or "the pod template of shop/checker". */
export function describePod(pod: PodLike): string {
  return `${pod.status ? "pod" : "the pod template of"} ${keyOf(pod)}`;
}

/** The TCP ports that a pod declares. It may listen on others too. */
export function declaredPorts({ spec }: PodLike): ContainerPort[] {
  return spec.containers.flatMap(({ ports }) => ports).filter(({ protocol = "TCP" }) => protocol === "TCP");
}

export function declares(pod: PodLike, port: number): boolean {
  return declaredPorts(pod).some(({ containerPort }) => containerPort === port);
}

/** "8443 (https)". */
export function describePort({ containerPort, name }: ContainerPort): string {
  return name ? `${containerPort} (${name})` : String(containerPort);
}

export function portNamed(pod: PodLike, wanted: string): number | undefined {
  return declaredPorts(pod).find(({ name }) => name === wanted)?.containerPort;
}

/**
 * The port of a Service that a call takes, where TCP and UDP share its number. A call to the ClusterIP is TCP. An
 * apiserver that calls endpoints goes by the number alone, and takes the first.
 */
export function servicePortOf(cluster: ClusterView, { spec }: Service, port: number): ServicePort | undefined {
  const numbered = spec.ports.filter((each) => each.port === port);
  const tcp = numbered.find(({ protocol }) => protocol === "TCP") ?? numbered[0];
  return tcp === numbered[0] || egressOf(cluster).toEndpoints ? numbered[0] : tcp;
}

/** The number or name of the pods' port behind one port of a Service. */
export function targetPortOf(cluster: ClusterView, service: Service, port: number): number | string {
  return servicePortOf(cluster, service, port)?.targetPort || port;
}

/** As the EndpointSlice controller does, this leaves out a pod that lacks a named port. */
export function atTargetPort(pods: readonly PodLike[], targetPort: number | string): PodPort[] {
  return pods.flatMap((pod) => {
    const port = typeof targetPort === "number" ? targetPort : portNamed(pod, targetPort);
    return port === undefined ? [] : [{ pod, port }];
  });
}

/** The workload that a pod belongs to. The ReplicaSets of a Deployment differ only in a hash after the last dash. */
export function workloadNameOf({ metadata: { name, ownerReferences } }: PodLike): string {
  const [owner] = ownerReferences ?? [];
  return owner?.kind === "ReplicaSet" ? owner.name.replace(/-[^-]+$/, "") : (owner?.name ?? name);
}
