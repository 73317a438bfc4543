import pMap from "p-map";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type Cluster, eventually, freePort, startCluster } from "../cluster/index.ts";
import { collectionOf, MISMATCHED, namespace, ovnConfig, service } from "../manifests.ts";
import { Guard, MAIN, manifest, NAMESPACE, REACHABILITY, startGuard } from "./guard.ts";
import { QUIET, type Writer, writer } from "./writes.ts";

const ADMISSION = "/apis/admissionregistration.k8s.io/v1";
const VALIDATING = `${ADMISSION}/validatingwebhookconfigurations`;
const MUTATING = `${ADMISSION}/mutatingwebhookconfigurations`;
const ROUTED = /^10\.96\./;
const WARNED = { admitted: true, said: expect.stringContaining("service-ip-unrouted") };
const REFUSED = { admitted: false, said: expect.stringContaining("service-ip-unrouted") };

let cluster: Cluster;
let write: Writer;
/** The first is the leader. */
let replicas: Guard[];

const range = (length) => Array.from({ length }, (_, index) => index);

/** A Service whose writes go to that replica. */
function on(replica, key, spec = {}, labels = {}) {
  const object = service(key, { ports: [{ port: 80 }], ...spec });
  return { ...object, metadata: { ...object.metadata, labels: { replica: String(replica), ...labels } } };
}

const post = (object, query = "") => cluster.api("POST", `${collectionOf(object)}${query}`, object);
const dryAddress = async (replica) => (await post(on(replica, "default/dry"), "?dryRun=All")).body.spec?.clusterIP;
const reachguard = (args, object?) => cluster.run("node", [MAIN, ...args], { input: JSON.stringify(object) });

async function addressesIn(name) {
  const { items } = (await cluster.api("GET", `/api/v1/namespaces/${name}/services`)).body;
  return items.map(({ spec }) => spec.clusterIP);
}

async function startReplica(port) {
  const replica = new Guard(cluster, [port, await freePort()], {});
  await replica.launch();
  await eventually(async () => (await replica.health("/readyz")).status === 200, { timeout: 90_000 });
  return replica;
}

async function setPolicy(policy) {
  const reloads = (replica) => replica.process.stdout.split("policy reloaded").length;
  const before = replicas.map(reloads);
  for (const replica of replicas) replica.writePolicy(policy);
  await eventually(() => replicas.every((replica, index) => reloads(replica) > before[index]));
}

async function ownConfiguration(collection) {
  const { items } = (await cluster.api("GET", collection)).body;
  return items.find(({ metadata }) => metadata.name.endsWith("kube-reachguard"));
}

/** In place of a load balancer: one entry for each replica, chosen by a label, so that a test says who answers. */
async function routeByLabel(collection, extra = []) {
  const { metadata, webhooks } = await ownConfiguration(collection);
  const [entry] = webhooks;
  const entries = [...replicas.map(({ port }, index) => [String(index), port, 20]), ...extra].map(
    ([label, port, timeoutSeconds]) => ({
      ...entry,
      name: `replica-${label}.reachguard.dev`,
      objectSelector: { matchLabels: { replica: label } },
      timeoutSeconds,
      clientConfig: { ...entry.clientConfig, url: entry.clientConfig.url.replace(/:\d+/, `:${port}`) },
    }),
  );
  expect((await cluster.api("PATCH", `${collection}/${metadata.name}`, { webhooks: entries })).status).toBe(200);
}

async function spawnServer(script, ...args) {
  const server = cluster.spawn("node", ["-e", script, ...args.map(String)]);
  await eventually(() => server.stdout.includes("listening"));
}

beforeAll(async () => {
  cluster = await startCluster({});
  write = writer(cluster);
  await cluster.apply([...MISMATCHED, ...["forced", "burst", "again", "quota"].map(namespace)]);
  const leader = await startGuard(cluster);
  replicas = [leader, ...(await Promise.all([await freePort(), await freePort()].map(startReplica)))];
  const silent = await freePort();
  await spawnServer(`net.createServer().listen(process.argv[1], "127.0.0.1", () => console.log("listening"))`, silent);
  await routeByLabel(MUTATING, [["timeout", silent, 1]]);
  await routeByLabel(VALIDATING, [["timeout", leader.port, 20]]);
  await eventually(
    async () => !(await write.dryRun(on("timeout", "default/dry", { clusterIP: "10.108.0.1" }))).admitted,
  );
});
afterAll(() => cluster?.stop());

describe("with the default policy, where a /16 of a /12 is routed", () => {
  test("every replica gives a routed address, and refuses a named unrouted one", async () => {
    for (const replica of range(3)) {
      const { status, body, warnings } = await post(on(replica, `default/plain-${replica}`));
      expect([status, body.spec?.clusterIP, warnings]).toEqual([201, expect.stringMatching(ROUTED), []]);
      expect(await write.dryRun(on(replica, "default/dry"))).toEqual(QUIET);
      expect(await write.create(on(replica, "default/named", { clusterIP: "10.108.0.1" }))).toEqual(REFUSED);
    }
  });

  test("when /mutate times out, the Service is admitted, with a warning if it is unrouted", async () => {
    const replies = await Promise.all(range(8).map((n) => post(on("timeout", `default/late-${n}`))));
    expect(replies.map(({ status }) => status)).toEqual(Array(8).fill(201));
    const unrouted = replies.filter(({ body }) => !ROUTED.test(body.spec.clusterIP));
    expect(unrouted.length).toBeGreaterThan(0);
    for (const { warnings } of unrouted) expect(warnings).toEqual([expect.stringContaining("service-ip-unrouted")]);
  });

  test("while it is paused or only warns, nothing is changed", async () => {
    const pause = (value) =>
      cluster.api("PATCH", REACHABILITY, { metadata: { annotations: { "reachguard.dev/paused": value } } });
    const expectUnchanged = () =>
      eventually(async () => {
        const { body, warnings } = await post(on(1, "default/dry"), "?dryRun=All");
        expect(body.spec.clusterIP).toBe("10.96.0.0");
        expect(warnings).toEqual([expect.stringContaining("15 of 16 such Services will get an unrouted one")]);
      });
    await pause("true");
    onTestFinished(() => pause(null));
    await expectUnchanged();
    await pause(null);
    await eventually(async () => (await dryAddress(1)) !== "10.96.0.0");
    await setPolicy({ mode: "warn" });
    onTestFinished(() => setPolicy({}));
    await expectUnchanged();
  });

  test("check --live and doctor follow the installed policy, unless one is named", async () => {
    const install = (text) =>
      cluster.api("PATCH", `/api/v1/namespaces/${NAMESPACE}/configmaps/kube-reachguard-policy`, {
        data: { "policy.yaml": text },
      });
    const said = async (...flags) => {
      const runs = [
        reachguard(["check", "-", "--live", ...flags], on(0, "default/new")),
        reachguard(["doctor", ...flags]),
      ];
      return (await Promise.all(runs)).map(({ stdout, stderr }) => stdout + stderr).join("");
    };
    await cluster.apply(manifest("policy"));
    const byDefault = await said();
    expect(byDefault).toContain("would refuse no new Service");
    expect(byDefault).not.toContain("such Services");
    await install("allocation: apiserver");
    expect(await said()).toMatch(/15 of 16 such Services will be refused.*would refuse 15 of 16/s);
    expect(await said("--policy=baseline@1")).not.toMatch(/such Services|would refuse 15/);
    await install(`extends: ${replicas[0].policyFile}`);
    expect(await said()).toMatch(/using baseline@1, since ConfigMap \S+ cannot be read: it has no key/);
  });
});

describe("kubectl replace --force", () => {
  test.each([
    ["routed", 201],
    ["apiserver", 202],
    ["auto", 203],
  ])("loses no Service under allocation: %s", async (allocation, block) => {
    await setPolicy({ allocation });
    const key = (n) => `forced/${allocation}-${n}`;
    // Half are unrouted to begin with. They have no label, so the guard does not see them made.
    const address = (n) => `10.${96 + (n % 2)}.${block}.${n + 1}`;
    await cluster.apply(range(20).map((n) => service(key(n), { clusterIP: address(n), ports: [{ port: 80 }] })));
    // Each create goes to another replica than the delete before it.
    for (const round of [0, 1]) {
      const items = range(20).map((n) => on((n + round) % 3, key(n)));
      const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
      const { code, stdout, stderr } = await cluster.kubectl(["replace", "--force", "-f", "-"], { input });
      expect([code, stdout.match(/ replaced$/gm)?.length], stderr).toEqual([0, 20]);
      if (allocation !== "apiserver") expect(stderr).toBe("");
    }
  });

  test("the name may come back with any address, also on a replica that started after the deletion", async () => {
    const gone = on(2, "forced/gone", { clusterIP: "10.96.9.9" });
    const back = on(2, "forced/gone", { clusterIP: "10.108.9.9" });
    await write.create(gone);
    await replicas[2].stop();
    await write.remove(gone);
    await eventually(async () => (await replicas[0].status()).deleted["forced/gone"]);
    replicas[2] = await startReplica(replicas[2].port);
    const stranger = on(2, "forced/stranger", { clusterIP: "10.108.9.9" });
    const check = async (object) => (await reachguard(["check", "-", "--live"], object)).code;
    expect([await check(back), await check(stranger)]).toEqual([0, 1]);
    expect(await write.create(stranger)).toEqual(REFUSED);
    expect(await write.create(back)).toEqual(WARNED);
  });
});

describe("no create fails because of steering", () => {
  let prefix: string;

  /** Each test has an empty /24 of its own. */
  async function route(next) {
    prefix = next;
    await write.update(ovnConfig(`${prefix}0/24`));
    for (const replica of range(3))
      await eventually(
        async () => !(await write.dryRun(on(replica, "default/dry", { clusterIP: "10.96.77.7" }))).admitted,
      );
    await eventually(async () => (await dryAddress(0)).startsWith(prefix));
  }

  async function expectSteered(object) {
    const { status, body, warnings } = await post(object);
    expect([status, body.message ?? body.spec.clusterIP, warnings], warnings.join()).toEqual([
      201,
      expect.stringContaining(prefix),
      [],
    ]);
  }

  beforeAll(() => setPolicy({ allocation: "routed" }));

  test("beside a mutating webhook that sets an address, or makes the Service headless or an ExternalName", async () => {
    const secret = await cluster.api("GET", `/api/v1/namespaces/${NAMESPACE}/secrets/kube-reachguard-self-signed`);
    const port = await freePort();
    const script = `
      const [port, cert, key] = process.argv.slice(1);
      https.createServer({ cert: atob(cert), key: atob(key) }, async (request, response) => {
        const { request: { uid, object }, ...head } = await require("node:stream/consumers").json(request);
        const patch = Object.entries(JSON.parse(object.metadata.annotations.set))
          .map(([field, value]) => ({ op: "add", path: "/spec/" + field, value }));
        const answer = { uid, allowed: true, patchType: "JSONPatch", patch: btoa(JSON.stringify(patch)) };
        response.setHeader("content-type", "application/json").end(JSON.stringify({ ...head, response: answer }));
      }).listen(port, "127.0.0.1", () => console.log("listening"));`;
    await spawnServer(script, port, secret.body.data["tls.crt"], secret.body.data["tls.key"]);
    const [entry] = (await ownConfiguration(MUTATING)).webhooks;
    const other = {
      ...entry,
      name: "other.example.com",
      objectSelector: { matchLabels: { other: "true" } },
      clientConfig: { ...entry.clientConfig, url: `https://127.0.0.1:${port}/` },
    };
    await cluster.api("POST", MUTATING, { metadata: { name: "zone-injector" }, webhooks: [other] });
    const changes = [
      { clusterIP: "10.96.8.8" },
      { clusterIP: "None" },
      { type: "ExternalName", externalName: "example.com" },
    ];
    for (const change of changes) {
      const object = on(0, "default/shared", {}, { other: "true" });
      Object.assign(object.metadata, { annotations: { set: JSON.stringify(change) } });
      await eventually(async () => expect((await post(object, "?dryRun=All")).body).toMatchObject({ spec: change }), {
        timeout: 10_000,
      });
    }
  });

  test("on a follower, in a /24 that is all low band", async () => {
    await route("10.96.0.");
    for (const n of range(5)) await expectSteered(on(1, `default/follower-${n}`));
  });

  test("with three replicas and 200 creates at once in a /24, under uneven load", async () => {
    await route("10.100.1.");
    await Promise.all(range(200).map((n) => expectSteered(on([0, 1, 1, 2, 2, 1][n % 6], `burst/s${n}`))));
    expect(new Set(await addressesIn("burst")).size).toBe(200);
  });

  test("when the Lease of the claims is missing, as under Argo CD", async () => {
    await route("10.100.5.");
    await cluster.api(
      "DELETE",
      `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases/kube-reachguard-addresses`,
    );
    await Promise.all(range(3).map((replica) => expectSteered(on(replica, `default/no-lease-${replica}`))));
  });

  test("after 260 creates that end in 409", async () => {
    await route("10.100.2.");
    const existing = (n, spec) => on(0, `again/s${n % 52}`, spec);
    await pMap(range(52), (n) => post(existing(n, { clusterIP: "None" })), { concurrency: 8 });
    const statuses = await pMap(range(260), async (n) => (await post(existing(n))).status, { concurrency: 8 });
    expect(new Set(statuses)).toEqual(new Set([409]));
    for (const replica of range(3)) await expectSteered(on(replica, `again/new-${replica}`));
  });

  test("after 260 tries at one invalid Service", async () => {
    await route("10.100.3.");
    const invalid = on(0, "quota/invalid", { ports: [{ port: 0 }] });
    await pMap(range(260), async () => expect((await post(invalid)).status).toBe(422), { concurrency: 8 });
    for (const replica of range(3)) await expectSteered(on(replica, `quota/new-${replica}`));
  });

  test("when no address is free, also for a server-side apply with an empty clusterIP", async () => {
    await write.update(ovnConfig("10.100.4.0/30"));
    await eventually(async () => (await dryAddress(0)) === "10.100.4.2");
    await write.create(on(0, "default/last"));
    const warned = { admitted: true, said: expect.stringMatching(/found no free IPv4 address.*service-ip-unrouted/s) };
    expect(await write.create(on(0, "default/one-more"))).toEqual(warned);
    await cluster.apply(on(0, "default/applied", { clusterIP: "" }), ["--server-side"]);
  });
});

test("where the ranges agree, or the routed range is unknown, the apiserver chooses", async () => {
  await setPolicy({});
  const expectPlaceholder = () => eventually(async () => expect(await dryAddress(0)).toBe("10.96.0.0"));
  await write.update(ovnConfig("10.96.0.0/16"));
  await eventually(async () => expect(await dryAddress(0)).toMatch(/^10\.96\.[1-9]/));
  await write.update(ovnConfig("10.96.0.0/12"));
  await expectPlaceholder();
  await write.update(ovnConfig("10.96.0.0/16"));
  await eventually(async () => expect(await dryAddress(0)).toMatch(/^10\.96\.[1-9]/));
  await write.remove(ovnConfig(""));
  await expectPlaceholder();
});
