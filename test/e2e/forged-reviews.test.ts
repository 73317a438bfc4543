// The chart's cluster placement on a real apiserver. There are no nodes, so the guard runs as a process at its ClusterIP.
import { dump, loadAll } from "js-yaml";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { CHART } from "../../scripts/manifests/render.ts";
import { TOKEN_MISMATCH } from "../../src/admission/path-token.ts";
import {
  ADMISSION,
  expectSuccess,
  type Helm,
  helmFor,
  IN_NAMESPACE,
  NAMESPACE,
  OWN_WEBHOOKS,
  SECOND_RELEASE,
} from "../chart/release.ts";
import { type Cluster, eventually, freePort, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { configuration, MISMATCHED, namespace, service, webhook } from "../manifests.ts";
import { pod } from "./backends.ts";
import { Guard, MAIN } from "./guard.ts";
import { workload } from "./operators.ts";
import { type Writer, writer } from "./writes.ts";

const ADDRESS = "10.96.0.77";
const POLICY = { allocation: "routed", probe: { startupGrace: "1s" } };
const VALUES = {
  placement: "cluster",
  cluster: { clusterIP: ADDRESS },
  policy: POLICY,
  webhook: { timeoutSeconds: 15 },
};
const WITH_TOKEN = /^\/(validate|mutate)\/token-[0-9a-f]{32}$/;
const JSON_PATCH = "application/json-patch+json";
const PATIENT = { timeout: 60_000, interval: 250 };

// Each test goes on from where the last one ended.
describeWith(["sealed", "conda"], "a guard that any pod can reach", () => {
  let cluster: Cluster;
  let helm: Helm;
  let guard: Guard;
  let write: Writer;

  const guardPod = (revision: string) => {
    const labels = { "app.kubernetes.io/name": "kube-reachguard", "pod-template-hash": revision };
    return {
      ...pod(revision, { spec: { nodeName: undefined } }),
      metadata: { namespace: NAMESPACE, name: revision, labels },
    };
  };

  beforeAll(async () => {
    cluster = await startCluster();
    write = writer(cluster);
    expectSuccess(await cluster.run("ip", ["address", "add", `${ADDRESS}/32`, "dev", "lo"]));
    const dead = [service("default/dead", { clusterIP: "10.96.7.1" }), workload("dead")];
    await cluster.apply([...MISMATCHED, namespace(NAMESPACE), ...dead, guardPod("old"), guardPod("new")]);
    helm = await helmFor(cluster, 4);
    expectSuccess(await helm.install(VALUES, [], SECOND_RELEASE));
    expectSuccess(await helm.upgrade({}, ["--reuse-values", "--no-hooks"]));
    const args = [`--bind=${ADDRESS}`, "--health-bind=127.0.0.1", `--tls-name=kube-reachguard.${NAMESPACE}.svc`];
    guard = new Guard(cluster, [443, await freePort()], { policy: POLICY, args: [...args, "--no-probe"] });
    await guard.launch();
  });
  afterAll(() => cluster?.stop());

  async function ownEntries(phase: string) {
    const selector = "labelSelector=app.kubernetes.io/name=kube-reachguard";
    const { items } = (await cluster.api("GET", `${ADMISSION}/${phase}webhookconfigurations?${selector}`)).body;
    return items.flatMap(({ webhooks = [] }) => webhooks).filter(({ name }) => name.endsWith(".reachguard.dev"));
  }
  const pathsOf = async (phase: string): Promise<string[]> => [
    ...new Set<string>((await ownEntries(phase)).map(({ clientConfig }) => clientConfig.service.path)),
  ];
  const paths = async () => [...(await pathsOf("validating")), ...(await pathsOf("mutating"))];
  const untilReason = (reason: string) =>
    eventually(async () => expect(await guard.condition()).toMatchObject({ reason }), PATIENT);
  const webhookOn = (name: string) => write.dryRun(configuration(name, webhook(`default/${name}`)));

  /** The validating configuration, as a GitOps tool renders it. */
  async function rendered(values: object, chart: string): Promise<string> {
    const { stdout } = await helm.template(values, chart);
    return dump(loadAll(stdout).find((object) => object?.kind === "ValidatingWebhookConfiguration"));
  }

  /** Posts a review straight to the guard, as a pod can. */
  async function forge(path: string, object, fields = {}) {
    const [version, group = ""] = object.apiVersion.split("/").reverse();
    const kind = { group, version, kind: object.kind };
    const request = { uid: "1", kind, operation: "CREATE", ...object.metadata, object, dryRun: false, ...fields };
    const reply = await cluster.fetch(`https://${ADDRESS}${path}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request }),
      rejectUnauthorized: false,
    });
    return (await reply.json()).response;
  }
  const GUESSES = ["/validate", "/", `/validate/token-${"0".repeat(32)}`];

  test("keeps the plain path while a pod of 0.2.0 may serve, says so, and then fills in a token", async () => {
    await untilReason("TokenMissing");
    expect(await pathsOf("validating")).toEqual(["/validate"]);
    expect((await write.create(service("default/bad", { clusterIP: "10.109.7.7" }))).admitted).toBe(false);
    await cluster.api("DELETE", `${IN_NAMESPACE}/pods/old`);
    await untilReason("SelfTestPassed");
    expect(await paths()).toEqual([expect.stringMatching(WITH_TOKEN), expect.stringMatching(WITH_TOKEN)]);
    // The guard trusts the plain path until it has read that the apiserver no longer uses it.
    const selfTest = service(`${NAMESPACE}/kube-reachguard-self-test`);
    await eventually(async () =>
      expect(await forge("/validate", selfTest, { dryRun: true })).toMatchObject({ warnings: [TOKEN_MISMATCH] }),
    );
  });

  test("a made-up Service is answered, and blocks no future one, as a real one does", async () => {
    const future = service("default/future-webhook", { clusterIP: "10.109.7.8" });
    for (const path of GUESSES) {
      expect(await forge(path, future)).toMatchObject({ allowed: false });
      expect(await webhookOn("future-webhook")).toMatchObject({ admitted: true });
    }
    expect(JSON.stringify(await guard.status())).not.toContain("future-webhook");

    expect(await write.create(future)).toMatchObject({ admitted: false });
    expect(await webhookOn("future-webhook")).toMatchObject({ admitted: false });
  });

  test("a made-up Deployment update gets no dead webhook admitted, as a real one does", async () => {
    const refused = { admitted: false, said: expect.stringContaining("no-endpoints") };
    await eventually(async () => expect(await webhookOn("dead")).toEqual(refused), PATIENT);
    const repaired = workload("dead", { mode: "http" });
    for (const path of GUESSES) {
      expect(await forge(path, repaired, { operation: "UPDATE", oldObject: workload("dead") })).toMatchObject({
        allowed: true,
      });
      expect(await webhookOn("dead")).toEqual(refused);
    }
    await write.update(repaired);
    expect(await webhookOn("dead")).toMatchObject({ admitted: true });
  });

  test("made-up creates use up no address", async () => {
    await guard.setPolicy({ ...POLICY, network: { routedServiceCIDRs: ["10.96.9.0/28"] } });
    onTestFinished(() => guard.setPolicy(POLICY));
    for (let n = 0; n < 20; n++)
      expect(await forge("/mutate", service(`default/made-up-${n}`))).toHaveProperty("patch");
    const created = await cluster.api("POST", "/api/v1/namespaces/default/services", service("default/real"));
    expect(created.body.spec.clusterIP).toMatch(/^10\.96\.9\./);
  });

  test.each([
    ["another placement", { placement: "control-plane" }, CHART],
    ["0.2.0", {}, SECOND_RELEASE],
  ])("the token is not in the way of a server-side apply of %s", async (_, values, chart) => {
    const input = await rendered({ ...VALUES, ...values }, chart);
    const apply = ["apply", "-f", "-", "--server-side", "--field-manager=helm", "--dry-run=server"];
    await eventually(async () => expectSuccess(await cluster.kubectl(apply, { input })));
  });

  test("the token outlives an upgrade, and differs from nothing in Git", async () => {
    const before = await paths();
    expectSuccess(await helm.upgrade({}, ["--reuse-values", "--no-hooks"]));
    expect(await paths()).toEqual(before);

    const input = await rendered(VALUES, CHART);
    for (const flags of [["--server-side", "--force-conflicts", "--field-manager=argocd"], []]) {
      await cluster.apply(input, flags);
      expect(await cluster.kubectl(["diff", "-f", "-", ...flags], { input })).toMatchObject({ code: 0, stdout: "" });
      expect(await paths()).toEqual(before);
    }
  });

  test("the token is in no log, status, Event, snapshot, report or Helm manifest", async () => {
    const [path] = await paths();
    const outputs = await Promise.all([
      cluster.kubectl(["get", "reachability,events", "--all-namespaces", "--output=json"]),
      cluster.run("node", [MAIN, "snapshot"]),
      cluster.run("node", [MAIN, "doctor", "--output=json"]),
      helm.manifest(),
    ]);
    for (const { stdout } of outputs) expect(stdout).toContain("reachguard");
    expect(guard.process.output + JSON.stringify(outputs)).not.toContain(path.slice(-32));
  });

  test("the guard may change its Service's path, but not the Service", async () => {
    const options = { token: await cluster.tokenFor(NAMESPACE, "kube-reachguard"), contentType: JSON_PATCH };
    const statusOf = async (field: string, value: unknown) => {
      const patch = [{ op: "replace", path: `/webhooks/0/clientConfig/service/${field}`, value }];
      return (await cluster.api("PATCH", `${OWN_WEBHOOKS}?dryRun=All`, patch, options)).status;
    };
    expect(await statusOf("path", "/other")).toBe(200);
    for (const field of ["namespace", "name"]) expect(await statusOf(field, "other")).toBe(403);
    expect(await statusOf("port", 8443)).toBe(403);
  });

  test("a guard that cannot learn a new token says so, and goes on denying", async () => {
    const role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/kube-reachguard";
    const { rules } = (await cluster.api("GET", role)).body;
    const readsOwn = ({ verbs, resourceNames }) => verbs.includes("get") && resourceNames?.includes("kube-reachguard");
    await cluster.api("PATCH", role, { rules: rules.filter((rule) => !readsOwn(rule)) });
    await eventually(() => guard.process.stdout.includes("cannot sync the token"), PATIENT);
    const webhooks = await ownEntries("validating");
    for (const { clientConfig } of webhooks) clientConfig.service.path = `/validate/token-${"1".repeat(32)}`;
    await cluster.api("PATCH", OWN_WEBHOOKS, { webhooks });
    await untilReason("TokenMismatch");
    expect((await write.create(service("default/bad", { clusterIP: "10.109.7.7" }))).admitted).toBe(false);
    await cluster.api("PATCH", role, { rules });
    await untilReason("SelfTestPassed");
  });
});
