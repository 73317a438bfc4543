import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Cluster, eventually, freePort, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { collectionOf, configuration, definitionOf, MISMATCHED, service, webhook } from "../manifests.ts";
import {
  contentOf,
  createManual,
  expectManualIsWhole,
  ROUTED,
  referenceTo,
  refuseCreates,
  startRelay,
  unrouted,
  withMetadata,
} from "./fix-setup.ts";
import { MAIN } from "./guard.ts";

const SERVICES = "/api/v1/namespaces/default/services";
const PASSWORD = "correct-horse-battery";
const metadata = { namespace: "default", name: "owned" };
const OWNED = [
  { apiVersion: "v1", kind: "Secret", metadata, stringData: { password: PASSWORD } },
  { apiVersion: "v1", kind: "ConfigMap", metadata },
  {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata,
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  },
  { apiVersion: "example.com/v1", kind: "Widget", metadata },
];
const onNodePort = (name, host, nodePort) =>
  unrouted(name, host, { type: "NodePort", ports: [{ port: 80, nodePort }] });

describeWith(["sealed", "conda"], "fix loses nothing, with the garbage collector running", () => {
  let cluster: Cluster;
  const fix = (...args) => cluster.run("node", [MAIN, "fix", ...args]);
  const get = async (name) => (await cluster.api("GET", `${SERVICES}/${name}`)).body;
  const addressOf = async (name) => (await get(name)).spec?.clusterIP;
  const uidOf = async (name) => (await get(name)).metadata.uid;

  function newBackup(name = `${randomUUID()}.json`) {
    const file = join(cluster.dir, name);
    return { file, apply: ["--apply", "--yes", "--backup", file], undo: ["--undo", file, "--yes"] };
  }

  /** Returns once the garbage collector has deleted an object whose owner went after all that went before. */
  async function collectGarbage() {
    const ownerReferences = [{ apiVersion: "v1", kind: "Service", name: "gone", uid: randomUUID() }];
    const path = "/api/v1/namespaces/default/configmaps";
    const { body } = await cluster.api("POST", path, { metadata: { generateName: "garbage-", ownerReferences } });
    await eventually(async () => (await cluster.api("GET", `${path}/${body.metadata.name}`)).status === 404, {
      timeout: 90_000,
    });
  }

  /** Returns a check that the Service still owns these very objects. */
  async function createOwner(owner, objects = OWNED) {
    await cluster.apply(owner);
    const references = async () => [{ ...(await referenceTo(cluster, owner.metadata.name)), controller: true }];
    const ownerReferences = await references();
    await cluster.apply(objects.map((object) => withMetadata(object, { ownerReferences })));
    const read = () =>
      Promise.all(objects.map(async (each) => (await cluster.api("GET", `${collectionOf(each)}/owned`)).body.metadata));
    const before = await read();
    return async () => {
      await collectGarbage();
      const wanted = await references();
      expect((await read()).map((each) => [each.uid, each.deletionTimestamp, each.ownerReferences])).toEqual(
        before.map(({ uid }) => [uid, undefined, wanted]),
      );
    };
  }

  async function shareNodePort(name, nodePort) {
    const ports = [
      { name: "tcp", port: 53, protocol: "TCP", nodePort },
      { name: "udp", port: 5353, protocol: "UDP", nodePort },
    ];
    expect((await cluster.api("PATCH", `${SERVICES}/${name}`, { spec: { ports } })).status).toBe(200);
  }

  const forbid = async (name) =>
    onTestFinished(
      await refuseCreates(
        cluster,
        `!(object.metadata.name in ['canary', '${name}'])`,
        "services",
        service("default/canary"),
      ),
    );

  /** Registers a fail-open webhook that never answers. `stall` prints "called" for each call. */
  async function holdUp(rule, expression, timeoutSeconds) {
    const port = await freePort();
    const listen = `require("net").createServer(() => console.log("called")).listen(${port}, "127.0.0.1", () => console.log("up"))`;
    const stall = cluster.spawn("node", ["-e", listen]);
    await eventually(() => stall.stdout.includes("up"));
    const matchConditions = [{ name: "held", expression }];
    const fields = {
      rules: [{ apiVersions: ["v1"], ...rule }],
      matchConditions,
      failurePolicy: "Ignore",
      timeoutSeconds,
    };
    const stalling = configuration("stall", webhook(`https://127.0.0.1:${port}/`, fields));
    await cluster.apply(stalling);
    return { stall, unregister: async () => void (await cluster.api("DELETE", `${collectionOf(stalling)}/stall`)) };
  }

  /** Runs `fix`, and kills the apiserver while a webhook holds up the create, which has allocated by then. */
  async function killApiserverInCreate(args) {
    const creates = { apiGroups: [""], operations: ["CREATE"], resources: ["services"] };
    const { stall, unregister } = await holdUp(creates, "!request.dryRun", 30);
    const run = cluster.spawn("node", [MAIN, "fix", ...args]);
    onTestFinished(() => run.kill("SIGKILL"));
    await eventually(() => stall.stdout.includes("called"));
    await cluster.stopApiserver();
    stall.kill();
    await cluster.startApiserver();
    await unregister();
    return run;
  }

  beforeAll(async () => {
    cluster = await startCluster({ controllers: true, serviceCIDR: "10.96.0.0/12,fd00:10:96::/112" });
    await cluster.apply([...MISMATCHED, definitionOf("example.com", "Widget", { scope: "Namespaced" })]);
    await cluster.kubectl(["wait", "--for=condition=Established", "crd/widgets.example.com"]);
  });
  afterEach(async () => {
    await cluster.kubectl(["delete", "service,secret,pvc,widget", "--field-selector=metadata.name!=kubernetes"]);
    await cluster.api("DELETE", "/api/v1/namespaces/default/configmaps/owned");
  });
  afterAll(() => cluster?.stop());

  test("what a Service owns is kept and handed over, also by --undo, and no Secret is copied", async () => {
    const expectOwned = await createOwner(unrouted("owner", 1));
    const ownerReferences = [await referenceTo(cluster, "owner")];
    await cluster.apply(
      ["a-child", "z-child"].map((name, i) => withMetadata(unrouted(name, 2 + i), { ownerReferences })),
    );
    const { file, apply, undo } = newBackup();

    for (const [args, address] of [
      [apply, ROUTED],
      [undo, /^10\.108\./],
    ] as const) {
      const { code, stdout, stderr } = await fix(...args);
      await expectOwned();
      expect(code, stdout + stderr).toBe(0);
      for (const name of ["a-child", "z-child"]) {
        expect((await get(name)).metadata.ownerReferences).toEqual([await referenceTo(cluster, "owner")]);
      }
      for (const name of ["owner", "a-child", "z-child"]) expect(await addressOf(name)).toMatch(address);
      expect(stdout + stderr + readFileSync(file)).not.toContain(PASSWORD);
    }
  });

  test("a Service that could not be created again is left and named, also by --undo, and the others move", async () => {
    await cluster.apply([
      unrouted("a-banned", 1),
      onNodePort("dns", 2, 30053),
      onNodePort("later", 3, 30054),
      unrouted("z", 4),
    ]);
    await shareNodePort("dns", 30053);
    await forbid("a-banned");
    const before = [await uidOf("a-banned"), await uidOf("dns")];
    const { apply, undo } = newBackup();

    const run = await fix(...apply);
    expect([await uidOf("a-banned"), await uidOf("dns")]).toEqual(before);
    expect([await addressOf("later"), await addressOf("z")]).toEqual([
      expect.stringMatching(ROUTED),
      expect.stringMatching(ROUTED),
    ]);
    expect(run).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/default\/dns.*share the node port 30053.*a-banned: It is left.*not there/s),
    });

    await shareNodePort("later", 30054);
    await cluster.apply(unrouted("squatter", 4));
    const moved = [await uidOf("later"), await uidOf("z")];
    const { stdout } = await fix(...undo);
    expect([await uidOf("later"), await uidOf("z")]).toEqual(moved);
    expect(stdout).toContain("share the node port 30054");
    expect(stdout).toContain("default/squatter now has the address 10.108.0.4");
  });

  test("a Service whose node port a policy forbids only in a create is put back with it", async () => {
    await cluster.apply(onNodePort("old", 1, 30001));
    const expression = "!object.spec.ports.exists(p, has(p.nodePort) && p.nodePort in [30001, 30002])";
    onTestFinished(await refuseCreates(cluster, expression, "services", onNodePort("canary", 2, 30002)));
    const before = await get("old");

    expect((await fix(...newBackup().apply)).stdout).toContain("It was put back as it was");
    expect(contentOf(await get("old"))).toEqual(contentOf(before));
  });

  test("a Service is left if you may not list all that it could own", async () => {
    const expectOwned = await createOwner(unrouted("owner", 1));
    await cluster.kubectl(["create", "serviceaccount", "limited"]);
    const resources =
      "services,endpoints,namespaces,configmaps,endpointslices,validatingwebhookconfigurations,mutatingwebhookconfigurations";
    await cluster.kubectl(["create", "clusterrole", "limited", "--verb=*", `--resource=${resources}`]);
    await cluster.kubectl([
      "create",
      "clusterrolebinding",
      "limited",
      "--clusterrole=limited",
      "--serviceaccount=default:limited",
    ]);
    const policy = join(cluster.dir, "policy.yaml");
    writeFileSync(policy, "network: {routedServiceCIDRs: [10.96.0.0/16]}");

    const kubeconfig = await cluster.kubeconfigFor("default", "limited");
    const run = await fix(...newBackup().apply, "--policy", policy, "--kubeconfig", kubeconfig);
    await expectOwned();
    expect(run).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/owner: It is left.*could not be listed.*forbidden/),
    });
  });

  test("a rerun does not create a Service that was deleted on purpose, whether or not the run had finished", async () => {
    await cluster.apply([unrouted("a", 1), unrouted("b", 2), unrouted("c", 3), unrouted("d", 4)]);
    const { apply, undo } = newBackup();
    // The fourth write deletes b.
    expect(await (await startRelay(cluster))(4, ...apply)).toMatchObject({ code: 9 });
    await cluster.kubectl(["delete", "service", "a", "c"]);
    const addresses = () => Promise.all(["a", "b", "c"].map(addressOf));

    expect(await fix(...apply)).toMatchObject({ code: 0 });
    expect(await addresses()).toEqual([undefined, expect.stringMatching(ROUTED), undefined]);
    await cluster.kubectl(["delete", "service", "b"]);
    expect(await fix(...apply)).toMatchObject({ code: 0, stdout: expect.stringContaining("only good for") });
    expect(await addresses()).toEqual([undefined, undefined, undefined]);

    expect(await fix(...undo)).toMatchObject({ code: 0 });
    await cluster.kubectl(["delete", "service", "b"]);
    expect(await fix(...undo)).toMatchObject({ code: 0 });
    expect(await fix(...apply)).toMatchObject({ code: 2, stderr: expect.stringContaining("name a new file") });
    expect(await addresses()).toEqual(["10.108.0.1", undefined, "10.108.0.3"]);
  });

  test("a backup of release 0.2 creates nothing in a rerun, and restores all in an undo", async () => {
    const backup = JSON.parse(readFileSync("test/fixtures/formats/backup-v1alpha1.json", "utf8"));
    const { file, apply, undo } = newBackup();
    const { body } = await cluster.api("GET", "/api/v1/namespaces/kube-system");
    writeFileSync(file, JSON.stringify({ ...backup, cluster: body.metadata.uid }));

    expect(await fix(...apply)).toMatchObject({ code: 0, stdout: expect.stringContaining("use --undo") });
    expect(await addressOf("manual")).toBeUndefined();
    const ignored = webhook("default/gone", { name: "check.example.com", failurePolicy: "Ignore", timeoutSeconds: 1 });
    await cluster.apply(configuration("leftover", ignored));
    expect(await fix(...undo)).toMatchObject({ code: 0 });
    const path = `${collectionOf(configuration("leftover", []))}/leftover`;
    expect((await cluster.api("GET", path)).body.webhooks).toMatchObject([
      { failurePolicy: "Fail", timeoutSeconds: 1 },
    ]);
    await cluster.api("DELETE", path);
    for (const { service: saved } of backup.services) {
      const found = await get(saved.metadata.name);
      expect([contentOf(found), found.spec.clusterIP]).toEqual([contentOf(saved), saved.spec.clusterIP]);
    }
    await expectManualIsWhole(cluster);
  });

  test("a second Ctrl-C after the delete says what is missing, and prints the command that restores it", async () => {
    const expectOwned = await createOwner(unrouted("owner", 1));
    const { file, apply } = newBackup("it's $here.json");

    const { code, stdout } = await (await startRelay(cluster))("interrupt", ...apply);
    expect([code, await addressOf("owner")]).toEqual([1, undefined]);
    expect(stdout).toMatch(/Service default\/owner may be MISSING.*secrets\/owned/);
    expect(readFileSync(file, "utf8")).not.toContain(PASSWORD);
    // The relay has ended, so its kubeconfig is left out.
    const [, args] = /To restore it.*\n {2}reachguard (.*) --kubeconfig/.exec(stdout) ?? [];
    expect(await cluster.run("sh", ["-c", `node ${MAIN} ${args}`])).toMatchObject({ code: 0 });
    await expectOwned();
  });

  test("killed after any write, it loses nothing: a second run finishes, and --undo goes back", async () => {
    const fixThroughRelay = await startRelay(cluster);
    const expectOwned = await createOwner(onNodePort("owner", 1, 30080));
    await cluster.apply([unrouted("banned", 2), onNodePort("dns", 3, 30053)]);
    await Promise.all([shareNodePort("dns", 30053), forbid("banned"), createManual(cluster)]);
    const [moving, staying] = [
      ["owner", "manual"],
      ["banned", "dns"],
    ];
    const state = async () => [
      (await Promise.all(moving.map(get))).map(contentOf),
      await Promise.all(staying.map(uidOf)),
    ];
    const original = await state();
    const finish = async (args, address, write) => {
      const { stdout, stderr } = await fix(...args);
      const context = `after write ${write}: ${stdout}${stderr}`;
      for (const name of moving) expect(await addressOf(name), context).toMatch(address);
      expect(await state(), context).toEqual(original);
      await Promise.all([expectOwned(), expectManualIsWhole(cluster)]);
    };
    const isKilled = async (write, args) => {
      const { code } = await fixThroughRelay(write, ...args);
      await collectGarbage();
      return code === 9;
    };

    let write = 1;
    for (let killed = true; killed; write++) {
      const { apply, undo } = newBackup();
      killed = await isKilled(write, apply);
      await finish(apply, ROUTED, write);
      await isKilled(write, undo);
      await finish(undo, /^10\.108\./, write);
    }
    expect(write).toBeGreaterThan(18);

    // An undo can also follow the kill at once: after an orphaning, a delete or a create.
    for (const early of [1, 2, 3, 9, 12, 13]) {
      const { apply, undo } = newBackup();
      await isKilled(early, apply);
      await finish(undo, /^10\.108\./, early);
    }
  }, 900_000);

  test("a dual-stack Service comes back, and leaks no address, though the apiserver is slow to free the one it keeps", async () => {
    await cluster.apply(unrouted("dual", 1, { ipFamilyPolicy: "RequireDualStack" }));
    const { clusterIPs } = (await get("dual")).spec;
    const releases = { apiGroups: ["networking.k8s.io"], operations: ["DELETE"], resources: ["ipaddresses"] };
    const { stall, unregister } = await holdUp(releases, `request.name == '${clusterIPs[1]}'`, 2);
    onTestFinished(unregister);
    const { apply, undo } = newBackup();

    for (const [args, address] of [
      [apply, expect.stringMatching(ROUTED)],
      [undo, clusterIPs[0]],
    ]) {
      expect(await fix(...args)).toMatchObject({ code: 0 });
      const { spec } = await get("dual");
      expect(spec.clusterIPs).toEqual([address, clusterIPs[1]]);
      const { items } = (await cluster.api("GET", "/apis/networking.k8s.io/v1/ipaddresses")).body;
      const held = items.filter((each) => each.spec.parentRef.name === "dual").map((each) => each.metadata.name);
      expect(held).toEqual(spec.clusterIPs);
    }
    expect(stall.stdout).toContain("called");
  });

  test("when the apiserver dies in the create, it takes another address, or waits for the one that it needs", async () => {
    await cluster.apply(unrouted("web", 1));
    const { apply, undo } = newBackup();
    const run = await killApiserverInCreate(apply);
    expect(await run.exited).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Waiting to create Service default/web"),
    });
    expect(await addressOf("web")).toMatch(ROUTED);

    const back = await killApiserverInCreate(undo);
    await eventually(() => /Waiting to create.*already allocated/.test(back.stdout), { timeout: 60_000 });
    // The apiserver would do this itself, after some minutes.
    await cluster.api("DELETE", "/apis/networking.k8s.io/v1/ipaddresses/10.108.0.1");
    expect(await back.exited).toMatchObject({ code: 0 });
    expect(await addressOf("web")).toBe("10.108.0.1");
  });

  test("a Service whose node port a dead apiserver left allocated is created, and waits for that port", async () => {
    await cluster.apply(onNodePort("web", 1, 30443));
    const run = await killApiserverInCreate(newBackup().apply);
    await eventually(() => /Waiting to give Service default\/web its node ports/.test(run.stdout), { timeout: 60_000 });
    expect(await addressOf("web")).toMatch(ROUTED);

    run.kill("SIGINT");
    await eventually(() => run.stdout.includes("Press Ctrl-C again"));
    run.kill("SIGINT");
    expect(await run.exited).toMatchObject({ code: 1, stdout: expect.stringContaining("lack its node port 30443") });
  });

  test("a Service whose node port is no longer in the apiserver's range is left", async () => {
    await cluster.apply(onNodePort("high", 1, 32000));
    await cluster.restartApiserver("cp", ["--service-node-port-range=30000-31000"]);
    const uid = await uidOf("high");

    expect((await fix(...newBackup().apply)).stdout).toMatch(/high: It is left.*not in the valid range/);
    expect(await uidOf("high")).toBe(uid);
  });
});
