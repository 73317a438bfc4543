import { fields, text } from "../util/decode.ts";
import { clusterScoped } from "./metadata.ts";
import { defineResource, type Resource } from "./resource.ts";

/** A kind of policy that can stop a call, and that is not evaluated. */
export interface UnreadKind {
  /** Only files fill it. Of a live cluster, only its CRD is seen. */
  readonly resource: Resource;
  /** Set if it covers only the pods in this mesh. A kind of the network can also allow what a NetworkPolicy drops. */
  readonly mesh?: "Istio" | "Linkerd" | undefined;
}

const read = fields({ metadata: fields({ ...clusterScoped, namespace: text }) });

function unread(apiVersion: string, kind: string, mesh?: UnreadKind["mesh"]): UnreadKind {
  const plural = `${kind.toLowerCase().replace(/y$/, "ie")}s`;
  return { resource: defineResource({ apiVersion, kind, plural, read, external: true }), mesh };
}

export const UNREAD_KINDS: readonly UnreadKind[] = [
  unread("policy.networking.k8s.io/v1alpha1", "AdminNetworkPolicy"),
  unread("policy.networking.k8s.io/v1alpha1", "BaselineAdminNetworkPolicy"),
  unread("policy.networking.k8s.io/v1alpha2", "ClusterNetworkPolicy"),
  unread("crd.antrea.io/v1beta1", "ClusterNetworkPolicy"),
  unread("crd.antrea.io/v1beta1", "NetworkPolicy"),
  unread("security.istio.io/v1", "AuthorizationPolicy", "Istio"),
  unread("policy.linkerd.io/v1beta3", "Server", "Linkerd"),
];
