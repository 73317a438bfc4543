import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import pMap from "p-map";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { type Cluster, eventually, freePort, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import {
  configuration,
  IP_POOLS,
  MISMATCHED,
  namespace,
  ovnConfig,
  service,
  VXLAN_POOL,
  webhook,
} from "../manifests.ts";
import { clientCertificate, writeKubeconfigs } from "./client-kubeconfigs.ts";
import { Guard, installGuard, NAMESPACE } from "./guard.ts";
import { type Writer, writer } from "./writes.ts";

const beside = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const A_MINUTE = { timeout: 60_000, interval: 250 };
const LEASE = `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases/kube-reachguard`;
const linesOf = (text: string) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** A replica that reaches the apiserver through a proxy of its own. */
async function proxiedReplica(cluster: Cluster, port: number, guardPort: number) {
  const proxy = cluster.spawn("node", [
    beside("client-proxy.cjs"),
    `${port}`,
    cluster.server,
    join(cluster.dir, "pki"),
  ]);
  await eventually(() => proxy.output.includes("listening"), A_MINUTE);
  const kubeconfig = await cluster.kubeconfigFor(NAMESPACE, "kube-reachguard", { server: `https://127.0.0.1:${port}` });
  // A test narrows svc_cidr again after widening it, which would be refused.
  const policy = { rules: { "service-range-unrouted": "warn" } };
  const guard = new Guard(cluster, [guardPort, await freePort()], { kubeconfig, policy });
  return {
    guard,
    order: (order: string, pattern = "") =>
      cluster.fetch(`http://127.0.0.1:${port + 1}/${order}?${encodeURIComponent(pattern)}`),
    requests: (since = 0) => linesOf(proxy.stdout).filter(({ at }) => at >= since),
    leads: async () => (await guard.metric("reachguard_leader")) === 1,
  };
}

describeWith(["sealed"], "as a client of the apiserver", () => {
  const folder = mkdtempSync(join(tmpdir(), "reachguard-client-"));
  const carol = clientCertificate();
  const unrouted = service("shop/unrouted", { clusterIP: "10.108.0.9" });
  let cluster: Cluster;
  let write: Writer;
  let [first, second] = [] as Awaited<ReturnType<typeof proxiedReplica>>[];

  beforeAll(async () => {
    writeFileSync(join(folder, "client-ca.crt"), carol.cert);
    cluster = await startCluster({ apiserverFlags: [`--client-ca-file=${join(folder, "client-ca.crt")}`] });
    write = writer(cluster);
    await cluster.apply([...MISMATCHED, namespace("shop")]);
    // Enough for a list of two pages.
    await pMap(Array(110).keys(), (n) => write.create(namespace(`team-${n}`)), { concurrency: 8 });
    const { port } = await installGuard(cluster);
    [first, second] = [
      await proxiedReplica(cluster, 7441, port),
      await proxiedReplica(cluster, 7451, await freePort()),
    ];
    await first.order("busy", "^/api/v1/namespaces\\?.*continue=");
    await first.guard.start();
  });
  afterAll(async () => {
    await cluster?.stop();
    rmSync(folder, { recursive: true });
  });

  const denial = () =>
    eventually(async () => expect((await write.dryRun(unrouted)).said).toMatch(/denied the request/), A_MINUTE);

  test("each kubeconfig makes us the same user as it makes kubectl", async () => {
    const { token } = parse(readFileSync(cluster.kubeconfig, "utf8")).users[0].user;
    const { server, ca } = cluster;
    const proxies = { proxy: "http://127.0.0.1:7442", socks: "socks5://127.0.0.1:7443" };
    const configs = writeKubeconfigs(folder, { server, ca, token, ...proxies, ...carol });
    const tsx = import.meta.resolve("tsx");
    const ours = await cluster.run("node", ["--import", tsx, beside("client-whoami.ts"), ...Object.values(configs)]);
    const runsOf = (plugin: string) => linesOf(readFileSync(join(folder, `${plugin}.log`), "utf8"));
    expect(ours.stderr).toBe("");
    expect([runsOf("relative").length, runsOf("expired").length]).toEqual([1, 2]);

    for (const [index, [name, path]] of Object.entries(configs).entries()) {
      const { stdout, stderr } = await cluster.kubectl(["--kubeconfig", path, "auth", "whoami", "-o", "json"]);
      expect(stdout, `${name}: ${stderr}`).toContain("username");
      expect.soft(linesOf(ours.stdout)[index], name).toEqual(JSON.parse(stdout).status);
    }
    const [toldByUs, toldByKubectl] = runsOf("info");
    expect(toldByUs).toEqual(toldByKubectl);
  });

  test("after a 429 a list waits as asked, and goes on from the page that it reached", () => {
    const pages = first
      .requests()
      .filter(({ url }) => url.startsWith("/api/v1/namespaces?") && !url.includes("watch="));
    expect(pages.map(({ url }) => url.includes("continue="))).toEqual([false, true, true]);
    expect(pages[2].at - pages[1].at).toBeGreaterThanOrEqual(2000);
  });

  test("a slow read holds back only the denial that waited for it, which warns, and steering goes on", async () => {
    await denial();
    const logStart = first.guard.process.stdout.length;
    await first.order("delay", "ovn-config");
    await sleep(1000);
    expect(await write.dryRun(unrouted)).toEqual({
      admitted: true,
      said: expect.stringMatching(
        /^service-ip-unrouted.*only a warning because the apiserver did not confirm it in time/,
      ),
    });
    const { body, warnings } = await cluster.api(
      "POST",
      "/api/v1/namespaces/shop/services?dryRun=All",
      service("shop/new"),
    );
    expect([body.spec.clusterIP, warnings]).toEqual([expect.stringMatching(/^10\.96\.[1-9]/), []]);
    await first.order("heal");
    await denial();
    expect(first.guard.process.stdout.slice(logStart)).not.toContain("facts are unknown");
  });

  test("one stalled watch causes no denial", async () => {
    await denial();
    await first.order("stall", "^(?=.*ovn-config).*watch=");
    await write.update(ovnConfig("10.96.0.0/12"));
    await sleep(1000);
    expect((await write.dryRun(unrouted)).admitted).toBe(true);
    await eventually(async () => (await first.guard.status()).routed === "10.96.0.0/12", A_MINUTE);
    await write.update(ovnConfig("10.96.0.0/16"));
    await denial();
  });

  test("a denial whose objects cannot be read again is not given", async () => {
    await first.order("cut", "ovn-config");
    await sleep(1000);
    expect((await write.dryRun(unrouted)).admitted).toBe(true);
    await eventually(
      async () => (await first.guard.metric('reachguard_feed_known{feed="configmaps/ovn-config"}')) === 0,
    );
    await first.order("heal");
    await denial();
  });

  test("a burst of denials shares its reads", async () => {
    const started = Date.now();
    const outcomes = await pMap(Array(200).keys(), () => write.dryRun(unrouted), { concurrency: 16 });
    expect(outcomes.filter(({ admitted }) => !admitted).length).toBeGreaterThan(100);
    const reads = first.requests(started).filter(({ url }) => url.includes("ovn-config"));
    expect(reads.length).toBeLessThan(25 + (2 * (Date.now() - started)) / 1000);
  });

  test("a leader that is frozen writes nothing when it wakes", async () => {
    await second.guard.launch();
    await eventually(() => second.guard.process.stdout.includes('"ready"'), A_MINUTE);
    expect(await first.leads()).toBe(true);
    first.guard.process.kill("SIGSTOP");
    await eventually(second.leads, A_MINUTE);
    const woken = Date.now();
    first.guard.process.kill("SIGCONT");
    await eventually(async () => !(await first.leads()), A_MINUTE);
    await sleep(2000);
    expect(first.requests(woken).filter(({ method, url }) => method !== "GET" && url !== LEASE)).toEqual([]);
  });

  test("a leader that is cut off has stopped before another takes over", async () => {
    await second.order("cut");
    await eventually(first.leads, A_MINUTE);
    const replaced = Date.now();
    expect(await second.leads()).toBe(false);
    await second.order("heal");
    await eventually(async () => (await second.guard.metric('reachguard_feed_known{feed="services"}')) === 1, A_MINUTE);
    expect(second.requests(replaced).filter(({ method }) => method !== "GET")).toEqual([]);
  });

  test("a leader goes on while a broken webhook blocks every renewal, and hardly lists or watches", async () => {
    const rules = [
      { apiGroups: ["coordination.k8s.io"], apiVersions: ["*"], operations: ["UPDATE"], resources: ["leases"] },
    ];
    const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": NAMESPACE } };
    const broken = configuration("broken", webhook("https://127.0.0.1:1/", { rules, namespaceSelector }));
    await cluster.apply(broken);
    await eventually(() => first.guard.process.stdout.includes("failed calling webhook"), A_MINUTE);
    const { renewTime } = (await cluster.api("GET", LEASE)).body.spec;
    const started = Date.now();
    // Each renewal of the status is good for a minute, so this one was written after the Lease had run out.
    const outlasts = async () => Date.parse((await first.guard.status()).validUntil) > Date.parse(renewTime) + 76_000;
    await eventually(outlasts, A_MINUTE);
    expect([await first.leads(), await second.leads()]).toEqual([true, false]);
    expect(first.requests(started).filter(({ url }) => /limit=|watch=|Selector=/.test(url)).length).toBeLessThan(7);
    await write.remove(broken);
  });

  test("a kind is watched as soon as its CRD is installed", async () => {
    const installed = Date.now();
    await cluster.apply(IP_POOLS);
    await eventually(() => cluster.apply(VXLAN_POOL));
    await eventually(() => first.requests(installed).some(({ url }) => /ippools\?.*watch=/.test(url)), A_MINUTE);
  });
});
