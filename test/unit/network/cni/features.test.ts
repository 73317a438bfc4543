// What CNIs offer beside their ranges: policy, tunnels, and running next to another CNI.
import { expect, test } from "vitest";
import { networkOf } from "../../../../src/network/active-cni.ts";
import { nodes } from "../../../../src/network/shared-resources.ts";
import { summary } from "../../../ranges/network.ts";
import {
  calico,
  cilium,
  configMap,
  daemonSet,
  flannel,
  installation,
  kubeOvn,
  node,
  ovn,
} from "../../../ranges/objects.ts";
import { clusterOf } from "../../../ranges/world.ts";

const network = (...objects) => networkOf(clusterOf(objects)).value;
const kubeRouter = (...args) => daemonSet("kube-system/kube-router", { args });
const antrea = (conf) => [
  configMap("kube-system/antrea-config", { "antrea-agent.conf": conf }),
  daemonSet("kube-system/antrea-agent"),
];
const felix = (spec) => ({
  apiVersion: "crd.projectcalico.org/v1",
  kind: "FelixConfiguration",
  metadata: { name: "default" },
  spec,
});
const annotated = (annotations) => node("a", "192.168.1.4", "10.244.3.0/24", { annotations });
const awsNode = daemonSet("kube-system/aws-node");
const policyOnlyCalico = [
  { ...installation("172.20.0.0/16"), spec: { cni: { type: "AmazonVPC" } } },
  daemonSet("calico-system/calico-node"),
];
const VXLAN_NODE = annotated({ "flannel.alpha.coreos.com/backend-type": "vxlan" });

test.each([
  ["Flannel", flannel(), "Flannel", false, true],
  ["Canal", daemonSet("kube-system/canal"), "Canal", true, true],
  ["the Flannel inside k3s", VXLAN_NODE, "Flannel", undefined, true],
  ["Calico in IPIP", calico(), "Calico", true, true],
  ["Calico with no tunnel", calico("10.244.0.0/16", {}), "Calico", true, undefined],
  ["Cilium with policy off", cilium({ "enable-policy": "never" }), "Cilium", false, true],
  ["Cilium on ENIs", cilium({ ipam: "eni" }), "Cilium", true, false],
  ["kube-router with no firewall", kubeRouter("--run-firewall=false"), "kube-router", false, undefined],
  ["the VPC CNI", awsNode, "Amazon VPC CNI", undefined, false],
  ["policy-only Calico beside it", [awsNode, policyOnlyCalico], "Amazon VPC CNI", true, false],
  ["Cilium chained to it", [awsNode, cilium({ "cni-chaining-mode": "aws-cni" })], "Amazon VPC CNI", true, false],
  ["kube-router's firewall beside Flannel", [flannel(), kubeRouter("--run-router=false")], "Flannel", true, true],
  ["its BGP alone", [flannel(), kubeRouter("--enable-cni=false", "--run-firewall=false")], "Flannel", false, true],
  ["Kube-OVN as a second network", [flannel(), kubeOvn("--non-primary-cni-mode=true")], "Flannel", false, true],
])("%s", (_, objects, name, enforces, isOverlay) => {
  const found = network(objects);
  expect([found.name, found.enforcesNetworkPolicy, found.overlay]).toEqual([name, enforces, isOverlay]);
});

test.each([
  [cilium({ "enable-wireguard": "true" }), "WireGuard, UDP 51871"],
  [antrea("trafficEncryptionMode: wireGuard"), "WireGuard, UDP 51820"],
  [
    flannel({ Network: "10.244.0.0/16", Backend: { Type: "wireguard", ListenPort: 4000, PSK: "s3cr3t" } }),
    "WireGuard, UDP 4000",
  ],
  [[calico(), felix({ wireguardEnabled: true })], "WireGuard, UDP 51820"],
  [[calico("10.244.0.0/16", { vxlanMode: "Always" }), felix({ vxlanPort: 8472 })], "VXLAN, UDP 8472"],
  [VXLAN_NODE, "VXLAN, UDP 8472"],
])("names the port to open (%#)", (objects, tunnel) => {
  expect(summary(objects).tunnel).toBe(tunnel);
});

test.each([
  ["Calico", calico(), { "projectcalico.org/IPv4IPIPTunnelAddr": "10.244.9.64" }, "10.244.9.64"],
  ["Flannel", flannel(), { "flannel.alpha.coreos.com/backend-type": "vxlan" }, "10.244.3.0"],
  ["Flannel's host-gw", flannel(), { "flannel.alpha.coreos.com/backend-type": "host-gw" }, undefined],
  ["Antrea", antrea("tunnelType: geneve"), {}, "10.244.3.1"],
  [
    "OVN-Kubernetes",
    ovn(),
    { "k8s.ovn.org/node-subnets": '{"blue":["10.9.0.0/24"],"default":["10.244.7.0/24"]}' },
    "10.244.7.2",
  ],
  ["Kube-OVN", kubeOvn(), { "ovn.kubernetes.io/ip_address": "100.64.0.3,fd00::3" }, "100.64.0.3"],
])("a node's own address on the pod network of %s", (_, cni, annotations, address) => {
  const cluster = clusterOf(cni, annotated(annotations));
  expect(networkOf(cluster).value.podNetworkAddress(cluster.get(nodes, "a"))).toBe(address);
});
