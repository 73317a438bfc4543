import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Cluster, eventually, HOSTS, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { configuration, definitionOf, MISMATCHED, service, webhook } from "../manifests.ts";
import { callThrough, front, GOOD, hook, pod, running, SERVER, slice } from "./backends.ts";
import { type Guard, installGuard, MAIN, REACHABILITY, startGuard } from "./guard.ts";
import { QUIET, type Writer, writer } from "./writes.ts";

/** The first two bytes of addresses that stand in for pods, where the cluster has no nodes. */
const PODS = "10.250";

async function causes(cluster: Cluster) {
  const { stdout } = await cluster.run("node", [MAIN, "doctor", "--probe", "-o", "json"]);
  const found = JSON.parse(stdout).findings.filter(({ rule }) => rule.startsWith("webhook-"));
  return Object.fromEntries(found.map(({ object, cause, proof }) => [object.name, `${cause} ${proof}`]));
}

describeWith(["nodes"], "a guard that runs away from two apiservers", () => {
  let cluster: Cluster;
  let guard: Guard;
  let write: Writer;
  const becomes = (outcome: object, timeout: number) =>
    eventually(async () => expect(await write.dryRun(hook("candidate", "default/backend"))).toEqual(outcome), {
      timeout,
      interval: 250,
    });

  beforeAll(async () => {
    cluster = await startCluster({ nodes: true, apiservers: 2 });
    write = writer(cluster);
    await cluster.apply(pod("backend", { node: "w2" }));
    guard = await installGuard(cluster, { host: "w1", policy: { extends: "strict@1" } });
    await guard.launch();
    await running(cluster, "backend");
    await eventually(
      async () => (await write.dryRun(hook("candidate", "default/absent"))).said.includes("webhook-unverified"),
      { timeout: 60_000 },
    );
  });
  afterAll(() => cluster?.stop());

  test("a backend that only the apiservers cannot reach is refused, then degraded as one is fixed, and the canary is never refused", async () => {
    const [address] = await running(cluster, "backend");
    const [mendFirst] = await Promise.all(
      ["cp", "cp2"].map((host) => cluster.drop(host, "output", `ip daddr ${address} tcp dport 8443`)),
    );
    await cluster.apply([front("backend", "backend"), hook("witness", "default/backend", { failurePolicy: "Ignore" })]);
    await becomes({ admitted: false, said: expect.stringContaining("webhook-unreachable (port-filtered)") }, 40_000);
    const fromWorker = await cluster.run("node", ["-e", `net.connect(8443, "${address}", () => process.exit())`], {
      host: "w1",
      timeout: 10_000,
    });
    expect(fromWorker.code).toBe(0);

    await mendFirst();
    const degraded =
      /webhook-degraded \(port-filtered\): The apiserver on cp2 cannot call default\/backend:443, although another apiserver can/;
    await becomes({ admitted: true, said: expect.stringMatching(degraded) }, 120_000);
    await write.update(hook("witness", "default/backend"));
    expect(await callThrough(cluster, "witness", "cp")).toBeUndefined();
    await eventually(async () =>
      expect(await callThrough(cluster, "witness", "cp2")).toContain("failed calling webhook"),
    );
    expect((await guard.status()).survey.trouble).toBeUndefined();
    await guard.stop();
    await cluster.api("PATCH", `${REACHABILITY}/status`, { status: { verdicts: null } });
    // The gate is still shut, and must let doctor's canary through as well.
    expect((await write.dryRun(hook("candidate", "default/absent"))).admitted).toBe(false);
    expect(await causes(cluster)).toMatchObject({ witness: "port-filtered proven" });
  });
});

describeWith(["sealed"], "an apiserver that connects to endpoints, and has a proxy", () => {
  let cluster: Cluster;
  let guard: Guard;
  const bare = (name: string, spec: object = {}) => service(`default/${name}`, { selector: undefined, ...spec });

  beforeAll(async () => {
    const apiserverEnv = {
      HTTPS_PROXY: "http://user:hunter2@127.0.0.1:3128",
      NO_PROXY: `${HOSTS.cp.address},.default.svc,${PODS}.0.0/16`,
    };
    cluster = await startCluster({ apiserverFlags: ["--enable-aggregator-routing"], apiserverEnv });
    cluster.spawn("node", ["-e", SERVER], { host: "w1", env: GOOD.env });
    cluster.spawn("node", [
      "-e",
      'http.createServer().on("connect", (_, s) => s.end("HTTP/1.1 403 Forbidden\\r\\n\\r\\n")).listen(3128, "127.0.0.1")',
    ]);
    await cluster.apply(MISMATCHED);
  });
  afterAll(() => cluster?.stop());

  test("doctor judges by what that apiserver does, for conversions and APIServices too", async () => {
    const clientConfig = { service: { namespace: "default", name: "deaf" }, caBundle: GOOD.caBundle };
    const conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
    const proxied = {
      ...slice("proxied", [HOSTS.w1.address]),
      metadata: { ...slice("proxied", []).metadata, namespace: "kube-public" },
    };
    await cluster.apply([
      bare("unrouted", { clusterIP: "10.108.245.218" }),
      bare("headless", { clusterIP: "None" }),
      bare("deaf", { clusterIP: "10.96.7.7" }),
      bare("alias", { type: "ExternalName", externalName: "localhost" }),
      service("kube-public/proxied", { selector: undefined, clusterIP: "10.96.7.8" }),
      ...["unrouted", "headless"].map((name) => slice(name, [HOSTS.w1.address])),
      slice("deaf", [HOSTS.w1.address], 8445),
      proxied,
      ...["unrouted", "headless", "alias"].map((name) => hook(name)),
      hook("proxied", "kube-public/proxied"),
      definitionOf("example.com", "Widget", { conversion }),
    ]);
    const spec = {
      group: "metrics.example.com",
      version: "v1",
      groupPriorityMinimum: 1,
      versionPriority: 1,
      ...clientConfig,
    };
    await cluster.apply({
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: "v1.metrics.example.com" },
      spec,
    });
    onTestFinished(
      async () =>
        void (await cluster.api("DELETE", "/apis/apiregistration.k8s.io/v1/apiservices/v1.metrics.example.com")),
    );
    for (const name of ["unrouted", "headless"])
      await eventually(async () => expect(await callThrough(cluster, name)).toBeUndefined());
    for (const name of ["alias", "proxied"])
      expect(await callThrough(cluster, name)).toContain("failed calling webhook");

    expect(await causes(cluster)).toEqual({
      alias: "service-type proven",
      proxied: "proxy proven",
      "widgets.example.com": "connection-refused proven",
      "v1.metrics.example.com": "connection-refused proven",
    });

    // One that sorts before the canary hides it. Its own real call still shows its fault, but nothing is denied.
    const rules = [{ apiGroups: ["*"], apiVersions: ["*"], operations: ["CREATE"], resources: ["*"] }];
    const first = configuration("0-aaa", webhook("https://127.0.0.1:1", { rules }), "Mutating");
    await cluster.apply(first);
    const { stdout } = await cluster.run("node", [MAIN, "doctor", "--probe", "-o", "json"]);
    await writer(cluster).remove(first);
    const { findings } = JSON.parse(stdout);
    const on = (name) => findings.filter(({ object, cause }) => object.name === name && cause);
    expect(on("0-aaa")).toMatchObject([{ cause: "connection-refused", action: "warn", impact: "blocking" }]);
    expect([...on("proxied"), ...on("headless")].filter(({ action }) => action === "deny")).toEqual([]);
    expect(stdout).toContain("the webhook hook.example.com stands in the canary's way");

    await cluster.kubectl(["delete", "validatingwebhookconfiguration", "alias", "proxied", "headless"]);
    await cluster.kubectl(["delete", "crd", "widgets.example.com"]);
  });

  test("with 100 healthy backends it sees at most two canary requests a minute, and its series do not grow", async () => {
    const write = writer(cluster);
    for (let n = 0; n < 100; n++) {
      const name = `hook-${n}`;
      await Promise.all(
        [
          bare(name, { clusterIP: `10.96.8.${n + 1}` }),
          slice(name, [HOSTS.w1.address]),
          configuration(name, webhook(`default/${name}`, { caBundle: GOOD.caBundle })),
        ].map(write.create),
      );
    }
    guard = await startGuard(cluster);
    // The hundred, the unrouted one, and the guard's own webhook.
    await eventually(async () => expect(await guard.metric('reachguard_backends{state="reachable"}')).toBe(102), {
      timeout: 90_000,
      interval: 500,
    });
    // The canary got through, so the route does not count.
    await eventually(async () => expect(await write.dryRun(hook("candidate", "default/unrouted"))).toEqual(QUIET));

    const seen = async () => {
      const series = (await cluster.api("GET", "/metrics")).body
        .split("\n")
        .filter((line) => line.includes("canary.reachguard.dev"));
      const rejections = series.filter((line) => line.startsWith("apiserver_admission_webhook_rejection_count"));
      return {
        series: series.length,
        requests: rejections.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0),
      };
    };
    // The first round has a tail: a backend on which the first direct connection disagrees is asked about once more, and
    // again when its next direct probe agrees. So the quiet must last longer than from one direct probe to the next.
    const before = await eventually(
      async () => {
        const { requests } = await seen();
        await sleep(15_000);
        const later = await seen();
        return later.requests === requests && later;
      },
      { timeout: 90_000 },
    );
    await sleep(60_000);
    const after = await seen();
    expect(before.requests).toBeGreaterThan(200);
    expect(after.requests - before.requests).toBeOneOf([1, 2]);
    expect(after.series).toBe(before.series);
  });

  test("after 42 failing backends of 8 endpoints, a filtered one is still refused, and the limit shows until a restart", async () => {
    const write = writer(cluster);
    const patient = { timeout: 150_000, interval: 500 };
    guard ??= await startGuard(cluster);
    // Every such address now refuses connections, but for one port that is filtered.
    expect((await cluster.run("ip", ["route", "add", "local", `${PODS}.0.0/16`, "dev", "lo"])).code).toBe(0);
    await cluster.drop("cp", "input", "tcp dport 8446");
    const backend = (name: string, n: number, replicas: number, port: number) => [
      service(`default/${name}`, { clusterIP: `10.96.9.${n}` }),
      slice(
        name,
        Array.from({ length: replicas }, (_, index) => `${PODS}.${n}.${index + 1}`),
        port,
      ),
    ];
    const probedAddresses = async () =>
      (await cluster.api("GET", "/metrics")).body.match(/(?<=^rest_client_requests_total.*host=")10\.250\.[^"]*/gm);

    const passing = Array.from({ length: 42 }, (_, n) => backend(`passing-${n}`, n + 1, 8, 8445)).flat();
    await Promise.all(passing.map(write.create));
    await eventually(async () => {
      const probed = Object.keys((await guard.status()).verdicts).filter((key) => key.includes("passing-"));
      expect(probed).toHaveLength(42);
    }, patient);
    await Promise.all(passing.map(write.remove));

    await cluster.apply([
      hook("called", undefined, { failurePolicy: "Ignore" }),
      ...backend("called", 101, 4, 8446),
      ...backend("small", 102, 2, 8446),
      ...backend("large", 103, 4, 8446),
    ]);
    const refused = { admitted: false, said: expect.stringContaining("webhook-unreachable (port-filtered)") };
    await eventually(
      async () => {
        for (const name of ["called", "small", "large"])
          expect(await write.dryRun(hook("candidate", `default/${name}`)), name).toEqual(refused);
      },
      { ...patient, timeout: 90_000 },
    );
    // The apiserver had room for the first two. The guard connected to the endpoints of the third itself.
    const addresses = await probedAddresses();
    expect([101, 102, 103].map((n) => addresses.includes(`${PODS}.${n}.1:8446`))).toEqual([true, true, false]);
    expect(new Set(addresses).size).toBeLessThan(170);
    await eventually(async () => {
      expect(await guard.condition()).toMatchObject({ status: "True", reason: "ProbeLimit" });
      expect(guard.process.stdout).toContain("has reached its limit of probed addresses");
    }, patient);
    expect(await guard.metric("reachguard_probe_limit_reached")).toBe(1);

    await Promise.all(backend("large", 103, 4, 8446).map(write.remove));
    await eventually(async () => !(await guard.status()).verdicts["default/large:443"], patient);
    await cluster.restartApiserver();
    await eventually(async () => expect(await guard.metric("reachguard_probe_limit_reached")).toBe(0), patient);
    await cluster.apply(backend("afterwards", 104, 8, 8445));
    await eventually(async () => expect(await probedAddresses()).toContain(`${PODS}.104.8:8445`), patient);
  });
});
