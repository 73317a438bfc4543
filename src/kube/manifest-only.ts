import { fromBase64, pemCertificatesIn } from "../util/certificates.ts";
import { anything, fields, isMapping, list, refined, text, textOrEmpty, texts } from "../util/decode.ts";
import { clusterScoped, namespaced } from "./metadata.ts";
import { defineResource } from "./resource.ts";

// Kinds that are read from the files of an apply, and never from a cluster.

function certificatesIn(values: unknown, decode: (value: string) => string): string[] {
  const written = Object.values(isMapping(values) ? values : {}).filter((value) => typeof value === "string");
  return written.map((value) => pemCertificatesIn(decode(value)).join("\n")).filter(Boolean);
}

const readSecret = refined(
  fields({ metadata: fields(namespaced), data: anything, stringData: anything }),
  (secret) => ({
    metadata: secret.metadata,
    chains: [...certificatesIn(secret.data, fromBase64), ...certificatesIn(secret.stringData, String)],
  }),
);

/** Of a Secret, only the certificates: one chain for each of its keys. Indexed by namespace, if it has any. */
export const secretCertificates = defineResource({
  apiVersion: "v1",
  kind: "Secret",
  plural: "secrets",
  external: true,
  read: readSecret,
  index: ({ metadata, chains }) => (chains.length > 0 ? [metadata.namespace] : []),
});

const RBAC = { apiVersion: "rbac.authorization.k8s.io/v1", external: true } as const;

export const clusterRoles = defineResource({
  ...RBAC,
  kind: "ClusterRole",
  plural: "clusterroles",
  read: fields({
    metadata: fields(clusterScoped),
    rules: refined(list(fields({ apiGroups: texts, resources: texts, verbs: texts })), (rules) =>
      rules.filter(({ apiGroups }) => apiGroups.includes("*") || apiGroups.includes("admissionregistration.k8s.io")),
    ),
  }),
});

export const clusterRoleBindings = defineResource({
  ...RBAC,
  kind: "ClusterRoleBinding",
  plural: "clusterrolebindings",
  read: fields({
    metadata: fields(clusterScoped),
    roleRef: fields({ name: textOrEmpty }),
    subjects: list(fields({ kind: text, ...namespaced })),
  }),
});
