import { expect, test } from "vitest";
import { RESOURCES } from "../../../../src/engine/resources.ts";
import { pods } from "../../../../src/kube/pods.ts";
import { summary } from "../../../ranges/network.ts";
import { configMap, daemonSet, kubeadm, node, ovn, ovnConfig, service } from "../../../ranges/objects.ts";
import { actions, audited, clusterOf, judged, put, said } from "../../../ranges/world.ts";

test("the upstream chart", () => {
  const agent = daemonSet("ovn-kubernetes/ovnkube-node", {
    env: { OVN_ENCAP_PORT: "7081", OVN_V4_MASQUERADE_SUBNET: "169.254.0.0/17" },
  });
  const controlPlane = daemonSet("ovn-kubernetes/ovnkube-control-plane", {
    kind: "Deployment",
    env: { OVN_V4_TRANSIT_SUBNET: "100.90.0.0/16" },
  });
  expect(summary(ovnConfig(), agent, controlPlane)).toEqual({
    name: "OVN-Kubernetes",
    services: "full 10.96.0.0/16 (ovn-kubernetes/ovn-config, svc_cidr)",
    pods: "10.244.0.0/16 (ovn-kubernetes/ovn-config, net_cidr)",
    reserved: [
      "100.64.0.0/16 (the default of OVN_V4_JOIN_SUBNET)",
      "100.90.0.0/16 (ovn-kubernetes/ovnkube-control-plane, OVN_V4_TRANSIT_SUBNET)",
      "169.254.0.0/17 (ovn-kubernetes/ovnkube-node, OVN_V4_MASQUERADE_SUBNET)",
    ],
    tunnel: "Geneve, UDP 7081",
    agents: ["ovn-kubernetes/ovnkube-node"],
  });
});

test("a node's annotation gives the masquerade subnet in force", () => {
  const annotations = { "k8s.ovn.org/node-masquerade-subnet": '{"ipv4":"169.254.64.0/18","ipv6":"fd69::/112"}' };
  expect(summary(ovn(), node("a", "192.168.1.1", undefined, { annotations })).reserved[2]).toBe(
    "169.254.64.0/18 (node a, k8s.ovn.org/node-masquerade-subnet)",
  );
});

test.each([
  ["10.96.5.7/16", "full 10.96.0.0/16 (#)"],
  [" 10.96.0.0/16\n", "full 10.96.0.0/16 (#)"],
  ["FD00:10::/112,10.96.0.0/16", "full 10.96.0.0/16,fd00:10::/112 (#)"],
  ["10.96.0.0/16, fd00::/112", 'unknown: # "10.96.0.0/16, fd00::/112" is not a range'],
  ["010.96.0.0/16", 'unknown: # "010.96.0.0/16" is not a range'],
  ['"10.96.0.0/16"', 'unknown: # "\\"10.96.0.0/16\\"" is not a range'],
  ["10.96.0.0/16,10.97.0.0/16", "unknown: # has two ranges of one family, which ovnkube refuses"],
  ["{{ .Values.serviceNetwork }}", "unknown: # is not a range"],
  ["", "unknown: # is not set"],
])("svc_cidr %j", (written, expected) => {
  expect(summary(ovn(written)).services).toBe(expected.replace("#", "ovn-kubernetes/ovn-config, svc_cidr"));
});

test("net_cidr is trimmed, and may have several ranges with node prefixes", () => {
  expect(summary(ovn(undefined, "10.128.0.0/14/23 , 10.200.0.0/16,fd01::/48/64")).pods).toMatch(
    /^10.128.0.0\/14,10.200.0.0\/16,fd01::\/48 /,
  );
});

const conf = `[default]
cluster-subnets="10.128.0.0/14/23"
encap-port="6081"
[hybridoverlay]
cluster-subnets="10.132.0.0/14"
[Kubernetes]
token="s3cr3t"
Service-CIDRs = "172.30.0.0/16" ; as installed
`;
const openShiftConfig = configMap("openshift-ovn-kubernetes/ovnkube-config", { "ovnkube.conf": conf });
const openShiftNetwork = (networkType) => ({
  apiVersion: "config.openshift.io/v1",
  kind: "Network",
  metadata: { name: "cluster" },
  spec: { serviceNetwork: ["172.16.0.0/12"] },
  status: {
    networkType,
    serviceNetwork: ["172.30.0.0/16"],
    clusterNetwork: [{ cidr: "10.128.0.0/14", hostPrefix: 23 }],
  },
});

test("OpenShift's ConfigMap is read by section, with its quotes", () => {
  expect(summary(openShiftConfig, daemonSet("openshift-ovn-kubernetes/ovnkube-node"))).toMatchObject({
    services: "full 172.30.0.0/16 (openshift-ovn-kubernetes/ovnkube-config, service-cidrs)",
    pods: "10.128.0.0/14 (openshift-ovn-kubernetes/ovnkube-config, cluster-subnets)",
  });
});

test("OpenShift's Network gives its status, and only for OVNKubernetes", () => {
  expect(summary(openShiftNetwork("OVNKubernetes")).services).toBe(
    "full 172.30.0.0/16 (networks.config.openshift.io/cluster, status.serviceNetwork)",
  );
  expect(summary(openShiftNetwork("Calico"), openShiftConfig)).toBe("no known CNI was found");
});

test("upstream's ovnkube-config, which has no ranges, is passed over", () => {
  expect(summary(ovn(), configMap("ovn-kubernetes/ovnkube-config", { "ovnkube.conf": "[default]" })).services).toMatch(
    /^full 10.96.0.0\/16/,
  );
});

test("a ConfigMap that cannot be read is unknown, with the reason", () => {
  const cluster = clusterOf(ovn());
  cluster.markUnsynced(
    RESOURCES.find(({ name }) => name === "ovn-config"),
    "forbidden",
  );
  expect(judged(service("a/b", "10.108.0.1"), cluster)).toMatchObject({
    findings: [],
    unknown: [{ reason: "the ConfigMap ovn-config cannot be read: forbidden" }],
  });
});

const EDITED = Date.parse("2026-06-01T12:00:00Z");
const agentPod = (creationTimestamp) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { namespace: "ovn-kubernetes", name: "ovnkube-node-x", creationTimestamp },
});
const edited = (from, to) =>
  put(clusterOf(ovn(from), kubeadm("10.96.0.0/12"), agentPod("2026-05-01T00:00:00Z")), ovnConfig(to), EDITED);
const between = service("a/b", "10.108.0.1");

test("after a narrowing the old range counts until the last old pod has gone", () => {
  const cluster = edited("10.96.0.0/12", "10.96.0.0/16");
  expect(actions(judged(between, cluster))).toEqual([]);
  expect(actions(judged(between, put(cluster, agentPod("2026-06-01T12:01:00Z"))))).toEqual([
    "deny service-ip-unrouted",
  ]);
  cluster.markUnsynced(pods, "forbidden");
  expect(actions(judged(between, cluster))).toEqual([]);
});

test("after a widening nothing is denied, and the restart is asked for until it is done", () => {
  const cluster = edited("10.96.0.0/16", "10.96.0.0/12");
  expect(said(judged(between, cluster), "service-ip-unrouted")).toEqual([
    "warn: ClusterIP 10.108.0.1 is not routed on every host yet. Pods can reach it; the apiserver and other host-network clients cannot.",
    "configured 10.96.0.0/12 (ovn-kubernetes/ovn-config, svc_cidr)",
    "routed 10.96.0.0/16 (ovnkube-node pods older than the edit of ovn-kubernetes/ovn-config, svc_cidr)",
    "Restart the ovnkube pods.",
  ]);
  expect(actions(audited(cluster))).toEqual(["warn service-range-unrouted"]);
  expect(actions(audited(put(cluster, agentPod("2026-06-01T12:01:00Z"))))).toEqual([]);
});

test.each([
  ["svc_cidr", "2026-05-01T00:00:00Z", ["warn service-range-unrouted"]],
  ["svc_cidr", "2026-06-01T12:01:00Z", []],
  ["mtu", "2026-05-01T00:00:00Z", []],
])("an edit of %s that was not seen, with pods created at %s, gives %j", (key, created, found) => {
  const config = ovnConfig("10.96.0.0/12");
  const managedFields = [{ time: "2026-06-01T12:00:00Z", fieldsV1: { "f:data": { [`f:${key}`]: {} } } }];
  const metadata = { ...config.metadata, creationTimestamp: "2026-04-01T00:00:00Z", managedFields };
  const cluster = clusterOf(ovn("10.96.0.0/12"), kubeadm("10.96.0.0/12"), { ...config, metadata }, agentPod(created));
  expect(actions(audited(cluster))).toEqual(found);
});
