// Reviews of a Service's creation, with the fields that an apiserver sends.
import { FULL, serviceOf } from "./population.ts";

export const UID = "0df28fbd-5f5f-4c6b-9a0e-3c1b7a52e9d4";
export type Verdict = "admitted" | "denied";

function reviewOf(clusterIP: string): string {
  const { metadata, spec, ...type } = serviceOf(FULL.services + 1, FULL);
  const time = "2026-01-01T00:00:00Z";
  const owned = (keys: object) => Object.fromEntries(Object.keys(keys).map((key) => [`f:${key}`, {}]));
  const fieldsV1 = {
    "f:metadata": { "f:annotations": owned(metadata.annotations), "f:labels": owned(metadata.labels) },
    "f:spec": owned(spec),
  };
  const managedFields = [
    { manager: "helm", operation: "Update", apiVersion: "v1", time, fieldsType: "FieldsV1", fieldsV1 },
  ];
  const object = {
    ...type,
    metadata: { ...metadata, uid: UID, creationTimestamp: time, managedFields },
    spec: {
      ...spec,
      ports: spec.ports.map((port) => ({ ...port, protocol: "TCP" })),
      clusterIP,
      clusterIPs: [clusterIP],
      type: "ClusterIP",
      sessionAffinity: "None",
      ipFamilies: ["IPv4"],
      ipFamilyPolicy: "SingleStack",
      internalTrafficPolicy: "Cluster",
    },
    status: { loadBalancer: {} },
  };
  const kind = { group: "", version: "v1", kind: "Service" };
  const resource = { group: "", version: "v1", resource: "services" };
  const request = {
    uid: UID,
    kind,
    resource,
    requestKind: kind,
    requestResource: resource,
    name: metadata.name,
    namespace: metadata.namespace,
    operation: "CREATE",
    userInfo: { username: "kubernetes-admin", groups: ["kubeadm:cluster-admins", "system:authenticated"] },
    object,
    oldObject: null,
    dryRun: false,
    options: { kind: "CreateOptions", apiVersion: "meta.k8s.io/v1", fieldManager: "helm" },
  };
  return JSON.stringify({ kind: "AdmissionReview", apiVersion: "admission.k8s.io/v1", request });
}

export const REVIEWS: Readonly<Record<Verdict, string>> = {
  admitted: reviewOf("10.96.200.7"),
  denied: reviewOf("10.108.245.218"),
};
