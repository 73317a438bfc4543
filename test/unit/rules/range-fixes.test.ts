// Each fix is read as a person would read it, and carried out on the objects. Then the finding must be gone.
import { expect, test } from "vitest";
import {
  apiserver,
  calico,
  configMap,
  daemonSet,
  flannel,
  installation,
  ipPool,
  kubeadm,
  node,
  ovn,
  RESOLVED_KURYR,
  service,
  serviceCIDR,
} from "../../ranges/objects.ts";
import { actions, audited, judged, policyWith } from "../../ranges/world.ts";

/** A cluster as its settings, each under the name by which a fix calls it. */
type Settings = Record<string, string>;

const INSTRUCTIONS: [RegExp, string][] = [
  [/set networking\.serviceSubnet to ([\w.:/,]+\d)/i, "serviceSubnet"],
  [/keep networking\.serviceSubnet at ([\w.:/,]+\d)/i, "serviceSubnet"],
  [/set networking\.podSubnet to ([\w.:/,]+\d)/i, "podSubnet"],
  [/set svc_cidr to (\S+)/i, "cniServices"],
  [/set (?:serviceCIDR|--service-cluster-ip-range) to (\S+)/i, "cniServices"],
  [/(?:set net_cidr to|set Network to|make an IPPool for|ipPools to|install Cilium with) ([\w.:/]+\d)/i, "cniPods"],
  [/set OVN_V4_JOIN_SUBNET to (\S+)/i, "join"],
  [/spec\.clusterIP: (\S+) \(free\)/, "address"],
  [/spec\.clusterIPs: \[(.*)\] \(free\)/, "address"],
  [/give every kube-apiserver --service-cluster-ip-range=(\S+)/, "flag"],
  [/keep spec\.cidrs within ([\w.:/]+\d)/i, "added"],
  [/create those Services again inside ([\d.]+)\.0\//, "prefix"],
  [/Use a (\/\d+) or/, "length"],
  [/turn on `allocation: (routed)`/i, "allocation"],
];

interface EvaluationContext {
  rule: string;
  settings: Settings;
  /** How many different instructions the finding gives. */
  ways: number;
  /** With no write, the cluster is audited. */
  build(settings: Settings): { state: unknown[]; write?: object; old?: object };
}

const withKubeadm = (cni) => (s) => ({ write: kubeadm(s.serviceSubnet, s.podSubnet), state: cni(s) });
const asOvn = (s) => ovn(s.cniServices, s.cniPods);
const REPORT = { serviceSubnet: "10.96.0.0/12", cniServices: "10.96.0.0/16" };
const onOvn = (s) => ({
  write: service("a/b", s.address?.split(", ")),
  state: [...asOvn(s), kubeadm(s.serviceSubnet)],
});

const SCENES: Record<string, EvaluationContext> = {
  "an unrouted address": {
    rule: "service-ip-unrouted",
    ways: 2,
    settings: { ...REPORT, address: "10.108.245.218" },
    build: onOvn,
  },
  "two unrouted addresses": {
    rule: "service-ip-unrouted",
    ways: 2,
    settings: {
      serviceSubnet: "fd00::/108,10.96.0.0/12",
      cniServices: "10.96.0.0/16,fd00::/112",
      address: "fd00::f:1, 10.108.0.1",
    },
    build: onOvn,
  },
  "no address": { rule: "service-range-unrouted", ways: 3, settings: REPORT, build: onOvn },
  "a wide serviceSubnet": { rule: "service-range-unrouted", ways: 2, settings: REPORT, build: withKubeadm(asOvn) },
  "a serviceSubnet somewhere else": {
    rule: "service-range-unrouted",
    ways: 2,
    settings: { ...REPORT, cniServices: "172.30.0.0/16" },
    build: withKubeadm(asOvn),
  },
  "a wide second family": {
    rule: "service-range-unrouted",
    ways: 2,
    settings: { serviceSubnet: "10.96.0.0/16,fd00::/108", cniServices: "10.96.0.0/16,fd00::/112" },
    build: withKubeadm(asOvn),
  },
  "kubeadm's default under Kuryr": {
    rule: "service-range-unrouted",
    ways: 1,
    settings: {},
    build: withKubeadm(() => RESOLVED_KURYR),
  },
  "Antrea without its proxy": {
    rule: "service-range-unrouted",
    ways: 2,
    settings: REPORT,
    build: withKubeadm((s) => [
      configMap("kube-system/antrea-config", {
        "antrea-agent.conf": `antreaProxy: {enable: false}\nserviceCIDR: ${s.cniServices}`,
      }),
    ]),
  },
  "Kube-OVN": {
    rule: "service-range-unrouted",
    ways: 2,
    settings: REPORT,
    build: withKubeadm((s) => [
      daemonSet("kube-system/kube-ovn-cni", { args: [`--service-cluster-ip-range=${s.cniServices}`] }),
    ]),
  },
  "an added ServiceCIDR": {
    rule: "service-range-unrouted",
    ways: 2,
    settings: { cniServices: "10.96.0.0/16", added: "10.97.0.0/16" },
    build: (s) => ({ write: serviceCIDR("more", s.added), state: [...asOvn(s), kubeadm("10.96.0.0/16")] }),
  },
  "stranded Services": {
    rule: "service-range-strands",
    ways: 2,
    settings: { serviceSubnet: "10.96.0.0/16", prefix: "10.108.3" },
    build: (s) => ({
      write: kubeadm(s.serviceSubnet),
      old: kubeadm("10.96.0.0/12"),
      state: [service("a/b", `${s.prefix}.4`)],
    }),
  },
  "too large a range": {
    rule: "kubeadm-config-invalid",
    ways: 1,
    settings: { length: "/8" },
    build: (s) => ({ write: kubeadm(`10.96.0.0${s.length}`), state: [] }),
  },
  drift: {
    rule: "kubeadm-config-drift",
    ways: 2,
    settings: { serviceSubnet: "fd00::/112,10.96.0.0/16", flag: "fd00::/112,10.96.0.0/12" },
    build: (s) => ({ state: [kubeadm(s.serviceSubnet), apiserver(s.flag)] }),
  },
  "Flannel's network": {
    rule: "pod-range-mismatch",
    ways: 2,
    settings: { podSubnet: "10.1.0.0/16", cniPods: "10.244.0.0/16" },
    build: withKubeadm((s) => flannel({ Network: s.cniPods })),
  },
  "Flannel with no podSubnet": {
    rule: "pod-range-mismatch",
    ways: 1,
    settings: {},
    build: withKubeadm(() => flannel()),
  },
  "Calico's operator": {
    rule: "pod-range-mismatch",
    ways: 2,
    settings: { podSubnet: "10.1.0.0/16", cniPods: "192.168.0.0/16" },
    build: withKubeadm((s) => [installation(s.cniPods)]),
  },
  "Calico's pool": {
    rule: "pod-range-mismatch",
    ways: 2,
    settings: { podSubnet: "10.1.0.0/16", cniPods: "192.168.0.0/16" },
    build: withKubeadm((s) => [...calico(s.cniPods), ipPool("first", { cidr: "192.168.0.0/16", disabled: true })]),
  },
  "nodes within the Service range": {
    rule: "range-overlap",
    ways: 1,
    settings: {},
    build: withKubeadm(() => [node("a", "10.110.17.200")]),
  },
  "nodes at the start of a small one": {
    rule: "range-overlap",
    ways: 1,
    settings: { serviceSubnet: "192.168.1.0/24" },
    build: withKubeadm(() => [node("a", "192.168.1.5")]),
  },
  "Services within the pod range": {
    rule: "range-overlap",
    ways: 1,
    settings: { serviceSubnet: "100.64.0.0/13", podSubnet: "100.64.0.0/10" },
    build: withKubeadm(() => []),
  },
  "Neutron's pool": {
    rule: "range-overlap",
    ways: 1,
    settings: { serviceSubnet: "10.2.0.0/16" },
    build: withKubeadm(() => RESOLVED_KURYR),
  },
  "Cilium's default pool": {
    rule: "range-overlap",
    ways: 1,
    settings: { cniPods: "10.0.0.0/8" },
    build: withKubeadm((s) => [configMap("kube-system/cilium-config", { "cluster-pool-ipv4-cidr": s.cniPods })]),
  },
  "OVN's join subnet": {
    rule: "range-overlap",
    ways: 1,
    settings: { cniPods: "100.64.0.0/16/24" },
    build: (s) => ({
      state: [
        ...asOvn(s),
        daemonSet("ovn-kubernetes/ovnkube-node", { env: s.join ? { OVN_V4_JOIN_SUBNET: s.join } : {} }),
      ],
    }),
  },
};

function judgeScene({ build }: EvaluationContext, settings: Settings) {
  const { write, old, state } = build(settings);
  const policy = policyWith({ allocation: settings.allocation ?? "apiserver" });
  return write ? judged(write, state, { via: "file", old, policy }) : audited(state, policy);
}

test.each(Object.entries(SCENES))("every fix for %s leaves no finding", (_, context) => {
  const { fix, lastingFix = "" } = judgeScene(context, context.settings).findings.find(
    ({ rule }) => rule === context.rule,
  );
  const changes = INSTRUCTIONS.flatMap(([pattern, name]) => {
    const value = pattern.exec(`${fix} ${lastingFix}`)?.[1];
    // An address that a file names is kept, so `allocation: routed` comes with dropping it.
    return value && !(name === "allocation" && context.settings.address) ? { [name]: value } : [];
  });
  expect(changes, fix).toHaveLength(context.ways);
  for (const change of changes)
    expect(actions(judgeScene(context, { ...context.settings, ...change })), JSON.stringify(change)).toEqual([]);
});
