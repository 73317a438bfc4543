import { once } from "node:events";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "node:tls";
import { fileURLToPath } from "node:url";
import pMap from "p-map";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { type Child, type Cluster, eventually, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { configuration, MISMATCHED, namespace, ovnConfig, service, webhook } from "../manifests.ts";
import { compact, storeServices } from "./faults-etcd.ts";
import { Guard, installGuard, manifest, NAMESPACE, REACHABILITY } from "./guard.ts";
import { type Writer, writer } from "./writes.ts";

const RELAY = fileURLToPath(new URL("faults-relay.cjs", import.meta.url));
const RELAY_PORT = 7443;
const A_MINUTE = { timeout: 60_000, interval: 250 };
const OVN_CONFIG_KNOWN = 'reachguard_feed_known{feed="configmaps/ovn-config"}';
const SERVICES_KNOWN = 'reachguard_feed_known{feed="services"}';
/** Both the webhook's and the gate's denials name a rule. Nothing that a sick apiserver says does. */
const DENIAL = /service-ip-unrouted|webhook-un/;

describeWith(["sealed"], "under faults", () => {
  let cluster: Cluster;
  let relay: Child;
  let guard: Guard;
  let write: Writer;
  const unrouted = service("shop/unrouted", { clusterIP: "10.108.0.9" });
  const onOld = configuration("on-old", webhook("shop/old"));

  beforeAll(async () => {
    // With no cache before them, watches of ConfigMaps meet etcd's compaction.
    cluster = await startCluster({ apiserverFlags: ["--watch-cache-sizes=configmaps#0"] });
    write = writer(cluster);
    const standing = [
      service("shop/old", { clusterIP: "10.100.0.7" }),
      service("shop/healthy", { clusterIP: "10.96.7.1" }),
    ];
    await cluster.apply([...MISMATCHED, namespace("shop"), ...standing]);
    const { hostname, port } = new URL(cluster.server);
    relay = cluster.spawn("node", [RELAY, String(RELAY_PORT), hostname, port]);
    await eventually(() => relay.stdout.includes("listening"));
    const { port: tls, healthPort } = await installGuard(cluster);
    const server = `https://${hostname}:${RELAY_PORT}`;
    const kubeconfig = await cluster.kubeconfigFor(NAMESPACE, "kube-reachguard", { server });
    // No pod ever stands behind shop/healthy, so the grace must outlast these tests on a slow machine.
    // The tests narrow svc_cidr again after widening it, which would be refused.
    const policy = { probe: { startupGrace: "1h" }, rules: { "service-range-unrouted": "warn" } };
    guard = new Guard(cluster, [tls, healthPort], { kubeconfig, policy });
    await guard.start();
    await recovery();
  });
  afterAll(() => cluster?.stop());

  /** Both ways of denying work, every resource is read, and the condition and the metrics say so. */
  function recovery(reason = "SelfTestPassed") {
    return eventually(async () => {
      expect((await write.dryRun(unrouted)).said).toMatch(/denied the request: service-ip-unrouted/);
      expect((await write.dryRun(onOld)).said).toMatch(/denied request: .*webhook-unreachable/);
      expect(await guard.condition()).toMatchObject({ status: "True", reason });
      expect(await guard.metric("reachguard_enforcing")).toBe(1);
      expect(await (await guard.health("/metrics")).text()).not.toMatch(/^reachguard_feed_known.* 0$/m);
    }, A_MINUTE);
  }

  /** Good writes, made all through a test. */
  let good: { admitted: number; refused: string[]; going: boolean; ended?: Promise<void> };
  let logStart: number;
  const logged = () => guard.process.stdout.slice(logStart);

  async function writeWell(): Promise<void> {
    const routed = service("shop/routed", { clusterIP: "10.96.7.7" });
    const onHealthy = configuration("on-healthy", webhook("shop/healthy"));
    for (let round = 0; good.going && round < 2000; round++) {
      for (const step of [() => write.create(routed), () => write.dryRun(onHealthy), () => write.remove(routed)]) {
        const outcome = await step().catch(() => undefined);
        if (outcome?.admitted) good.admitted++;
        else if (outcome && DENIAL.test(outcome.said)) good.refused.push(outcome.said);
      }
      await sleep(200);
    }
  }

  beforeEach(() => {
    logStart = guard.process.stdout.length;
    good = { admitted: 0, refused: [], going: true };
    good.ended = writeWell();
  });
  afterEach(async () => {
    relay.kill("SIGHUP");
    good.going = false;
    await good.ended;
    expect(good.refused).toEqual([]);
    expect(good.admitted).toBeGreaterThan(0);
    expect(guard.process.running).toBe(true);
  });

  const route = async (range: string) => expect((await write.update(ovnConfig(range))).admitted).toBe(true);

  test("the apiserver restarts", async () => {
    await cluster.stopApiserver();
    await eventually(async () => {
      expect(await guard.metric(SERVICES_KNOWN)).toBe(0);
      expect(await guard.metric("reachguard_enforcing")).not.toBe(1);
    });
    expect((await guard.health("/healthz")).status).toBe(200);
    await cluster.startApiserver();
    await recovery();
  });

  test("every connection stalls in silence, and svc_cidr is widened meanwhile", async () => {
    relay.kill("SIGUSR2");
    await eventually(() => relay.stdout.includes("silent"));
    await route("10.96.0.0/12");
    // For up to a second, a read from before the stall may still confirm a denial.
    await sleep(1000);
    expect(await write.dryRun(unrouted)).toEqual({
      admitted: true,
      said: expect.stringContaining("the apiserver did not confirm it in time"),
    });
    for (const known of [OVN_CONFIG_KNOWN, SERVICES_KNOWN])
      await eventually(async () => (await guard.metric(known)) === 0);
    expect(await guard.metric("reachguard_enforcing")).not.toBe(1);
    await eventually(() => logged().includes("its watch stalled"), A_MINUTE);

    relay.kill("SIGHUP");
    await eventually(async () => (await guard.status()).routed === "10.96.0.0/12", A_MINUTE);
    await route("10.96.0.0/16");
    await recovery();
  });

  test("a resource version expires, and no denial lapses", async () => {
    await compact(cluster);
    // The watch is past the compaction, but has not told the guard so. It resumes from the last version that the guard saw.
    relay.kill("SIGWINCH");
    const admitted: boolean[] = [];
    await eventually(async () => {
      admitted.push((await write.dryRun(unrouted)).admitted);
      expect(logged()).toMatch(/"feed":"configmaps\/ovn-config","status":410/);
    }, A_MINUTE);
    await route("10.96.0.0/15");
    await eventually(async () => (await guard.status()).routed === "10.96.0.0/15");
    expect(logged()).not.toContain("facts are unknown");
    expect(admitted).not.toContain(true);
    await route("10.96.0.0/16");
    await recovery();
  });

  test("the right to read is taken away, then every right, and all are given back", async () => {
    const role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/kube-reachguard";
    const { rules } = (await cluster.api("GET", role)).body;
    await cluster.api("PATCH", role, { rules: rules.filter(({ verbs }) => !verbs.includes("watch")) });
    await eventually(async () => {
      // An open watch outlives its permission. It is the read before a denial that finds it gone.
      expect((await write.dryRun(unrouted)).admitted).toBe(true);
      expect(await guard.condition()).toMatchObject({
        status: "False",
        message: expect.stringMatching(/^reading services is forbidden/),
      });
      expect(await guard.metric(OVN_CONFIG_KNOWN)).toBe(0);
      expect((await write.dryRun(onOld)).admitted).toBe(true);
    });
    expect(await guard.metric("reachguard_enforcing")).toBe(0);

    await cluster.api("DELETE", role);
    await cluster.api("DELETE", `/apis/rbac.authorization.k8s.io/v1/namespaces/${NAMESPACE}/roles/kube-reachguard`);
    await eventually(async () => (await guard.metric("reachguard_leader")) === 0);
    expect(await guard.metric("reachguard_enforcing")).toBeUndefined();

    await cluster.apply(manifest("rbac"));
    await recovery();
  });

  test("the Reachability object is deleted", async () => {
    const { uid } = (await cluster.api("GET", REACHABILITY)).body.metadata;
    expect((await cluster.api("DELETE", REACHABILITY)).status).toBe(200);
    expect((await write.dryRun(unrouted)).admitted).toBe(false);
    await recovery();
    expect((await cluster.api("GET", REACHABILITY)).body.metadata.uid).not.toBe(uid);
  });

  test("slow and half-open clients hold up nobody, and are dropped", async () => {
    const head = "POST /validate HTTP/1.1\r\nhost: guard\r\n";
    const secure = async (socket: Socket) => {
      const client = connect({ socket, rejectUnauthorized: false });
      await once(client, "secureConnect");
      return client;
    };
    const manners: ((socket: Socket) => Promise<Socket>)[] = [
      async (socket) => socket,
      secure,
      async (socket) => drip(await secure(socket), `${head}x-slow: `),
      async (socket) => drip(await secure(socket), `${head}content-length: 5000\r\n\r\n`),
      async (socket) => (await secure(socket)).end(`${head}content-length: 5000\r\n\r\n{`),
    ];
    const descriptors = await guard.metric("process_open_fds");
    const clients: Socket[] = [];
    for (const behave of manners) {
      for (let n = 0; n < 40; n++)
        clients.push((await behave(await cluster.connect(guard.port))).on("error", () => {}).resume());
    }
    expect(await guard.metric("process_open_fds")).toBeGreaterThan(descriptors + 30);
    const admitted: boolean[] = [];
    await eventually(async () => {
      admitted.push((await write.dryRun(unrouted)).admitted);
      expect(clients.filter(({ destroyed }) => !destroyed)).toHaveLength(0);
    }, A_MINUTE);
    expect(admitted).not.toContain(true);
    expect(await guard.metric("process_open_fds")).toBeLessThan(descriptors + 30);
    await recovery();
  });

  // Each recovery has its minute. The long limit is for storing and creating the Services.
  test("9,000 unrouted Services appear at once, more are refused, and then all are routed", async () => {
    const many = (count: number, from: number) =>
      Array.from({ length: count }, (_, index) => index + from).map((n) =>
        service(`shop/s${n}`, { clusterIP: `10.101.${n >> 8}.${n & 255}`, ports: [{ port: n % 10 ? 80 : 443 }] }),
      );
    await storeServices(cluster, many(9000, 0), 1);
    await recovery("GateFull");
    await eventually(async () => {
      expect(await guard.metric('reachguard_findings{rule="service-ip-unrouted",action="deny"}')).toBe(9001);
      const { deny, warn = {}, verified = {}, omitted } = await guard.status();
      expect(Object.keys({ ...deny, ...warn, ...verified })).toHaveLength(1000);
      expect(omitted).toBeGreaterThan(8000);
      expect(await guard.metric("reachguard_gate_omitted")).toBe(omitted);
      // Those that look like webhook backends come first.
      expect((await write.dryRun(configuration("last", webhook("shop/s8990")))).admitted).toBe(false);
    }, A_MINUTE);
    await pMap(many(100, 9000), async (each) => expect((await write.create(each)).said).toMatch(DENIAL), {
      concurrency: 16,
    });

    await route("10.96.0.0/12");
    await eventually(async () => {
      expect((await guard.status()).deny ?? {}).toEqual({});
      expect(await guard.metric("reachguard_gate_omitted")).toBe(0);
      expect((await write.dryRun(onOld)).admitted).toBe(true);
    }, A_MINUTE);
  }, 480_000);
});

/** Sends the start of a request, and then a byte a second. */
function drip(socket: Socket, start: string): Socket {
  socket.write(start);
  const timer = setInterval(() => socket.write("x"), 1000);
  return socket.on("close", () => clearInterval(timer));
}
