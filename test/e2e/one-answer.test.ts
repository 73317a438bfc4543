// Faults on which the metric, the status and the commands once could disagree, all at once on one cluster.
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Cluster, eventually, HOSTS, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { definitionOf, MISMATCHED } from "../manifests.ts";
import { certificate, front, GOOD, hook, SERVER, slice } from "./backends.ts";
import { type Guard, MAIN, startGuard } from "./guard.ts";

const [WORKS, EXPIRED] = ["https://127.0.0.1:9444", "https://127.0.0.1:9445"];
const OLD = certificate(["127.0.0.1"], [-100, -1]);
const WITHIN = { timeout: 200_000, interval: 1000 };

const named = (name, backend, fields = {}) => hook(name, backend, { name: `${name}.example.com`, ...fields });
const behind = (name, addresses) => [
  front(name, name, { clusterIP: "None", selector: undefined }),
  slice(name, addresses, 9444),
];

/** Others' requests: writes of a custom resource, and writes whose client gives up on a webhook that hangs. */
const TRAFFIC = `
  const post = (path, body) => fetch("http://127.0.0.1:9450" + path + "?dryRun=All", { method: "POST",
    headers: { "content-type": "application/json" }, body: JSON.stringify(body), signal: AbortSignal.timeout(2000) }).catch(() => {});
  const timer = setInterval(() => {
    post("/api/v1/namespaces/default/configmaps", { metadata: { name: "a", labels: { hook: "hanging" } } });
    post("/apis/example.com/v1/crates", { apiVersion: "example.com/v1", kind: "Crate", metadata: { name: "a" } });
  }, 1000);
  setTimeout(() => clearInterval(timer), 400_000);`;

const STATES = {
  "v1.missing.example.com": "down",
  "hanging.example.com": "down",
  "crates.example.com": "down",
  "expired.example.com": "down",
  "half.example.com": "degraded",
  "recovered.example.com": "reachable",
};

describeWith(["sealed"], "with the guard in audit mode and its rule off", () => {
  let cluster: Cluster;
  let guard: Guard;
  const reachguard = (...args: string[]) => cluster.run("node", [MAIN, ...args]);
  const statesIn = ({ stdout }) =>
    Object.fromEntries(JSON.parse(stdout).health.map(({ name, state }) => [name, state]));

  beforeAll(async () => {
    cluster = await startCluster({ apiserverFlags: ["--enable-aggregator-routing"] });
    cluster.spawn("node", ["-e", SERVER], { env: { ...GOOD.env, SERVE: "tls:9444" } });
    cluster.spawn("node", ["-e", SERVER], { env: { ...OLD.env, SERVE: "tls:9445" } });
    const onCrates = [
      { apiGroups: ["example.com"], apiVersions: ["v1"], operations: ["CREATE"], resources: ["crates"] },
    ];
    const service = { namespace: "default", name: "api" };
    await cluster.apply([
      ...MISMATCHED,
      definitionOf("example.com", "Crate"),
      ...behind("api", [HOSTS.cp.address]),
      ...behind("half", [HOSTS.cp.address, HOSTS.w2.address]),
      named("half", "default/half"),
      named("hanging", `${WORKS}/hang`, { failurePolicy: "Ignore", timeoutSeconds: 4 }),
      {
        ...named("crates", `${WORKS}/error`, { rules: onCrates, objectSelector: {} }),
        kind: "MutatingWebhookConfiguration",
      },
      named("expired", EXPIRED, { caBundle: OLD.caBundle }),
      named("recovered", WORKS),
      {
        apiVersion: "v1",
        kind: "Event",
        metadata: { namespace: "default", name: "web.1" },
        involvedObject: { kind: "ReplicaSet", namespace: "default", name: "web-7d9f" },
        reason: "FailedCreate",
        lastTimestamp: new Date(Date.now() - 13 * 60_000).toISOString().replace(/\.\d+/, ""),
        message: `failed calling webhook "recovered.example.com": failed to call webhook: Post "${WORKS}": context deadline exceeded`,
      },
      {
        apiVersion: "apiregistration.k8s.io/v1",
        kind: "APIService",
        metadata: { name: "v1.missing.example.com" },
        spec: {
          group: "missing.example.com",
          version: "v1",
          groupPriorityMinimum: 1,
          versionPriority: 1,
          service,
          caBundle: GOOD.caBundle,
        },
      },
    ]);
    guard = await startGuard(cluster, { policy: { mode: "audit", rules: { "webhook-unreachable": "off" } } });
    cluster.spawn("kubectl", ["proxy", "--port=9450"]);
    cluster.spawn("node", ["-e", TRAFFIC]);
  });
  afterAll(() => cluster?.stop());

  test("the metric and FAILING show each fault", () =>
    eventually(async () => {
      const text = await (await guard.health("/metrics")).text();
      const series = [...text.matchAll(/^reachguard_webhook_up\{.*webhook="([^"]+)".*\} (\d)$/gm)];
      expect(Object.fromEntries(series.map(([, name, value]) => [name, value]))).toEqual(
        Object.fromEntries(Object.entries(STATES).map(([name, state]) => [name, state === "reachable" ? "1" : "0"])),
      );
      // `hanging` and `crates` share a backend.
      expect((await guard.status()).failing).toBe(4);
    }, WITHIN));

  test("a read-only doctor says the same, and exits 1", async () => {
    const policy = `--policy=${guard.policyFile}`;
    await eventually(
      async () => expect(statesIn(await reachguard("doctor", policy, "-o", "json"))).toMatchObject(STATES),
      WITHIN,
    );
    const { code, stdout } = await reachguard("doctor", policy);
    expect([code, stdout]).toEqual([1, expect.stringContaining("Writes fail now")]);
    expect(stdout).not.toMatch(/may be failing|FailedCreate/);
    expect((await reachguard("doctor", policy, "--fail-on", "outage")).code).toBe(1);
  });

  test.each(Object.entries(STATES))("so does why, of %s", async (name, state) => {
    const result = await reachguard("why", name, `--policy=${guard.policyFile}`, "-o", "json");
    // Its own real call shows more than the guard's probe of the path.
    expect([result.code, statesIn(result)]).toEqual(
      state === "reachable" ? [0, { [name]: "up" }] : [1, { [name]: state }],
    );
  });
});
