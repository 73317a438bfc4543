import { join, resolve } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { installDefinitions } from "../chart/cert-manager.ts";
import {
  ADMISSION,
  expectSuccess,
  helmFor,
  IN_NAMESPACE,
  NAMESPACE,
  OWN_WEBHOOKS,
  REACHABILITY,
} from "../chart/release.ts";
import { SERVICES, service, webhookOn } from "../chart/writes.ts";
import { type Cluster, eventually, startCluster, VERSIONS } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { MISMATCHED } from "../manifests.ts";
import { MAIN } from "./guard.ts";
import { workload } from "./operators.ts";

const VALIDATING = `${ADMISSION}/validatingwebhookconfigurations`;
const MUTATING = `${ADMISSION}/mutatingwebhookconfigurations`;
const CANARY = `${MUTATING}/0-reachguard-canary`;
const SECRET = `${IN_NAMESPACE}/secrets/kube-reachguard-self-signed`;
const LEASES = `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases`;
const NO_PODS = [{ selfTest: { enabled: false }, policy: { allocation: "routed" } }, []] as const;

const ONLY_OWN_GROUP = "the guard may register webhooks only on the API group reachguard.dev";
const ONLY_CA_BUNDLE = "the guard may change only caBundle and its Service's path in its own webhook configurations";
const ONLY_DRY_RUNS = "the guard may write its self-test objects only in dry runs";

for (const version of [VERSIONS.current, VERSIONS.oldestWithGate]) {
  describeWith(["conda", "sealed"], `the chart's ServiceAccount on ${version}`, () => {
    let cluster: Cluster;
    let token: string;
    const asGuard = async (method, path, body?, contentType?) => {
      const answer = await cluster.api(method, path, body, { token, contentType });
      return answer.status < 300 ? "allowed" : `${answer.status} ${answer.body.message}`;
    };
    const apply = (path, body, query = "") =>
      asGuard("PATCH", `${path}?fieldManager=test&force=true${query}`, body, "application/apply-patch+yaml");
    const canaryOn = (groups, resources) => ({
      ...webhookOn("0-reachguard-canary", "any", groups, resources),
      kind: "MutatingWebhookConfiguration",
    });

    beforeAll(async () => {
      cluster = await startCluster({ version });
      expectSuccess(await (await helmFor(cluster, 3)).install(...NO_PODS));
      await cluster.api("POST", VALIDATING, webhookOn("another", "any"));
      token = await cluster.tokenFor(NAMESPACE, "kube-reachguard");
      // A new policy takes a second to load.
      await eventually(async () =>
        expect(await apply(CANARY, canaryOn([""], ["secrets"]), "&dryRun=All")).toMatch(/^403/),
      );
    });
    afterAll(() => cluster?.stop());

    test.each([
      ["GET", "/api/v1/secrets"],
      ["GET", `${IN_NAMESPACE}/secrets`],
      ["GET", `${IN_NAMESPACE}/secrets/sh.helm.release.v1.kube-reachguard.v1`],
      ["GET", "/api/v1/configmaps"],
      ["PATCH", `${VALIDATING}/another`],
      ["DELETE", `${VALIDATING}/another`],
      ["POST", MUTATING],
      ["POST", `${IN_NAMESPACE}/secrets`],
      ["POST", `${IN_NAMESPACE}/services`],
      ["PATCH", REACHABILITY],
      ["DELETE", `${ADMISSION}/validatingadmissionpolicybindings/kube-reachguard-limits`],
    ])("cannot %s %s", async (method, path) => {
      expect(await asGuard(method, path, method === "GET" ? undefined : {})).toMatch(/^403 .* is forbidden: User /);
    });

    test("can point the canary at its own kind, and at nothing else", async () => {
      expect(await apply(CANARY, canaryOn(["reachguard.dev"], ["reachabilities"]))).toBe("allowed");
      for (const groups of [[""], ["*"], ["reachguard.dev", ""]]) {
        expect(await apply(CANARY, canaryOn(groups, ["secrets"]))).toContain(ONLY_OWN_GROUP);
      }
      await cluster.api("DELETE", CANARY);
      expect(await apply(CANARY, canaryOn([""], ["secrets"]))).toContain(ONLY_OWN_GROUP);
      expect(await apply(CANARY, canaryOn(["reachguard.dev"], ["reachabilities"]))).toBe("allowed");
      expect(await asGuard("PATCH", CANARY, { metadata: { finalizers: ["a.test/b"] } })).toContain(
        "may add no finalizer",
      );
    });

    test.each([
      ["add", "/webhooks/0/clientConfig/caBundle", "YQ==", "allowed"],
      ["replace", "/webhooks/0/clientConfig/url", "https://127.0.0.1:1/", ONLY_CA_BUNDLE],
      ["replace", "/webhooks/0/rules/0/resources", ["secrets"], ONLY_CA_BUNDLE],
      ["replace", "/webhooks/0/failurePolicy", "Fail", ONLY_CA_BUNDLE],
      ["remove", "/webhooks/0/matchConditions", undefined, ONLY_CA_BUNDLE],
      ["remove", "/webhooks/0", undefined, ONLY_CA_BUNDLE],
      ["add", "/metadata/annotations/a", "b", ONLY_CA_BUNDLE],
    ])("in its own configurations, %s %s", async (op, path, value, answer) => {
      for (const own of [OWN_WEBHOOKS, `${MUTATING}/zzzz-kube-reachguard`]) {
        expect(await asGuard("PATCH", own, [{ op, path, value }], "application/json-patch+json")).toContain(answer);
      }
    });

    test("writes the self-test's objects only in dry runs", async () => {
      const name = "kube-reachguard-self-test";
      const hook = {
        ...webhookOn(name, "any", ["reachguard.dev"], ["reachabilities"]),
        kind: "ValidatingWebhookConfiguration",
      };
      for (const [path, object] of [
        [`${VALIDATING}/${name}`, hook],
        [`${IN_NAMESPACE}/services/${name}`, service(name, "None")],
      ]) {
        expect(await apply(path, object, "&dryRun=All")).toBe("allowed");
        expect(await apply(path, object)).toContain(ONLY_DRY_RUNS);
      }
    });

    test("cannot turn its Secret into a token, nor take another's Lease", async () => {
      await cluster.api("DELETE", SECRET);
      const metadata = {
        name: "kube-reachguard-self-signed",
        annotations: { "kubernetes.io/service-account.name": "a" },
      };
      const secret = { apiVersion: "v1", kind: "Secret", metadata };
      expect(await apply(SECRET, { ...secret, type: "kubernetes.io/service-account-token" })).toContain(
        "must be Opaque",
      );
      expect(await apply(SECRET, secret)).toBe("allowed");

      await cluster.api("DELETE", `${LEASES}/kube-reachguard`);
      expect(await asGuard("POST", LEASES, { metadata: { name: "another" } })).toContain("only its own Lease");
      expect(await asGuard("POST", LEASES, { metadata: { name: "kube-reachguard" } })).toBe("allowed");
      await cluster.api("DELETE", `${LEASES}/kube-reachguard-addresses`);
      expect(await asGuard("POST", LEASES, { metadata: { name: "kube-reachguard-addresses" } })).toBe("allowed");
    });

    test("its webhooks are called only for writes that could matter", async () => {
      // No pod runs here, so the apiserver counts every call as one that failed open.
      const counts = async () =>
        (await cluster.api("GET", "/metrics")).body.match(/^apiserver_admission_webhook_fail_open_count.*/gm) ?? [];
      const calledBy = async (method, path, body?) => {
        const before = await counts();
        expect((await cluster.api(method, path, body)).status).toBeLessThan(300);
        const changed = (await counts()).filter((line) => !before.includes(line));
        return changed.map((line) => /name="([\w-]+)/.exec(line)[1]).sort();
      };
      const web = `${SERVICES}/web`;
      expect(await calledBy("POST", SERVICES, service("web", "10.96.7.7"))).toEqual(["allocation", "services"]);
      expect(await calledBy("PATCH", web, { metadata: { labels: { a: "b" } } })).toEqual([]);
      expect(await calledBy("PATCH", web, { spec: { ports: [{ port: 80 }] } })).toEqual(["services"]);
      expect(await calledBy("PATCH", web, { spec: { ipFamilyPolicy: "PreferDualStack" } })).toEqual(["allocation"]);
      expect(await calledBy("DELETE", web)).toEqual(["services"]);
      const configMap = (namespace, name) =>
        calledBy("POST", `/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name } });
      expect(await configMap("kube-system", "kubeadm-config")).toEqual(["kubeadm-config"]);
      expect(await configMap("kube-system", "another")).toEqual([]);
      expect(await configMap("default", "kubeadm-config")).toEqual([]);

      const deployments = "/apis/apps/v1/namespaces/default/deployments";
      const replicas = (count, path = "") =>
        calledBy("PATCH", `${deployments}/web${path}`, { spec: { replicas: count } });
      expect(await calledBy("POST", deployments, workload("web"))).toEqual(["workloads"]);
      expect(await replicas(3)).toEqual([]);
      expect(await replicas(2, "/scale")).toEqual([]);
      expect(await replicas(0, "?dryRun=All")).toEqual(["stopped-workloads"]);
      expect(await calledBy("DELETE", `${deployments}/web?dryRun=All`)).toEqual(["stopped-workloads"]);
      expect(await replicas(0, "/scale")).toEqual(["scale"]);
      expect(await replicas(0, "/scale")).toEqual([]);
      expect(await calledBy("DELETE", `${deployments}/web`)).toEqual([]);
      expect(await calledBy("POST", "/api/v1/namespaces", { metadata: { name: "spare" } })).toEqual([]);
      expect(await calledBy("DELETE", "/api/v1/namespaces/spare")).toEqual(["namespaces"]);
      expect(await calledBy("DELETE", `/api/v1/namespaces/${NAMESPACE}?dryRun=All`)).toEqual([]);
    });

    test("is the only user whom those limits bind", async () => {
      expect((await cluster.api("PATCH", OWN_WEBHOOKS, { metadata: { labels: { a: "b" } } })).status).toBe(200);
    });
  });
}

describeWith(["conda", "sealed"], "an upgrade under cert-manager", () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster({ version: VERSIONS.oldestWithGate });
  });
  afterAll(() => cluster?.stop());

  test.each([3, 4] as const)(
    "Helm %i upgrades the first release after cert-manager has made its Secret anew",
    async (major) => {
      await installDefinitions(cluster);
      const helm = await helmFor(cluster, major);
      const values = { selfTest: { enabled: false }, tls: { source: "cert-manager" } };
      expectSuccess(await helm.install(values, [], resolve("test/chart/first-release")));
      onTestFinished(async () => expectSuccess(await helm.uninstall()));
      const secretAt = (name) => `${IN_NAMESPACE}/secrets/${name}`;
      const data = { "tls.crt": btoa("certificate"), "tls.key": btoa("key") };
      const makeAnew = async (name) => {
        await cluster.api("DELETE", secretAt(name));
        await cluster.api("POST", `${IN_NAMESPACE}/secrets`, { metadata: { name }, type: "kubernetes.io/tls", data });
      };
      // The second round upgrades from this chart itself.
      for (const name of ["kube-reachguard-tls", "kube-reachguard-ca"]) {
        await makeAnew(name);
        expectSuccess(await helm.upgrade({}, ["--reuse-values"]));
        expect((await cluster.api("GET", secretAt(name))).body).toMatchObject({ type: "kubernetes.io/tls", data });
      }
    },
  );
});

describeWith(["conda"], "before Kubernetes 1.30", () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster({ version: VERSIONS.withoutGate });
    await cluster.apply(MISMATCHED);
  });
  afterAll(() => cluster?.stop());

  test.each([3, 4] as const)("Helm %i refuses the chart, and installs nothing", async (major) => {
    const { stderr } = await (await helmFor(cluster, major)).install(...NO_PODS);
    expect(stderr).toMatch(/chart requires kubeVersion: >=1\.30\.0-0 which is incompatible with Kubernetes v1\.29/);
    expect((await cluster.api("GET", `${IN_NAMESPACE}/serviceaccounts/kube-reachguard`)).status).toBe(404);
  });

  test("doctor finds an unrouted Service, and fix moves it", async () => {
    const reachguard = (...args: string[]) => cluster.run("node", [MAIN, ...args]);
    const spec = { clusterIP: "10.108.0.1", ports: [{ port: 443 }] };
    await cluster.api("POST", SERVICES, { metadata: { name: "stranded" }, spec });
    expect((await reachguard("doctor")).stdout).toContain("ClusterIP 10.108.0.1 is outside 10.96.0.0/16");
    expectSuccess(await reachguard("fix", "--apply", "--yes", `--backup=${join(cluster.dir, "backup.json")}`));
    expect((await cluster.api("GET", `${SERVICES}/stranded`)).body.spec.clusterIP).toMatch(/^10\.96\./);
  });
});
