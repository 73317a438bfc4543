import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Cluster, eventually, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { KEYSTONE, OPENSTACK_NEEDS, type OpenStack, PASSWORD, startOpenStack } from "../openstack/start.ts";
import { clusterConfiguration, kubeadm, kuryrConfig, SUBNET, service, serviceCIDR } from "../ranges/objects.ts";
import { type Guard, MAIN, startGuard } from "./guard.ts";
import { QUIET, type Writer, writer } from "./writes.ts";

describeWith(OPENSTACK_NEEDS, "Kuryr, with real Keystone and Neutron", () => {
  let cluster: Cluster;
  let openStack: OpenStack;
  let guard: Guard;
  let write: Writer;
  const configWith = (changes = {}) =>
    kuryrConfig({ url: KEYSTONE, password: PASSWORD, subnet: openStack.subnet, ...changes });
  const [inside, outside] = [service("default/inside", "10.2.4.4"), service("default/outside", "10.96.0.5")];

  // With two ServiceCIDRs a dry run consults only one, at random, and so is sometimes refused by the apiserver itself.
  const refusal = { admitted: false, said: expect.stringContaining("service-ip-unrouted") };
  const isRefused = () => eventually(async () => expect(await write.dryRun(outside)).toEqual(refusal));

  async function reachguard(args: string[], ...objects: object[]) {
    const input = objects.map((object) => JSON.stringify(object)).join("\n");
    const result = await cluster.run("node", [MAIN, ...args, "--policy", guard.policyFile], { input });
    expect(result.stdout + result.stderr).not.toContain("sesame");
    return result;
  }

  async function check(objects: object[], ...flags: string[]) {
    const { code, stdout } = await reachguard(["check", "-", "-o", "json", ...flags], ...objects);
    const { findings, unknown } = JSON.parse(stdout);
    return {
      code,
      found: findings.map(({ action, rule }) => `${action} ${rule}`),
      unknown: unknown.map(({ reason }) => reason),
    };
  }

  beforeAll(async () => {
    cluster = await startCluster();
    write = writer(cluster);
    // With this the apiserver can give out addresses on both sides of the subnet's edge.
    await cluster.apply([serviceCIDR("neutron", "10.2.0.0/17"), kubeadm("10.2.0.0/17")]);
    [openStack, guard] = await Promise.all([
      startOpenStack(cluster),
      startGuard(cluster, { policy: { network: { resolveKuryr: true } } }),
    ]);
    await cluster.apply(configWith());
  });
  afterAll(() => cluster?.stop());

  test("the guard holds ClusterIPs and kubeadm-config to the subnet", async () => {
    await isRefused();
    const { admitted, said } = await write.create(outside);
    expect(admitted).toBe(false);
    expect(said).toContain("ClusterIP 10.96.0.5 is outside 10.2.0.0/16, the range that Kuryr routes.");
    expect(said).toContain(openStack.subnet);
    await eventually(async () => expect(await write.create(inside)).toEqual(QUIET));
    expect(await write.create(service("default/offered", /spec.clusterIP: (\S+)/.exec(said)[1]))).toEqual(QUIET);
    expect(await write.update(kubeadm())).toMatchObject({
      admitted: false,
      said: expect.stringContaining("service-range-unrouted"),
    });
    expect(await write.dryUpdate(kubeadm("10.2.0.0/16"))).toMatchObject({
      admitted: true,
      said: expect.stringContaining("overlaps Neutron's allocation pool"),
    });
  });

  test("so does check, with no cluster", async () => {
    expect(await check([configWith(), inside, clusterConfiguration({ serviceSubnet: "10.2.0.0/17" })])).toEqual({
      code: 0,
      found: [],
      unknown: [],
    });
    expect(await check([configWith(), outside])).toMatchObject({ code: 1, found: ["deny service-ip-unrouted"] });
    expect(await check([configWith(), clusterConfiguration()])).toMatchObject({
      code: 1,
      found: ["deny service-range-unrouted"],
    });
  });

  test("a snapshot keeps the subnet, and not the password", async () => {
    const saved = join(cluster.dir, "snapshot.json");
    await writeFile(saved, (await reachguard(["snapshot"])).stdout);
    expect(await check([outside], "--state", saved)).toMatchObject({ code: 1, found: ["deny service-ip-unrouted"] });
  });

  test.each([
    ["a wrong password", { password: "shut#sesame" }, "Keystone refused the credentials in kuryr.conf"],
    ["a missing subnet", { subnet: SUBNET }, "Neutron has no such subnet"],
    [
      "a dead Keystone",
      { url: "http://127.0.0.1:5001/v3" },
      "Keystone at 127.0.0.1:5001 did not answer (ECONNREFUSED)",
    ],
  ])("%s is unknown, and denies nothing", async (_, changes, reason) => {
    expect(await check([configWith(changes), outside])).toEqual({
      code: 0,
      found: [],
      unknown: [expect.stringContaining(reason)],
    });
    await write.update(configWith());
    await isRefused();
    await write.update(configWith(changes));
    await eventually(async () => expect(await write.dryRun(outside)).toEqual(QUIET));
  });

  test("once Neutron is dead the guard answers from memory, and a new look-up is unknown", async () => {
    await write.update(configWith());
    await isRefused();
    openStack.neutron.kill("SIGKILL");
    await openStack.neutron.exited;
    await isRefused();
    expect(await check([configWith(), outside])).toEqual({
      code: 0,
      found: [],
      unknown: [expect.stringContaining("Neutron at 127.0.0.1:9696 did not answer")],
    });
    expect(guard.process.output + JSON.stringify(await guard.status())).not.toContain("sesame");
  });
});
