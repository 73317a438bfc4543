// One report on two real clusters, and on contexts that are dead, forbidden or stuck in their login.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Cluster, eventually, freePort, startCluster } from "../cluster/index.ts";
import { MISMATCHED, namespace } from "../manifests.ts";
import { GOOD, hook, SERVER } from "./backends.ts";
import { type Relay, relayTo, writeContexts } from "./fleet-relay.ts";
import { MAIN } from "./guard.ts";

const CANARY = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/0-reachguard-doctor";
const BOTH = ["--context", "prod", "--context", "staging"];
const WARN_ONLY = "apiVersion: reachguard.dev/v1alpha1\nkind: GuardPolicy\nextends: baseline@1\nmode: warn\n";

describe("several clusters", () => {
  let clusters: Cluster[] = [];
  let relays: Relay[] = [];
  let kubeconfig: string;

  function start(...args: string[]) {
    const output = { stdout: "", stderr: "" };
    const child = execFile(process.execPath, [MAIN, ...args, "--kubeconfig", kubeconfig], (_, stdout, stderr) =>
      Object.assign(output, { stdout, stderr }),
    );
    return { child, ended: once(child, "close").then(([status]) => ({ status, ...output })) };
  }
  const reachguard = (...args: string[]) => start(...args).ended;
  const byContext = ({ stdout }) =>
    Object.fromEntries(JSON.parse(stdout).clusters.map((each) => [each.cluster.context, each]));
  const canaries = () => Promise.all(clusters.map(async (each) => (await each.api("GET", CANARY)).status));

  beforeAll(async () => {
    clusters = await Promise.all([startCluster(), startCluster()]);
    const [prod, staging] = clusters as [Cluster, Cluster];
    // Staging answers later, so it is still cleaning up when prod has finished.
    relays = await Promise.all([relayTo(prod), relayTo(staging, 100)]);
    const [toProd, toStaging] = relays.map(({ server }) => server) as [string, string];
    const policy = {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace: "kube-reachguard", name: "kube-reachguard-policy" },
      data: { "policy.yaml": WARN_ONLY },
    };
    const nobody = { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "default", name: "nobody" } };
    await Promise.all([
      prod.apply([...MISMATCHED, nobody, hook("orphan")]),
      staging.apply([...MISMATCHED, namespace("kube-reachguard"), policy]),
    ]);
    const stuck = { apiVersion: "client.authentication.k8s.io/v1", command: "sleep", args: ["100"] };
    kubeconfig = writeContexts(join(prod.dir, "contexts"), {
      stuck: { cluster: prod, server: toProd, user: { exec: stuck } },
      staging: { cluster: staging, server: toStaging },
      dead: { cluster: prod, server: `https://127.0.0.1:${await freePort()}` },
      forbidden: { cluster: prod, server: toProd, user: { token: await prod.tokenFor("default", "nobody") } },
      prod: { cluster: prod, server: toProd },
    });
  });

  afterAll(async () => {
    for (const relay of relays) relay.close();
    await Promise.all(clusters.map((each) => each.stop()));
  });

  test.concurrent("each is a row, worst first, judged by its own policy; one that was not read never passes", async () => {
    const result = await reachguard("doctor", "--all-contexts", "--timeout", "20", "-o", "json");
    const found = byContext(result);
    expect(Object.keys(found)).toEqual(["prod", "dead", "forbidden", "stuck", "staging"]);
    expect(Object.values(found).map(({ exitStatus }) => exitStatus)).toEqual([1, 2, 2, 2, 0]);
    expect(found.dead.error).toContain("ECONNREFUSED");
    expect(found.forbidden.error).toContain("RBAC permission");
    expect(found.stuck.error).toContain("did not finish within the time limit");
    const actionIn = ({ findings }) => findings.find(({ rule }) => rule === "service-range-unrouted").action;
    expect([found.prod, found.staging].map(actionIn)).toEqual(["deny", "warn"]);
    expect(result.stderr).toContain("staging: using the installed guard's policy");
    expect(result.status).toBe(1);
  });

  test.concurrent("a fault of both is shown once, and a way out names its context", async () => {
    const { stdout } = await reachguard("doctor", ...BOTH, "--context", "dead", "--policy", "baseline@1");
    expect(stdout).toMatch(/prod +✗ fail +✗ 1 of 1 +0 +\d{4}-\d\d-\d\d +✗ mismatched +· none\n/);
    expect(stdout).toMatch(/dead +\? not read\n/);
    expect(stdout.match(/service-range-unrouted\n.*/g)).toEqual(["service-range-unrouted\n  In prod and staging"]);
    expect(stdout).toContain("--context=prod");
  });

  test.concurrent("a dead cluster beside one that passes exits 2", async () => {
    expect((await reachguard("doctor", "--context", "staging", "--context", "dead")).status).toBe(2);
  });

  test.concurrent("what-if upgrade has a row for each too", async () => {
    const { stdout, status } = await reachguard("what-if", "upgrade", "--context", "staging", "--context", "forbidden");
    expect(stdout).toMatch(/forbidden +\? cannot tell\n +staging +✓ no request would fail\n/);
    expect(status).toBe(2);
  });

  test("--probe calls the webhooks of each", async () => {
    for (const cluster of clusters) {
      const port = await freePort();
      cluster.spawn("node", ["-e", SERVER], { env: { ...GOOD.env, SERVE: `tls:${port}` } });
      await eventually(async () => (await cluster.connect(port)).destroy());
      await cluster.apply(hook("local", `https://127.0.0.1:${port}`, { name: "local.example.com" }));
    }
    const found = byContext(await reachguard("doctor", ...BOTH, "--probe", "-o", "json"));
    const stateIn = ({ health }) => health.find(({ name }) => name === "local.example.com").state;
    expect([found.prod, found.staging].map(stateIn)).toEqual(["up", "up"]);
    expect(await canaries()).toEqual([404, 404]);
  });

  test("neither Ctrl-C nor the time limit leaves a canary in any cluster", async () => {
    for (const cluster of clusters) {
      const port = await freePort();
      cluster.spawn("node", ["-e", SERVER], { env: { SERVE: `stall:${port}` } });
      await eventually(async () => (await cluster.connect(port)).destroy());
      await cluster.apply(
        hook("local", `https://127.0.0.1:${port}`, { name: "local.example.com", timeoutSeconds: 30 }),
      );
    }
    const whileProbing = async (...flags: string[]) => {
      const run = start("doctor", ...BOTH, "--probe", "-o", "json", ...flags);
      await eventually(async () => expect(await canaries()).toEqual([200, 200]), { timeout: 40_000 });
      return run;
    };
    const interrupted = await whileProbing();
    interrupted.child.kill("SIGINT");
    expect(await interrupted.ended).toMatchObject({ status: 130, stdout: "" });
    expect(await canaries()).toEqual([404, 404]);

    const late = await (await whileProbing("--timeout", "10")).ended;
    expect(byContext(late).staging.error).toBe("not finished within 10 s; --timeout allows more");
    expect(await canaries()).toEqual([404, 404]);
  });
});
