import { describe, expect, test } from "vitest";
import { callSourceOf } from "../../../../src/calls/egress.ts";
import { probeResults } from "../../../../src/evidence/probe-results.ts";
import { platformOf } from "../../../../src/network/platforms/index.ts";
import { configuration, service, VXLAN_POOL, webhook } from "../../../manifests.ts";
import { judged, said } from "../../../ranges/world.ts";
import { listedCluster } from "../../state.ts";
import { agent, backend, daemonSet, NODE_IP, NODES, node, pod, server } from "./clusters.ts";

const WEBHOOK = configuration("c", webhook("shop/hook"));
const API_SERVICE = {
  apiVersion: "apiregistration.k8s.io/v1",
  kind: "APIService",
  metadata: { name: "v1.example.com" },
  spec: { service: { namespace: "shop", name: "hook" }, insecureSkipTLSVerify: true },
};

const checked = (objects, caller: object = WEBHOOK) => judged(caller, listedCluster(...objects), { via: "file" });
const faults = ({ findings }) =>
  findings.filter(({ rule }) => rule === "webhook-unreachable").map(({ action, cause }) => `${action} ${cause}`);
const unchecked = ({ unknown }) => unknown.map(({ subject, reason }) => `${subject}: ${reason}`).join("\n");

describe("recognising a platform", () => {
  test.each(Object.entries(NODES))("%s", (name, itsNode) => {
    expect(platformOf(listedCluster(itsNode))?.name ?? "kubeadm").toBe(name);
  });

  test.each([
    ["EKS Anywhere", [node({ version: "v1.33.3-eks-1", labels: { "node-role.kubernetes.io/control-plane": "" } })]],
    ["a vcluster on EKS", [node({ version: "v1.33.3-eks-1", labels: { "vcluster.loft.sh/fake-node": "true" } })]],
    ["nodes of two platforms", [NODES.GKE, server([], "n2")]],
  ])("%s is none of them", (_what, nodes) => {
    expect(platformOf(listedCluster(...nodes))).toBeUndefined();
  });
});

describe("the type of Service", () => {
  const headless = backend({ spec: { clusterIP: "None" } });
  const external = [service("shop/hook", { type: "ExternalName", externalName: "hooks.example.org", selector: {} })];
  const [FAILS, WORKS] = [["warn service-type"], []];

  test.each([
    ...["EKS", "GKE", "k3s", "RKE2", "OpenShift"].map((name) => [name, NODES[name], WORKS, FAILS]),
    ...["kubeadm", "k0s", "Talos", "MicroK8s"].map((name) => [name, NODES[name], FAILS, WORKS]),
    ["k3s with no egress selector", server(["--egress-selector-mode", "disabled"]), FAILS, WORKS],
    ["k3s with the flag off", server(["--kube-apiserver-arg", "enable-aggregator-routing=false"]), FAILS, WORKS],
  ])("on %s", (_name, itsNode, ofHeadless, ofExternal) => {
    expect(faults(checked([itsNode, ...headless]))).toEqual(ofHeadless);
    expect(faults(checked([itsNode, ...external]))).toEqual(ofExternal);
  });

  test("on AKS it is not checked, and the report says so", () => {
    const judgement = checked([NODES.AKS, ...headless]);
    expect(faults(judgement)).toEqual([]);
    expect(unchecked(judgement)).toContain("can call the headless Service shop/hook");
  });
});

describe("an overlay under EKS", () => {
  const calico = [daemonSet("calico-node"), VXLAN_POOL];

  test("is out of the control plane's reach", () => {
    const words = said(checked([NODES.EKS, ...calico, ...backend()]), "webhook-unreachable").join("\n");
    expect(words).toMatch(/^warn: .*10\.244\.1\.7:9443[\s\S]*Calico runs an overlay[\s\S]*hostNetwork/);
    expect(faults(checked([NODES.EKS, daemonSet("weave-net"), ...backend()]))).toEqual(["warn overlay-unreachable"]);
  });

  test.each([
    ["a host-network backend", [NODES.EKS, ...calico, ...backend({ podIP: NODE_IP, hostNetwork: true })]],
    ["a pod outside the pool", [NODES.EKS, ...calico, ...backend({ podIP: "192.168.50.77" })]],
    ["the VPC CNI", [NODES.EKS, daemonSet("aws-node"), ...backend()]],
    ["hybrid nodes", [node({ labels: { "eks.amazonaws.com/compute-type": "hybrid" } }), ...calico, ...backend()]],
    ["a tunnel", [NODES.AKS, agent(true, "app"), ...calico, ...backend()]],
    ["kubeadm", [NODES.kubeadm, ...calico, ...backend()]],
  ])("but %s is quiet", (_what, objects) => {
    expect(faults(checked(objects))).toEqual([]);
  });

  test("beside the VPC CNI, the pod's address tells which of the two made it", () => {
    const both = [NODES.EKS, daemonSet("aws-node"), ...calico];
    expect(faults(checked([...both, ...backend()]))).toEqual(["warn overlay-unreachable"]);
    expect(faults(checked([...both, ...backend({ podIP: "192.168.50.77" })]))).toEqual([]);
    const poolUnknown = checked([NODES.EKS, daemonSet("aws-node"), daemonSet("weave-net"), ...backend()]);
    expect(faults(poolUnknown)).toEqual([]);
    expect(unchecked(poolUnknown)).toContain("Amazon VPC CNI and Weave Net are installed together");
  });

  test("unless a probe got through", () => {
    const cluster = listedCluster(NODES.EKS, ...calico, ...backend());
    cluster.put(probeResults, probeResults.read({ metadata: { name: "shop/hook:443" }, state: "reachable" }));
    expect(faults(judged(WEBHOOK, cluster, { via: "file" }))).toEqual([]);
  });
});

describe("the kubelet's port", () => {
  test.each([
    ["on Fargate", { port: 10250, podIP: NODE_IP }, ["warn kubelet-port"]],
    ["on the host network", { port: 10250, podIP: NODE_IP, hostNetwork: true, ready: false }, ["warn kubelet-port"]],
    ["in a pod with its own address", { port: 10250 }, []],
    ["left alone on Fargate", { port: 10260, podIP: NODE_IP }, []],
  ])("%s", (_what, options, expected) => {
    expect(faults(checked([NODES.EKS, ...backend(options)]))).toEqual(expected);
  });
});

test("a workload that has no pods yet is judged by its template", () => {
  const arriving = (hostNetwork: boolean, containerPort: number) => {
    const containers = [{ ports: [{ name: "https", containerPort }] }];
    const template = { metadata: { labels: { app: "hook" } }, spec: { hostNetwork, containers } };
    const metadata = { namespace: "shop", name: "hook" };
    const objects = [
      service("shop/hook", { ports: [{ port: 443, targetPort: "https" }] }),
      { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { template } },
    ];
    return faults(checked([NODES.EKS, daemonSet("calico-node"), VXLAN_POOL, ...objects]));
  };
  expect(arriving(false, 10250)).toEqual(["warn overlay-unreachable"]);
  expect(arriving(true, 10250)).toEqual(["warn kubelet-port"]);
  expect(arriving(true, 10260)).toEqual([]);
});

test("the port to open in a cloud's firewall is the pod's", () => {
  expect(unchecked(checked([NODES.GKE, ...backend()]))).toContain("firewall of a private cluster must allow 9443");
  expect(unchecked(checked([NODES.EKS, ...backend()]))).toContain(
    "security group of the nodes or pods must allow 9443",
  );
  expect(unchecked(checked([NODES.GKE, ...backend({ port: 10250 })]))).not.toContain("must allow");
  expect(unchecked(checked([NODES.k3s, ...backend()]))).not.toContain("must allow");
});

const apiserver = (container: object) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { namespace: "kube-system", name: "kube-apiserver-cp", labels: { component: "kube-apiserver" } },
  spec: { containers: [container] },
});

describe("Konnectivity", () => {
  test.each([
    ["no Ready agent on k0s", [NODES.k0s, agent(false)], ["warn tunnel"]],
    ["no Ready agent on AKS", [NODES.AKS, agent(false, "app")], ["warn tunnel"]],
    ["no agent pod at all", [NODES.GKE, daemonSet("konnectivity-agent")], ["warn tunnel"]],
    [
      "no agent pod, but their autoscaler's",
      [NODES.GKE, daemonSet("konnectivity-agent"), pod("kube-system/konnectivity-agent-autoscaler-5f-a", {})],
      ["warn tunnel"],
    ],
    ["an agent with other labels", [NODES.GKE, daemonSet("konnectivity-agent"), agent(true, "role")], []],
    ["one Ready agent of two", [NODES.GKE, agent(false), agent(true, "k8s-app", "other")], []],
    ["a cluster without it", [NODES.k0s], []],
    ["agents that the apiserver does not use", [apiserver({}), agent(false)], []],
  ])("%s", (_what, objects, expected) => {
    expect(faults(checked([...objects, ...backend()]))).toEqual(expected);
  });

  test.each([
    ["agents", [NODES.GKE, agent(true)]],
    ["hosts", [NODES.EKS]],
    ["hosts", [NODES.RKE2, apiserver({ args: ["--egress-selector-config-file=/e"] })]],
    ["unknown", [apiserver({ args: ["--egress-selector-config-file=/e"] })]],
    ["unknown", [server(["--egress-selector-mode", "cluster"])]],
  ])("calls come from %s (%#)", (expected, objects) => {
    const source = callSourceOf(listedCluster(...objects));
    expect(source.known ? source.value.kind : "unknown").toBe(expected);
  });
});

describe("an HTTPS proxy", () => {
  const [PROXIED, DIRECT] = [["warn proxy"], []];
  const proxied = (version: string, noProxy: string, args: string[] = []) => [
    apiserver({
      image: `registry.example:5000/kube-apiserver:${version}`,
      args,
      env: [
        { name: "HTTPS_PROXY", value: "http://proxy.example:3128" },
        { name: "NO_PROXY", value: noProxy },
      ],
    }),
    ...backend(),
  ];

  test.each([
    ["v1.36.2", ".svc", DIRECT, PROXIED],
    ["v1.36.2", "10.96.0.0/12", PROXIED, DIRECT],
    ["v1.37.0@sha256:ab", ".svc", PROXIED, PROXIED],
    ["v1.37.0", "10.96.0.0/12", DIRECT, DIRECT],
    ["latest", ".svc,10.96.0.0/12", DIRECT, DIRECT],
  ])("%s with NO_PROXY=%s", (version, noProxy, ofWebhook, ofAPIService) => {
    expect(faults(checked(proxied(version, noProxy)))).toEqual(ofWebhook);
    expect(faults(checked(proxied(version, noProxy), API_SERVICE))).toEqual(ofAPIService);
  });

  test("an apiserver that connects to endpoints needs the pod range", () => {
    const routing = ["--enable-aggregator-routing"];
    expect(said(checked(proxied("v1.37.0", "10.96.0.0/12", routing)), "webhook-unreachable")[1]).toContain(
      "does not cover 10.244.1.7",
    );
    expect(faults(checked(proxied("v1.37.0", "10.244.0.0/16", routing)))).toEqual(DIRECT);
  });
});
