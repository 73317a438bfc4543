import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { summary } from "../../ranges/network.ts";
import {
  calico,
  cilium,
  configMap,
  daemonSet,
  fakeNode,
  flannel,
  installation,
  ipPool,
  kubeOvn,
  kuryrConfig,
  node,
  ovn,
  ovnConfig,
  RESOLVED_KURYR,
  SUBNET,
} from "../../ranges/objects.ts";

const calicoNode = (env) => daemonSet("kube-system/calico-node", { env: { ...env, ETCD_KEY: "s3cr3t" } });
const antrea = (conf) => [
  configMap("kube-system/antrea-config", { "antrea-agent.conf": conf }),
  daemonSet("kube-system/antrea-agent"),
];
const kubeRouter = (...args) =>
  daemonSet("kube-system/kube-router", { args: [...args, "--peer-router-passwords=s3cr3t"] });
const ANTREA = "kube-system/antrea-config, antrea-agent.conf";

const CASES = {
  Calico: [
    [
      "IPIP",
      calico(),
      {
        services: "any",
        pods: "10.244.0.0/16 (IPPool default)",
        tunnel: "IPIP, IP protocol 4",
        agents: ["kube-system/calico-node"],
      },
    ],
    [
      "VXLAN across subnets",
      calico("10.244.0.0/16", { ipipMode: "Never", vxlanMode: "CrossSubnet" }),
      { tunnel: "VXLAN, UDP 4789" },
    ],
    ["no tunnel", calico("10.244.0.0/16", {}), { tunnel: undefined }],
    [
      "pools that are not for pods",
      [
        calico(),
        ipPool("old", { cidr: "10.1.0.0/16", disabled: true }),
        ipPool("lb", { cidr: "10.2.0.0/16", allowedUses: ["LoadBalancer"] }),
      ],
      { pods: "10.244.0.0/16 (IPPool default)" },
    ],
    [
      "native v3 resources",
      [ipPool("a", { cidr: "FD00::5/48" }, "projectcalico.org/v3")],
      { pods: "fd00::/48 (IPPool a)" },
    ],
    [
      "the operator",
      [installation("192.168.0.0/16")],
      { pods: "192.168.0.0/16 (Installation default, spec.calicoNetwork.ipPools)", tunnel: "VXLAN, UDP 4789" },
    ],
    [
      "a manifest that has not run",
      [calicoNode({ CALICO_IPV4POOL_IPIP: "Always" })],
      { pods: undefined, tunnel: "IPIP, IP protocol 4" },
    ],
    [
      "one with a range",
      [calicoNode({ CALICO_IPV4POOL_CIDR: "10.9.0.0/16" })],
      { pods: "10.9.0.0/16 (kube-system/calico-node, CALICO_IPV4POOL_*)" },
    ],
    ["policy only", [calico(), calicoNode({ USE_POD_CIDR: "true" })], { pods: undefined }],
    [
      "a broken pool",
      calico("10.244.0.0"),
      { services: "any", pods: 'unknown: IPPool default "10.244.0.0" is not a range' },
    ],
  ],
  Flannel: [
    [
      "as shipped",
      flannel(),
      {
        services: "any",
        pods: "10.244.0.0/16 (kube-flannel/kube-flannel-cfg, net-conf.json Network)",
        tunnel: "VXLAN, UDP 8472",
      },
    ],
    [
      "keys in any case",
      flannel({
        network: "10.244.3.0/16",
        enableipv6: true,
        ipv6network: "FD01::/56",
        backend: { type: "vxlan", port: 4789 },
      }),
      { pods: expect.stringMatching(/^10.244.0.0\/16,fd01::\/56 /), tunnel: "VXLAN, UDP 4789" },
    ],
    [
      "IPv6 alone",
      flannel({ EnableIPv4: false, EnableIPv6: true, IPv6Network: "fd01::/56" }),
      { pods: expect.stringMatching(/^fd01::\/56 /) },
    ],
    [
      "a pre-shared key",
      flannel({ Network: "10.244.0.0/16", Backend: { Type: "wireguard", PSK: "s3cr3t" } }),
      { tunnel: "WireGuard, UDP 51820" },
    ],
    ["host-gw", flannel({ Network: "10.244.0.0/16", Backend: { Type: "host-gw" } }), { tunnel: undefined }],
    [
      "broken JSON",
      flannel('{"PSK": "s3cr3t"'),
      { services: "any", pods: "unknown: kube-flannel/kube-flannel-cfg, net-conf.json is not valid JSON" },
    ],
  ],
  Cilium: [
    [
      "its own pools",
      cilium({ "cluster-pool-ipv4-cidr": "10.1.0.0/16 10.3.0.0/16" }),
      {
        services: "any",
        pods: "10.1.0.0/16,10.3.0.0/16 (kube-system/cilium-config, cluster-pool-ipv4-cidr)",
        tunnel: "VXLAN, UDP 8472",
      },
    ],
    [
      "the nodes' blocks, in Geneve",
      cilium({ ipam: "kubernetes", "cluster-pool-ipv4-cidr": "10.0.0.0/8", "tunnel-protocol": "geneve" }),
      { pods: undefined, tunnel: "Geneve, UDP 6081" },
    ],
    ["native routing", cilium({ "routing-mode": "native" }), { tunnel: undefined }],
  ],
  Antrea: [
    [
      "its proxy, which ignores serviceCIDR",
      antrea("serviceCIDR: 10.1.0.0/16\ntoken: s3cr3t"),
      { services: "any", tunnel: "Geneve, UDP 6081" },
    ],
    [
      "no proxy",
      antrea('antreaProxy:\n  enable: false\nserviceCIDR: "10.1.0.0/16"\ntunnelType: gre'),
      { services: `half 10.1.0.0/16 (${ANTREA} serviceCIDR)`, tunnel: "GRE, IP protocol 47" },
    ],
    [
      "the older feature gate",
      antrea("featureGates: {AntreaProxy: false}\ntrafficEncapMode: noEncap"),
      { services: `half 10.96.0.0/12 (${ANTREA} serviceCIDR)`, tunnel: undefined },
    ],
    ["broken YAML", antrea("token: [s3cr3t"), { services: `unknown: ${ANTREA} does not parse` }],
    ["no ConfigMap", antrea("")[1], { services: "unknown: the ConfigMap antrea-config was not found" }],
  ],
  "Kube-OVN": [
    [
      "flags",
      kubeOvn(
        "--service-cluster-ip-range=10.96.0.0/16,fd00::/112",
        "--default-cidr",
        "10.17.0.0/16",
        "--network-type=vxlan",
      ),
      {
        services: "half 10.96.0.0/16,fd00::/112 (kube-system/kube-ovn-controller, --service-cluster-ip-range)",
        pods: "10.17.0.0/16 (kube-system/kube-ovn-controller, --default-cidr)",
        reserved: ["100.64.0.0/16 (kube-system/kube-ovn-controller, --node-switch-cidr left at its default)"],
        tunnel: "VXLAN, UDP 4789",
      },
    ],
    [
      "a variable in a flag",
      kubeOvn("--service-cluster-ip-range=$(SVC)"),
      { services: "unknown: kube-system/kube-ovn-controller, --service-cluster-ip-range is not a range" },
    ],
    [
      "its own ovn-config",
      [kubeOvn(), configMap("kube-system/ovn-config", { other: "x" })],
      { services: expect.stringMatching(/^half 10.96.0.0\/12/) },
    ],
  ],
  "kube-router": [
    [
      "defaults",
      kubeRouter(),
      {
        services: "half 10.96.0.0/12 (kube-system/kube-router, --service-cluster-ip-range left at its default)",
        tunnel: "IPIP, IP protocol 4",
      },
    ],
    [
      "a repeated flag",
      kubeRouter(
        "--service-cluster-ip-range=10.1.0.0/16",
        "--service-cluster-ip-range=fd00::/112",
        "--overlay-encap=fou",
      ),
      { services: expect.stringMatching(/^half 10.1.0.0\/16,fd00::\/112 /), tunnel: "FoU, UDP 5555" },
    ],
  ],
  Kuryr: [
    [
      "a subnet that is only a UUID",
      kuryrConfig({ password: "s3cr3t" }),
      {
        services: `unknown: kube-system/kuryr-config, service_subnet names the Neutron subnet ${SUBNET}; set network.resolveKuryr in the policy to ask Neutron for its range`,
      },
    ],
    [
      "a resolved one",
      RESOLVED_KURYR,
      { services: `full 10.2.0.0/16 (kube-system/kuryr-config, service_subnet: Neutron subnet ${SUBNET})` },
    ],
    [
      "something else in its place",
      kuryrConfig({ subnet: "s3cr3t" }),
      { services: "unknown: kube-system/kuryr-config, service_subnet is not set to a UUID" },
    ],
  ],
  vcluster: [
    [
      "made-up nodes",
      fakeNode,
      { services: expect.stringMatching(/^unknown: in a vcluster every ClusterIP comes from the host/) },
    ],
    [
      "real nodes under vcluster's names",
      { ...node("a", "10.96.7.7"), status: { addresses: [{ type: "Hostname", address: "a.nodes.vcluster.com" }] } },
      { agents: [] },
    ],
  ],
};

describe.each(Object.entries(CASES))("%s", (name, cases) => {
  test.each(cases)("%s", (_, objects, expected) => {
    expect(summary(objects)).toMatchObject({ name, ...expected });
  });
});

const idle = daemonSet("ovn-kubernetes/ovnkube-node", { status: { desiredNumberScheduled: 0 } });
const teamsOwn = configMap("team/ovn-config", { svc_cidr: "192.0.2.0/24" });

test.each([
  ["a bare ovn-config", ovnConfig(), "OVN-Kubernetes", /^full 10.96/],
  ["its leftover beside Calico", [ovnConfig(), calico()], "Calico", /^any/],
  ["its DaemonSet on no node", [ovnConfig(), idle, calico()], "Calico", /^any/],
  [
    "its leftover beside a CNI known only by name",
    [ovnConfig(), daemonSet("kube-system/weave-net")],
    "Weave Net",
    /^unknown: the ranges of Weave Net are not read/,
  ],
  ["Calico's leftovers beside it", [ovn(), calico()[0]], "OVN-Kubernetes", /^full 10.96/],
  ["both running", [ovn(), calico()], "OVN-Kubernetes and Calico", /^unknown: .* are installed together/],
  [
    "a team's DaemonSet named like another CNI's",
    [ovn(), daemonSet("team/calico-node")],
    "OVN-Kubernetes",
    /^full 10.96/,
  ],
  ["two leftovers", [ovnConfig(), flannel()[0]], "OVN-Kubernetes and Flannel", /^unknown/],
  ["two that route everything", [calico(), flannel()], "Calico and Flannel", /^any/],
  ["kube-router as a firewall beside Flannel", [flannel(), kubeRouter("--run-router=false")], "Flannel", /^any/],
  [
    "a team's own ovn-config and DaemonSet",
    [teamsOwn, daemonSet("team/ovnkube-node"), ovn()],
    "OVN-Kubernetes",
    /^full 10.96/,
  ],
])("%s", (_, objects, name, services) => {
  expect(summary(objects)).toMatchObject({ name, services: expect.stringMatching(services) });
});

test("an object with a CNI's name in a team's namespace is not taken for that CNI", () => {
  const kuryr = { ...kuryrConfig(), metadata: { namespace: "team", name: "kuryr-config" } };
  const stored = { ...ovnConfig(), metadata: { namespace: "default", name: "ovn-config", uid: "1" } };
  expect(summary(teamsOwn, stored, kuryr, daemonSet("team/logs"))).toBe("no known CNI was found");
});

test("no text in a CNI's configuration makes discovery throw", () => {
  const piece = fc.constantFrom(
    ..."\n []{}:=,\"'#/",
    "10.96.0.0/16",
    "null",
    "Network",
    "[kubernetes]\nservice-cidrs=",
    "antreaProxy:",
    "[neutron_defaults]\nservice_subnet=",
  );
  const builders = [
    (text) => ovn(text, text),
    (text) => configMap("openshift-ovn-kubernetes/ovnkube-config", { "ovnkube.conf": text }),
    (text) => configMap("kube-system/kuryr-config", { "kuryr.conf": text }),
    (text) => cilium({ "cluster-pool-ipv4-cidr": text, "tunnel-port": text }),
    (text) => kubeRouter(`--service-cluster-ip-range=${text}`),
    flannel,
    antrea,
    calico,
  ];
  fc.assert(
    fc.property(fc.constantFrom(...builders), fc.string({ unit: piece }), (build, text) => {
      expect(summary(build(text)).name).toBeTypeOf("string");
    }),
    { seed: 1, numRuns: 1000 },
  );
});
