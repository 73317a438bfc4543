// Each test stages an outage, runs the command that `why` prints exactly as printed, and sees writes pass.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { edited, failOpen } from "../../src/repair/bypass-edits.ts";
import { BYPASS_MANAGER } from "../../src/repair/bypass-owners.ts";
import { type Cluster, condaProgram, eventually, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { collectionOf, configuration, definitionOf, MISMATCHED } from "../manifests.ts";
import { callThrough, GOOD, hook, SERVER } from "./backends.ts";
import { backend, certificateFor } from "./bypass-outages.ts";
import { startRelay } from "./fix-setup.ts";
import { MAIN, startGuard } from "./guard.ts";

const PATIENT = { timeout: 90_000, interval: 500 };

describeWith(["nodes", "conda", "program:script"], "the commands that why prints", () => {
  let cluster: Cluster;
  const reachguard = (...args: string[]) => cluster.run("node", [MAIN, ...args]);
  const stored = async (object) => (await cluster.api("GET", `${collectionOf(object)}/${object.metadata.name}`)).body;
  const valuesOf = async (object) =>
    (await stored(object)).webhooks.map((each) => `${each.failurePolicy} ${each.timeoutSeconds}`);
  const fails = (name: string) =>
    eventually(async () => expect(await callThrough(cluster, name)).toBeDefined(), PATIENT);
  const passes = (name: string) =>
    eventually(async () => expect(await callThrough(cluster, name)).toBeUndefined(), PATIENT);
  const rulesOn = async (name: string) =>
    JSON.parse((await reachguard("doctor", "-o", "json")).stdout)
      .findings.filter(({ object }) => object.name === name)
      .map(({ rule }) => rule);

  /** The whole line that `why` prints for copying. */
  async function printed(name: string, wanted: RegExp, says = /./): Promise<string> {
    const find = async () => {
      const { stdout } = await reachguard("why", name, "--context=test");
      const line = stdout.match(/^ {4}(kubectl|reachguard) .*/gm)?.find((each) => wanted.test(each));
      if (!line) throw new Error(`no command matches ${wanted}:\n${stdout}`);
      expect(stdout).toMatch(says);
      return line;
    };
    const line = await eventually(find, { ...PATIENT, interval: 2000 });
    expect(line).toContain(" --context=test ");
    return line;
  }

  /** Runs it on a terminal, and answers yes. */
  async function paste(line: string): Promise<string> {
    const args = ["-qec", `cd ${cluster.dir} && stty cols 1000 && ${line}`, "/dev/null"];
    const { code, stdout } = await cluster.run("script", args, { input: "y\n", env: { NO_COLOR: "1", TERM: "dumb" } });
    expect(code, stdout).toBe(0);
    return stdout;
  }

  beforeAll(async () => {
    cluster = await startCluster({ nodes: true, routedCIDR: "10.96.0.0/16" });
    mkdirSync(join(cluster.dir, "bin"), { recursive: true });
    writeFileSync(join(cluster.dir, "bin/reachguard"), `#!/bin/sh\nexec node ${MAIN} "$@"\n`, { mode: 0o755 });
    cluster.spawn("node", ["-e", SERVER], { env: { ...GOOD.env, SERVE: "tls:9443,tls:9444,tls:9445,tls:9446" } });
    await cluster.apply(MISMATCHED);
  });
  afterAll(() => cluster?.stop());

  test.concurrent("no replicas: kubectl scale", async () => {
    const { base, deployment, webhook } = backend("scaled", { replicas: 0 });
    await cluster.apply([...base, deployment, webhook()]);
    await paste(await printed("scaled", / scale /));
    await passes("scaled");
  });

  test.concurrent("a crashing rollout: rollout undo", async () => {
    const { base, deployment, webhook } = backend("crashing");
    await cluster.apply([...base, deployment, webhook()]);
    await eventually(async () => (await stored(deployment)).status.replicas === 1);
    await cluster.kubectl(["set", "env", "-n", "crashing", "deployment/hook", "SERVE=nonsense"]);
    await paste(await printed("crashing", / rollout undo /));
    await passes("crashing");
  });

  test.concurrent("an expired certificate: its Secret and Certificate, and once it is renewed, rollout restart", async () => {
    const { base, deployment, webhook } = backend("expired", { serves: certificateFor("expired", [-9, -1]) });
    await cluster.apply([...base, deployment, webhook()]);
    await eventually(async () => expect(await callThrough(cluster, "expired")).toContain("x509"), PATIENT);
    expect((await reachguard("why", "expired")).stdout).toMatch(
      /Secret expired\/serving.*Certificate expired\/hook-cert/,
    );

    const renewed = backend("expired");
    await cluster.apply([renewed.secret, renewed.webhook()]);
    await paste(
      await printed("expired", / rollout restart /, /started before its Secret expired\/serving was renewed/),
    );
    await passes("expired");
  });

  test.concurrent("a deadlock: bypass --own-namespace ends it, and leaves other writes checked", async () => {
    const { base, deployment, webhook } = backend("deadlock");
    const resources = ["pods", "configmaps", "clusterroles"];
    const blocker = webhook({ rules: [{ apiGroups: ["*"], apiVersions: ["v1"], operations: ["CREATE"], resources }] });
    await cluster.apply([...base, blocker]);
    await fails("deadlock");
    await cluster.apply(deployment);
    const line = await printed("deadlock", /--own-namespace/, /^✗ .*deadlock, as webhook deadlock\.example\.com/);
    expect(await paste(line)).toContain("Writes pass");
    await passes("deadlock");
    expect(await valuesOf(blocker)).toEqual(["Fail 3"]);
    const role = { metadata: { name: "unscoped", labels: { hook: "deadlock" } } };
    const created = await cluster.api("POST", "/apis/rbac.authorization.k8s.io/v1/clusterroles?dryRun=All", role);
    expect(created.status, created.body.message).toBe(201);
    expect(await rulesOn("deadlock")).toEqual(["webhook-bypassed"]);
    await reachguard("bypass", "deadlock", "--undo", "--yes");
    expect(await rulesOn("deadlock")).toEqual(["webhook-deadlock"]);
  });

  test.concurrent("a lost node: deleting its pod", async () => {
    const ghost = { apiVersion: "v1", kind: "Node", metadata: { name: "ghost", labels: { ghost: "yes" } } };
    const setReady = (status: string) =>
      cluster.api("PATCH", "/api/v1/nodes/ghost/status", {
        status: {
          conditions: [{ type: "Ready", status, lastHeartbeatTime: new Date().toISOString() }],
          capacity: { pods: "1", cpu: "64", memory: "64Gi" },
        },
      });
    await cluster.apply(ghost);
    await setReady("True");
    await eventually(async () => !(await stored(ghost)).spec.taints);
    const preference = { matchExpressions: [{ key: "ghost", operator: "Exists" }] };
    const nodeAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] };
    const { base, deployment, webhook } = backend("lost", { pod: { nodeName: undefined, affinity: { nodeAffinity } } });
    await cluster.apply([...base, deployment, webhook()]);
    const onGhost = "/api/v1/pods?fieldSelector=spec.nodeName=ghost";
    await eventually(async () => (await cluster.api("GET", onGhost)).body.items.length > 0);
    await setReady("False");
    await paste(await printed("lost", / delete pod /, /^✗ .*node ghost is lost/));
    await passes("lost");
  });

  test.concurrent("an unrouted address: reachguard fix", async () => {
    const { base, deployment, webhook } = backend("unrouted", { clusterIP: "10.108.0.9" });
    await cluster.apply([...base, deployment, webhook({ timeoutSeconds: 1 })]);
    await paste(await printed("unrouted", / fix /));
    await passes("unrouted");
  });

  test.concurrent("a leftover configuration is saved and deleted", async () => {
    await cluster.apply(hook("leftover", "gone/hook", { name: "leftover.example.com" }));
    await fails("leftover");
    await paste(await printed("leftover", / delete /));
    await passes("leftover");
    const saved = readFileSync(join(cluster.dir, "saved-validatingwebhookconfiguration-leftover.json"), "utf8");
    expect(JSON.parse(saved).webhooks[0].name).toBe("leftover.example.com");
  });

  test.concurrent("one bypass covers a hanging backend's entries in both kinds, and its undo keeps later changes", async () => {
    const entry = (name: string, url: string, fields = {}) =>
      hook("hanging", url, { name: `${name}.example.com`, timeoutSeconds: 2, ...fields }).webhooks[0];
    const HANGS = "https://127.0.0.1:9446/hang";
    const entries = [entry("works", "https://127.0.0.1:9444"), entry("first", HANGS), entry("second", HANGS)];
    const validating = configuration("hanging", entries);
    const mutating = configuration("hanging", entry("open", HANGS, { failurePolicy: "Ignore" }), "Mutating");
    await cluster.apply([validating, mutating]);
    await fails("hanging");
    const line = await printed("first.example.com", / bypass /);

    expect(await cluster.run("sh", ["-c", line])).toMatchObject({ code: 2, stderr: expect.stringContaining("--yes") });
    expect(await valuesOf(validating)).toEqual(["Fail 2", "Fail 2", "Fail 2"]);
    const output = await paste(line);
    expect(output).toMatch(/passes unchecked.*\[y\/N\].*Writes pass/s);
    expect(await callThrough(cluster, "hanging")).toBeUndefined();
    expect([await valuesOf(validating), await valuesOf(mutating)]).toEqual([
      ["Fail 2", "Ignore 1", "Ignore 1"],
      ["Ignore 1"],
    ]);
    expect(await rulesOn("hanging")).toContain("webhook-bypassed");

    const later = JSON.stringify([{ op: "replace", path: "/webhooks/2/timeoutSeconds", value: 7 }]);
    await cluster.kubectl(["patch", "validatingwebhookconfiguration", "hanging", "--type=json", "-p", later]);
    await paste(/^ {4}reachguard .*--undo/m.exec(output)[0]);
    expect([await valuesOf(validating), await valuesOf(mutating)]).toEqual([
      ["Fail 2", "Fail 2", "Fail 7"],
      ["Ignore 2"],
    ]);
    expect(JSON.stringify(await stored(validating))).not.toContain("bypass");
  });

  test.concurrent("a file, or a name of several backends, leads to the one that fails", async () => {
    const entry = (name: string, url: string) => hook("filed", url, { name: `${name}.example.com` }).webhooks[0];
    const entries = [entry("sound", "https://127.0.0.1:9443"), entry("dead", "https://127.0.0.1:9450")];
    const both = configuration("filed", entries);
    await cluster.apply(both);
    await fails("filed");
    const file = join(cluster.dir, "filed.json");
    const metadata = { name: "widget", labels: { hook: "filed" } };
    writeFileSync(file, JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata }));
    for (const target of [["-f", file], ["filed"]]) {
      const { code, stdout, stderr } = await reachguard("bypass", ...target, "--yes");
      expect(code, stdout + stderr).toBe(0);
      expect(await valuesOf(both)).toEqual(["Fail 3", "Ignore 1"]);
      await passes("filed");
      await reachguard("bypass", "filed", "--undo", "--yes");
      expect(await valuesOf(both)).toEqual(["Fail 3", "Fail 3"]);
      await fails("filed");
    }
  });

  test.concurrent("a fail-open webhook that hangs no longer outlasts the write of a Lease", async () => {
    const rules = [
      { apiGroups: ["coordination.k8s.io"], apiVersions: ["v1"], operations: ["*"], resources: ["leases"] },
    ];
    const fields = { name: "leases.example.com", rules, failurePolicy: "Ignore", timeoutSeconds: 30 };
    await cluster.apply(hook("leases", "https://127.0.0.1:9445/hang", fields));
    const path = "/apis/coordination.k8s.io/v1/namespaces/default/leases?dryRun=All&timeout=5s";
    const write = async () =>
      (await cluster.api("POST", path, { metadata: { name: "held", labels: { hook: "leases" } } })).status;
    await eventually(async () => expect(await write()).toBe(504));
    const { code, stdout } = await reachguard("bypass", "leases.example.com", "--yes");
    expect(code, stdout).toBe(0);
    expect(await write()).toBe(201);
  });

  test.concurrent("it says when an operator puts Fail back", async () => {
    const managed = hook("managed", "https://127.0.0.1:9447", { name: "managed.example.com" });
    const path = `${collectionOf(managed)}/managed?fieldManager=an-operator&force=true`;
    const reconcile = () => cluster.api("PATCH", path, managed, { contentType: "application/apply-patch+yaml" });
    await reconcile();
    const operator = setInterval(reconcile, 300);
    const result = await reachguard("bypass", "managed", "--yes").finally(() => clearInterval(operator));
    expect(result).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("an-operator has put the old values back"),
    });
  });

  test.concurrent("a Helm release can be upgraded after a bypass, and after its undo", async () => {
    const program = await condaProgram("kubernetes-helm=4", "helm");
    const chart = join(cluster.dir, "chart");
    mkdirSync(join(chart, "templates"), { recursive: true });
    writeFileSync(join(chart, "Chart.yaml"), "apiVersion: v2\nname: released\nversion: 1.0.0\n");
    const released = (fields: object) =>
      hook("released", "https://127.0.0.1:9448", {
        name: "released.example.com",
        timeoutSeconds: undefined,
        ...fields,
      });
    const upgrade = async (fields = {}) => {
      writeFileSync(join(chart, "templates/webhook.yaml"), JSON.stringify(released(fields)));
      const { code, stderr } = await cluster.run(program, ["upgrade", "--install", "released", chart]);
      expect(code, stderr).toBe(0);
      return valuesOf(released({}));
    };
    const run = async (...flags: string[]) => {
      const { code, stdout } = await reachguard("bypass", "released", "--yes", ...flags);
      expect(code, stdout).toBe(0);
      return valuesOf(released({}));
    };
    await upgrade();
    expect([await run(), await upgrade(), await run("--undo")]).toEqual([["Ignore 1"], ["Fail 10"], ["Fail 10"]]);
    expect(JSON.stringify(await stored(released({})))).not.toContain("bypass");
    await run();
    expect([await run("--undo"), await upgrade({ timeoutSeconds: 5 })]).toEqual([["Fail 10"], ["Fail 5"]]);

    // As a run leaves it that is killed between its two writes.
    const halfDone = edited(await stored(released({})), ["released.example.com"], failOpen("2027-01-05T09:30:00Z"));
    await cluster.api("PUT", `${collectionOf(released({}))}/released?fieldManager=${BYPASS_MANAGER}`, halfDone);
    await run();
    await upgrade({ failurePolicy: "Ignore", timeoutSeconds: 5 });
    expect(await run("--undo")).toEqual(["Ignore 5"]);
  });

  test.concurrent("a conversion has no bypass, but its objects are counted and saved", async () => {
    const crates = definitionOf("example.com", "Crate");
    await cluster.apply(crates);
    const create = (name: string) =>
      cluster.api("POST", "/apis/example.com/v1/crates", {
        apiVersion: "example.com/v1",
        kind: "Crate",
        metadata: { name },
      });
    for (const name of ["a", "b"]) await eventually(async () => (await create(name)).status === 201);
    const versions = [...crates.spec.versions, { ...crates.spec.versions[0], name: "v2", storage: false }];
    const webhook = { conversionReviewVersions: ["v1"], clientConfig: { url: "https://127.0.0.1:9449" } };
    await cluster.apply({
      ...crates,
      spec: { ...crates.spec, versions, conversion: { strategy: "Webhook", webhook } },
    });
    const { code, stdout } = await cluster.run("sh", ["-c", await printed("crates.example.com", / bypass /)]);
    expect({ code, stdout }).toEqual({ code: 1, stdout: expect.stringContaining("2 objects") });
    await paste(/^ {4}kubectl .*/m.exec(stdout)[0]);
    expect(JSON.parse(readFileSync(join(cluster.dir, "saved-crates.example.com.json"), "utf8")).items).toHaveLength(2);
  });

  test("killed after any write, a bypass or its undo loses nothing: an undo puts all back", async () => {
    const validating = hook("killed", "https://127.0.0.1:9451", { name: "killed.example.com" });
    const both = [validating, configuration("killed", validating.webhooks, "Mutating")];
    await cluster.apply(both, ["--server-side"]);
    const state = async () =>
      (await Promise.all(both.map(stored))).map(({ metadata, webhooks }) => [metadata.annotations, webhooks]);
    const original = await state();
    const throughRelay = await startRelay(cluster, "bypass");
    const isKilled = async (write, ...flags) => (await throughRelay(write, "killed", "--yes", ...flags)).code === 9;

    let write = 1;
    for (let killed = true; killed; write++) {
      killed = await isKilled(write);
      expect(await state()).not.toEqual(original);
      if (await isKilled(write, "--undo")) await reachguard("bypass", "killed", "--undo", "--yes");
      expect(await state(), `after write ${write}`).toEqual(original);
    }
    expect(write).toBeGreaterThan(4);
    // It would conflict with a field that the bypass still owned.
    const changed = both.map((each) => ({ ...each, webhooks: [{ ...each.webhooks[0], timeoutSeconds: 5 }] }));
    await cluster.apply(changed, ["--server-side"]);
  });

  test("a leftover APIService is saved and deleted", async () => {
    const target = { namespace: "gone", name: "api" };
    const spec = {
      group: "gone.example.com",
      version: "v1",
      groupPriorityMinimum: 1,
      versionPriority: 1,
      service: target,
    };
    const metadata = { name: "v1.gone.example.com" };
    await cluster.apply({ apiVersion: "apiregistration.k8s.io/v1", kind: "APIService", metadata, spec });
    const discovery = async () => (await cluster.api("GET", "/apis/gone.example.com/v1")).status;
    await eventually(async () => (await discovery()) === 503);
    await paste(await printed(metadata.name, / delete /));
    await eventually(async () => (await discovery()) === 404);
    expect(readFileSync(join(cluster.dir, `saved-apiservice-${metadata.name}.json`), "utf8")).toContain('"gone"');
  });

  test("the gate refuses an undo while the backend is dead, and admits it once it works", async () => {
    const { base, deployment, webhook } = backend("gated", { clusterIP: "10.108.0.10" });
    await cluster.apply([...base, deployment, webhook({ timeoutSeconds: 2 })]);
    expect((await reachguard("bypass", "gated", "--yes")).code).toBe(0);
    const guard = await startGuard(cluster);
    await eventually(async () => expect((await guard.status()).deny).toHaveProperty(["gated/hook:443"]));
    const undo = () => reachguard("bypass", "gated", "--undo", "--yes");
    expect(await undo()).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/refuses to put Fail back.*10\.108\.0\.10/),
    });
    expect(await valuesOf(webhook())).toEqual(["Ignore 1"]);

    await eventually(async () => (await stored(deployment)).status.readyReplicas === 1, PATIENT);
    expect((await reachguard("fix", "--apply", "--yes", "--backup", join(cluster.dir, "gated.json"))).code).toBe(0);
    expect(await undo()).toMatchObject({ code: 0 });
    expect(await valuesOf(webhook())).toEqual(["Fail 2"]);
    await passes("gated");
  });
});
