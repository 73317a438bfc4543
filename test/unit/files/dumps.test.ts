import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { save } from "../../../src/engine/snapshot.ts";
import { withoutLogs } from "../../../src/files/dumps/logs.ts";
import { configuration, kubeadmConfig, MISMATCHED, namespace, service, webhook } from "../../manifests.ts";
import { MAIN, reachguard } from "../cli/reachguard.ts";
import { cilium, created, endpoints, FLANNEL, NOW, object, pod } from "../rules/webhooks-fixtures.ts";
import { listedCluster } from "../state.ts";
import { folderWith } from "./folder.ts";

const stored = (object) => ({ ...object, metadata: { ...object.metadata, uid: `uid-${object.metadata.name}` } });
const node = (address = "192.168.0.5") =>
  stored({
    apiVersion: "v1",
    kind: "Node",
    metadata: { name: "cp" },
    status: { addresses: [{ type: "InternalIP", address }] },
  });
const listOf = (kind, ...objects) =>
  `${JSON.stringify({ kind: `${kind}List`, apiVersion: "v1", items: objects.map(({ kind, apiVersion, ...rest }) => rest) }, null, 4)}\n`;
const marker = (word) => `==== ${word} logs for container app of pod shop/app-1 ====`;
const log = (text) => `${marker("START")}\n${text}${marker("END")}\n`;

const UNROUTED = stored(service("shop/far", { clusterIP: "10.108.0.9" }));
const ORPHAN = stored(configuration("orphan", webhook("gone/checker")));
const SETTINGS = MISMATCHED.map((object) => JSON.stringify(stored(object))).join("\n");

function run(command, files, path = ".") {
  const args = command === "check" ? [path] : ["--state", path];
  const { status, stdout, stderr } = reachguard([command, ...args, "-o", "json"], { cwd: folderWith(files) });
  const { findings = [], unknown = [] } = stdout ? JSON.parse(stdout) : {};
  const found = findings.map(({ action, rule, cause }) => [action, rule, cause].filter(Boolean).join(" "));
  return { status, found, findings, unknown: JSON.stringify(unknown), stdout, stderr };
}

test("however a dump is cut into chunks, exactly the logs go, and lines keep their numbers", async () => {
  const lines = fc.array(fc.constantFrom("{", "x".repeat(600), "==== END", "", " ==== START"), { maxLength: 4 });
  const sections = fc.array(fc.tuple(lines, lines), { maxLength: 3 });
  const property = fc.asyncProperty(sections, fc.integer({ min: 1, max: 900 }), async (pairs, size) => {
    const outside = pairs.map(([kept]) => kept.map((line) => `${line}\n`).join(""));
    const text = pairs
      .map(([, logged], index) => outside[index] + log(`${marker("START")}\n${logged.join("\n")}`))
      .join("");
    const pieces = [];
    for await (const piece of withoutLogs(text.match(new RegExp(`.{1,${size}}`, "gs")) ?? [])) pieces.push(piece);
    expect(pieces.map((piece) => piece.text).join("")).toBe(outside.map((each) => `${each}\n`).join(""));
    const ends = text.split("\n").flatMap((line, index) => (line.endsWith(marker("END")) ? index + 1 : []));
    expect(pieces.flatMap(({ resumesAtLine }) => resumesAtLine ?? [])).toEqual(ends);
  });
  await fc.assert(property, { seed: 11, numRuns: 200 });
});

test.each([
  ["UTF-8", (text) => text],
  [
    "UTF-16 with CRLF, as PowerShell saves it",
    (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le"),
  ],
  ["colour", (text) => text.replace(/====.*====|"kind"/g, "\x1b[1;32m$&\x1b[0m")],
])("cluster-info dump in %s is read around its logs, which reach no report", (_, asSaved) => {
  const text =
    listOf("Node", node()) + log('password=hunter2\n{"kind": "Serv') + listOf("Service", UNROUTED) + log("") + SETTINGS;
  const { status, found, findings, stdout, stderr } = run("check", { dump: asSaved(text) }, "dump");
  expect({ status, found }).toEqual({ status: 1, found: ["deny service-range-unrouted", "deny service-ip-unrouted"] });
  expect(text.split("\n")[findings[1].location.line - 1]).toContain('"clusterIP"');
  expect(stdout + stderr).not.toContain("hunter2");
});

test("a fault after a log is reported with its own line", () => {
  const text = `${listOf("Node", node())}${log("a\nb\n")}{"kind": "Service", "metadata": {"name": 1}}`;
  expect(run("check", { dump: text }, "dump")).toMatchObject({
    status: 2,
    stderr: `reachguard: dump:${text.split("\n").length}: Service: metadata.name must be a string, not a number\n`,
  });
});

test.each([
  ['{\n"kind": "PodList", "items": [', "the JSON object that starts here never ends"],
  ["error: the server was unable to return a response", "this line is not JSON"],
])("a dump that ends in %j is refused at that line", (end, cause) => {
  const whole = listOf("Node", node()) + listOf("Service");
  expect(run("check", { dump: whole + end }, "dump")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(`dump:${whole.split("\n").length}: ${cause}`),
  });
});

test("a dump that is mostly logs is read in a heap that could not hold it", () => {
  const cwd = folderWith({
    head: listOf("Node", node()) + marker("START"),
    tail: `${marker("END")}\n${listOf("Service", UNROUTED)}${SETTINGS}`,
  });
  const script = `(cat head; yes 'I0302 a line of the log' | head -c 150000000; cat tail) | "$0" --max-old-space-size=64 "$1" check -`;
  const { status, stdout } = spawnSync("sh", ["-c", script, process.execPath, MAIN], { cwd, encoding: "utf8" });
  expect({ status, stdout }).toEqual({ status: 1, stdout: expect.stringContaining("10.108.0.9") });
});

test("a dump says which kinds it lacks, and the command that gets them", () => {
  const { unknown } = run("check", { "nodes.json": listOf("Node", node()), "default/pods.json": listOf("Pod") });
  expect(unknown).toMatch(/kubectl get [\w,]*validatingwebhookconfigurations[\w,]* -A -o yaml/);
  expect(unknown).not.toMatch(/\b(nodes|pods)\b/);
});

test.each([
  ["cluster-info dump -A", 4, "hooks.json", ["deny webhook-unreachable service-missing"]],
  ["cluster-info dump of two namespaces", 2, "hooks.json", []],
  [
    "must-gather",
    0,
    "cluster-scoped-resources/admissionregistration.k8s.io/validatingwebhookconfigurations/a.yaml",
    [],
  ],
])("%s: a Service is missing only if its namespace would have been dumped", (_, namespaces, file, found) => {
  const objects =
    listOf("Node", node()) + listOf("ReplicationController").repeat(namespaces) + listOf("Service", UNROUTED);
  const result = run("check", { "dump.json": objects, [file]: JSON.stringify(ORPHAN) });
  expect(result.found).toEqual(found);
  expect(result.unknown.includes("the backends in gone")).toBe(found.length === 0);
});

test("a cluster-info dump of several named namespaces is not the whole cluster", () => {
  const inNamespace = (namespace) =>
    listOf("ReplicationController") + listOf("Service", { ...UNROUTED, metadata: { ...UNROUTED.metadata, namespace } });
  const named = listOf("Node", node()) + ["a", "b", "c", "d", "e"].map(inNamespace).join("");
  const foundIn = (dump) => run("check", { "dump.json": dump, "hooks.json": JSON.stringify(ORPHAN) }).found;
  expect(foundIn(named)).toEqual([]);
  expect(foundIn(named + listOf("ReplicationController").repeat(2))).toEqual([
    "deny webhook-unreachable service-missing",
  ]);
});

const apiList = (...items) => JSON.stringify({ apiVersion: "v1", kind: "List", items });
const hookOn = (backend) => stored(configuration(backend.replace("/", "-"), webhook(backend)));
const slice = (key) => stored(endpoints(key, 8443));
const SHORT_DUMP = listOf("Node", node()) + listOf("ReplicationController") + listOf("Service", UNROUTED);
const missing = ({ findings }) => findings.filter(({ cause }) => cause).map(({ object }) => object.name);

test("a dump of some namespaces still shows that a Service of those is missing", () => {
  // As the command that the report prints would add them, the slices are of every namespace.
  const more = apiList(hookOn("shop/gone"), hookOn("jobs/gone"), hookOn("web/hook"), slice("web/hook"));
  const text = SHORT_DUMP + listOf("Pod", stored(pod({ key: "jobs/one" })));
  expect(missing(run("check", { "dump.json": text, "more.json": more }))).toEqual(["shop-gone", "jobs-gone"]);
});

test("with the Services of every namespace added, it shows that of any, and takes none to have no pods", () => {
  const live = created(stored(service("web/hook", { clusterIP: "10.96.0.7" })), 60);
  const files = {
    "dump.json": SHORT_DUMP + listOf("Pod", stored(pod())) + JSON.stringify(slice("shop/far")),
    "more.json": apiList(hookOn("gone/hook"), hookOn("web/hook"), UNROUTED, live),
  };
  expect(missing(run("check", files))).toEqual(["gone-hook"]);
});

test.each([
  ["web/hook", 0],
  ["shop/gone", 1],
])("a new webhook on %s is judged against a dump of the namespace shop", (backend, status) => {
  const cwd = folderWith({ dump: SHORT_DUMP, "new.json": JSON.stringify(configuration("new", webhook(backend))) });
  expect(reachguard(["check", "new.json", "--state", "dump"], { cwd }).status).toBe(status);
});

test.each([
  ["is cut off inside a log", `${marker("START")}\nI0302`, []],
  ["is whole", log("I0302"), ["orphan"]],
])("a cluster-info dump -A that %s", (_, end, expected) => {
  const text = SHORT_DUMP + listOf("ReplicationController").repeat(4) + end;
  expect(missing(run("check", { "dump.json": text, "hooks.json": JSON.stringify(ORPHAN) }))).toEqual(expected);
});

test.each([
  ["of every namespace", listOf("Namespace", namespace("shop")), {}, ["orphan"]],
  ["of one named namespace", JSON.stringify([namespace("shop")]), {}, []],
  ["whose user may not read one namespace", listOf("Namespace", namespace("shop"), namespace("gone")), {}, []],
  ["whose user may not read another one", listOf("Namespace", namespace("shop"), namespace("web")), {}, ["orphan"]],
  [
    "that holds the backend's empty namespace",
    JSON.stringify([namespace("shop"), namespace("gone")]),
    { "cluster-resources/services/gone.json": listOf("Service") },
    ["orphan"],
  ],
])("a support bundle %s", (_, namespaces, more, expected) => {
  const files = {
    "cluster-resources/nodes.json": listOf("Node", node()),
    "cluster-resources/namespaces.json": namespaces,
    "cluster-resources/services/shop.json": listOf("Service", UNROUTED),
    "cluster-resources/validating-webhook-configurations.json": JSON.stringify([ORPHAN]),
  };
  expect(missing(run("check", { ...files, ...more }))).toEqual(expected);
});

test("an empty list in a bundle shows that the cluster has none, and other ConfigMaps that they were collected", () => {
  const empty = (kind) => JSON.stringify({ apiVersion: "admissionregistration.k8s.io/v1", kind, items: [] });
  const cwd = folderWith({
    "cluster-resources/nodes.json": listOf("Node", node()),
    "cluster-resources/configmaps/shop.json": listOf("ConfigMap", { metadata: { name: "settings" } }),
    "cluster-resources/validating-webhook-configurations.json": empty("ValidatingWebhookConfigurationList"),
    "cluster-resources/mutating-webhook-configurations.json": empty("MutatingWebhookConfigurationList"),
  });
  const { stdout } = reachguard(["doctor", "--state", "."], { cwd });
  expect(stdout).toContain("None is registered.");
  expect(stdout).not.toContain("ConfigMaps");
});

test.each([
  ["v1.32.3", false],
  ["v1.33.4", true],
])("a dump of %s: the command names ServiceCIDRs only if they are served", (kubeletVersion, named) => {
  const versioned = { ...node(), status: { nodeInfo: { kubeletVersion } } };
  expect(run("check", { "dump.json": listOf("Node", versioned) }).unknown.includes("servicecidrs")).toBe(named);
});

test("a dump says that it lacks the CNI's own policies", () => {
  const unknownWith = (cni) => run("check", { "dump.json": apiList(node(), ...cni.map(stored)) }).unknown;
  expect(unknownWith(cilium())).toContain("kubectl get ciliumnetworkpolicies.cilium.io,");
  expect(unknownWith(FLANNEL)).not.toContain("cilium");
});

test.each([
  [1, "warn"],
  [60, "deny"],
])("a dump is judged as of its last heartbeat, %i min after a Service with no pods was made", (minutes, action) => {
  const conditions = [{ type: "Ready", status: "True", lastHeartbeatTime: new Date(NOW).toISOString() }];
  const objects = apiList(
    { ...node(), status: { conditions } },
    created(stored(service("web/hook", { clusterIP: "10.96.0.7" })), minutes),
    ...[slice("web/hook"), stored(pod()), hookOn("web/hook")],
  );
  const { found, stdout } = run("doctor", { "dump.json": objects });
  expect(found).toEqual([`${action} webhook-unreachable no-endpoints`]);
  expect(Date.parse(JSON.parse(stdout).cluster.time)).toBe(NOW);
});

test("check and doctor find the same in a dump or a snapshot, but check denies no APIService", () => {
  const spec = { service: { namespace: "gone", name: "metrics" } };
  const aggregated = stored(object("apiregistration.k8s.io/v1", "APIService", "v1.example.com", { spec }));
  const dumped = [node(), UNROUTED, ORPHAN, aggregated];
  for (const text of [apiList(...dumped), save(listedCluster(...dumped), NOW)]) {
    const [checked, diagnosed] = ["check", "doctor"].map((command) => run(command, { "dump.json": text }).findings);
    expect(checked.map(({ message }) => message)).toEqual(diagnosed.map(({ message }) => message));
    expect([checked, diagnosed].map((each) => each.map(({ action }) => action).join())).toEqual([
      "deny,warn",
      "deny,deny",
    ]);
  }
});

const BUNDLE = {
  "version.yaml": "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n",
  "host-collectors/broken.json": '{"kind": "Node", ',
  "cluster-resources/nodes.json": JSON.stringify({ items: [{ ...node("***HIDDEN***"), kind: undefined }] }),
  "cluster-resources/services/shop.json": JSON.stringify([stored(service("shop/cart", { clusterIP: "***HIDDEN***" }))]),
  "cluster-resources/configmaps/kube-system.yaml": dump(stored(kubeadmConfig("***HIDDEN***/12"))),
  "cluster-resources/custom-resources/ippools.crd.projectcalico.org.yaml":
    "- {metadata: {name: a}, spec: {cidr: ***HIDDEN***/16}}",
  "cluster-resources/validatingwebhookconfigurations.json": JSON.stringify([ORPHAN]),
};

test("in a support bundle hidden values are unknown, and unrelated files are skipped aloud", () => {
  const { found, stderr } = run("check", BUNDLE);
  expect(found).toEqual(["deny webhook-unreachable service-missing"]);
  expect(stderr).toBe(
    "reachguard: skipped 2 files with nothing that a rule reads: host-collectors/broken.json and version.yaml\n" +
      "reachguard: 3 objects checked, from 5 files\n",
  );
});

test("a bundle's file of a kind that rules read must be whole, and an archive must be unpacked", () => {
  expect(run("check", { ...BUNDLE, "cluster-resources/pods/shop.json": '{"items": [' })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("cluster-resources/pods/shop.json:1: "),
  });
  for (const name of ["b.tar.gz", "b.tar.xz"])
    expect(run("check", { [name]: "\x1f\x8b" }, name).stderr).toContain(`${name}: is an archive; unpack it`);
});

test.each(["cluster-resources", "cluster-scoped-resources"])(
  "a repository with a folder %s is no bundle, so its faults are errors",
  (folder) => {
    const files = { [`${folder}/in-cluster.json`]: "{}", "apps/cart.yaml": "kind: Service\nspec: [" };
    expect(run("check", files)).toMatchObject({ status: 2, stderr: expect.stringContaining("apps/cart.yaml:2: ") });
  },
);

test("a folder of manifests that is checked with a bundle is not read as one", () => {
  const cwd = folderWith({
    "bundle/cluster-resources/nodes.json": listOf("Node", node()),
    "apps/cart.yaml": "kind: [",
  });
  expect(reachguard(["check", "bundle", "apps"], { cwd }).status).toBe(2);
});

test("a bundle's file for a namespace called services is not taken for a list of Services", () => {
  const { stderr } = run("check", {
    ...BUNDLE,
    "cluster-resources/auth-cani-list/services.json": '[{"verbs": ["get"]}]',
  });
  expect(stderr).toContain("skipped 3 files");
});

test("an address hidden in an APIService's condition does not hide that it is unavailable", () => {
  const message = "failing or missing response from https://***HIDDEN***:443/apis: No agent available";
  const aggregated = object("apiregistration.k8s.io/v1", "APIService", "v1.example.com", {
    spec: { service: { namespace: "shop", name: "far" } },
    status: { conditions: [{ type: "Available", status: "False", message }] },
  });
  const { found } = run("check", { "dump.json": apiList(node(), UNROUTED, stored(aggregated)) });
  expect(found).toEqual(["warn webhook-unreachable tunnel"]);
});

test("a manifest beside a dump is judged as a write to that cluster", () => {
  const unrouted = service("shop/new", { clusterIP: "10.108.0.9" });
  const files = { "dump.json": listOf("Node", node()) + SETTINGS, "new.json": JSON.stringify(unrouted) };
  const { found, findings } = run("check", files);
  expect(found).toEqual(["deny service-range-unrouted", "deny service-ip-unrouted"]);
  expect(findings[1].fix).toMatch(/^Set spec.clusterIP/);
});
