import type { Change } from "../../kube/cache/as-if-written.ts";
import { idOf, keyOf, type ObjectRef, refTo } from "../../kube/metadata.ts";
import { namespaces, pods } from "../../kube/pods.ts";
import type { ClusterView, Resource } from "../../kube/resource.ts";
import { services } from "../../kube/services.ts";
import { DETAILS, detailsOf } from "../../kube/what-if-resources.ts";
import { workloads } from "../../kube/workloads.ts";
import { nodes } from "../../network/shared-resources.ts";

// What goes when objects are deleted, or a Helm release is uninstalled.

const DELETABLE: readonly Resource[] = [...DETAILS.keys(), pods, nodes];

export function resourceOfKind(kind: string): Resource | undefined {
  return DELETABLE.find((resource) => resource.kind === kind);
}

/** The removal of these objects, and of what their namespaces hold. Objects that are not known are passed over. */
export function removalsOf(deleted: readonly ObjectRef[], cluster: ClusterView): Change[] {
  return deleted.flatMap(({ kind, ...metadata }) => {
    const resource = resourceOfKind(kind);
    const object = resource && cluster.get(resource, keyOf({ metadata }));
    const held = (resource === namespaces ? [services, ...workloads] : []).flatMap((each: Resource) =>
      cluster
        .list(each)
        .filter((object) => object.metadata.namespace === metadata.name)
        .map((object) => ({ resource: each, object, removed: true })),
    );
    // A dump may hold a namespace's objects and not the Namespace.
    const own = object ?? (resource === namespaces ? { metadata } : undefined);
    return [...(resource && own ? [{ resource, object: own, removed: true }] : []), ...held];
  });
}

/** Whether the garbage collector removes this cluster-scoped object, once these are gone. */
export function isCollected({ kind, name }: ObjectRef, deleted: readonly ObjectRef[], cluster: ClusterView): boolean {
  const resource = resourceOfKind(kind);
  const owners = (resource && detailsOf(cluster, resource, { metadata: { name } }))?.metadata.ownerReferences ?? [];
  return owners.length > 0 && owners.every((owner) => deleted.some((each) => idOf(each) === idOf(owner)));
}

/** The objects of a Helm release, by name. */
export interface Release {
  readonly deleted: readonly ObjectRef[];
  /** Those with `helm.sh/resource-policy: keep`. */
  readonly kept: readonly ObjectRef[];
  /** The hooks that run before or after an uninstall. Absent if Helm's record was not read. */
  readonly hooks?: readonly string[];
}

/** A release as the annotations that Helm puts on its objects show it. Only kinds that are read are among them. */
export function annotatedRelease(name: string, namespace: string, cluster: ClusterView): Release {
  const members = [...DETAILS.values()].flatMap((resource) =>
    cluster.list(resource).flatMap((object) => {
      const { annotations } = object.metadata;
      const isMember =
        annotations["meta.helm.sh/release-name"] === name &&
        annotations["meta.helm.sh/release-namespace"] === namespace;
      const isKept = annotations["helm.sh/resource-policy"] === "keep";
      return isMember ? { ref: refTo(resource.kind, object), isKept } : [];
    }),
  );
  const those = (kept: boolean): ObjectRef[] => members.filter(({ isKept }) => isKept === kept).map(({ ref }) => ref);
  return { deleted: those(false), kept: those(true) };
}
