// `why` from a workload or a namespace, with real controllers, and what it shows while it waits.
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Cluster, eventually, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { definitionOf, namespace } from "../manifests.ts";
import { callThrough, GOOD, hook, SERVER } from "./backends.ts";
import { MAIN } from "./guard.ts";

const [WORKS, REFUSES, NARROW] = [9444, 9445, 9447].map((port) => `https://127.0.0.1:${port}`);
const named = (name: string, backend: string, fields = {}) =>
  hook(name, backend, { name: `${name}.example.com`, timeoutSeconds: 10, ...fields });
const on = (operation: string, resource: string, group = "") => ({
  rules: [{ apiGroups: [group], apiVersions: ["v1"], operations: [operation], resources: [resource] }],
});

/** One workload of each kind, whose pods the webhook `hook` selects. */
function workloadsFor(hook: string, podSpec = {}) {
  const labels = { hook };
  const containers = [{ name: "app", image: "app.invalid/app:1" }];
  const template = (spec = {}) => ({ metadata: { labels }, spec: { containers, ...podSpec, ...spec } });
  const running = (kind: string, spec = {}) => ({
    selector: { matchLabels: { kind } },
    template: { ...template(spec), metadata: { labels: { ...labels, kind } } },
  });
  const job = { template: template({ restartPolicy: "Never" }) };
  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } };
  const specs = {
    Deployment: running("Deployment"),
    DaemonSet: running("DaemonSet"),
    ReplicaSet: running("ReplicaSet"),
    StatefulSet: {
      ...running("StatefulSet", {
        containers: [{ ...containers[0], volumeMounts: [{ name: "data", mountPath: "/data" }] }],
      }),
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
    },
    Job: job,
    CronJob: { schedule: "0 0 1 1 *", jobTemplate: { spec: job } },
  };
  return Object.entries(specs).map(([kind, spec]) => ({
    apiVersion: kind.endsWith("Job") ? "batch/v1" : "apps/v1",
    kind,
    metadata: { namespace: "apps", name: hook },
    spec,
  }));
}

const configMap = (namespace: string, hook: string, finalizers: string[] = []) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { namespace, name: hook, labels: { hook }, finalizers },
});

const [V1] = definitionOf("example.com", "Shelf").spec.versions;
const SHELVES = definitionOf("example.com", "Shelf", {
  scope: "Namespaced",
  versions: [V1, { ...V1, name: "v2", storage: false }],
});

const LEFTOVER_API = {
  apiVersion: "apiregistration.k8s.io/v1",
  kind: "APIService",
  metadata: { name: "v1.gone.example.com" },
  spec: {
    group: "gone.example.com",
    version: "v1",
    service: { namespace: "default", name: "gone" },
    insecureSkipTLSVerify: true,
    groupPriorityMinimum: 100,
    versionPriority: 1,
  },
};

describeWith(["sealed"], "why, from whatever is stuck", () => {
  let cluster: Cluster;
  const reachguard = (args: string[], input?: string) => cluster.run("node", [MAIN, ...args], { input });
  const why = (...args: string[]) => reachguard(["why", ...args]);
  const whyFile = (...objects: object[]) =>
    reachguard(["why", "-f", "-"], objects.map((each) => JSON.stringify(each)).join("\n---\n"));
  const convertAt = (url: string) => {
    const webhook = { conversionReviewVersions: ["v1"], clientConfig: { url, caBundle: GOOD.caBundle } };
    return cluster.apply({ ...SHELVES, spec: { ...SHELVES.spec, conversion: { strategy: "Webhook", webhook } } });
  };

  beforeAll(async () => {
    cluster = await startCluster({ controllers: true });
    cluster.spawn("node", ["-e", SERVER], { env: { ...GOOD.env, SERVE: "tls:9444,tls:9447" } });
    await cluster.drop("cp", "input", "tcp dport 9447 meta length > 6000");
    await cluster.apply([...["apps", "shop", "billing"].map(namespace), SHELVES]);
    await eventually(() =>
      cluster.apply([
        { apiVersion: "example.com/v1", kind: "Shelf", metadata: { namespace: "shop", name: "top" } },
        configMap("shop", "deletions"),
        configMap("billing", "updates", ["example.com/cleanup"]),
        {
          apiVersion: "v1",
          kind: "Pod",
          metadata: { namespace: "apps", name: "early", labels: { hook: "dead" } },
          spec: { containers: [{ name: "app", image: "app.invalid/app:1" }] },
        },
      ]),
    );
    await cluster.apply([
      named("dead", REFUSES, on("CREATE", "pods")),
      named("alive", WORKS, on("CREATE", "pods")),
      named("strict", `${WORKS}/deny`, on("CREATE", "pods")),
      named("deletions", `${WORKS}/gone`, on("DELETE", "configmaps")),
      named("updates", REFUSES, on("UPDATE", "configmaps")),
      named("narrow", NARROW, { timeoutSeconds: 6 }),
      named("hanging", `${WORKS}/hang`, { failurePolicy: "Ignore", timeoutSeconds: 8 }),
    ]);
    await eventually(async () => expect(await callThrough(cluster, "narrow")).toBeUndefined());
    await cluster.apply([...workloadsFor("dead"), workloadsFor("alive")[0]]);
    await convertAt(REFUSES);
    await cluster.apply(LEFTOVER_API);
    await cluster.kubectl(["delete", "namespace", "shop", "billing", "--wait=false"]);
  });
  afterAll(() => cluster?.stop());

  test("each kind of workload, and a pod, leads to the webhook that refuses its pods, and no pod is stored", async () => {
    for (const target of ["deploy", "StatefulSet", "daemonsets.apps", "rs", "jobs.v1.batch", "cj"]
      .map((kind) => `${kind}/dead`)
      .concat("po/early")) {
      const { code, stdout } = await why(target, "-n", "apps");
      expect({ code, stdout }, target).toEqual({
        code: 1,
        stdout: expect.stringMatching(
          /^✗ A (new )?pod .* cannot be created: the call to webhook dead\.example\.com fails.*nothing listens/s,
        ),
      });
    }
    expect(await why("deployment/alive", "-n", "apps")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("a pod of Deployment alive passed"),
    });
    expect(await why("deployment/alive")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no Deployment "alive" in the namespace default'),
    });
    const { stdout } = await cluster.kubectl(["get", "pods", "-n", "apps", "-l", "hook=dead", "-o", "name"]);
    expect(stdout).toBe("pod/early\n");
  });

  test("-f tries the pod template, even if the file has yet to create its ServiceAccount", async () => {
    const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "apps", name: "new" } };
    const [deployment] = workloadsFor("dead", { serviceAccountName: "new" });
    expect(await whyFile(account, deployment)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^✗ A pod of Deployment dead cannot be created/),
    });
    expect(await whyFile(...workloadsFor("alive"))).toMatchObject({ code: 0 });
    expect(await whyFile(workloadsFor("strict")[0])).toMatchObject({
      code: 2,
      stdout: expect.stringContaining("denies it: not on a Friday"),
    });
  });

  test.concurrent("a terminal shows what the text says, then the objects, then the probe", async () => {
    const error = `failed calling webhook "hanging.example.com": failed to call webhook: Post "${WORKS}/hang": context deadline exceeded`;
    const command = `stty cols 300 rows 40; node ${MAIN} why '${error}'`;
    const { code, stdout } = await cluster.run("script", ["-qec", command, "/dev/null"], {
      env: { TERM: "xterm", NO_COLOR: "1" },
    });
    expect(code).toBe(1);
    expect(stdout).toMatch(
      /no answer came.*objects show no fault.*the path to webhook hanging\.example\.com works.*✗ .*does not answer within/s,
    );
  });

  test.concurrent("a write that waits for a fail-open webhook leads to it", async () => {
    expect(await whyFile(configMap("default", "hanging"))).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/does\s+not\s+answer\s+within/),
    });
  });

  test.concurrent("a path that passes handshakes and small reviews, but no large one, is an MTU fault", async () => {
    const { code, stdout } = await why("narrow", "-o", "json");
    expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 1, health: [{ state: "down", cause: "mtu" }] });
    const large = { ...configMap("default", "narrow"), data: { text: "x".repeat(30_000) } };
    expect((await whyFile(large)).stdout).toContain("explain mtu");
  });

  test.concurrent("a stuck namespace names all that holds it, and goes once the steps are taken", async () => {
    const holdersOf = async (name: string) => {
      const [{ heldBy }] = JSON.parse((await why(`ns/${name}`, "-o", "json")).stdout).stuckNamespaces;
      return heldBy.map((each) => `${each.name} ${each.cause}`);
    };
    await eventually(
      async () =>
        expect(await holdersOf("shop")).toEqual([
          "deletions.example.com path-not-found",
          "shelfs.example.com connection-refused",
          "v1.gone.example.com service-missing",
        ]),
      { timeout: 90_000, interval: 2000 },
    );
    expect(await holdersOf("billing")).toContain("updates.example.com connection-refused");
    const { code, stdout } = await why("namespace/shop");
    expect(code).toBe(1);
    expect(stdout).toMatch(
      /^✗ Namespace shop has been Terminating.*Step 1: .*deletions\.example\.com.*Step 2: .*Keep the CRD.*Step 3: .*APIService/s,
    );
    expect((await reachguard(["doctor"])).stdout).toMatch(
      /stuck in Terminating\n.*billing, for .*\n.*shop, for .*APIService v1\.gone/,
    );

    await cluster.apply(named("deletions", WORKS, on("DELETE", "configmaps")));
    await convertAt(`${WORKS}/convert`);
    await cluster.kubectl(["delete", "apiservice", LEFTOVER_API.metadata.name]);
    // A change to the namespace spares the controller's backoff.
    await cluster.kubectl(["label", "namespace", "shop", "retry=now"]);
    const [wait] = stdout.match(/kubectl wait .*/);
    expect((await cluster.run("sh", ["-c", wait])).code).toBe(0);
    expect(await why("ns/apps")).toMatchObject({ code: 0, stdout: expect.stringContaining("is not being deleted") });
  });
});
