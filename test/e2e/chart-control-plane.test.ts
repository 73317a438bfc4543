import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import {
  condition,
  expectNothingLeft,
  expectSuccess,
  guardPods,
  type Helm,
  helmFor,
  hookLog,
  IN_NAMESPACE,
  NAMESPACE,
  OWN_WEBHOOKS,
  REACHABILITY,
  SECOND_RELEASE,
} from "../chart/release.ts";
import {
  expectEnforcing,
  FLAWLESS,
  service,
  startMismatchedCluster,
  tryRoutedService,
  tryUnroutedService,
  tryUnroutedWebhook,
  underWrites,
  webhookOn,
} from "../chart/writes.ts";
import { type Cluster, eventually, HOSTS, POD_CIDR, type Undo } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";

const LABEL = "node-role.kubernetes.io/control-plane";
const CANARY = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/0-reachguard-canary";
const DAEMON_SET = `/apis/apps/v1/namespaces/${NAMESPACE}/daemonsets/kube-reachguard`;

// Each test goes on from where the last one ended.
describeWith(["nodes", "program:buildah"], "the chart's default placement, under Helm 4", () => {
  let cluster: Cluster;
  let helm: Helm;
  const cuts: Undo[] = [];
  beforeAll(async () => {
    cluster = await startMismatchedCluster();
    helm = await helmFor(cluster, 4);
  });
  afterAll(() => cluster?.stop());

  const pause = (value: string | null) =>
    cluster.api("PATCH", REACHABILITY, { metadata: { annotations: { "reachguard.dev/paused": value } } });
  const admits = async () => [
    (await tryUnroutedService(cluster)).admitted,
    (await tryUnroutedWebhook(cluster)).admitted,
  ];

  test("with the whole pod network and every ClusterIP cut, it enforces as soon as the install returns", async () => {
    for (const node of cluster.nodes) {
      cuts.push(await cluster.cutTunnel(node));
      cuts.push(await cluster.drop(node, "output", `ip daddr ${POD_CIDR}`));
      cuts.push(await cluster.drop(node, "output", "ct original ip daddr 10.96.0.0/12"));
    }
    expectSuccess(await helm.install());
    await expectEnforcing(cluster);
    expect(await condition(cluster, "Enforcing")).toMatchObject({ status: "True" });
  });

  test("its RBAC permissions suffice to write a provisional entry, to probe, and to raise an Event", async () => {
    const backend = service("shop-webhook", "10.109.7.8");
    const manifests = [
      { ...backend, spec: { ...backend.spec, selector: { app: "shop" } } },
      { ...webhookOn("shop", "shop-webhook"), kind: "ValidatingWebhookConfiguration" },
    ];
    await expect(cluster.apply(manifests)).rejects.toThrow(/service-ip-unrouted.*webhook-unreachable/s);

    const lenient = { ...webhookOn("lenient", "old"), kind: "ValidatingWebhookConfiguration" };
    await cluster.apply({ ...lenient, webhooks: [{ ...lenient.webhooks[0], failurePolicy: "Ignore" }] });
    await eventually(
      async () => {
        const { items } = (await cluster.api("GET", "/api/v1/namespaces/default/events")).body;
        expect(items.map(({ involvedObject }) => involvedObject.name)).toContain("lenient");
        expect((await cluster.api("GET", CANARY)).body.webhooks).not.toHaveLength(0);
      },
      { timeout: 60_000, interval: 500 },
    );
  });

  test("every resource is readable, and every metric that an alert names is served", async () => {
    const metrics = await (await cluster.fetch(`http://${HOSTS.cp.address}:10291/metrics`)).text();
    expect(metrics.match(/^reachguard_feed_known\S* 0$/gm)).toBeNull();
    const named = readFileSync("helm/kube-reachguard/files/alerts.yaml", "utf8").match(/reachguard_\w+/g);
    expect(named.filter((name) => !metrics.includes(name))).toEqual([]);
    const { stdout } = await cluster.kubectl(["logs", `--namespace=${NAMESPACE}`, "daemonset/kube-reachguard"]);
    expect(
      stdout
        .trim()
        .split("\n")
        .filter((line) => !line.startsWith('{"level"')),
    ).toEqual([]);
    expect(stdout).not.toMatch(/is forbidden|kube-reachguard-limits|PRIVATE KEY/);
  });

  test("a new pod that never syncs leaves the old one serving", async () => {
    const [before] = await guardPods(cluster);
    const outcome = await underWrites(cluster, async () => {
      const values = { controlPlane: { apiserver: "127.0.0.1:1" } };
      expectSuccess(await helm.upgrade(values, ["--no-hooks"]));
      // The old pod answers on the health port, which must not make the new one ready.
      await eventually(
        async () => {
          const { items } = (await cluster.api("GET", `${IN_NAMESPACE}/events?fieldSelector=reason=Unhealthy`)).body;
          const ofNewPod = items.filter(({ involvedObject }) => involvedObject.uid !== before.metadata.uid);
          expect(ofNewPod.reduce((sum, { count }) => sum + count, 0)).toBeGreaterThan(2);
        },
        { timeout: 60_000, interval: 500 },
      );
    });
    expect(outcome).toMatchObject(FLAWLESS);
    const ready = (await guardPods(cluster)).filter(({ status }) => status.containerStatuses[0].ready);
    expect(ready.map(({ metadata }) => metadata)).toMatchObject([{ uid: before.metadata.uid }]);
  });

  test("five upgrades under constant writes admit no bad Service, and fail no good one", async () => {
    const outcome = await underWrites(cluster, async () => {
      for (const round of ["1", "2", "3", "4", "last"]) {
        const hooks = round === "last" ? [] : ["--no-hooks"];
        expectSuccess(await helm.upgrade({ podAnnotations: { round } }, ["--wait", ...hooks]));
        const replaced = { metadata: { annotations: { round } }, status: { containerStatuses: [{ restartCount: 0 }] } };
        await eventually(async () => expect(await guardPods(cluster)).toMatchObject([replaced]), { timeout: 60_000 });
      }
    });
    expect(outcome).toMatchObject(FLAWLESS);
    await expectEnforcing(cluster);
    expect((await cluster.fetch(`http://${HOSTS.cp.address}:10291/readyz`)).status).toBe(200);
  });

  test("a caBundle that is wiped comes back", async () => {
    const { webhooks } = (await cluster.api("GET", OWN_WEBHOOKS)).body;
    const wipe = webhooks.map((_, index) => ({ op: "remove", path: `/webhooks/${index}/clientConfig/caBundle` }));
    expect(
      (await cluster.api("PATCH", OWN_WEBHOOKS, wipe, { contentType: "application/json-patch+json" })).status,
    ).toBe(200);
    await eventually(async () => expect((await cluster.api("GET", OWN_WEBHOOKS)).body.webhooks).toEqual(webhooks));
  });

  test("a bad policy leaves the last good one in force, and shows in the status", async () => {
    const path = `${IN_NAMESPACE}/configmaps/kube-reachguard-policy`;
    const { data } = (await cluster.api("GET", path)).body;
    await cluster.api("PATCH", path, { data: { "policy.yaml": "mode: audit\nrules: {no-such-rule: warn}\n" } });
    const invalid = { status: "False", message: expect.stringMatching(/policy\.yaml:2: .*no-such-rule/) };
    await eventually(async () => expect(await condition(cluster, "PolicyValid")).toMatchObject(invalid), {
      timeout: 60_000,
    });
    await expectEnforcing(cluster);
    await cluster.api("PATCH", path, { data });
  });

  test("an upgrade passes under a pause, and returns with its policy in force and no restart", async () => {
    const [before] = await guardPods(cluster);
    await pause("true");
    await eventually(async () => expect(await admits()).toEqual([true, true]));
    // Helm 4 takes a field back from whoever edited it by hand only when told to.
    const values = { podAnnotations: { round: "last" }, policy: { allocation: "routed" } };
    expectSuccess(await helm.upgrade(values, ["--wait", "--force-conflicts"]));
    await pause(null);
    await eventually(() => expectEnforcing(cluster));
    const created = await cluster.api("POST", "/api/v1/namespaces/default/services", {
      metadata: { name: "allocated" },
      spec: { ports: [{ port: 80 }] },
    });
    expect(created.body.spec.clusterIP).toMatch(/^10\.96\./);
    expect(await guardPods(cluster)).toMatchObject([
      { metadata: { uid: before.metadata.uid }, status: { containerStatuses: [{ restartCount: 0 }] } },
    ]);
  });

  test("with the guard dead, Services pass, and a pause opens the gate", async () => {
    const nowhere = (value: string | null) =>
      cluster.api("PATCH", DAEMON_SET, { spec: { template: { spec: { nodeSelector: { nowhere: value } } } } });
    await nowhere("true");
    await eventually(async () => expect(await guardPods(cluster)).toEqual([]));
    expect(await tryRoutedService(cluster)).toMatchObject({ admitted: true });
    expect(await admits()).toEqual([true, false]);
    await pause("true");
    await eventually(async () => expect(await admits()).toEqual([true, true]), { timeout: 5000 });
    await pause(null);
    await nowhere(null);
    await eventually(() => expectEnforcing(cluster), { timeout: 60_000 });
  });

  test("an uninstall leaves nothing, not even what the guard had made again", async () => {
    const own = [
      `${IN_NAMESPACE}/secrets/kube-reachguard-self-signed`,
      `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases/kube-reachguard`,
    ];
    for (const path of own) await cluster.api("DELETE", path);
    for (const path of own) await eventually(async () => (await cluster.api("GET", path)).status === 200);
    await expectEnforcing(cluster);
    expectSuccess(await helm.uninstall());
    await expectNothingLeft(cluster);
    expect(await admits()).toEqual([true, true]);
  });

  test("0.2.0 in warn mode upgrades with --reuse-values and warns, and enforces after another upgrade", async () => {
    expectSuccess(await helm.install({ policy: { mode: "warn" } }, ["--wait"], SECOND_RELEASE));
    expectSuccess(await helm.upgrade({}, ["--wait", "--reuse-values"]));
    const warned = (rule: string) => ({ admitted: true, said: expect.stringContaining(rule) });
    expect(await tryUnroutedService(cluster)).toEqual(warned("service-ip-unrouted"));
    expect(await tryUnroutedWebhook(cluster)).toEqual(warned("webhook-unreachable"));
    expectSuccess(await helm.upgrade({ policy: { mode: "enforce" } }));
    await expectEnforcing(cluster);
  });

  test("with no control-plane node, an install fails and the hook's log says so", async () => {
    expectSuccess(await helm.uninstall());
    // The hook now lands on a worker, and needs the ClusterIP of the apiserver.
    for (const mend of cuts) await mend();
    await cluster.api("PATCH", "/api/v1/nodes/cp", { metadata: { labels: { [LABEL]: null } } });
    expect((await helm.install()).code).toBe(1);
    expect(await hookLog(cluster)).toMatch(/FAILED: There are no control-plane nodes .* set placement=cluster/);
  });
});
