// Small Kubernetes objects, as tests and the demo write them.

export const namespace = (name: string) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

/** `key` is `namespace/name`. */
export function service(key: string, spec: object = {}) {
  const [namespace, name] = key.split("/");
  const usual = { selector: { app: name }, ports: [{ name: "https", port: 443, targetPort: 8443 }] };
  return { apiVersion: "v1", kind: "Service", metadata: { namespace, name }, spec: { ...usual, ...spec } };
}

/** One entry, on widgets.example.com unless `fields` says otherwise. `backend` is `namespace/name[:port]` or a URL. */
export function webhook(
  backend: string,
  { caBundle, ...fields }: { caBundle?: string; [field: string]: unknown } = {},
) {
  const [namespace, name, port = 443] = backend.split(/[/:]/);
  const target = backend.startsWith("https:") ? { url: backend } : { service: { namespace, name, port: Number(port) } };
  return {
    name: "hook.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    failurePolicy: "Fail",
    clientConfig: { ...target, caBundle },
    rules: [{ apiGroups: ["example.com"], apiVersions: ["*"], operations: ["CREATE"], resources: ["widgets"] }],
    ...fields,
  };
}

export function configuration(
  name: string,
  webhooks: object | object[],
  phase: "Validating" | "Mutating" = "Validating",
) {
  const kind = `${phase}WebhookConfiguration`;
  return { apiVersion: "admissionregistration.k8s.io/v1", kind, metadata: { name }, webhooks: [webhooks].flat() };
}

export function ovnConfig(serviceRange: string) {
  const metadata = { namespace: "ovn-kubernetes", name: "ovn-config" };
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata,
    data: { svc_cidr: serviceRange, net_cidr: "10.244.0.0/16/24" },
  };
}

export function kubeadmConfig(serviceSubnet: string, kubernetesVersion = "v1.33.4") {
  const ClusterConfiguration = [
    "apiVersion: kubeadm.k8s.io/v1beta4",
    "kind: ClusterConfiguration",
    `kubernetesVersion: ${kubernetesVersion}`,
    `networking: {podSubnet: 10.244.0.0/16, serviceSubnet: ${serviceSubnet}}\n`,
  ].join("\n");
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "kube-system", name: "kubeadm-config" },
    data: { ClusterConfiguration },
  };
}

/** kubeadm allocates from a /12, and OVN-Kubernetes routes a /16. */
export const MISMATCHED = [namespace("ovn-kubernetes"), ovnConfig("10.96.0.0/16"), kubeadmConfig("10.96.0.0/12")];

/** The API path of an object's collection. */
export function collectionOf({
  apiVersion,
  kind,
  metadata,
}: {
  apiVersion: string;
  kind: string;
  metadata: { name?: string; namespace?: string };
}) {
  const plural = `${kind.toLowerCase().replace(/y$/, "ie")}s`;
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${metadata.namespace ? `/namespaces/${metadata.namespace}` : ""}/${plural}`;
}

/** A cluster-scoped kind that takes any fields. */
export function definitionOf(group: string, kind: string, spec: object = {}) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1", served: true, storage: true, schema }];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Cluster", names: { kind, plural }, versions, ...spec },
  };
}

export const IP_POOLS = definitionOf("crd.projectcalico.org", "IPPool");

/** What Calico would say of the test cluster's own pod network. */
export const VXLAN_POOL = {
  apiVersion: "crd.projectcalico.org/v1",
  kind: "IPPool",
  metadata: { name: "default-ipv4-ippool" },
  spec: { cidr: "10.244.0.0/16", vxlanMode: "Always" },
};
