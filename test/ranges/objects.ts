// Objects as a user would write them. All are valid enough for a real apiserver.
import { stringify } from "yaml";

function metadata(key: string, more = {}) {
  const [name, namespace] = key.split("/").reverse();
  return { name, namespace, ...more };
}

export function configMap(key: string, data: Record<string, string>) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: metadata(key), data };
}

/** `addresses` is one ClusterIP or a list, as the apiserver would show them. */
export function service(key: string, addresses?: string | string[], spec = {}, marks = {}) {
  const clusterIPs = addresses === undefined ? undefined : [addresses].flat();
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: metadata(key, marks),
    spec: { ports: [{ port: 443 }], clusterIP: clusterIPs?.[0], clusterIPs, ...spec },
  };
}

export function clusterConfiguration(networking = {}, more = {}) {
  return {
    apiVersion: "kubeadm.k8s.io/v1beta4",
    kind: "ClusterConfiguration",
    kubernetesVersion: "v1.33.4",
    networking,
    ...more,
  };
}

export function kubeadmText(text: string) {
  return configMap("kube-system/kubeadm-config", { ClusterConfiguration: text });
}

export function kubeadm(serviceSubnet?: string, podSubnet?: string, more = {}) {
  return kubeadmText(stringify(clusterConfiguration({ serviceSubnet, podSubnet }, more)));
}

export function serviceCIDR(name: string, cidrs: string, marks = {}) {
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "ServiceCIDR",
    metadata: metadata(name, marks),
    spec: { cidrs: cidrs.split(",") },
  };
}

export function apiserver(range: string, host = "cp") {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: metadata(`kube-system/kube-apiserver-${host}`, { labels: { component: "kube-apiserver" } }),
    spec: { containers: [{ command: ["kube-apiserver", `--service-cluster-ip-range=${range}`] }] },
  };
}

export function node(name: string, address: string, podCIDR?: string, marks = {}) {
  const status = { addresses: [{ type: "InternalIP", address }] };
  return { apiVersion: "v1", kind: "Node", metadata: metadata(name, marks), spec: { podCIDR }, status };
}

export const fakeNode = node("fake", "10.96.77.3", undefined, { labels: { "vcluster.loft.sh/fake-node": "true" } });

export function daemonSet(key: string, { args = [], env = {}, kind = "DaemonSet", status = undefined } = {}) {
  const labels = { app: metadata(key).name };
  const container = {
    name: "agent",
    image: "registry.example/agent:1",
    args,
    env: Object.entries(env).map(([name, value]) => ({ name, value })),
  };
  const spec = {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [container] } },
  };
  return { apiVersion: "apps/v1", kind, metadata: metadata(key), spec, status };
}

export function onHostNetwork(workload: ReturnType<typeof daemonSet>) {
  const { template } = workload.spec;
  const spec = { ...workload.spec, template: { ...template, spec: { ...template.spec, hostNetwork: true } } };
  return { ...workload, spec };
}

export function ovnConfig(svc_cidr = "10.96.0.0/16", net_cidr = "10.244.0.0/16/24") {
  return configMap("ovn-kubernetes/ovn-config", { svc_cidr, net_cidr });
}

export function ovn(services?: string, pods?: string) {
  return [ovnConfig(services, pods), daemonSet("ovn-kubernetes/ovnkube-node")];
}

/** kubeadm allocates from a /12, and OVN-Kubernetes routes a /16. */
export const MISMATCHED = [...ovn(), kubeadm("10.96.0.0/12", "10.244.0.0/16")];

export function flannel(conf: object | string = { Network: "10.244.0.0/16", Backend: { Type: "vxlan" } }) {
  const text = typeof conf === "string" ? conf : JSON.stringify(conf);
  return [
    configMap("kube-flannel/kube-flannel-cfg", { "net-conf.json": text }),
    daemonSet("kube-flannel/kube-flannel-ds"),
  ];
}

export function ipPool(name: string, spec: object, apiVersion = "crd.projectcalico.org/v1") {
  return { apiVersion, kind: "IPPool", metadata: { name }, spec };
}

export function calico(cidr = "10.244.0.0/16", spec: object = { ipipMode: "Always" }) {
  return [ipPool("default", { cidr, ...spec }), daemonSet("kube-system/calico-node")];
}

export function installation(cidr: string, status?: object) {
  const spec = { calicoNetwork: { ipPools: [{ cidr, encapsulation: "VXLANCrossSubnet" }] } };
  return { apiVersion: "operator.tigera.io/v1", kind: "Installation", metadata: { name: "default" }, spec, status };
}

export const SUBNET = "6f1c1b0e-0000-4000-8000-00000000000a";

export function kuryrConfig({ url = "http://127.0.0.1:1/v3", password = "a-secret", subnet = SUBNET, more = "" } = {}) {
  const conf = `[neutron]
auth_url = ${url}
username = admin
password = ${password}
project_name = admin # the project that owns the subnets
${more}
[neutron_defaults]
service_subnet = ${subnet}  # from the subnet's details
`;
  return configMap("kube-system/kuryr-config", { "kuryr.conf": conf });
}

/** Kuryr with Neutron's answer, for the layout in Kuryr's guide: Kubernetes has the lower half. */
export const RESOLVED_KURYR = [
  kuryrConfig(),
  {
    apiVersion: "reachguard.dev/v1alpha1",
    kind: "NeutronSubnet",
    metadata: { name: SUBNET },
    cidr: "10.2.0.0/16",
    gateway_ip: "10.2.255.254",
    allocation_pools: [{ start: "10.2.128.1", end: "10.2.255.253" }],
  },
];

/** How vcluster marks a tenant's Service on the host. `waiting`: the tenant's own create is waiting on it. */
export function tenantMarks({ waiting = false } = {}) {
  return {
    labels: { "vcluster.loft.sh/managed-by": "team-a" },
    annotations: {
      "vcluster.loft.sh/object-name": "webhook",
      "vcluster.loft.sh/object-namespace": "cert-manager",
      ...(waiting && { "vcluster.loft.sh/block-deletion": "true" }),
    },
  };
}

export function pod(key: string, podIP: string, spec = {}, phase = "Running") {
  return { apiVersion: "v1", kind: "Pod", metadata: metadata(key), spec, status: { phase, podIP } };
}

export function cilium(data: Record<string, string>) {
  return [configMap("kube-system/cilium-config", data), daemonSet("kube-system/cilium")];
}

export function kubeOvn(...args: string[]) {
  return [
    daemonSet("kube-system/kube-ovn-cni"),
    daemonSet("kube-system/kube-ovn-controller", { kind: "Deployment", args }),
  ];
}
