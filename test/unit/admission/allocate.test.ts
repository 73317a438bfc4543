import fc from "fast-check";
import { expect, test } from "vitest";
import { RoutedAllocation } from "../../../src/admission/allocate.ts";
import { services } from "../../../src/kube/services.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { calico, fakeNode, kubeadm, MISMATCHED, ovn, RESOLVED_KURYR, service } from "../../ranges/objects.ts";
import { clusterOf, policyWith, put, ranges, writeOf } from "../../ranges/world.ts";

const bare = (spec = {}) => service("a/b", undefined, spec);

/** With no chance in it, the first free address is chosen. */
const steady = (options = {}) => new RoutedAllocation({ random: () => 0, ...options });

async function chosen(written, state, how = {}, allocation = steady()) {
  const cluster = Array.isArray(state) ? clusterOf(state) : state;
  const { patch, warning } = await allocation.allocate(writeOf(written, how), cluster, how.policy ?? BASELINE, 50);
  return warning ?? patch.at(-1)?.value.toString();
}

test("sets only clusterIP, to an address above the low band", async () => {
  expect(await steady().allocate(writeOf(bare()), clusterOf(MISMATCHED), BASELINE, 50)).toEqual({
    patch: [{ op: "add", path: "/spec/clusterIP", value: "10.96.1.1" }],
  });
  expect(await chosen(bare(), MISMATCHED, {}, steady({ random: () => 1 - 2 ** -53 }))).toBe("10.96.255.254");
});

const BOTH = [...ovn("10.96.0.0/16,fd00::/112"), kubeadm("10.96.0.0/12,fd00::/108")];
const SECOND = [...ovn("10.96.0.0/16,fd00::/112"), kubeadm("10.96.0.0/16,fd00::/108")];
const dual = { ipFamilyPolicy: "PreferDualStack" };

test.each([
  ["the setting is off", bare(), MISMATCHED, { policy: policyWith({ allocation: "apiserver" }) }, undefined],
  ["the guard only warns", bare(), MISMATCHED, { policy: { ...BASELINE, mode: "warn" } }, undefined],
  ["the guard only audits", bare(), MISMATCHED, { policy: { ...BASELINE, mode: "audit" } }, undefined],
  [
    "it warns, under routed",
    bare(),
    MISMATCHED,
    { policy: { ...policyWith({ allocation: "routed" }), mode: "warn" } },
    "10.96.1.1",
  ],
  ["it names an address", service("a/b", "10.108.0.1"), MISMATCHED, {}, undefined],
  ["it names a round one on a dry run", service("a/b", "10.200.0.0"), MISMATCHED, { via: "dry-run" }, undefined],
  ["it is headless", service("a/b", "None"), MISMATCHED, {}, undefined],
  ["it is an ExternalName", bare({ type: "ExternalName" }), MISMATCHED, {}, undefined],
  ["it is a NodePort", bare({ type: "NodePort" }), MISMATCHED, {}, "10.96.1.1"],
  ["it was an ExternalName", bare(), MISMATCHED, { old: bare({ type: "ExternalName" }) }, "10.96.1.1"],
  ["it is replaced, and keeps its address", bare(), MISMATCHED, { old: service("a/b", "10.108.0.1") }, undefined],
  ["it is replaced, and stays headless", bare(), MISMATCHED, { old: service("a/b", "None") }, undefined],
  ["everything is routed", bare(), [...calico(), kubeadm()], {}, undefined],
  ["the ranges agree", bare(), [...ovn(), kubeadm("10.96.0.0/16")], {}, undefined],
  ["the allocator's range is unknown", bare(), ovn(), {}, undefined],
  ["the routed range is unknown", bare(), [kubeadm()], {}, undefined],
  [
    "the host chooses",
    bare(),
    [kubeadm(), fakeNode],
    { policy: policyWith({ allocation: "routed", routedServiceCIDRs: ranges("10.96.0.0/16") }) },
    undefined,
  ],
  ["the low band is not routed", bare(), [...ovn("10.100.0.0/16"), kubeadm()], {}, "10.100.0.2"],
  ["Neutron keeps a pool", bare(), [...RESOLVED_KURYR, kubeadm("10.0.0.0/14")], {}, "10.2.0.2"],
  ["it asks for IPv6", bare({ ipFamilies: ["IPv6"] }), BOTH, {}, "fd00::101"],
  ["it asks for IPv6, which the cluster lacks", bare({ ipFamilies: ["IPv6"] }), MISMATCHED, {}, undefined],
  ["it prefers both", bare(dual), BOTH, {}, "10.96.1.1,fd00::101"],
  ["it prefers both, and the cluster has one", bare(dual), MISMATCHED, {}, "10.96.1.1"],
  ["it wants IPv6 first", bare({ ...dual, ipFamilies: ["IPv6"] }), BOTH, {}, "fd00::101,10.96.1.1"],
  ["it names only its first", bare({ ...dual, clusterIP: "10.96.0.9" }), BOTH, {}, "10.96.0.9,fd00::101"],
  ["only the second family is at risk", bare(dual), SECOND, {}, "10.96.1.1,fd00::101"],
  ["it becomes dual stack", bare(dual), BOTH, { old: service("a/b", "10.96.0.9") }, "10.96.0.9,fd00::101"],
])("when %s", async (_, written, state, how, expected) => {
  expect(await chosen(written, state, how)).toBe(expected);
});

test("hands out every address once, the low band last, and then says that none is free", async () => {
  const cluster = clusterOf(ovn("10.96.0.0/27"), kubeadm("10.96.0.0/24"), service("a/c", "10.96.0.20"));
  const allocation = steady();
  const lasts = [];
  for (let n = 0; n < 27; n++)
    lasts.push(Number((await chosen(service(`a/s${n}`), cluster, {}, allocation)).split(".")[3]));
  expect(lasts).toEqual([
    17, 18, 19, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 14, 15, 16,
  ]);
  expect(await chosen(bare(), cluster, {}, allocation)).toBe(
    "kube-reachguard found no free IPv4 address in the routed range 10.96.0.0/27, so the apiserver chooses one.",
  );
});

test("a reservation lapses, a stored Service keeps its address, and a dry run reserves and claims nothing", async () => {
  const claimed = [];
  const claims = { heldByOthers: () => new Map(), claim: async (addresses) => claimed.push(...addresses) && [] };
  const [cluster, allocation] = [clusterOf(MISMATCHED), steady({ claims })];
  const next = (how) => chosen(bare(), cluster, how, allocation);
  expect([await next({ via: "dry-run" }), claimed]).toEqual(["10.96.1.1", []]);
  expect([await next({}), await next({ at: 1000 })]).toEqual(["10.96.1.1", "10.96.1.2"]);
  put(cluster, service("a/stored", "10.96.1.1"));
  expect([await next({ at: 2000 }), await next({ at: 60_000 })]).toEqual(["10.96.1.3", "10.96.1.2"]);
});

test("while Services cannot be read, the choice is left to the apiserver", async () => {
  const cluster = clusterOf(MISMATCHED, service("a/taken", "10.96.1.1"));
  cluster.markUnsynced(services, "forbidden");
  expect(await chosen(bare(), cluster)).toBe(
    "kube-reachguard cannot tell which address is free while services cannot be read, so the apiserver chooses one.",
  );
});

test("an address that another write is about to store is not handed out", async () => {
  const [cluster, allocation] = [clusterOf(MISMATCHED), steady()];
  allocation.reserve(writeOf(service("a/named", "10.96.1.1")), cluster);
  expect(await chosen(bare(), cluster, {}, allocation)).toBe("10.96.1.2");
});

test("a name that is still in the cache gets an address only if the apiserver no longer has it", async () => {
  const state = [MISMATCHED, service("a/b", "10.108.0.1")].flat();
  expect(await chosen(bare(), state, {}, steady({ exists: async () => true }))).toBeUndefined();
  expect(await chosen(bare(), state, {}, steady({ exists: async () => false }))).toBe("10.96.1.1");
});

test("an address that cannot be claimed in time is handed out only in a large range", async () => {
  const claims = { heldByOthers: () => new Map(), claim: () => new Promise(() => {}) };
  expect(await chosen(bare(), MISMATCHED, {}, steady({ claims }))).toBe("10.96.1.1");
  expect(await chosen(bare(), [...ovn("10.96.0.0/22"), kubeadm()], {}, steady({ claims }))).toBe(
    "kube-reachguard could not claim an address (the apiserver did not answer in time), so the apiserver chooses one.",
  );
});

test("three replicas hand out each free address once, however the load falls", async () => {
  const draws = fc.infiniteStream(fc.double({ min: 0, max: 1, maxExcluded: true, noNaN: true }));
  const burst = fc.array(fc.integer({ min: 0, max: 2 }), { minLength: 10, maxLength: 28 });
  await fc.assert(
    fc.asyncProperty(burst, draws, async (answering, numbers) => {
      const cluster = clusterOf(ovn("10.96.0.0/27"), kubeadm("10.96.0.0/23"));
      const holders = new Map();
      const replicas = [0, 1, 2].map((index) => {
        let others = new Map();
        const claim = async (addresses) => {
          await Promise.resolve();
          others = new Map([...holders].filter(([, holder]) => holder !== index));
          for (const address of addresses) holders.set(address, holders.get(address) ?? index);
          return addresses.filter((address) => others.has(address));
        };
        return new RoutedAllocation({
          random: () => numbers.next().value,
          claims: { claim, heldByOthers: () => others },
        });
      });
      const all = await Promise.all(
        answering.map((index, n) => chosen(service(`a/s${n}`), cluster, {}, replicas[index])),
      );
      expect(new Set(all.filter((address) => address.startsWith("10.96.0."))).size).toBe(answering.length);
    }),
    { seed: 14, numRuns: 60 },
  );
});
