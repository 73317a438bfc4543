import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { calicoGlobalPolicies } from "../../../src/kube/calico-policies.ts";
import { peerAuthentications } from "../../../src/kube/istio.ts";
import { listedCluster } from "../state.ts";
import {
  audited,
  CALICO,
  CONTROL_PLANE,
  checked,
  cilium,
  created,
  deployment,
  endpoints,
  FLANNEL,
  hook,
  hookService,
  node,
  object,
  pod,
  policy,
  policyVerdict,
  TUNNEL,
  withProbe,
  working,
} from "./webhooks-fixtures.ts";

const allowing = (rule, name?) => policy({ ingress: [rule] }, name);
const fromBlock = (cidr, except?) => allowing({ from: [{ ipBlock: { cidr, except } }] });
const KUBE_SYSTEM = { matchLabels: { "kubernetes.io/metadata.name": "kube-system" } };
const AGENT = { matchLabels: { "k8s-app": "konnectivity-agent" } };

describe("a Kubernetes NetworkPolicy", () => {
  test.each([
    ["denies by default", [policy()], "closed"],
    ["opens the Service's port", [allowing({ ports: [{ port: 443 }] })], "closed"],
    ["opens the pod's port for UDP", [allowing({ ports: [{ port: 8443, protocol: "UDP" }] })], "closed"],
    ["admits every pod", [allowing({ from: [{ namespaceSelector: {} }] })], "closed"],
    ["admits another network", [fromBlock("203.0.113.0/24")], "closed"],
    ["leaves the control plane out", [fromBlock("0.0.0.0/0", ["192.168.0.0/16", "10.0.0.0/8"])], "closed"],
    ["opens the pod's port", [allowing({ ports: [{ port: 8443 }] })], "open"],
    ["opens it by name", [allowing({ ports: [{ port: "https" }] })], "open"],
    ["opens it in a range", [allowing({ ports: [{ port: 8000, endPort: 9000 }] })], "open"],
    ["has a second one that opens it", [policy(), allowing({ ports: [{ port: 8443 }] }, "open")], "open"],
    ["admits any address", [fromBlock("0.0.0.0/0")], "open"],
    ["limits only egress", [policy({ policyTypes: ["Egress"] })], "open"],
    ["selects other pods", [policy({ podSelector: { matchLabels: { app: "other" } } })], "open"],
    ["selects a pod on the host network", [policy(), pod({ hostNetwork: true })], "open"],
    ["selects a pod on the apiserver's node", [policy(), pod({ nodeName: "cp" })], "open"],
    [
      "selects a pod on a control-plane node whose apiserver advertises another address",
      [
        policy(),
        pod({ nodeName: "cp" }),
        object("v1", "Node", "cp", {}, { labels: { "node-role.kubernetes.io/control-plane": "" } }),
      ],
      "open",
    ],
    ["admits the node's address, but not its tunnel's", [fromBlock("192.168.1.0/24")], "unknown"],
    [
      "admits both",
      [
        node("cp", "192.168.1.10", { "projectcalico.org/IPv4VXLANTunnelAddr": "10.244.0.1" }),
        fromBlock("192.168.1.0/24"),
        allowing({ from: [{ ipBlock: { cidr: "10.244.0.1/32" } }] }, "tunnel"),
      ],
      "open",
    ],
    [
      "admits the tunnel's agents",
      [TUNNEL, allowing({ from: [{ namespaceSelector: KUBE_SYSTEM, podSelector: AGENT }] })],
      "open",
    ],
    ["admits agents of its own namespace", [TUNNEL, allowing({ from: [{ podSelector: AGENT }] })], "closed"],
    ["admits the control plane, which calls through agents", [TUNNEL, fromBlock("192.168.1.0/24")], "closed"],
  ])("%s", (_what, objects, verdict) => {
    expect(policyVerdict(CALICO, ...objects)).toBe(verdict);
  });

  test("counts only where the CNI enforces it", () => {
    expect(policyVerdict(FLANNEL, policy())).toBe("open");
    expect(policyVerdict(cilium({ "enable-policy": "never" }), policy())).toBe("open");
    expect(policyVerdict(policy())).toBe("unknown");
  });

  test.each([
    ["aws-node", ["--enable-network-policy=true"], "closed"],
    ["aws-node", ["--enable-network-policy=false"], "open"],
    ["aws-node", [], "unknown"],
    ["azure-npm", [], "closed"],
    ["azure-cns", [], "unknown"],
  ])("under the DaemonSet %s with %j, a default deny is %s", (name, args, verdict) => {
    const spec = { template: { spec: { containers: [{}, { args }] } } };
    expect(policyVerdict(object("apps/v1", "DaemonSet", `kube-system/${name}`, { spec }), policy())).toBe(verdict);
  });

  test("that cuts off one replica of two degrades the webhook", () => {
    const local = pod({ key: "shop/hook-2", nodeName: "cp", podIP: "10.244.0.4" });
    expect(policyVerdict(CALICO, policy(), local, endpoints("shop/hook", 8443, pod(), local))).toBe("partly");
  });

  test("is named, with the pod's port and the rule to add", () => {
    expect(audited(working(CALICO, allowing({ ports: [{ port: 443 }] }))).findings).toMatchObject([
      {
        message:
          "The apiserver cannot call shop/hook:443: TCP 8443 of pod shop/hook-1 is closed to the apiserver by NetworkPolicy shop/closed.",
        fix: expect.stringContaining("{ports: [{protocol: TCP, port: 8443}]}"),
      },
    ]);
  });

  test("is judged on the pod template in a first install", () => {
    const install = (port) =>
      checked(listedCluster(...CONTROL_PLANE, ...CALICO), [
        hookService(),
        deployment({ app: "hook" }, []),
        allowing({ ports: [{ port }] }),
        hook(),
      ]).findings;
    expect(install(443)).toMatchObject([{ rule: "webhook-unreachable", cause: "network-policy", action: "warn" }]);
    expect(install(8443)).toEqual([]);
  });

  test("is refuted by a probe that succeeds, and hides none that fails", () => {
    expect(audited(withProbe(working(CALICO, policy()), { state: "reachable" })).findings).toEqual([]);
    const failing = withProbe(working(CALICO, policy()), { state: "unreachable", proven: true, cause: "pod-network" });
    expect(audited(failing).findings).toMatchObject([
      {
        action: "deny",
        cause: "pod-network",
        evidence: expect.arrayContaining([expect.stringContaining("shop/closed")]),
      },
    ]);
  });
});

describe("under Calico", () => {
  const V1 = "crd.projectcalico.org/v1";
  const global = (spec = {}, name = "default.closed") => object(V1, "GlobalNetworkPolicy", name, { spec });
  const local = (rule, spec = {}) =>
    object(V1, "NetworkPolicy", "shop/default.own", { spec: { ingress: [rule], ...spec } });
  const tier = (spec) => object(V1, "Tier", "security", { spec });
  const allow = (fields = {}) => ({ action: "Allow", ...fields });
  const toPorts = (...ports) => allow({ protocol: "TCP", destination: { ports } });
  const DENY = [{ action: "Deny" }];
  const OPEN = allowing({}, "open");
  const HOSTS = object(
    V1,
    "NetworkSet",
    "shop/hosts",
    { spec: { nets: ["192.168.1.0/24", "10.244.0.0/16"] } },
    { labels: { role: "hosts" } },
  );

  test.each([
    ["a global default deny", [global({ selector: "projectcalico.org/namespace != 'kube-system'" })], "closed"],
    [
      "one that leaves the namespace out",
      [global({ namespaceSelector: "kubernetes.io/metadata.name not in {'shop'}" })],
      "open",
    ],
    ["one for egress", [global({ egress: [allow()] })], "open"],
    ["one for hosts", [global({ preDNAT: true, ingress: DENY })], "open"],
    ["one beside a Kubernetes policy that allows", [global(), OPEN], "open"],
    ["a deny rule before Kubernetes' policies", [global({ order: 10, ingress: DENY }), OPEN], "closed"],
    ["a deny rule after them", [global({ order: 2000, ingress: DENY }), OPEN], "open"],
    ["a deny rule with no order", [global({ ingress: DENY }), OPEN], "open"],
    ["a Log rule", [local({ action: "Log" })], "closed"],
    ["the Service's port", [local(toPorts(443))], "closed"],
    ["the pod's port", [local(toPorts(80, 8443))], "open"],
    ["a range of ports", [local(toPorts("8000:9000"))], "open"],
    ["a named port", [local(toPorts("https"))], "open"],
    ["all ports but the pod's", [local(allow({ destination: { notPorts: [8443] } }))], "closed"],
    ["UDP", [local(allow({ protocol: "UDP" }))], "closed"],
    ["the namespace's pods", [local(allow({ source: { selector: "all()" } }))], "closed"],
    ["a NetworkSet that holds the host", [HOSTS, local(allow({ source: { selector: "role == 'hosts'" } }))], "open"],
    [
      "host endpoints",
      [local(allow({ source: { namespaceSelector: "global()", selector: "has(master)" } }))],
      "unknown",
    ],
    [
      "the tunnel's agents",
      [TUNNEL, local(allow({ source: { namespaceSelector: "all()", selector: "has(k8s-app)" } }))],
      "open",
    ],
    ["a selector that does not parse", [global({ selector: "app ==" })], "unknown"],
    ["a service account", [global({ serviceAccountSelector: "has(x)" })], "unknown"],
    ["an earlier tier that ends", [tier({ order: 10 }), global({ tier: "security" }), OPEN], "closed"],
    ["one that passes by default", [tier({ order: 10, defaultAction: "Pass" }), global({ tier: "security" })], "open"],
    [
      "a Pass to a default deny",
      [tier({ order: 10 }), global({ tier: "security", ingress: [{ action: "Pass" }] }), policy()],
      "closed",
    ],
    [
      "an earlier tier that allows",
      [tier({ order: 10 }), global({ tier: "security", ingress: [allow()] }), policy()],
      "open",
    ],
    ["a tier that is not known", [global({ tier: "security" })], "unknown"],
    ["a policy as people write it", [{ ...global(), apiVersion: "projectcalico.org/v3" }], "closed"],
  ])("%s", (_what, objects, verdict) => {
    expect(policyVerdict(CALICO, ...objects)).toBe(verdict);
  });

  test("the rule that the fix prints opens the port", () => {
    const [{ fix }] = audited(working(CALICO, global({ ingress: DENY }))).findings;
    expect(policyVerdict(CALICO, global({ ingress: [ruleIn(fix), ...DENY] }))).toBe("open");
  });

  test("policies that cannot be read might allow, and do not soften a probe's denial", () => {
    const cluster = working(CALICO, policy());
    cluster.markUnsynced(calicoGlobalPolicies[0], "forbidden");
    expect(audited(cluster)).toEqual({ findings: [], unknown: ["forbidden"] });
    withProbe(cluster, { state: "unreachable", proven: true, cause: "pod-network" });
    expect(audited(cluster).findings).toMatchObject([{ action: "deny" }]);
  });

  test("policies that an older snapshot does not hold might allow too", () => {
    const cluster = working(CALICO, policy());
    cluster.markNotSaved(calicoGlobalPolicies[0]);
    expect(audited(cluster)).toEqual({ findings: [], unknown: [expect.stringContaining("snapshot does not hold")] });
  });

  test("its leftovers do not count under another CNI", () => {
    expect(policyVerdict(cilium(), global())).toBe("open");
  });
});

function ruleIn(fix) {
  return parse(fix.slice(fix.indexOf("{"), -1));
}

describe("under Cilium", () => {
  const own = (spec) =>
    object("cilium.io/v2", "CiliumNetworkPolicy", "shop/own", { spec: { endpointSelector: {}, ...spec } });
  const wide = (spec) => object("cilium.io/v2", "CiliumClusterwideNetworkPolicy", "wide", { specs: [spec] });
  const rule = (fields) => own({ ingress: [fields] });
  const entity = (name, port = "8443") => ({ fromEntities: [name], toPorts: [{ ports: [{ port }] }] });
  const inNamespace = (name) => ({ matchLabels: { "k8s:io.kubernetes.pod.namespace": name } });

  test.each([
    ["an empty rule", [rule({})], "closed"],
    ["the apiserver's entity", [cilium({ "routing-mode": "native" }), rule(entity("kube-apiserver"))], "open"],
    ["that entity, where a tunnel makes the call remote-node's", [rule(entity("kube-apiserver"))], "unknown"],
    ["that entity on the Service's port", [rule(entity("kube-apiserver", "443"))], "closed"],
    ["that entity behind a tunnel", [TUNNEL, rule(entity("kube-apiserver"))], "closed"],
    ["the cluster behind a tunnel", [TUNNEL, rule(entity("cluster"))], "open"],
    ["remote nodes", [rule(entity("remote-node"))], "open"],
    ["the pod's own host", [rule(entity("host"))], "closed"],
    ["the world", [rule(entity("world"))], "closed"],
    ["a port with no source", [rule({ toPorts: [{ ports: [{ port: "https", protocol: "TCP" }] }] })], "open"],
    ["its own namespace's pods", [TUNNEL, rule({ fromEndpoints: [{}] })], "closed"],
    ["the agents' namespace", [TUNNEL, rule({ fromEndpoints: [inNamespace("kube-system")] })], "open"],
    ["an ipBlock, which matches no node", [fromBlock("0.0.0.0/0")], "closed"],
    [
      "an ipBlock that is set to match nodes",
      [cilium({ "policy-cidr-match-mode": "nodes" }), fromBlock("0.0.0.0/0")],
      "open",
    ],
    ["a deny rule beside an allow rule", [own({ ingressDeny: [entity("remote-node")] }), allowing({})], "closed"],
    [
      "a deny rule for others, with no default deny",
      [own({ ingressDeny: [entity("world")], enableDefaultDeny: { ingress: false } })],
      "open",
    ],
    ["egress rules alone", [own({ egress: [{}] })], "open"],
    ["a cluster-wide default deny", [wide({ endpointSelector: inNamespace("shop"), ingress: [{}] })], "closed"],
    ["one for another namespace", [wide({ endpointSelector: inNamespace("web"), ingress: [{}] })], "open"],
    ["one for nodes", [wide({ nodeSelector: {}, ingress: [{}] })], "open"],
    ["nodes by label", [rule({ fromNodes: [{}] })], "unknown"],
  ])("%s", (_what, objects, verdict) => {
    expect(policyVerdict(cilium(), ...objects)).toBe(verdict);
  });

  test.each([[[]], [TUNNEL]])("the rule that the fix prints opens the port (%#)", (path) => {
    const [{ fix }] = audited(working(cilium(), path, rule({}))).findings;
    expect(policyVerdict(cilium(), path, rule(ruleIn(fix)))).toBe("open");
  });
});

describe("behind Istio", () => {
  const sidecar = (more = {}) => pod({ annotations: { "sidecar.istio.io/status": "{}", ...more } });
  const mode = (key, mode, spec = {}) =>
    object("security.istio.io/v1", "PeerAuthentication", key, { spec: { mtls: { mode }, ...spec } });
  const NODE_PAIRS = mode("istio-system/default", "STRICT");
  const selector = { matchLabels: { app: "hook" } };
  const onPort = (port) => mode("shop/hook", "UNSET", { selector, portLevelMtls: { [port]: { mode: "PERMISSIVE" } } });

  test.each([
    ["mesh-wide STRICT", [sidecar(), NODE_PAIRS], "istio-system/default"],
    ["STRICT under AKS' add-on", [sidecar(), mode("aks-istio-system/default", "STRICT")], "aks-istio-system/default"],
    ["STRICT in the namespace", [sidecar(), mode("shop/default", "STRICT")], "shop/default"],
    ["STRICT for the workload", [sidecar(), mode("shop/hook", "STRICT", { selector })], "shop/hook"],
    ["an exception for the Service's port", [sidecar(), NODE_PAIRS, onPort(443)], "istio-system/default"],
    [
      "ambient mode",
      [pod({ annotations: { "ambient.istio.io/redirection": "enabled" } }), NODE_PAIRS],
      "istio-system/default",
    ],
    [
      "the older of two",
      [sidecar(), created(mode("shop/new", "DISABLE"), 1), created(mode("shop/old", "STRICT"), 9)],
      "shop/old",
    ],
  ])("%s is named", (_what, objects, name) => {
    expect(audited(working(objects)).findings).toMatchObject([
      {
        cause: "mesh-mtls",
        proof: "suspected",
        evidence: expect.arrayContaining([expect.stringContaining(`${name} sets STRICT`)]),
      },
    ]);
  });

  test.each([
    ["no sidecar", [NODE_PAIRS]],
    ["no policy", [sidecar()]],
    ["a permissive namespace", [sidecar(), NODE_PAIRS, mode("shop/default", "PERMISSIVE")]],
    ["an exception for the pod's port", [sidecar(), NODE_PAIRS, onPort(8443)]],
    ["an excluded port", [sidecar({ "traffic.sidecar.istio.io/excludeInboundPorts": "80, 8443" }), NODE_PAIRS]],
    ["a port that is not included", [sidecar({ "traffic.sidecar.istio.io/includeInboundPorts": "" }), NODE_PAIRS]],
    ["STRICT in another namespace", [sidecar(), mode("web/default", "STRICT")]],
  ])("%s is quiet", (_what, objects) => {
    expect(audited(working(objects))).toEqual({ findings: [], unknown: [] });
  });

  test.each([
    [{ "istio-injection": "enabled" }, {}, true],
    [{ "istio.io/dataplane-mode": "ambient" }, {}, true],
    [{}, { "sidecar.istio.io/inject": "true" }, true],
    [{ "istio.io/rev": "1-26" }, { "sidecar.istio.io/inject": "false" }, false],
    [{}, {}, false],
  ])("a first install into a namespace with %j, of pods with %j, is told of STRICT: %s", (labels, ofPod, isTold) => {
    const cluster = listedCluster(...CONTROL_PLANE, NODE_PAIRS, object("v1", "Namespace", "shop", {}, { labels }));
    expect(checked(cluster, [hookService(), deployment({ app: "hook", ...ofPod }, []), hook()])).toEqual({
      findings: [],
      unknown: isTold ? [expect.stringContaining("istio-system/default sets STRICT")] : [],
    });
  });

  test("policies that cannot be read are not checked", () => {
    const cluster = working(sidecar());
    cluster.markUnsynced(peerAuthentications, "forbidden");
    expect(audited(cluster)).toEqual({ findings: [], unknown: ["forbidden"] });
  });
});
