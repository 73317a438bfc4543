import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Cluster, condaProgram, eventually, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { configuration, namespace, webhook } from "../manifests.ts";
import { GOOD } from "./backends.ts";
import { type Guard, startGuard } from "./guard.ts";
import { backend } from "./operators.ts";

const operator = (name: string, replicas = 1, fields = {}) => [
  ...backend(name, { workload: { replicas } }).map((each) => ({
    ...each,
    metadata: { ...each.metadata, namespace: "policy" },
  })),
  configuration(name, webhook(`policy/${name}`, { name: `${name}.example.com`, caBundle: GOOD.caBundle, ...fields })),
];

const FINDING = /webhook-backend-stopped.*checker\.example\.com.*widgets.*Fix: /;
const ACTIONS = [
  "scale deployment/checker --replicas=0",
  'patch deployment/checker -p {"spec":{"replicas":0}}',
  "delete deployment/checker --wait=false",
  "delete namespace/policy --wait=false",
  "drain w1 --pod-selector=app=checker --timeout=3s",
];

// Each test goes on from where the last one ended. Every pod starts on w1.
describeWith(["nodes"], "actions that stop a webhook's last pod", () => {
  let cluster: Cluster;
  let guard: Guard;
  let helm: (...args: string[]) => ReturnType<Cluster["run"]>;
  const kubectl = (command: string) => cluster.kubectl([...command.split(" "), "--namespace=policy"]);
  const livePods = async (selector: string) =>
    (await cluster.api("GET", `/api/v1/namespaces/policy/pods?labelSelector=${selector}`)).body.items.filter(
      ({ metadata }) => !metadata.deletionTimestamp,
    );
  const SILENT = { code: 0, stderr: "" };

  beforeAll(async () => {
    cluster = await startCluster({ nodes: true });
    const program = await condaProgram("kubernetes-helm=4", "helm");
    helm = (...args) => cluster.run(program, [...args, "--namespace=policy"]);
    await kubectl("cordon w2");
    await cluster.apply([
      namespace("policy"),
      ...operator("checker"),
      ...operator("pair", 2),
      ...operator("lenient", 1, { failurePolicy: "Ignore" }),
    ]);
    for (const name of ["first", "second"]) {
      const chart = join(cluster.dir, name);
      mkdirSync(join(chart, "templates"), { recursive: true });
      writeFileSync(join(chart, "Chart.yaml"), JSON.stringify({ apiVersion: "v2", name, version: "1.0.0" }));
      for (const each of operator(name)) {
        writeFileSync(join(chart, "templates", `${each.kind}.yaml`), JSON.stringify(each, undefined, 1));
      }
      expect(await helm("install", name, chart)).toMatchObject({ code: 0 });
    }
    guard = await startGuard(cluster, { args: ["--no-probe"] });
    expect(await kubectl("wait --for=condition=Available deployment --all --timeout=120s")).toMatchObject(SILENT);
    expect(await kubectl("rollout status deployment/pair")).toMatchObject(SILENT);
  });
  afterAll(() => cluster?.stop());

  test.each(ACTIONS)("kubectl %s prints the warning", async (action) => {
    const { code, stderr } = await kubectl(`${action} --dry-run=server`);
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(FINDING) });
  });

  test("helm uninstall is silent under baseline@1 and strict@3", async () => {
    expect(await helm("uninstall", "first")).toMatchObject(SILENT);
    await guard.setPolicy({ extends: "strict@3" });
    expect(await helm("uninstall", "second")).toMatchObject(SILENT);
  });

  test.each(ACTIONS)("strict@3 refuses kubectl %s", async (action) => {
    const { code, stderr } = await kubectl(action);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(FINDING) });
    expect(await livePods("app=checker")).toHaveLength(1);
  });

  test("a drain takes one of two pods, retries the other, and ends once a replacement is ready", async () => {
    const drain = kubectl("drain w1 --pod-selector=app=pair --timeout=90s");
    const placement = async () => (await livePods("app=pair")).map(({ spec }) => spec.nodeName ?? "none").sort();
    await eventually(async () => expect(await placement()).toEqual(["none", "w1"]));
    await kubectl("uncordon w2");
    const { code, stderr } = await drain;
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(/will retry.*webhook-backend-stopped/) });
    await eventually(async () => expect(await placement()).toEqual(["w2", "w2"]));
  });

  test("harmless twins are silent", async () => {
    for (const action of [
      "scale deployment/pair --replicas=1",
      "scale deployment/lenient --replicas=0",
      "rollout restart deployment/checker",
      "rollout status deployment/checker",
      "delete deployment/checker --cascade=orphan",
    ]) {
      expect(await kubectl(action), action).toMatchObject(SILENT);
    }
  });

  test("a namespace that was deleted with a warning is emptied under strict@3", async () => {
    await guard.setPolicy({ extends: "strict@2" });
    expect(await kubectl("delete namespace/policy --wait=false")).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(FINDING),
    });
    await guard.setPolicy({ extends: "strict@3" });
    await eventually(async () => expect((await kubectl("get deployments,services -o name")).stdout).toBe(""));
  });
});
