import type { ConfigMap } from "../kube/config-maps.ts";
import type { Node } from "../kube/nodes.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";

/**
 * Everything that one CNI or platform reads of a cluster. The watches, the chart's RBAC rules and the fields that are kept in
 * memory all follow from these declarations. Write one `as const`, so that reading an undeclared name is a type error.
 */
export interface Reads {
  /** Its own ConfigMaps and custom resources. */
  readonly resources?: readonly Resource[];
  /** Where it is usually installed. `kube-system` is always searched as well. */
  readonly namespaces?: readonly string[];
  /** The names of the DaemonSets without whose pods a node has no network. */
  readonly daemonSets?: readonly string[];
  readonly deployments?: readonly string[];
  /** Command-line flags of those workloads, without the dashes. Never one that may hold a secret. */
  readonly flags?: readonly string[];
  /** Environment variables of those workloads. Never one that may hold a secret. */
  readonly variables?: readonly string[];
  readonly nodeLabels?: readonly string[];
  /** Snapshots keep every annotation that starts with one of these keys. */
  readonly nodeAnnotations?: readonly string[];
  /** Cuts each of those annotations down to what is read, as it is decoded. It must leave its own result unchanged. */
  readonly redactAnnotation?: (value: string) => string;
}

/** The names that `R` declares in one of its lists. */
export type Declared<R, List extends keyof Reads> =
  R extends Record<List, readonly (infer Name extends string)[]> ? Name : never;

/** A DaemonSet or Deployment, showing only the flags and variables that `R` declares. */
export interface Workload<R> {
  readonly metadata: { readonly namespace: string; readonly name: string };
  /** The tag of each container's image that has one: "v1.0.2". */
  readonly imageTags: readonly string[];
  /** The value at the flag's last occurrence. */
  flag(name: Declared<R, "flags">): string | undefined;
  /** The value at each occurrence, for a flag that may be repeated. */
  flagValues(name: Declared<R, "flags">): string[];
  /** Nothing if it is unset or empty. It has no `value` when that comes from another object (`valueFrom`). */
  variable(name: Declared<R, "variables">): { readonly value?: string } | undefined;
}

/** A Node, showing only the labels and annotations that `R` declares. */
export interface NodeView<R> extends Omit<Node, "metadata"> {
  readonly metadata: {
    readonly name: string;
    readonly labels: { readonly [Key in Declared<R, "nodeLabels">]?: string };
    readonly annotations: { readonly [Key in Declared<R, "nodeAnnotations">]?: string };
  };
}

/** What a cluster holds of the things that `R` declares. */
export interface Found<R> {
  /** For the declared `resources`. */
  readonly cluster: ClusterView;
  /** Those with a declared name: in a declared namespace, in `kube-system`, or elsewhere with pods on the host network. */
  readonly daemonSets: readonly Workload<R>[];
  /** Those with a declared name, in the namespaces where `configMap` looks. */
  readonly deployments: readonly Workload<R>[];
  readonly nodes: readonly NodeView<R>[];
  /** The ConfigMap in a declared namespace, in `kube-system`, or beside one of the DaemonSets. */
  configMap(resource: Resource<ConfigMap>): ConfigMap | undefined;
}
