import { createRequire } from "node:module";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type Cluster, eventually, startCluster, VERSIONS } from "../cluster/index.ts";
import { collectionOf, configuration, MISMATCHED, namespace, service, webhook } from "../manifests.ts";
import { type Guard, REACHABILITY, startGuard } from "./guard.ts";
import { QUIET, type Writer, writer } from "./writes.ts";

const IGNORE = { failurePolicy: "Ignore" };
const PROBE_RULES = {
  objectSelector: { matchLabels: { probe: "yes" } },
  rules: [{ apiGroups: ["reachguard.dev"], apiVersions: ["*"], operations: ["CREATE"], resources: ["reachabilities"] }],
};
const BACKENDS = [
  "shop/unrouted",
  "shop/unrouted:8443",
  "shop/routed",
  "shop/headless",
  "shop/absent",
  "legacy-1/unrouted",
  "legacy-1/absent",
];
/** The backend before an update, and after it. */
const UPDATED = [
  ["shop/unrouted", "shop/unrouted"],
  ["shop/absent", "shop/absent"],
  ["shop/routed", "shop/unrouted"],
];
const FORMS = [{}, IGNORE, { rules: [] }, PROBE_RULES];

describe.each([VERSIONS.current, VERSIONS.oldestWithGate])("the gate on Kubernetes %s", (version) => {
  let cluster: Cluster;
  let guard: Guard;
  let write: Writer;
  let ca: string;
  const standing = (index: number, backend: string) => `standing-${index}-${backend.replace(/\W/g, "-")}`;

  beforeAll(async () => {
    cluster = await startCluster({ version });
    write = writer(cluster);
    await cluster.apply([
      ...MISMATCHED,
      namespace("shop"),
      namespace("legacy-1"),
      service("shop/unrouted", { clusterIP: "10.108.245.218" }),
      service("legacy-1/unrouted", { clusterIP: "10.108.245.219" }),
      service("shop/routed", { clusterIP: "10.96.7.7" }),
      service("shop/headless", { clusterIP: "None" }),
      configuration("has-it-probed", webhook("shop/headless", IGNORE)),
    ]);
    for (const [index, form] of FORMS.entries()) {
      for (const [backend] of UPDATED)
        await write.create(configuration(standing(index, backend), webhook(backend, form)));
    }
    guard = await startGuard(cluster);
    const own = await cluster.api("GET", `${collectionOf(configuration("", []))}/kube-reachguard`);
    ca = atob(own.body.webhooks[0].clientConfig.caBundle);
    await eventually(async () => !(await guard.status()).survey.trouble?.includes("first probes"));
  });
  afterAll(() => cluster?.stop());

  test.each(["Validating", "Mutating"])(
    "a new fail-closed %s webhook on an unrouted Service is refused, dry run or not",
    async (phase) => {
      const closed = configuration("closed", webhook("shop/unrouted"), phase);
      const refusal = {
        admitted: false,
        said: expect.stringMatching(/webhook-unreachable \(service-ip-unrouted\).*10\.108\.245\.218.*10\.96\.0\.0\/16/),
      };
      expect(await write.dryRun(closed)).toEqual(refusal);
      expect(await write.create(closed)).toEqual(refusal);
      expect(await write.create(configuration("closed", webhook("shop/unrouted", IGNORE), phase))).toEqual({
        ...refusal,
        admitted: true,
      });
      expect(await write.update(closed)).toEqual(refusal);
    },
  );

  test("a caBundle patch, a label and Fail to Ignore pass in silence", async () => {
    const name = standing(0, "shop/unrouted");
    expect(await write.dryUpdate(configuration(name, webhook("shop/unrouted", { caBundle: btoa("new") })))).toEqual(
      QUIET,
    );
    expect(await write.dryUpdate(configuration(name, webhook("shop/unrouted", IGNORE)))).toEqual(QUIET);
    expect(await write.update(configuration(name, []), { metadata: { labels: { team: "a" } } })).toEqual(QUIET);
  });

  test("an update that bears no time draws a warning", async () => {
    await write.create(configuration("empty", []));
    onTestFinished(() => write.remove(configuration("empty", [])));
    expect(await write.dryUpdate(configuration("empty", webhook("shop/unrouted")))).toEqual({
      admitted: true,
      said: expect.stringMatching(/webhook-unreachable \(service-ip-unrouted\).*no managedFields/),
    });
    expect((await write.dryUpdate(configuration("empty", webhook("shop/absent")))).said).toContain(
      "webhook-unverified",
    );
  });

  test("a metadata-only write of the status is answered without the status, and a failed one with its reason", async () => {
    const client = new URL("../../src/client", import.meta.url);
    const script = `
      import { Api } from "${client}/api.ts";
      import { loadKubeconfig } from "${client}/kubeconfig.ts";
      const api = new Api(loadKubeconfig({ kubeconfig: process.argv[1] }));
      const patch = (status, metadataOnly) => api.send("PATCH", "${REACHABILITY}/status", { body: { status }, metadataOnly });
      console.log(JSON.stringify([await patch({}, false), await patch({}, true), await patch({ cni: 7 }, true)]));
      api.closeConnections();`;
    const flags = ["--import", createRequire(import.meta.url).resolve("tsx"), "--input-type=module"];
    const { stdout, stderr } = await cluster.run("node", [...flags, "-e", script, cluster.kubeconfig]);
    expect(stdout, stderr).not.toBe("");
    const [whole, metadataOnly, failed] = JSON.parse(stdout);
    expect(whole.body).toHaveProperty("status.validUntil");
    expect(Object.keys(metadataOnly.body).sort()).toEqual(["apiVersion", "kind", "metadata"]);
    expect(failed).toMatchObject({
      status: 422,
      message: expect.stringContaining("cni in body must be of type string"),
    });
  });

  test("a webhook is refused when its Service was, a moment before in the same apply", async () => {
    const documents = Array.from({ length: 10 }, (_, n) => [
      service(`shop/operator-${n}`, { clusterIP: `10.109.0.${n + 1}` }),
      configuration(`operator-${n}`, webhook(`shop/operator-${n}`), n % 2 ? "Mutating" : "Validating"),
    ]).flat();
    const { stdout, stderr } = await cluster.kubectl(["apply", "-f", "-"], {
      input: documents.map((each) => JSON.stringify(each)).join("\n"),
    });
    expect(stdout).toBe("");
    expect(stderr.match(/webhook-unreachable \(service-ip-unrouted\).* was just refused/g)).toHaveLength(10);
  });

  /** What the apiserver's gate says to a write, and what `judge` says to the very same object behind /validate. */
  async function bothAnswers(object, oldObject) {
    const gate = await (oldObject ? write.dryUpdate(object) : write.dryRun(object));
    const kind = { group: "admissionregistration.k8s.io", version: "v1", kind: object.kind };
    const request = { uid: "1", kind, operation: oldObject ? "UPDATE" : "CREATE", dryRun: true, object, oldObject };
    const body = JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request });
    const { response } = await (
      await cluster.fetch(`https://127.0.0.1:${guard.port}/validate`, { method: "POST", body, ca })
    ).json();
    return {
      gate: { admitted: gate.admitted, said: gate.said.replace(/^.*?: (?=webhook-[a-z]+[ :])/, "") },
      judge: { admitted: response.allowed, said: response.status?.message ?? response.warnings?.join("\n") ?? "" },
    };
  }

  const creates = BACKENDS.flatMap((backend) => FORMS.map((form) => [configuration("new", webhook(backend, form))]));
  const updates = UPDATED.flatMap(([was, backend]) =>
    FORMS.flatMap((before, index) =>
      FORMS.map((form) => [
        configuration(standing(index, was), webhook(backend, form)),
        configuration(standing(index, was), webhook(was, before)),
      ]),
    ),
  );
  const exemptions = [
    {
      rules: ["webhook-unreachable", "webhook-unverified"],
      namespaces: ["legacy-*"],
      names: ["*"],
      reason: "being retired",
    },
  ];

  test.each([
    ["baseline", { probe: { startupGrace: "1h" } }, true],
    ["strict with an exemption", { extends: "strict@1", exemptions }, true],
    ["strict in warn mode", { extends: "strict@1", mode: "warn" }, false],
    [
      "strict with webhook-unreachable off",
      { extends: "strict@1", rules: { "webhook-unreachable": "off" } },
      (cluster) => cluster.sealed,
    ],
  ])("the gate and judge say the same of the same writes under %s", async (_name, policy, denies) => {
    await guard.setPolicy(policy);
    const answers = [];
    for (const [object, oldObject] of [...creates, ...updates]) {
      // The gate trails the probes by a moment.
      answers.push(
        await eventually(
          async () => {
            const { gate, judge } = await bothAnswers(object, oldObject);
            expect(gate, JSON.stringify({ object, oldObject })).toEqual(judge);
            return gate;
          },
          { timeout: 5000 },
        ),
      );
    }
    expect(answers.some(({ admitted }) => !admitted)).toBe(typeof denies === "function" ? denies(cluster) : denies);
    expect(answers).toContainEqual(QUIET);
  });

  test("under strict@1, a backend that there is no room for is not denied, in its own namespace alone", async () => {
    await guard.setPolicy({ extends: "strict@1" });
    const ports = Array.from({ length: 120 }, (_, n) => ({ name: `p${n}`, port: 1000 + n }));
    await cluster.apply([namespace("tenant"), service("tenant/my-webhook", { clusterIP: "10.96.7.8", ports })]);
    const answerFor = (backend: string) => write.dryRun(configuration("new", webhook(backend)));
    await eventually(async () => expect((await guard.status()).leftOut).toEqual(["tenant"]));
    const said = expect.stringContaining("webhook-unverified");
    await eventually(async () => expect(await answerFor("tenant/my-webhook:1119")).toEqual({ admitted: true, said }));
    expect(await answerFor("shop/absent")).toEqual({ admitted: !cluster.sealed, said });
  });
});
