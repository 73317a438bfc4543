import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { RESOURCES } from "../../../src/engine/resources.ts";
import { restore, save } from "../../../src/engine/snapshot.ts";
import { Cache } from "../../../src/kube/cache/cache.ts";
import { pods } from "../../../src/kube/pods.ts";
import { UNREAD_KINDS } from "../../../src/kube/unread-policies.ts";
import { WATCHED } from "../../../src/manager/replica.ts";
import { strictPolicyOver } from "../../../src/netpol/mesh-mtls.ts";
import {
  audited,
  CALICO,
  checked,
  cilium,
  hookService,
  object,
  pod,
  policy,
  policyVerdict,
  TUNNEL,
  targeting,
  withProbe,
  working,
} from "../rules/webhooks-fixtures.ts";

const labelled = (name, labels) => object("v1", "Node", name, {}, { labels });
const daemonSet = (name, spec = {}) =>
  object("apps/v1", "DaemonSet", `kube-system/${name}`, { spec: { template: { spec } } });
const [TUNNELLING_APISERVER] = TUNNEL;
const VPC_CNI = daemonSet("aws-node", { containers: [{ args: ["--enable-network-policy=true"] }] });
const ciliumPolicy = (spec) =>
  object("cilium.io/v2", "CiliumNetworkPolicy", "shop/own", { spec: { endpointSelector: {}, ...spec } });
const onPort = (sources) => ciliumPolicy({ ingress: [{ ...sources, toPorts: [{ ports: [{ port: "8443" }] }] }] });

describe("a new policy", () => {
  const proofOf = (objects, written = policy()) =>
    checked(working(...objects), [written]).findings.find(({ rule }) => rule === "webhook-backend-broken")?.proof;
  const VPN = [
    TUNNELLING_APISERVER,
    pod({ key: "kube-system/vpn-shoot-0", labels: { app: "vpn-shoot" }, nodeName: "cp" }),
  ];
  const from = (peer) => policy({ ingress: [{ from: [peer] }] });

  test.each([
    ["closes the port to every source", [CALICO], policy(), "proven"],
    ["admits some source", [CALICO], from({ podSelector: {} }), "suspected"],
    ["closes it to an agent on the pod's node", [CALICO, TUNNEL], policy(), "suspected"],
    ["closes it to Gardener's VPN", [CALICO, VPN], policy(), "proven"],
    [
      "admits Gardener's VPN",
      [CALICO, VPN],
      from({ namespaceSelector: {}, podSelector: { matchLabels: { app: "vpn-shoot" } } }),
      undefined,
    ],
    ["covers a pod on EC2", [VPC_CNI], policy(), "proven"],
    [
      "covers a pod on Fargate",
      [VPC_CNI, labelled("w1", { "eks.amazonaws.com/compute-type": "fargate" })],
      policy(),
      undefined,
    ],
    ["covers a pod on Windows", [VPC_CNI, labelled("w1", { "kubernetes.io/os": "windows" })], policy(), "suspected"],
    [
      "covers a node that the CNI leaves out",
      [CALICO, daemonSet("calico-node", { nodeSelector: { pool: "a" } })],
      policy(),
      "suspected",
    ],
    [
      "covers a pod that its own k3s agent dials",
      [
        CALICO,
        object(
          "v1",
          "Node",
          "w1",
          {},
          { labels: { "egress.k3s.io/cluster": "true" }, annotations: { "k3s.io/node-args": '["agent"]' } },
        ),
      ],
      policy(),
      undefined,
    ],
  ])("that %s", (_what, objects, written, proof) => {
    expect(proofOf(objects, written)).toBe(proof);
  });
});

test.each([
  ["an empty list of sources", [onPort({ fromCIDR: [] })], "closed"],
  ["one beside a list that matches", [onPort({ fromEndpoints: [], fromEntities: ["cluster"] })], "unknown"],
  ["the entity cluster-mesh", [onPort({ fromEntities: ["cluster-mesh"] })], "open"],
  ["an entity of a later version", [onPort({ fromEntities: ["fleet"] })], "unknown"],
  [
    "its own kinds, with Kubernetes' turned off",
    [cilium({ "enable-k8s-networkpolicy": "false" }), policy({ ingress: [{}] }), onPort({ fromCIDR: [] })],
    "closed",
  ],
])("under Cilium, %s", (_what, objects, verdict) => {
  expect(policyVerdict(cilium(), ...objects)).toBe(verdict);
});

test("a snapshot keeps an empty list of sources", () => {
  const restored = new Cache();
  restore(JSON.parse(save(working(cilium(), onPort({ fromCIDR: [] })), 0)), restored);
  expect(audited(restored).findings).toMatchObject([{ cause: "network-policy" }]);
});

describe("what is not evaluated", () => {
  const definition = (name) => object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name);
  const AUTHORIZATION = object("security.istio.io/v1beta1", "AuthorizationPolicy", "istio-system/closed");
  const INBOUND = "config.linkerd.io/default-inbound-policy";

  test.each([
    [
      "BaselineAdminNetworkPolicy default",
      [object("policy.networking.k8s.io/v1alpha1", "BaselineAdminNetworkPolicy", "default")],
    ],
    ["serves NetworkPolicy (crd.antrea.io)", [definition("networkpolicies.crd.antrea.io")]],
    [
      "AuthorizationPolicy istio-system/closed",
      [AUTHORIZATION, pod({ annotations: { "sidecar.istio.io/status": "{}" } })],
    ],
    [
      "serves Server",
      [definition("servers.policy.linkerd.io"), pod({ annotations: { "linkerd.io/inject": "enabled" } })],
    ],
    [`${INBOUND}: deny`, [object("v1", "Namespace", "shop", {}, { annotations: { [INBOUND]: "deny" } })]],
    ["enable-policy: always", [cilium({ "enable-policy": "always" })]],
    ["CiliumNetworkPolicy shop/own", [daemonSet("anetd"), onPort({ fromCIDR: [] })]],
  ])("is named: %s", (words, objects) => {
    expect(audited(working(...objects))).toEqual({ findings: [], unknown: [expect.stringContaining(words)] });
  });

  test("is named beside a probe's failure, which it may explain", () => {
    const cluster = withProbe(working(definition("networkpolicies.crd.antrea.io")), {
      state: "unreachable",
      cause: "port-filtered",
    });
    expect(audited(cluster).unknown).toEqual([expect.stringContaining("crd.antrea.io")]);
  });

  test("is passed over for a pod outside its mesh", () => {
    expect(audited(working(AUTHORIZATION, definition("servers.policy.linkerd.io"))).unknown).toEqual([]);
  });

  test("is not watched", () => {
    const unread = UNREAD_KINDS.map(({ resource }) => resource);
    expect(RESOURCES).toEqual(expect.arrayContaining(unread));
    expect(WATCHED.filter((resource) => unread.includes(resource))).toEqual([]);
  });
});

test("Istio ignores a PeerAuthentication with a selector in its root namespace", () => {
  const meshed = pod({ key: "istio-system/hook-1", annotations: { "sidecar.istio.io/status": "{}" } });
  const authentication = (name, spec) =>
    object("security.istio.io/v1", "PeerAuthentication", `istio-system/${name}`, { spec });
  const cluster = working(
    meshed,
    authentication("default", { mtls: { mode: "STRICT" } }),
    authentication("own", { selector: { matchLabels: { app: "hook" } }, mtls: { mode: "PERMISSIVE" } }),
  );
  expect(strictPolicyOver(cluster, { pod: pods.read(meshed), port: 8443 }).value.metadata.name).toBe("default");
});

test.each([
  ["Always", []],
  [undefined, [{ rule: "webhook-backend-broken" }]],
])("a targetPort names the port of an init container whose restartPolicy is %s", (restartPolicy, findings) => {
  const initContainers = [{ restartPolicy, ports: [{ name: "gate", containerPort: 8443 }] }];
  expect(checked(working(pod({ ports: [], initContainers })), [targeting("gate")]).findings).toMatchObject(findings);
});

describe("the printed command", () => {
  const calico = (kind, name, spec) => object("crd.projectcalico.org/v1", kind, name, { spec });
  const DENY = [{ action: "Deny" }];
  const commandFor = (objects) => audited(working(...objects)).findings[0].command;
  /** What a shell gives kubectl, with each line indented as it is in a report. */
  const manifestIn = (command) =>
    parse(execFileSync("sh", ["-c", `kubectl() { cat; }\n${command.replace(/^/gm, "    ")}`], { encoding: "utf8" }), {
      version: "1.1",
    });

  test.each([
    ["a default deny", [CALICO, policy()], "networking.k8s.io/v1"],
    ["Cilium's default deny", [cilium(), ciliumPolicy({ ingress: [{}] })], "networking.k8s.io/v1"],
    [
      "a deny rule before Kubernetes' policies",
      [CALICO, calico("GlobalNetworkPolicy", "default.shut", { order: 5, ingress: DENY })],
      "crd.projectcalico.org/v1",
    ],
    [
      "an earlier tier",
      [
        CALICO,
        calico("Tier", "security", { order: 1 }),
        calico("GlobalNetworkPolicy", "security.shut", { tier: "security" }),
      ],
      "crd.projectcalico.org/v1",
    ],
    [
      "Cilium without Kubernetes' policies",
      [cilium({ "enable-k8s-networkpolicy": "false" }), ciliumPolicy({ ingress: [{}] })],
      "cilium.io/v2",
    ],
  ])("opens the port under %s", (_what, objects, apiVersion) => {
    const manifest = manifestIn(commandFor(objects));
    expect(manifest.apiVersion).toBe(apiVersion);
    expect(policyVerdict(...objects, manifest)).toBe("open");
  });

  test("keeps any label as text", () => {
    const labels = { app: "on", note: "'; echo $(id) \\n\n'" };
    const { spec } = manifestIn(commandFor([CALICO, policy(), pod({ labels }), hookService({ selector: labels })]));
    expect(spec.podSelector.matchLabels).toEqual(labels);
  });

  test("is left out where no new policy would help", () => {
    expect(commandFor([cilium(), ciliumPolicy({ ingressDeny: [{ fromEntities: ["all"] }] })])).toBeUndefined();
  });
});
