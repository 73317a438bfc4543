import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Cluster, condaProgram, eventually, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { collectionOf, configuration, MISMATCHED, namespace, service, webhook } from "../manifests.ts";
import { callThrough, front, hook, pod, running } from "./backends.ts";
import {
  contentOf,
  createManual,
  expectManualIsWhole,
  ROUTED,
  refuseCreates,
  startRelay,
  unrouted,
  withMetadata,
} from "./fix-setup.ts";
import { MAIN, startGuard } from "./guard.ts";

describeWith(["nodes", "conda"], "fix, on a mismatched cluster with the guard enforcing", () => {
  let cluster: Cluster;
  let helm: string;
  let chart: string;
  const fix = (...args) => cluster.run("node", [MAIN, "fix", ...args]);
  const newFile = () => join(cluster.dir, `backup-${randomUUID()}.json`);
  const get = async (plural, name) => (await cluster.api("GET", `/api/v1/namespaces/default/${plural}/${name}`)).body;
  const list = async () => (await cluster.api("GET", "/api/v1/namespaces/default/services")).body.items;
  const addresses = (services) =>
    Object.fromEntries(services.map(({ metadata, spec }) => [metadata.name, spec.clusterIP]));
  const uids = async () => (await list()).map(({ metadata }) => metadata.uid);
  const remove = (...objects) =>
    Promise.all(objects.map((object) => cluster.api("DELETE", `${collectionOf(object)}/${object.metadata.name}`)));

  /** `charted` has an empty clusterIP. Only 1/16 of the range is routed, so the apiserver soon picks an unrouted one. */
  async function installChart() {
    chart = join(cluster.dir, "chart");
    mkdirSync(join(chart, "templates"), { recursive: true });
    writeFileSync(join(chart, "Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}");
    const ports = [{ name: "https", port: 443, targetPort: "TARGET" }];
    const template = JSON.stringify(service("default/charted", { clusterIP: "", ports })).replace(
      '"TARGET"',
      "{{ .Values.target }}",
    );
    writeFileSync(join(chart, "templates/service.yaml"), template);
    writeFileSync(join(chart, "templates/pinned.yaml"), JSON.stringify(unrouted("pinned", 51)));
    for (let tries = 0; tries < 10; tries++) {
      await cluster.run(helm, ["install", "app", chart, "--set", "target=8443"]);
      if (!ROUTED.test((await get("services", "charted")).spec.clusterIP)) return;
      await cluster.run(helm, ["uninstall", "app"]);
    }
  }

  beforeAll(async () => {
    helm = await condaProgram("kubernetes-helm=4", "helm");
    cluster = await startCluster({
      nodes: true,
      serviceCIDR: "10.96.0.0/12,fd00:10:96::/112",
      routedCIDR: "10.96.0.0/16",
    });
    await cluster.apply([...MISMATCHED, namespace("owner"), pod("server")]);
    const { uid } = (await cluster.api("GET", "/api/v1/namespaces/owner")).body.metadata;
    const ownerReferences = [{ apiVersion: "v1", kind: "Namespace", name: "owner", uid }];
    await cluster.apply([
      front("zz-checker", "server", { clusterIP: "10.108.0.1" }),
      unrouted("node-port", 2, { type: "NodePort", externalTrafficPolicy: "Local" }),
      unrouted("dual", 3, { ipFamilyPolicy: "RequireDualStack" }),
      withMetadata(unrouted("owned", 5), { ownerReferences, labels: { team: "a" }, annotations: { note: "kept" } }),
      ...Array.from({ length: 14 }, (_, index) => unrouted(`plain-${index}`, 20 + index)),
      unrouted("balanced", 50, { type: "LoadBalancer" }),
      hook("zz-checker"),
    ]);
    await Promise.all([createManual(cluster), installChart(), running(cluster, "server")]);
    await startGuard(cluster);
  });
  afterAll(() => cluster?.stop());

  test("the plan changes nothing, and puts the lasting fix first, then webhook backends", async () => {
    const before = await uids();
    const { code, stdout } = await fix();
    expect(code).toBe(0);
    expect(stdout).toMatch(
      /^The lasting fix.*svc_cidr to 10\.96\.0\.0\/12.*keep the old address.*?\n {2}- default\/zz-checker: /s,
    );
    expect(stdout.match(/ → 10\.96\./g)).toHaveLength(20);
    expect(await uids()).toEqual(before);
  });

  test("it refuses with no backup, with no terminal and no --yes, and to overwrite a file", async () => {
    const [before, file] = [await uids(), newFile()];
    expect(await fix("--apply", "--yes")).toMatchObject({ code: 2, stderr: expect.stringContaining("--backup") });
    expect(await fix("--apply", "--backup", file)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--yes"),
    });
    expect(existsSync(file)).toBe(false);
    writeFileSync(file, "notes");
    expect(await fix("--apply", "--yes", "--backup", file)).toMatchObject({ code: 2 });
    expect(await fix("--apply", "--yes", "--backup", join(file, "below"))).toMatchObject({ code: 2 });
    expect([readFileSync(file, "utf8"), await uids()]).toEqual(["notes", before]);
  });

  test("one run moves 20 Services and leaves two, and --undo restores them with later edits", async () => {
    const [before, file] = [await list(), newFile()];
    expect(await callThrough(cluster, "zz-checker")).toContain("failed calling webhook");

    const run = await fix("--apply", "--yes", "--backup", file);
    expect(run).toMatchObject({ code: 0, stdout: expect.stringMatching(/default\/balanced.*\n.*LoadBalancer/) });
    expect(run.stdout).toMatch(/default\/pinned.*\n.*Helm release/);
    const after = await list();
    expect(Object.entries(addresses(after)).filter(([, address]) => !ROUTED.test(address))).toEqual([
      ["balanced", "10.108.0.50"],
      ["pinned", "10.108.0.51"],
    ]);
    expect(after.map(contentOf)).toEqual(before.map(contentOf));
    expect(statSync(file).mode & 0o777).toBe(0o600);
    await expectManualIsWhole(cluster);
    await eventually(async () => expect(await callThrough(cluster, "zz-checker")).toBeUndefined());
    expect(await cluster.run(helm, ["upgrade", "app", chart, "--set", "target=9443"])).toMatchObject({ code: 0 });

    const edited = await list();
    expect(await fix("--undo", file, "--yes")).toMatchObject({ code: 0 });
    expect(addresses(await list())).toEqual(addresses(before));
    expect((await list()).map(contentOf)).toEqual(edited.map(contentOf));
    expect((await get("services", "charted")).spec.ports[0].targetPort).toBe(9443);
    await expectManualIsWhole(cluster);
    await remove(
      hook("zz-checker"),
      ...before.flatMap(({ metadata: { name } }) => (/^(manual|kubernetes)$/.test(name) ? [] : unrouted(name, 1))),
    );
  });

  test("a Service that is edited just before its delete is not deleted", async () => {
    const fixThroughRelay = await startRelay(cluster);
    const { uid } = (await get("services", "manual")).metadata;

    const run = await fixThroughRelay("edit", "--apply", "--yes", "--backup", newFile());
    expect(run).toMatchObject({ code: 1, stdout: expect.stringContaining("someone has edited it since the backup") });
    expect((await get("services", "manual")).metadata).toMatchObject({ uid, labels: { edited: "late" } });
    await expectManualIsWhole(cluster);
    await cluster.kubectl(["label", "service", "manual", "edited-"]);
  });

  test("a Service whose Endpoints could not be created again is not deleted", async () => {
    onTestFinished(await refuseCreates(cluster, "false", "endpoints", { metadata: { name: "canary" } }));
    const before = await uids();

    const run = await fix("--apply", "--yes", "--backup", newFile());
    expect(run).toMatchObject({ code: 1, stdout: expect.stringMatching(/its Endpoints could not be created again/) });
    expect(await uids()).toEqual(before);
    await expectManualIsWhole(cluster);
  });

  test("a lost answer to a delete loses no Service, nor does --undo after a finalizer was added", async () => {
    const [fixThroughRelay, file] = [await startRelay(cluster), newFile()];
    expect(await fixThroughRelay("drop", "--apply", "--yes", "--backup", file)).toMatchObject({ code: 0 });
    expect((await get("services", "manual")).spec.clusterIP).toMatch(ROUTED);

    const setFinalizers = (finalizers) =>
      cluster.api("PATCH", "/api/v1/namespaces/default/services/manual", { metadata: { finalizers } });
    await setFinalizers(["example.com/cleanup"]);
    expect((await fix("--undo", file, "--yes")).stdout).toMatch(/Left to you.*default\/manual.*example\.com\/cleanup/s);
    expect((await get("services", "manual")).metadata.deletionTimestamp).toBeUndefined();

    await setFinalizers(null);
    expect(await fix("--undo", file, "--yes")).toMatchObject({ code: 0 });
    expect((await get("services", "manual")).spec.clusterIP).toBe("10.108.0.4");
    await expectManualIsWhole(cluster);
  });

  test("a create that is refused after its dry run passed puts the old Service back, and stops", async () => {
    const allow = await refuseCreates(
      cluster,
      "request.dryRun && object.metadata.name != 'canary' || object.spec.clusterIP.startsWith('10.108.')",
      "services",
      service("default/canary", { clusterIP: "10.96.9.9" }),
    );
    const [before, file] = [await get("services", "manual"), newFile()];

    const run = await fix("--apply", "--yes", "--backup", file);
    expect(run).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/default\/manual: It was put back.*not there/),
    });
    const after = await get("services", "manual");
    expect([contentOf(after), after.spec.clusterIP]).toEqual([contentOf(before), "10.108.0.4"]);
    await expectManualIsWhole(cluster);

    await allow();
    await cluster.kubectl(["label", "service", "manual", "edited=since"]);
    expect((await fix("--apply", "--yes", "--backup", file)).stdout).toContain(
      "someone has edited it since the backup",
    );
    expect((await get("services", "manual")).metadata.uid).toBe(after.metadata.uid);
  });

  test("a dead webhook on Services stops it before any delete, and is passed over only when named", async () => {
    const rules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["services"] }];
    const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": "default" } };
    const orphan = configuration("orphan", webhook("gone/checker", { rules, namespaceSelector }));
    const policyOf = async () =>
      (await cluster.api("GET", `${collectionOf(orphan)}/orphan`)).body.webhooks[0].failurePolicy;
    await cluster.apply(orphan);
    const [before, file] = [await uids(), newFile()];

    const stopped = await fix("--apply", "--yes", "--backup", newFile());
    expect(stopped).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/--ignore-webhook hook\.example\.com.*a dry run shows/s),
    });
    expect([await uids(), await policyOf()]).toEqual([before, "Fail"]);

    expect(await fix("--apply", "--yes", "--backup", file, "--ignore-webhook", "orphan")).toMatchObject({ code: 0 });
    expect([(await get("services", "manual")).spec.clusterIP, await policyOf()]).toEqual([
      expect.stringMatching(ROUTED),
      "Ignore",
    ]);
    expect(await fix("--undo", file, "--yes")).toMatchObject({ code: 0 });
    expect([(await get("services", "manual")).spec.clusterIP, await policyOf()]).toEqual(["10.108.0.4", "Fail"]);
  });
});
