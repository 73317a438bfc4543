import fc from "fast-check";
import { expect, test } from "vitest";
import {
  CALICO,
  cilium,
  FLANNEL,
  node,
  object,
  policy,
  policyVerdict,
  TO_ENDPOINTS,
  TUNNEL,
} from "../rules/webhooks-fixtures.ts";

// The sources of each network are written out by hand, and judged by a model that shares no code with the product.

const daemonSet = (key) => object("apps/v1", "DaemonSet", key);
const controlPlane = (annotations) => ({
  ...node("cp", "192.168.1.10", annotations),
  spec: { podCIDR: "10.244.0.0/24" },
});
const host = (address, more = {}) => ({ address, ...more });
const OWN = host("192.168.1.10");
const AGENT = { address: "10.244.1.9", namespace: "kube-system", labels: { "k8s-app": "konnectivity-agent" } };
const FLANNEL_NODE = controlPlane({ "flannel.alpha.coreos.com/backend-type": "vxlan" });
const OVN = [
  daemonSet("ovn-kubernetes/ovnkube-node"),
  object("v1", "Namespace", "ovn-host-network"),
  object("v1", "ConfigMap", "ovn-kubernetes/ovn-config", {
    data: { svc_cidr: "10.96.0.0/16", net_cidr: "10.244.0.0/16/24" },
  }),
  controlPlane({ "k8s.ovn.org/node-subnets": '{"default":["10.244.0.0/24"]}' }),
];
const inOvn = (...addresses) => addresses.map((address) => host(address, { namespace: "ovn-host-network" }));
const WIREGUARD = object("crd.projectcalico.org/v1", "FelixConfiguration", "default", {
  spec: { wireguardEnabled: true },
});
const VXLAN_ADDRESS = { "projectcalico.org/IPv4VXLANTunnelAddr": "10.244.0.1" };

/** Each network's objects, and the sources that a pod may see. Under Cilium a source has no address that counts. */
const NETWORKS = {
  "Calico with VXLAN": [
    [CALICO, controlPlane(VXLAN_ADDRESS)],
    [OWN, host("10.244.0.1")],
  ],
  "Calico with no recorded device": [[CALICO], [OWN, host("10.244.0.1"), host("10.244.77.0")]],
  "Calico with WireGuard": [
    [
      CALICO,
      WIREGUARD,
      controlPlane({ ...VXLAN_ADDRESS, "projectcalico.org/IPv4WireguardInterfaceAddr": "10.244.0.2" }),
    ],
    [OWN, host("10.244.0.1"), host("10.244.0.2")],
  ],
  "Calico with an unrecorded WireGuard device": [
    [CALICO, WIREGUARD, controlPlane(VXLAN_ADDRESS)],
    [OWN, host("10.244.0.1"), host("10.244.0.2")],
  ],
  "Flannel with Calico's policies": [
    [CALICO, FLANNEL, FLANNEL_NODE],
    [OWN, host("10.244.0.0")],
  ],
  "OVN-Kubernetes": [OVN, inOvn("100.64.0.2", "100.64.0.7")],
  "OVN-Kubernetes with a recorded join address": [
    [OVN, controlPlane({ "k8s.ovn.org/node-gateway-router-lrp-ifaddrs": '{"default":{"ipv4":"100.64.0.2/16"}}' })],
    inOvn("100.64.0.2"),
  ],
  "OVN-Kubernetes, called by endpoint": [[OVN, TO_ENDPOINTS], inOvn("10.244.0.2")],
  "OVN-Kubernetes beside kube-proxy": [[OVN, daemonSet("kube-system/kube-proxy")], inOvn("100.64.0.2", "10.244.0.2")],
  "Calico behind Konnectivity": [[CALICO, TUNNEL], [AGENT]],
  Cilium: [[cilium()], [{}]],
  "Dataplane V2 behind Konnectivity": [[daemonSet("kube-system/anetd"), TUNNEL], [{ ...AGENT, address: undefined }]],
};

const BLOCKS = [
  "0.0.0.0/0",
  "192.168.1.0/24",
  "10.244.0.0/16",
  "10.244.0.0/32",
  "10.244.0.1/32",
  "10.244.0.2/32",
  "100.64.0.0/16",
  "100.64.0.2/32",
  "203.0.113.0/24",
];
const NAME = "kubernetes.io/metadata.name";
const block = fc.constantFrom(...BLOCKS);
const namespaceSelector = fc.constantFrom(
  {},
  ...["kube-system", "ovn-host-network", "shop"].map((name) => ({ matchLabels: { [NAME]: name } })),
);
const podSelector = fc.constantFrom({ matchLabels: AGENT.labels }, { matchLabels: { app: "web" } });
const peer = fc.oneof(
  {
    weight: 3,
    arbitrary: fc.record({ ipBlock: fc.record({ cidr: block, except: fc.array(block, { maxLength: 1 }) }) }),
  },
  fc.record({ namespaceSelector, podSelector }, { requiredKeys: ["namespaceSelector"] }),
  fc.record({ podSelector }),
);
const rule = fc.record({
  from: fc.array(peer, { minLength: 1, maxLength: 3 }),
  ports: fc.constantFrom([], [{ port: 8443 }], [{ port: "https" }], [{ port: 443 }]),
});

const numberOf = (address) => address.split(".").reduce((sum, byte) => sum * 256 + Number(byte), 0);
function holds(cidr, address) {
  const [first, length] = cidr.split("/");
  const offset = numberOf(address) - numberOf(first);
  return offset >= 0 && offset < 2 ** (32 - length);
}
const selects = ({ matchLabels = {} } = {}, labels = {}) =>
  Object.entries(matchLabels).every(([key, value]) => labels[key] === value);

function isPeer({ ipBlock, namespaceSelector, podSelector }, { address, namespace, labels }) {
  if (ipBlock)
    return Boolean(address) && holds(ipBlock.cidr, address) && !ipBlock.except.some((cidr) => holds(cidr, address));
  const inNamespace = namespaceSelector ? selects(namespaceSelector, { [NAME]: namespace }) : namespace === "shop";
  return Boolean(namespace) && inNamespace && selects(podSelector, labels);
}

const admits = (rules, source) =>
  rules.some(({ from, ports }) => ports[0]?.port !== 443 && from.some((each) => isPeer(each, source)));

test.each(Object.entries(NETWORKS))(
  "under %s, no plausible source disagrees with closed or open",
  (name, [objects, sources]) => {
    const said = new Set();
    const property = fc.property(
      fc.array(fc.array(rule, { maxLength: 2 }), { minLength: 1, maxLength: 2 }),
      (policies) => {
        const verdict = policyVerdict(
          ...objects,
          ...policies.map((ingress, index) => policy({ ingress }, `p${index}`)),
        );
        said.add(verdict);
        const admitted = sources.map((source) => admits(policies.flat(), source));
        if (verdict !== "unknown") expect(admitted).toEqual(sources.map(() => verdict === "open"));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 120 });
    // Saying "unknown" of everything would pass too. Under Cilium, no peer of a NetworkPolicy is a host.
    expect([...said]).toEqual(expect.arrayContaining(name === "Cilium" ? ["closed"] : ["closed", "open"]));
  },
);
