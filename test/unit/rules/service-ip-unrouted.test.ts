import { expect, test, vi } from "vitest";
import { services } from "../../../src/kube/services.ts";
import { parseAddress } from "../../../src/util/net/address.ts";
import {
  calico,
  daemonSet,
  fakeNode,
  kubeadm,
  MISMATCHED,
  ovn,
  ovnConfig,
  RESOLVED_KURYR,
  service,
  serviceCIDR,
  tenantMarks,
} from "../../ranges/objects.ts";
import { actions, audited, clusterOf, judged, policyWith, put, ranges, said } from "../../ranges/world.ts";

const RULE = "service-ip-unrouted";
const OUTSIDE = "10.108.245.218";
const virtApi = service("kubevirt/virt-api", OUTSIDE);
const NODE_MARKS = { labels: { "vcluster.loft.sh/belongs-to": "blue", "vcluster.loft.sh/node": "worker-1" } };
const restoredFrom = (addresses) => ({ annotations: { "reachguard.dev/previous-cluster-ip": addresses } });
const offerIn = ({ fix }) => /clusterIP: (\S+) \(free\)/.exec(fix)?.[1];
const offerFor = (key, cluster) => offerIn(judged(service(key, OUTSIDE), cluster).findings[0]);

test("names both ranges, where each is set, and both ways out", () => {
  const judgement = judged(virtApi, MISMATCHED);
  expect(said(judgement, RULE)).toEqual([
    "deny: ClusterIP 10.108.245.218 is outside 10.96.0.0/16, the range that OVN-Kubernetes routes. Pods can reach it; the apiserver and other host-network clients cannot.",
    "allocated 10.96.0.0/12 (kube-system/kubeadm-config, serviceSubnet)",
    "routed 10.96.0.0/16 (ovn-kubernetes/ovn-config, svc_cidr)",
    "Set spec.clusterIP: 10.96.0.71 (free), or name no address: an enforcing guard picks a routed one.",
    "Set svc_cidr to 10.96.0.0/12 and restart the ovnkube pods.",
  ]);
  expect(judgement.findings[0]).toMatchObject({
    field: ["spec", "clusterIP"],
    figure: { rows: [{ label: "allocated" }, { label: "routed" }] },
  });
});

test.each([
  ["a routed address", service("a/b", "10.96.255.254"), {}, []],
  ["the first unrouted address", service("a/b", "10.97.0.0"), {}, ["deny"]],
  ["a headless Service", service("a/b", "None"), {}, []],
  ["an ExternalName", service("a/b", undefined, { type: "ExternalName" }), {}, []],
  ["a LoadBalancer", service("a/b", OUTSIDE, { type: "LoadBalancer" }), {}, ["deny"]],
  ["a deletion", virtApi, { operation: "DELETE" }, []],
  [
    "a label on an old one",
    service("kubevirt/virt-api", OUTSIDE, {}, { labels: { a: "b" } }),
    { old: virtApi },
    ["audit"],
  ],
  [
    "finalizer removal",
    service("kubevirt/virt-api", OUTSIDE, {}, { deletionTimestamp: "2026-01-01T00:00:00Z" }),
    { old: virtApi },
    ["audit"],
  ],
  [
    "an ExternalName that gets an address",
    virtApi,
    { old: service("kubevirt/virt-api", undefined, { type: "ExternalName" }) },
    ["deny"],
  ],
  ["default/kubernetes", service("default/kubernetes", OUTSIDE), {}, ["warn"]],
  ["kube-system/kube-dns", service("kube-system/kube-dns", OUTSIDE), {}, ["warn"]],
  ["a namesake of kube-dns", service("team/kube-dns", OUTSIDE), {}, ["deny"]],
  ["a dry run that names an address", virtApi, { via: "dry-run" }, ["deny"]],
  ["a dry run that names a round address", service("a/b", "10.100.0.0"), { via: "dry-run" }, ["deny"]],
  ["a file with clusterIP alone", service("a/b", undefined, { clusterIP: OUTSIDE }), { via: "file" }, ["deny"]],
  ["vcluster's range probe", service("vc/test-service-delete-me-x7k2p", OUTSIDE), {}, []],
  ["vcluster's older range probe", service("vc/test-service-x7k2p", "4.4.4.4"), {}, []],
  ["a Service that vcluster re-creates", service("vc/x", OUTSIDE, {}, tenantMarks()), {}, ["warn"]],
  ["vcluster's Service for a node", service("vc/x", OUTSIDE, {}, NODE_MARKS), {}, ["warn"]],
  ["a restored Service", service("a/b", OUTSIDE, {}, restoredFrom(`fd00::9, ${OUTSIDE}`)), { via: "file" }, ["warn"]],
  ["one restored with another address", service("a/b", OUTSIDE, {}, restoredFrom("10.108.0.1")), {}, ["deny"]],
  ["a tenant's new Service", service("vc/x", OUTSIDE, {}, tenantMarks({ waiting: true })), {}, ["deny"]],
])("%s", (_, written, how, expected) => {
  expect(actions(judged(written, MISMATCHED, how), RULE)).toEqual(expected.map((action) => `${action} ${RULE}`));
});

test.each([
  ["the allocator's range is known", [...ovn("10.100.0.0/16"), kubeadm("10.96.0.0/12")]],
  ["it is not", ovn("10.100.0.0/16")],
  [
    "kubeadm-config is out of date",
    [...ovn("10.100.0.0/16"), kubeadm("10.64.0.0/10"), service("default/kubernetes", "10.96.0.1")],
  ],
])("a dry run's placeholder is never judged when %s", (_, state) => {
  expect(actions(judged(service("a/b", "10.96.0.0"), state, { via: "dry-run" }), RULE)).toEqual([]);
});

test.each([
  ["a routed address", "10.96.3.3"],
  ["another unrouted address", "10.100.3.3"],
  ["the same address", OUTSIDE],
])("a create whose name exists with %s only warns, since its deletion may not have been seen yet", (_, address) => {
  expect(actions(judged(virtApi, [...MISMATCHED, service("kubevirt/virt-api", address)]))).toEqual([`warn ${RULE}`]);
});

test("a CNI that routes everything, or uses its range only for some features, denies nothing", () => {
  expect(judged(virtApi, calico())).toMatchObject({ findings: [], unknown: [] });
  const router = daemonSet("kube-system/kube-router", { args: ["--service-cluster-ip-range=10.96.0.0/16"] });
  expect(said(judged(virtApi, [router]), RULE)[0]).toBe(
    "warn: ClusterIP 10.108.245.218 is outside 10.96.0.0/16, the range that kube-router is set up for. Clients can usually still reach it, but a NetworkPolicy may drop their traffic.",
  );
});

test("what is unknown is said, and denies nothing", () => {
  expect(judged(virtApi, [])).toMatchObject({
    findings: [],
    unknown: [{ subject: "routed Service range", reason: "no known CNI was found" }],
  });
});

test("the policy's ranges replace discovery, but deny nothing inside a vcluster", () => {
  const policy = policyWith({ routedServiceCIDRs: ranges("10.108.0.0/16") });
  expect(actions(judged(virtApi, MISMATCHED, { policy }))).toEqual([]);
  expect(actions(judged(service("a/b", "10.96.0.9"), MISMATCHED, { policy }))).toEqual([`deny ${RULE}`]);
  expect(actions(judged(service("a/b", "10.96.0.9"), [fakeNode], { policy }))).toEqual([`warn ${RULE}`]);
});

test("a tenant's Service is named as the tenant knows it", () => {
  const [finding] = judged(
    service("vc/webhook-x-cert-manager-x-team-a", OUTSIDE, {}, tenantMarks()),
    MISMATCHED,
  ).findings;
  expect(finding.message).toMatch(
    /^ClusterIP 10.108.245.218 of Service cert-manager\/webhook in vcluster team-a is outside/,
  );
});

test.each([
  [
    "a tenant who waits for the create",
    service("vc/x", OUTSIDE, {}, tenantMarks({ waiting: true })),
    MISMATCHED,
    /\(free\), or ask the host cluster's administrator to turn on `allocation: routed`\.$/,
  ],
  [
    "the host's administrator, of a synced copy",
    service("vc/x", OUTSIDE, {}, tenantMarks()),
    MISMATCHED,
    /^Turn on `allocation: routed`, then have the tenant delete Service cert-manager\/webhook in vcluster team-a and/,
  ],
  [
    "the host's administrator, of a node's Service",
    service("vc/x", OUTSIDE, {}, NODE_MARKS),
    MISMATCHED,
    /^Turn on `allocation: routed`, then delete this Service, and vcluster makes it again\.$/,
  ],
  ["a tenant with a guard of their own", virtApi, [fakeNode], /^Ask the host cluster's administrator to turn on/],
])("a finding is worded for %s", (_, written, state, fix) => {
  const policy = policyWith({ allocation: "apiserver", routedServiceCIDRs: ranges("10.96.0.0/16") });
  expect(judged(written, state, { policy }).findings.find(({ rule }) => rule === RULE)).toMatchObject({
    message: expect.stringContaining("host cluster's apiserver"),
    fix: expect.stringMatching(fix),
  });
});

test("each family is held to its own range, and the fix keeps the other", () => {
  const state = [...ovn("10.96.0.0/16,fd00::/116"), kubeadm("10.96.0.0/16,fd00::/108")];
  const [finding, ...others] = judged(service("a/b", ["10.96.0.9", "fd00::f:1"]), state).findings;
  expect(others).toEqual([]);
  expect(finding.field).toEqual(["spec", "clusterIPs", 1]);
  expect(finding.fix).toMatch(/^Set spec.clusterIPs: \[10.96.0.9, fd00::\w+\] \(free\), or name no address/);
  expect(finding.lastingFix).toBe("Set svc_cidr to 10.96.0.0/16,fd00::/108 and restart the ovnkube pods.");
});

test("offers come from the low band, avoid what is kept or used, and end only when the range does", () => {
  const cluster = clusterOf(ovn("10.96.0.0/26"), kubeadm("10.96.0.0/24"));
  const offers = [];
  for (let offer = offerFor("a/s0", cluster); offer; offer = offerFor(`a/s${offers.length}`, cluster)) {
    put(cluster, service(`a/s${offers.length}`, offer));
    offers.push(Number(offer.split(".")[3]));
  }
  const free = Array.from({ length: 61 }, (_, index) => index + 2).filter((last) => last !== 10);
  expect(offers.toSorted((a, b) => a - b)).toEqual(free);
  expect(offers.slice(0, 5).every((last) => last <= 16)).toBe(true);
  expect(judged(service("a/last", "10.96.0.200"), cluster).findings[0].fix).toBe(
    "Set svc_cidr to 10.96.0.0/24 and restart the ovnkube pods.",
  );
});

test("an offer is allocatable as well as routed, and out of Neutron's pool", () => {
  const narrow = clusterOf(ovn("10.96.0.0/16"), serviceCIDR("kubernetes", "10.96.8.0/24"));
  const kuryr = clusterOf(RESOLVED_KURYR, kubeadm("10.2.128.0/17,fd00::/112"));
  expect(ranges("10.96.8.0/27").contains(parseAddress(offerFor("a/b", narrow)))).toBe(true);
  expect(offerFor("a/b", kuryr)).toBeUndefined();
});

test("one report never offers an address twice", () => {
  const stranded = Array.from({ length: 100 }, (_, index) => service(`a/s${index}`, `10.100.0.${index + 1}`));
  const findings = audited([...MISMATCHED, ...stranded]).findings.filter(({ rule }) => rule === RULE);
  expect(new Set(findings.map(offerIn)).size).toBe(100);
  expect(findings[0].fix).toMatch(
    /^Recreate the Service with spec.clusterIP: 10.96.0.\d+ \(free\). `reachguard fix` prints a plan for that, which keeps the objects that it owns.$/,
  );
});

test("a denial reads no list of Services, even as they change", () => {
  const many = Array.from({ length: 10_000 }, (_, index) =>
    service(`a/s${index}`, `10.96.${index >> 8}.${index & 255}`),
  );
  const cluster = clusterOf(MISMATCHED, many);
  const list = vi.spyOn(cluster, "list");
  for (let index = 0; index < 200; index++) put(cluster, service(`b/s${index}`, offerFor(`b/s${index}`, cluster)));
  expect(list.mock.calls.filter(([resource]) => resource === services)).toEqual([]);
  expect(cluster.list(services).filter(({ spec }) => cluster.find(services, spec.clusterIP).length !== 1)).toEqual([]);
});

test("a change of the CNI's range is followed at once", () => {
  const cluster = clusterOf(MISMATCHED);
  expect(actions(judged(virtApi, cluster))).toEqual([`deny ${RULE}`]);
  expect(actions(judged(virtApi, put(cluster, ovnConfig("10.96.0.0/12"))))).toEqual([]);
});
