// Each test asks `what-if`, does the thing, and compares the forecast with what became of real writes.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Cluster, condaProgram, eventually, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { namespace, service } from "../manifests.ts";
import { callThrough, certificate, hook, pod } from "./backends.ts";
import { MAIN } from "./guard.ts";

const NAMES = ["paired", "alone", "movable", "scaled", "mounting", "deleted", "tidy", "untidy"];
const SERVED = certificate(NAMES.map((name) => `hook.${name}.svc`));
const PATIENT = { timeout: 120_000, interval: 250 };
const FAILED = /failed calling webhook/;

const ON_CP = { nodeSelector: { "kubernetes.io/hostname": "cp" }, tolerations: [{ operator: "Exists" }] };
const APART = {
  affinity: {
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        { labelSelector: { matchLabels: { app: "hook" } }, topologyKey: "kubernetes.io/hostname" },
      ],
    },
  },
};

/** A Deployment `hook` in the namespace, its Service, and a webhook that `callThrough` calls by the namespace's name. */
function operator(name: string, spec: object = ON_CP, replicas = 1) {
  const labels = { app: "hook" };
  const container = { readinessProbe: { tcpSocket: { port: 8443 }, periodSeconds: 1, failureThreshold: 30 } };
  const template = pod("hook", { serves: SERVED, container, spec: { nodeName: undefined, ...spec } });
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { namespace: name, name: "hook" },
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: template.spec } },
  };
  const configuration = hook(name, `${name}/hook`, { caBundle: SERVED.caBundle });
  return [deployment, service(`${name}/hook`, { selector: labels }), configuration] as const;
}

/** A webhook on its own namespace's pods. Its handler is slow, so a pod that is shutting down admits no replacement. */
function onOwnPods(name: string) {
  const configuration = hook(`${name}-pods`, `${name}/hook`, {
    caBundle: SERVED.caBundle,
    rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } },
    objectSelector: {},
    timeoutSeconds: 10,
  });
  configuration.webhooks[0].clientConfig.service.path = "/slow";
  return configuration;
}

describeWith(["nodes"], "what-if", () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster({ nodes: true });
    await cluster.apply(NAMES.map((name) => namespace(name)));
  });
  afterAll(() => cluster?.stop());

  async function run(program: string, line: string): Promise<string> {
    const { code, stdout, stderr } = await cluster.run(program, line.split(" "), { timeout: 120_000 });
    expect(code, stderr).toBe(0);
    return stdout;
  }
  const kubectl = (line: string) => run("kubectl", line);
  const drain = (node: string) => kubectl(`drain ${node} --ignore-daemonsets --skip-wait-for-delete-timeout=1`);

  async function ask(line: string, status: number): Promise<string> {
    const { code, stdout, stderr } = await cluster.run("node", [MAIN, "what-if", ...line.split(" ")]);
    expect(code, `${line}: ${stdout}${stderr}`).toBe(status);
    return stdout;
  }

  const passes = (name: string) =>
    eventually(async () => expect(await callThrough(cluster, name)).toBeUndefined(), PATIENT);
  const fails = (name: string) =>
    eventually(async () => expect(await callThrough(cluster, name)).toMatch(FAILED), { ...PATIENT, interval: 20 });

  /** Waits until exactly so many pods exist, all of them Ready, and the webhook answers. */
  async function serving(name: string, count = 1): Promise<void> {
    await eventually(async () => {
      const { items } = (await cluster.api("GET", `/api/v1/namespaces/${name}/pods`)).body;
      const isReady = ({ metadata, status }) => !metadata.deletionTimestamp && status.containerStatuses?.[0].ready;
      expect(items.map(isReady)).toEqual(Array(count).fill(true));
    }, PATIENT);
    await passes(name);
  }

  async function install(name: string, spec?: object, replicas = 1): Promise<void> {
    await cluster.apply([...operator(name, spec, replicas)]);
    await serving(name, replicas);
  }

  /** Writes pass once the controllers have had a moment to follow, while no pod has been replaced. */
  async function stillPasses(name: string): Promise<void> {
    await sleep(1000);
    await eventually(async () => expect(await callThrough(cluster, name)).toBeUndefined(), { timeout: 10_000 });
  }

  const isStuck = (name: string) =>
    eventually(async () => {
      expect(await kubectl(`get events -n ${name} --field-selector=reason=FailedCreate`)).toMatch(FAILED);
      expect(await kubectl(`get pods -n ${name} -o name`)).toBe("");
      expect(await callThrough(cluster, name)).toMatch(FAILED);
    }, PATIENT);

  test("upgrade: two pods with a budget come through, unless they must admit themselves after a restart", async () => {
    const budget = "create poddisruptionbudget hook -n paired --selector=app=hook --min-available=1";
    await Promise.all([install("paired", APART, 2), kubectl(budget)]);
    expect(await ask("upgrade", 0)).toContain("✓ No request that passes now would fail");
    expect(await ask("drain w1 w2", 0)).toContain("The drain of w2 would not finish");
    for (const node of ["w1", "w2"]) {
      await drain(node);
      await stillPasses("paired");
      if (node === "w1") expect((await cluster.kubectl(["drain", "w2", "--timeout=1s"])).stderr).toContain("budget");
      await kubectl("uncordon w1 w2");
      await serving("paired", 2);
    }
    await kubectl("delete pods -n paired --all");
    await serving("paired", 2);

    await cluster.apply(onOwnPods("paired"));
    const { findings } = JSON.parse(await ask("upgrade -o json", 1));
    expect(findings).toMatchObject([{ rule: "webhook-deadlock" }, { rule: "webhook-deadlock" }]);
    await kubectl("delete pods -n paired --all");
    await isStuck("paired");
    await kubectl("delete validatingwebhookconfigurations paired paired-pods");
    await kubectl("delete deployment -n paired hook");
  }, 400_000);

  test("drain: one pod is replaced, and one is stuck until the first advice is followed", async () => {
    await kubectl("cordon w2");
    await Promise.all([install("alone", {}), install("movable", {})]);
    await cluster.apply(onOwnPods("alone"));
    await ask("drain w2", 0);
    await drain("w2");
    await Promise.all([stillPasses("alone"), stillPasses("movable")]);
    await kubectl("uncordon w2");

    const file = join(cluster.dir, "snapshot.json");
    const [text] = await Promise.all([ask("drain w1", 1), run("node", `${MAIN} snapshot --file ${file}`)]);
    expect(text).toContain("✗ Pods could not be created in alone, and this would not heal by itself.");
    expect(text).toMatch(/until a replacement pod is Ready\.\n {2}w1 runs the only ready pod of movable\/hook/);
    const withoutCluster = (report: string) => report.trimEnd().replace(/.*$/, "");
    expect(withoutCluster(await ask(`drain w1 --state ${file}`, 1))).toBe(withoutCluster(text));

    await Promise.all([drain("w1"), fails("movable")]);
    await Promise.all([serving("movable"), isStuck("alone")]);
    const [, advice] = /reachguard (bypass .*)/.exec(text) ?? [];
    await run("node", `${MAIN} ${advice} --yes`);
    // The ReplicaSet has backed off by now.
    await kubectl("annotate replicasets -n alone --all retry=now");
    await serving("alone");
    await kubectl("uncordon w1");
  }, 400_000);

  describe.concurrent("side by side", { timeout: 400_000 }, () => {
    test("scale", async () => {
      await install("scaled", ON_CP, 2);
      await ask("scale deploy/hook -n scaled --replicas=1", 0);
      await kubectl("scale deploy/hook -n scaled --replicas=1");
      await serving("scaled");
      const { health } = JSON.parse(await ask("scale deploy/hook -n scaled --replicas=0 -o json", 1));
      expect(health).toContainEqual(expect.objectContaining({ configuration: "scaled", state: "down" }));
      await kubectl("scale deploy/hook -n scaled --replicas=0");
      await fails("scaled");
    });

    test("delete a workload, a Service and a namespace", async () => {
      const [deployment] = operator("deleted");
      const idle = { ...deployment, metadata: { namespace: "deleted", name: "idle" } };
      const others = [{ ...idle, spec: { ...idle.spec, replicas: 0 } }, service("deleted/idle"), namespace("idle")];
      await Promise.all([install("deleted"), cluster.apply(others)]);
      for (const twin of ["deployment/idle", "service/idle", "namespace/idle"]) {
        await ask(`delete ${twin} -n deleted`, 0);
        await kubectl(`delete ${twin} -n deleted --wait=false`);
      }
      await stillPasses("deleted");
      for (const target of ["service/hook", "deployment/hook", "namespace/deleted"]) {
        await install("deleted");
        expect(await ask(`delete ${target} -n deleted`, 1)).toContain("would not heal by itself");
        await kubectl(`delete ${target} -n deleted --cascade=foreground --wait=${!target.startsWith("namespace")}`);
        // The apiserver looks a Service up only when it connects, and keeps a busy connection open.
        if (target === "service/hook") await kubectl("delete pods -n deleted --all");
        await fails("deleted");
      }
    });

    test("delete a ConfigMap or a Secret that the pods mount", async () => {
      await kubectl("create secret generic tls -n mounting");
      await kubectl("create configmap extra -n mounting");
      const volumes = [
        { name: "tls", secret: { secretName: "tls" } },
        { name: "extra", configMap: { name: "extra", optional: true } },
      ];
      const [deployment, ...rest] = operator("mounting", { ...ON_CP, volumes });
      const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
      Object.assign(deployment.spec.template.spec.containers[0], { volumeMounts });
      await cluster.apply([deployment, ...rest]);
      await serving("mounting");
      await ask("delete configmap/extra -n mounting", 0);
      await kubectl("delete configmap/extra -n mounting");
      await kubectl("delete pods -n mounting --all");
      await serving("mounting");

      expect(await ask("delete secret/tls -n mounting", 1)).toContain("once its pods restart");
      await kubectl("delete secret/tls -n mounting");
      await stillPasses("mounting");
      await kubectl("delete pods -n mounting --all");
      const mountEvents = () => kubectl("get events -n mounting --field-selector=reason=FailedMount");
      await eventually(async () => expect(await mountEvents()).toContain('secret "tls" not found'), PATIENT);
      await fails("mounting");
    });

    test.each([
      ["tidy", 0, {}],
      ["untidy", 1, { "helm.sh/resource-policy": "keep" }],
    ])("uninstall a release that is %s", async (name, status, annotations) => {
      const helm = await condaProgram("kubernetes-helm=4", "helm");
      const [deployment, front, configuration] = operator(name);
      const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "key" }, stringData: { key: "hunter2" } };
      const objects = [deployment, front, secret, { ...configuration, metadata: { name, annotations } }];
      const chart = join(cluster.dir, name);
      mkdirSync(join(chart, "templates"), { recursive: true });
      writeFileSync(join(chart, "Chart.yaml"), `{apiVersion: v2, name: ${name}, version: 1.0.0}`);
      writeFileSync(join(chart, "templates/all.yaml"), objects.map((each) => JSON.stringify(each)).join("\n---\n"));
      await run(helm, `install checker ${chart} -n ${name}`);
      await serving(name);

      const text = await ask(`uninstall checker -n ${name}`, status);
      expect(text).toMatch(new RegExp(`Takes away: .*Secret ${name}/key`));
      expect(text).toMatch(status ? /Leaves behind: ValidatingWebhookConfiguration untidy/ : /Leaves behind: nothing/);
      expect(text).not.toContain("hunter2");
      const file = join(chart, "snapshot.json");
      await run("node", `${MAIN} snapshot --file ${file}`);
      await ask(`uninstall checker -n ${name} --state ${file}`, status);

      await run(helm, `uninstall checker -n ${name}`);
      await (status ? fails(name) : stillPasses(name));
    });

    test("delete a node", async () => {
      await ask("delete node/w1", 0);
      await kubectl("delete node/w1");
      await stillPasses("movable");
      expect(await ask("delete node/w2", 1)).toContain("No other node may run pod movable/");
      await kubectl("delete node/w2");
      // As the pod garbage collector does, after about a minute.
      await kubectl("delete pods -n movable --all --force");
      const scheduling = () => kubectl("get events -n movable --field-selector=reason=FailedScheduling");
      await eventually(async () => expect(await scheduling()).toContain("untolerated taint"), PATIENT);
      await fails("movable");
    });
  });
});
