import { expect, test } from "vitest";
import {
  apiserver,
  calico,
  configMap,
  kubeadm,
  kubeadmText,
  MISMATCHED,
  node,
  ovn,
  RESOLVED_KURYR,
  service,
  serviceCIDR,
} from "../../ranges/objects.ts";
import { actions, audited, judged, policyWith, said } from "../../ranges/world.ts";

const RULE = "service-range-unrouted";
const [WIDE, NARROW] = [kubeadm("10.96.0.0/12"), kubeadm("10.96.0.0/16")];
const flag = (value) => ({ apiServer: { extraArgs: [{ name: "service-cluster-ip-range", value }] } });
const EVERYTHING_DENIES = policyWith({}, { "kubeadm-config-drift": "deny" });

test("a widened serviceSubnet gets both fixes", () => {
  expect(said(judged(WIDE, ovn(), { old: NARROW }), RULE)).toEqual([
    "deny: The Service range 10.96.0.0/12 is not inside 10.96.0.0/16, the range that OVN-Kubernetes routes: 15 of 16 addresses in it lie outside. Pods can reach them; the apiserver and other host-network clients cannot.",
    "allocated 10.96.0.0/12 (kube-system/kubeadm-config, serviceSubnet)",
    "routed 10.96.0.0/16 (ovn-kubernetes/ovn-config, svc_cidr)",
    "Set networking.serviceSubnet to 10.96.0.0/16, or first set svc_cidr to 10.96.0.0/12 and restart the ovnkube pods.",
  ]);
});

test.each([
  ["the default, before init", kubeadm(), { via: "file" }, ["deny"]],
  ["a move", kubeadm("10.200.0.0/16"), { old: WIDE }, ["deny"]],
  [
    "an extra argument that overrides serviceSubnet",
    kubeadm("10.96.0.0/16", undefined, flag("10.96.0.0/12")),
    { old: NARROW },
    ["deny"],
  ],
  ["an extra argument that fixes it", kubeadm("10.96.0.0/12", undefined, flag("10.96.0.0/16")), { old: NARROW }, []],
  [
    "the same in v1beta3",
    kubeadm("10.96.0.0/16", undefined, {
      apiVersion: "kubeadm.k8s.io/v1beta3",
      apiServer: { extraArgs: { "service-cluster-ip-range": "10.96.0.0/12" } },
    }),
    { old: NARROW },
    ["deny"],
  ],
  [
    "a newer kubeadm API",
    kubeadm("10.96.0.0/12", undefined, { apiVersion: "kubeadm.k8s.io/v1" }),
    { old: NARROW },
    ["warn"],
  ],
  [
    "a newer kubeadm API with no serviceSubnet",
    kubeadm(undefined, undefined, { apiVersion: "kubeadm.k8s.io/v1" }),
    { old: NARROW },
    [],
  ],
  ["mending broken YAML", WIDE, { old: kubeadmText("{") }, ["warn"]],
  ["deleting kubeadm-config", WIDE, { operation: "DELETE" }, []],
  ["a new ServiceCIDR beyond the route", serviceCIDR("more", "10.200.0.0/16"), {}, ["deny"]],
  ["a new ServiceCIDR within it", serviceCIDR("more", "10.96.4.0/24"), {}, []],
  ["the ServiceCIDR kubernetes", serviceCIDR("kubernetes", "10.96.0.0/12"), {}, ["warn"]],
  [
    "a finalizer on an old ServiceCIDR",
    serviceCIDR("more", "10.200.0.0/16"),
    { old: serviceCIDR("more", "10.200.0.0/16") },
    ["audit"],
  ],
  [
    "a ServiceCIDR that is going",
    serviceCIDR("more", "10.200.0.0/16", { deletionTimestamp: "2026-01-01T00:00:00Z" }),
    { old: serviceCIDR("more", "10.200.0.0/16") },
    [],
  ],
  ["a static pod's flag", apiserver("10.96.0.0/12"), { via: "file" }, ["deny"]],
])("%s", (_, written, how, expected) => {
  expect(actions(judged(written, ovn(), how), RULE)).toEqual(expected.map((action) => `${action} ${RULE}`));
});

const running = [
  ...MISMATCHED,
  serviceCIDR("kubernetes", "10.96.0.0/12"),
  apiserver("10.96.0.0/12"),
  service("kubevirt/virt-api", "10.108.245.218"),
];
const upgraded = kubeadm("10.96.0.0/12", "10.244.0.0/16", { kubernetesVersion: "v1.34.3" });

test.each([
  ["an upgrade's rewrite", upgraded, { old: MISMATCHED[2] }, [`warn ${RULE}`]],
  ["the create that an upgrade tries first", upgraded, {}, [`warn ${RULE}`]],
  ["the fix", NARROW, { old: WIDE }, ["warn kubeadm-config-drift"]],
  ["half of the fix", kubeadm("10.96.0.0/14"), { old: WIDE }, [`warn ${RULE}`, "warn kubeadm-config-drift"]],
])("%s passes on a mismatched cluster, even when every rule denies", (_, written, how, expected) => {
  expect(actions(judged(written, running, { ...how, policy: EVERYTHING_DENIES }))).toEqual(expected);
});

test("restoring a deleted kubeadm-config only writes down what runs", () => {
  expect(actions(judged(WIDE, [...ovn(), apiserver("10.96.0.0/12")]))).toEqual([`warn ${RULE}`]);
});

test("a CNI that uses the range only for some features only warns, and most say nothing", () => {
  const antrea = configMap("kube-system/antrea-config", {
    "antrea-agent.conf": "antreaProxy: {enable: false}\nserviceCIDR: 10.96.0.0/16",
  });
  expect(actions(judged(WIDE, [antrea], { old: NARROW }))).toEqual([`warn ${RULE}`]);
  expect(actions(judged(WIDE, calico(), { old: NARROW }))).toEqual([]);
});

test("under Kuryr the suggested range keeps out of Neutron's pool", () => {
  expect(judged(kubeadm(), RESOLVED_KURYR).findings[0].fix).toMatch(
    /^Set networking.serviceSubnet to 10.2.0.0\/17, or first point service_subnet/,
  );
});

test("widening the CNI is not suggested where it would swallow the nodes", () => {
  expect(said(judged(WIDE, [...ovn(), node("a", "10.110.0.4")]), RULE).at(-1)).toBe(
    "Set networking.serviceSubnet to 10.96.0.0/16.",
  );
});

test.each([
  ["every source", running.slice(0, -1), ["ServiceCIDR kubernetes"]],
  [
    "two apiservers and no kubeadm-config",
    [...ovn(), apiserver("10.96.0.0/12"), apiserver("10.96.0.0/12", "cp2")],
    ["Pod kube-apiserver-cp"],
  ],
  ["kubeadm-config alone", MISMATCHED, ["ConfigMap kubeadm-config"]],
  ["an added ServiceCIDR", [...ovn(), NARROW, serviceCIDR("more", "10.200.0.0/16")], ["ServiceCIDR more"]],
])("an audit of a cluster with %s reports the fault once", (_, state, expected) => {
  const { findings } = audited(state);
  expect(findings.map(({ action, rule, object }) => `${action} ${rule} ${object.kind} ${object.name}`)).toEqual(
    expected.map((object) => `deny ${RULE} ${object}`),
  );
});

test("an audit says when it cannot tell what the apiserver allocates", () => {
  expect(audited(ovn()).unknown).toContainEqual({
    subject: "allocated Service range",
    reason: "no ServiceCIDR, kube-apiserver pod or readable kubeadm-config gives it",
  });
});

const UNSTEERED = policyWith({ allocation: "apiserver" });
const EXEMPT = [{ rules: ["service-ip-unrouted"], namespaces: ["a"], names: ["*"], reason: "only pods call it" }];

test.each([
  ["by default", policyWith({}), undefined],
  ["in warn mode", { ...policyWith({}), mode: "warn" }, "get an unrouted one"],
  ["under apiserver", UNSTEERED, "be refused"],
  ["under apiserver in warn mode", { ...UNSTEERED, mode: "warn" }, "get an unrouted one"],
  ["under apiserver with an exemption", { ...UNSTEERED, exemptions: EXEMPT }, "get an unrouted one"],
])("what a Service with no address is told %s", (_, policy, fate) => {
  const [finding] = judged(service("a/b"), MISMATCHED, { via: "file", policy }).findings;
  expect(finding?.message.match(/will (.*?):/)[1]).toBe(fate);
});

test("a Service with no address is warned of the share that will be denied", () => {
  expect(
    said(judged(service("kubevirt/virt-api", "10.96.0.0"), MISMATCHED, { via: "dry-run", policy: UNSTEERED }), RULE),
  ).toEqual([
    "warn: This Service names no IPv4 address, and 15 of 16 such Services will be refused: the apiserver picks from 10.96.0.0/12, but OVN-Kubernetes routes only 10.96.0.0/16.",
    "allocated 10.96.0.0/12 (kube-system/kubeadm-config, serviceSubnet)",
    "routed 10.96.0.0/16 (ovn-kubernetes/ovn-config, svc_cidr)",
    "Set spec.clusterIP: 10.96.0.71 (free), or turn on `allocation: routed`.",
    "Set svc_cidr to 10.96.0.0/12 and restart the ovnkube pods.",
  ]);
});

const DUAL = [...ovn("10.96.0.0/16,fd00::/112"), kubeadm("10.96.0.0/16,fd00::/108")];

test.each([
  ["in a file", service("a/b"), MISMATCHED, { via: "file" }, 1],
  [
    "with allocation: routed",
    service("a/b"),
    MISMATCHED,
    { via: "file", policy: policyWith({ allocation: "routed" }) },
    0,
  ],
  ["in an audit", service("a/b"), MISMATCHED, { via: "audit", operation: "AUDIT" }, 0],
  ["that is headless", service("a/b", "None"), MISMATCHED, { via: "file" }, 0],
  ["that keeps the one it has", service("a/b"), MISMATCHED, { via: "file", old: service("a/b", "10.96.0.9") }, 0],
  ["on a sound cluster", service("a/b"), [...ovn(), NARROW], { via: "file" }, 0],
  ["in the sound family", service("a/b"), DUAL, { via: "file" }, 0],
  ["in the other family", service("a/b", undefined, { ipFamilies: ["IPv6"] }), DUAL, { via: "file" }, 1],
  [
    "for its second family",
    service("a/b", "10.96.0.9", { ipFamilyPolicy: "PreferDualStack" }),
    DUAL,
    { via: "file" },
    1,
  ],
])("a Service with no address %s", (_, written, state, how, warnings) => {
  expect(actions(judged(written, state, { policy: UNSTEERED, ...how }))).toEqual(Array(warnings).fill(`warn ${RULE}`));
});
