import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type Cluster, eventually, freePort, startCluster } from "../cluster/index.ts";
import { configuration, kubeadmConfig, MISMATCHED, namespace, ovnConfig, service, webhook } from "../manifests.ts";
import { Guard, MAIN, manifest, REACHABILITY, startGuard } from "./guard.ts";
import { QUIET, type Writer, writer } from "./writes.ts";

const OWN = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/kube-reachguard";
const BINDINGS = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";

describe("on a cluster that allocates from a /12 and routes a /16", () => {
  let cluster: Cluster;
  let guard: Guard;
  let write: Writer;
  const old = service("kubevirt/old", { clusterIP: "10.100.0.7" });
  const virtApi = service("kubevirt/virt-api", { clusterIP: "10.108.245.218" });
  const onOld = configuration("on-old", webhook("kubevirt/old"));

  beforeAll(async () => {
    cluster = await startCluster({ routedCIDR: "10.96.0.0/16" });
    await cluster.apply([...MISMATCHED, namespace("kubevirt"), old]);
    guard = await startGuard(cluster);
    write = writer(cluster);
  });
  afterAll(() => cluster?.stop());

  test("the Reachability object shows the CNI, the ranges and that the guard enforces", async () => {
    await eventually(async () => {
      const { stdout } = await cluster.kubectl(["get", "reachability"]);
      expect(stdout).toMatch(/cluster +OVN-Kubernetes +10.96.0.0\/12 +10.96.0.0\/16 +0 +True +SelfTestPassed/);
    });
    expect(await guard.metric("reachguard_enforcing")).toBe(1);
  });

  test("an unrouted Service is refused with both ranges, their sources, and an address that then works", async () => {
    const { admitted, said } = await write.create(service("kubevirt/first-api", { clusterIP: "10.108.245.218" }));
    expect(admitted).toBe(false);
    for (const words of [
      "service-ip-unrouted",
      "10.108.245.218",
      "10.96.0.0/12",
      "10.96.0.0/16",
      "ovn-config, svc_cidr",
      "ServiceCIDR kubernetes",
    ]) {
      expect(said).toContain(words);
    }
    const [, offer] = /spec.clusterIP: ([\d.]+)/.exec(said);
    expect(await write.create(service("kubevirt/first-api", { clusterIP: offer }))).toEqual(QUIET);
    // The refusal a moment ago must not count against the Service that replaced it.
    expect((await write.dryRun(configuration("first-api", webhook("kubevirt/first-api")))).admitted).toBe(true);
  });

  test("routed, headless and ExternalName Services pass, and so does a label on an old unrouted one", async () => {
    expect(await write.create(service("kubevirt/routed", { clusterIP: "10.96.7.7" }))).toEqual(QUIET);
    expect(await write.create(service("kubevirt/headless", { clusterIP: "None" }))).toEqual(QUIET);
    const alias = { type: "ExternalName", externalName: "localhost", selector: undefined };
    expect(await write.create(service("kubevirt/alias", alias))).toEqual(QUIET);
    expect(await write.update(old, { metadata: { labels: { team: "a" } } })).toEqual(QUIET);
  });

  test("under allocation: apiserver, a picked address is refused exactly when it is unrouted, and a dry run says how many will be", async () => {
    await guard.setPolicy({ allocation: "apiserver" });
    onTestFinished(() => guard.setPolicy({}));
    let refused = 0;
    for (let n = 0; n < 20; n++) {
      const { status, body } = await cluster.api(
        "POST",
        "/api/v1/namespaces/kubevirt/services",
        service(`kubevirt/auto-${n}`, { ports: [{ port: 80 }] }),
      );
      if (status === 201) expect(body.spec.clusterIP).toMatch(/^10\.96\./);
      else expect(body.message).toMatch(/service-ip-unrouted: ClusterIP 10\.(?!96\.)/);
      refused += Number(status !== 201);
    }
    expect(refused).toBeGreaterThan(10);
    expect(await write.dryRun(service("kubevirt/auto"))).toEqual({
      admitted: true,
      said: expect.stringMatching(/service-range-unrouted.*15 of 16/),
    });
  });

  test("a dry run gets the same words, and tells the gate nothing", async () => {
    const tried = service("kubevirt/tried", { clusterIP: "10.108.0.9" });
    const dry = await write.dryRun(tried);
    expect((await guard.status()).recent?.["kubevirt/tried:443"]).toBeUndefined();
    expect(await write.create(tried)).toEqual(dry);
    expect((await guard.status()).recent["kubevirt/tried:443"]).toMatchObject({
      clusterIP: "10.108.0.9",
      refused: true,
    });
  });

  test("deleting a Service that a fail-closed webhook calls draws a warning", async () => {
    const needed = service("kubevirt/needed", { clusterIP: "10.96.7.8" });
    await cluster.apply([needed, configuration("needs", webhook("kubevirt/needed"))]);
    await eventually(async () => {
      const { warnings } = await cluster.api("DELETE", "/api/v1/namespaces/kubevirt/services/needed?dryRun=All");
      expect(warnings).toEqual([expect.stringMatching(/^webhook-backend-removed: This removes kubevirt\/needed:443/)]);
    });
  });

  test("kubeadm-config: an upgrade and the suggested fix pass; widening and nonsense do not", async () => {
    expect((await write.update(kubeadmConfig("10.96.0.0/12", "v1.34.3"))).admitted).toBe(true);
    expect((await write.update(kubeadmConfig("10.96.0.0/16"))).admitted).toBe(true);
    expect(await write.update(kubeadmConfig("10.96.0.0/12"))).toEqual({
      admitted: false,
      said: expect.stringContaining("service-range-unrouted"),
    });
    expect(await write.update(kubeadmConfig("banana"))).toEqual({
      admitted: false,
      said: expect.stringContaining("kubeadm-config-invalid"),
    });
  });

  test("a ServiceCIDR outside the route is refused", async () => {
    const extra = {
      apiVersion: "networking.k8s.io/v1",
      kind: "ServiceCIDR",
      metadata: { name: "extra" },
      spec: { cidrs: ["10.200.0.0/24"] },
    };
    expect(await write.create(extra)).toEqual({
      admitted: false,
      said: expect.stringContaining("service-range-unrouted"),
    });
  });

  test("`kubectl replace --force` keeps an unrouted Service, also on a replica that was not asked about the delete", async () => {
    const second = new Guard(cluster, [await freePort(), await freePort()], {});
    await second.launch();
    onTestFinished(() => second.stop());
    await eventually(async () => (await second.health("/readyz")).status === 200, { timeout: 90_000 });
    const { code, stderr } = await cluster.kubectl(["replace", "--force", "-f", "-"], { input: JSON.stringify(old) });
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining("Warning: service-ip-unrouted") });

    const { caBundle } = (await cluster.api("GET", OWN)).body.webhooks[0].clientConfig;
    const secondAllows = async (object) => {
      const request = { uid: "1", kind: { version: "v1", kind: "Service" }, operation: "CREATE", dryRun: true, object };
      const answer = await cluster.fetch(`https://127.0.0.1:${second.port}/validate`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request }),
        ca: atob(caBundle),
      });
      return (await answer.json()).response.allowed;
    };
    await write.remove(old);
    await eventually(async () => secondAllows(old));
    expect(await secondAllows(service("kubevirt/new", { clusterIP: "10.100.0.8" }))).toBe(false);
    const check = async (object) =>
      (await cluster.run("node", [MAIN, "check", "-", "--live"], { input: JSON.stringify(object) })).code;
    await eventually(async () => (await guard.status()).deleted["kubevirt/old"]);
    expect([await check(old), await check(service("kubevirt/new", { clusterIP: "10.100.0.8" }))]).toEqual([0, 1]);
    expect((await write.create(old)).admitted).toBe(true);
  });

  test("an entry or a binding that is removed or narrowed makes Enforcing false, and is named", async () => {
    const { webhooks } = (await cluster.api("GET", OWN)).body;
    const edits = {
      "kubeadm-config.reachguard.dev": () => [],
      "services.reachguard.dev": (entry) => ({ ...entry, rules: [{ ...entry.rules[0], operations: ["CREATE"] }] }),
      "servicecidrs.reachguard.dev": (entry) => ({ ...entry, objectSelector: { matchLabels: { only: "these" } } }),
    };
    await cluster.api("PATCH", OWN, { webhooks: webhooks.flatMap((entry) => edits[entry.name]?.(entry) ?? entry) });
    await cluster.api("DELETE", `${BINDINGS}/kube-reachguard-warn`);
    const rule = {
      apiGroups: ["*"],
      apiVersions: ["*"],
      operations: ["*"],
      resources: ["mutatingwebhookconfigurations"],
    };
    await cluster.api("PATCH", `${BINDINGS}/kube-reachguard-deny`, {
      spec: { matchResources: { excludeResourceRules: [rule] } },
    });
    const named = [
      /kubeadm-config\S* of \S+ kube-reachguard is missing/,
      /services\.\S* of \S+ kube-reachguard is narrowed by its rules/,
      /servicecidrs\S* of \S+ kube-reachguard is narrowed by its objectSelector/,
      /Binding kube-reachguard-warn is missing/,
      /Binding kube-reachguard-deny is narrowed by its excludeResourceRules/,
    ];
    await eventually(
      async () => {
        const condition = await guard.condition();
        expect(condition).toMatchObject({ status: "False", reason: "ConfigurationChanged" });
        for (const words of named) expect(condition.message).toMatch(words);
      },
      { timeout: 60_000 },
    );

    await cluster.api("PATCH", OWN, { webhooks });
    await cluster.api("PATCH", `${BINDINGS}/kube-reachguard-deny`, { spec: { matchResources: null } });
    await cluster.apply(manifest("gate"));
    await eventually(async () => expect(await guard.condition()).toMatchObject({ status: "True" }), {
      timeout: 60_000,
    });
  });

  const refusable = () => [
    write.dryRun(virtApi),
    write.dryRun(onOld),
    write.dryUpdate(kubeadmConfig("10.96.0.0/12")),
    write.dryUpdate(kubeadmConfig("banana")),
  ];

  async function expectDenialsToBeWarnings(change) {
    const denials = await Promise.all(refusable());
    expect(denials.map(({ admitted }) => admitted)).toEqual([false, false, false, false]);
    await change();
    await eventually(async () => {
      for (const [index, { admitted, said }] of (await Promise.all(refusable())).entries()) {
        expect(admitted).toBe(true);
        expect(said).toContain(/(?:denied (?:the )?request: )(.*)/.exec(denials[index].said)[1]);
      }
    });
  }

  test("in warn mode each denial is a warning in the same words", async () => {
    await expectDenialsToBeWarnings(() => guard.setPolicy({ mode: "warn" }));
    expect(await guard.condition()).toMatchObject({ status: "False", reason: "WarnMode" });
    const { stderr } = await cluster.apply([
      service("kubevirt/warned", { clusterIP: "10.108.0.10" }),
      configuration("warned", webhook("kubevirt/warned")),
    ]);
    expect(stderr).toMatch(/Warning: service-ip-unrouted.*\nWarning: .*webhook-unreachable \(service-ip-unrouted\)/);
    expect(await write.update(kubeadmConfig("10.96.0.0/12"))).toEqual({
      admitted: true,
      said: expect.stringContaining("service-range-unrouted"),
    });
    await write.update(kubeadmConfig("10.96.0.0/16"));
    await guard.setPolicy({});
    await eventually(async () => !(await write.dryRun(onOld)).admitted);
  });

  test("so it is while the guard is paused", async () => {
    const pause = (value) =>
      cluster.api("PATCH", REACHABILITY, { metadata: { annotations: { "reachguard.dev/paused": value } } });
    await expectDenialsToBeWarnings(() => pause("true"));
    await eventually(async () => expect(await guard.condition()).toMatchObject({ status: "False", reason: "Paused" }));
    await pause(null);
    await eventually(async () => !(await write.dryRun(virtApi)).admitted);
  });

  test("widening svc_cidr lifts every denial within two seconds", async () => {
    const lately = configuration("lately", webhook("kubevirt/virt-api"));
    await write.create(virtApi);
    expect((await write.dryRun(lately)).admitted).toBe(false);
    await write.update(ovnConfig("10.96.0.0/12"));
    const lifted = async () =>
      (await Promise.all([virtApi, onOld, lately].map(write.dryRun))).every(({ admitted }) => admitted);
    await eventually(lifted, { timeout: 2000, interval: 20 });
    await guard.setPolicy({ rules: { "service-range-unrouted": "warn" } });
    expect((await write.update(ovnConfig("10.96.0.0/16"))).admitted).toBe(true);
    await eventually(async () => !(await write.dryRun(onOld)).admitted);
  });

  test("after SIGKILL, Services pass at once and the gate opens within two minutes", async () => {
    await cluster.apply(configuration("flipped", webhook("kubevirt/old", { failurePolicy: "Ignore" })));
    await guard.stop("SIGKILL");
    expect(await write.create(virtApi)).toEqual(QUIET);
    expect((await write.dryRun(onOld)).admitted).toBe(false);
    await eventually(async () => (await write.dryRun(onOld)).admitted, { timeout: 120_000, interval: 500 });
    expect(await write.update(configuration("flipped", webhook("kubevirt/old")))).toEqual(QUIET);
  });
});
