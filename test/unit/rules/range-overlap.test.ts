import { expect, test } from "vitest";
import {
  calico,
  configMap,
  daemonSet,
  fakeNode,
  kubeadm,
  node,
  ovn,
  ovnConfig,
  RESOLVED_KURYR,
  SUBNET,
  service,
  serviceCIDR,
} from "../../ranges/objects.ts";
import { actions, audited, judged, said } from "../../ranges/world.ts";

const RULE = "range-overlap";
const swallowed = [node("a", "10.110.17.200"), node("b", "10.110.17.201"), node("c", "192.168.1.4")];
const STOCK = kubeadm("10.96.0.0/12", "10.244.0.0/16");

test("names the nodes that the Service range swallows, and a range that does not", () => {
  expect(said(judged(STOCK, swallowed), RULE)).toEqual([
    "deny: The Service range (10.96.0.0/12) overlaps the nodes' addresses (10.110.17.200 of a and 10.110.17.201 of b). One address can be given out twice, and then traffic for one goes to the other.",
    "Service range 10.96.0.0/12 (kube-system/kubeadm-config, serviceSubnet)",
    "nodes' addresses 10.110.17.200 of a and 10.110.17.201 of b (their InternalIP)",
    "Set networking.serviceSubnet to 10.96.0.0/13.",
  ]);
});

test("warns where the Service range meets Neutron's pool", () => {
  expect(said(judged(kubeadm("10.2.0.0/16"), RESOLVED_KURYR), RULE).slice(0, 4)).toEqual([
    "warn: The Service range (10.2.0.0/16) overlaps Neutron's allocation pool (10.2.128.1 to 10.2.255.253). Nothing is known to collide yet, but one address may be given out twice.",
    "Service range 10.2.0.0/16 (kube-system/kubeadm-config, serviceSubnet)",
    `Neutron's allocation pool 10.2.128.1 to 10.2.255.253 (Neutron subnet ${SUBNET})`,
    "Set networking.serviceSubnet to 10.2.0.0/17.",
  ]);
});

const nested = kubeadm("100.64.0.0/13", "100.64.0.0/10");
const cilium = configMap("kube-system/cilium-config", { "cluster-pool-ipv4-cidr": "10.0.0.0/8" });
const movedJoin = daemonSet("ovn-kubernetes/ovnkube-node", { env: { OVN_V4_JOIN_SUBNET: "100.99.0.0/16" } });
const plain = kubeadm("10.96.0.0/16");

test.each([
  ["separate ranges", STOCK, [node("a", "192.168.1.4", "10.244.1.0/24")], {}, []],
  [
    "Services within the pod range, clear of every block",
    nested,
    [node("a", "172.20.1.5", "100.96.1.0/24")],
    {},
    ["warn"],
  ],
  ["a node's block within the Service range", nested, [node("a", "172.20.1.5", "100.64.1.0/24")], {}, ["deny"]],
  [
    "such a block that Calico never uses",
    nested,
    [node("a", "172.20.1.5", "100.64.1.0/24"), ...calico("100.96.0.0/11")],
    {},
    ["warn"],
  ],
  [
    "nodes within the pod range",
    kubeadm(undefined, "192.168.0.0/16"),
    [node("a", "192.168.9.4", "192.168.0.0/24")],
    {},
    ["warn"],
  ],
  [
    "a node within a node's block",
    kubeadm(undefined, "192.168.0.0/16"),
    [node("a", "192.168.0.4", "192.168.0.0/24")],
    { via: "file" },
    ["deny"],
  ],
  ["Cilium's default pool", kubeadm(), [cilium], {}, ["warn"]],
  ["an upgrade's rewrite", STOCK, swallowed, { old: STOCK }, ["warn"]],
  [
    "a narrowing that frees only some",
    kubeadm("10.96.0.0/13"),
    [...swallowed, node("d", "10.97.0.1")],
    { old: STOCK },
    ["warn"],
  ],
  ["a widening onto the nodes", STOCK, swallowed, { old: plain }, ["deny"]],
  ["a vcluster's made-up node", STOCK, [fakeNode], {}, []],
  ["OVN's own two ranges", plain, ovn("10.96.0.0/16", "10.0.0.0/8/24"), { via: "file" }, ["deny"]],
  ["those when kubeadm-config is rewritten", plain, ovn("10.96.0.0/16", "10.0.0.0/8/24"), { old: plain }, ["warn"]],
  ["OVN's default join subnet", plain, ovn("10.96.0.0/16", "100.64.0.0/16/24"), { via: "file" }, ["deny"]],
  ["that subnet, moved", plain, [ovnConfig("10.96.0.0/16", "100.64.0.0/16/24"), movedJoin], { via: "file" }, []],
  [
    "that subnet, with no DaemonSet to tell",
    plain,
    [ovnConfig("10.96.0.0/16", "100.64.0.0/16/24")],
    { via: "file" },
    ["warn"],
  ],
  ["a new ServiceCIDR over the nodes", serviceCIDR("more", "192.168.0.0/16"), swallowed, {}, ["deny"]],
  ["the ServiceCIDR kubernetes", serviceCIDR("kubernetes", "10.96.0.0/12"), swallowed, {}, ["warn"]],
  [
    "a ServiceCIDR that has no part in the overlap",
    serviceCIDR("more", "172.30.0.0/16"),
    [...swallowed, STOCK],
    {},
    [],
  ],
  ["a ClusterIP that is a node's", service("a/b", "10.110.17.200"), swallowed, {}, ["deny"]],
  [
    "an update of that Service",
    service("a/b", "10.110.17.200"),
    swallowed,
    { old: service("a/b", "10.110.17.200") },
    ["audit"],
  ],
  ["a ClusterIP that is the subnet's gateway", service("a/b", "10.2.255.254"), RESOLVED_KURYR, {}, ["deny"]],
])("%s", (_, written, state, how, expected) => {
  expect(actions(judged(written, state, how), RULE)).toEqual(expected.map((action) => `${action} ${RULE}`));
});

test("an audit reports an overlap once, with or without kubeadm-config", () => {
  const state = [...swallowed, serviceCIDR("kubernetes", "10.96.0.0/12")];
  for (const objects of [state, [...state, STOCK]]) {
    expect(audited(objects).findings).toMatchObject([
      { rule: RULE, action: "deny", object: { kind: "ServiceCIDR", name: "kubernetes" } },
    ]);
  }
});
