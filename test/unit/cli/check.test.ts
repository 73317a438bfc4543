import { spawnSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../files/folder.ts";
import { MAIN, OFFLINE, reachguard } from "./reachguard.ts";

const service = (name: string, address: string) =>
  `apiVersion: v1\nkind: Service\nmetadata:\n  name: ${name}\nspec:\n  clusterIP: ${address}\n  ports:\n  - port: 80\n`;
const many = (count: number) =>
  Array.from({ length: count }, (_, n) => service(`s${n}`, `10.108.${n >> 8}.${n & 255}`)).join("---\n");
const FILES = {
  "state.yaml":
    "kind: ConfigMap\nmetadata: {name: ovn-config, namespace: ovn-kubernetes}\ndata: {svc_cidr: 10.96.0.0/16}\n",
  "bad.yaml": service("bad", "10.108.0.1"),
  "good.yaml": service("good", "10.96.0.9"),
  "warn.yaml": "mode: warn\n",
  "values.yaml": "replicas: 2\n",
};
const run = (line: string, options = {}) => reachguard(line.split(" "), { cwd: folderWith(FILES), ...options });
const shell = (script: string, cwd: string) =>
  spawnSync("bash", ["--norc", "-c", `set -o pipefail; ${script}`, process.execPath, MAIN], {
    cwd,
    env: OFFLINE,
    encoding: "utf8",
  });

test.each([
  ["check good.yaml --state state.yaml", 0, "✓ No findings in 1 object checked."],
  ["check bad.yaml good.yaml --state state.yaml", 1, "1 denial in 2 objects checked."],
  ["check bad.yaml --state state.yaml --policy warn.yaml", 0, "1 warning in 1 object checked."],
  ["check bad.yaml --state state.yaml --policy warn.yaml --fail-on warn", 1, "1 warning in 1 object checked."],
  ["check .", 1, "1 denial in 3 objects checked, from 3 files."],
])("%s exits %i", (line, status, summary) => {
  const result = run(line);
  expect({ ...result, stdout: result.stdout.split("\n").at(-2) }).toEqual({ status, stdout: summary, stderr: "" });
});

test("standard input has lines too", () => {
  const { stdout } = run("check - --state state.yaml -o json -n shop", { input: FILES["bad.yaml"] });
  expect(JSON.parse(stdout).findings).toMatchObject([
    { object: { namespace: "shop", name: "bad" }, location: { file: "<stdin>", line: 6 } },
  ]);
});

test("with no CNI in sight nothing is denied, and the report says why", () => {
  const { status, stdout } = run("check bad.yaml -o json");
  expect(status).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ findings: [], unknown: [{ subject: "routed Service range" }] });
});

test("--routes shows what a host really routes", () => {
  const input = "default via 192.168.1.1 dev breth0\n10.96.0.0/17 via 169.254.169.4 dev breth0 mtu 1400\n";
  const cwd = folderWith({ ...FILES, "upper.yaml": service("upper", "10.96.200.1") });
  const rulesFor = (...flags: string[]) => {
    const { stdout } = reachguard(["check", "upper.yaml", "--state", "state.yaml", "-o", "json", ...flags], {
      cwd,
      input,
    });
    return JSON.parse(stdout).findings.map(({ rule }) => rule);
  };
  expect([rulesFor(), rulesFor("--routes", "-")]).toEqual([[], ["service-ip-unrouted"]]);
});

test("doctor does not pass a state that holds nothing, as a failed export leaves", () => {
  expect(run("doctor --state warn.yaml")).toEqual({
    status: 2,
    stdout: "",
    stderr: "reachguard: the state in warn.yaml holds nothing that a rule reads\n",
  });
});

test.each([
  ["nothing", ""],
  ["blank lines", "\n \n"],
  ["Helm's error", "Error: repo shop not found\n"],
  ["Helm's error with details", "Error: values don't meet the specifications of the schema(s)\nshop:\n- bad value\n"],
  ["kubectl's error", "error: must build at directory\n"],
  ["the apiserver's refusal", "Error from server (Forbidden): services is forbidden\n"],
  [
    "a failed connection",
    "The connection to the server localhost:8080 was refused - did you specify the right host?\n",
  ],
  ["a failed download", "404: Not Found"],
  ["a failed request", '{"kind": "Status", "apiVersion": "v1", "status": "Failure"}'],
  ["an error after some output", `${FILES["good.yaml"]}Error: plugin exited with error\n`],
])("%s is no pass, piped or in a file", (_what, text) => {
  const cwd = folderWith({ ...FILES, "out.yaml": text });
  const [piped, named] = [run("check -", { input: text }), run("check good.yaml out.yaml", { cwd })];
  expect(piped).toMatchObject({ status: 2, stdout: "", stderr: expect.stringMatching(/<stdin>.*wrote it fail\?/) });
  expect(named).toMatchObject({ status: 2, stdout: "", stderr: expect.stringMatching(/out\.yaml.*wrote it fail\?/) });
});

test("a folder is no pass if it holds an error's text, or only empty files", () => {
  const statusOf = (files) => run("check .", { cwd: folderWith(files) }).status;
  const good = { "good.yaml": FILES["good.yaml"] };
  const folders = [{ ...good, "a.yaml": "Error: no chart\n" }, { "a.yaml": "" }, { ...good, "a.yaml": "" }];
  expect(folders.map(statusOf)).toEqual([2, 2, 0]);
});

test("other tools' YAML passes where it is named, but a pipe must hold a Kubernetes object", () => {
  const others = { "en.yaml": "title: Shop\nerror: Try again\n", "off.yaml": "# replicas: 2\n", "list.yaml": "- a\n" };
  expect(run(`check ${Object.keys(others).join(" ")}`, { cwd: folderWith(others) }).status).toBe(0);
  expect(run("check -", { input: FILES["values.yaml"] }).status).toBe(2);
  expect(shell('"$0" "$1" check <(cat values.yaml)', folderWith(FILES)).status).toBe(2);
  expect(run("check -", { input: "apiVersion: v1\nkind: List\nitems: []\n" }).status).toBe(0);
});

test("nothing to check is no error, and is said aloud", () => {
  const { status, stdout, stderr } = run("check values.yaml -o json --state warn.yaml");
  expect([status, JSON.parse(stdout)]).toEqual([0, { findings: [], unknown: [] }]);
  expect(stderr).toBe(
    "reachguard: the state in warn.yaml holds nothing that a rule reads\n" +
      "reachguard: nothing to check in values.yaml: no Service, webhook, NetworkPolicy or setting of a range was found\n",
  );
});

test.each([
  ["check", "missing required argument 'path'"],
  ["chek a", "unknown command 'chek' (Did you mean check?)"],
  ["check gone.yaml", "gone.yaml: no such file or folder"],
  ["check \x1b[2J", "[2J: no such file or folder"],
  ["check good.yaml --state gone", "gone: no such file or folder"],
  ["check - --state -", "standard input (-) can be read only once"],
  ["check good.yaml --live --state state.yaml", "option '--live' cannot be used with option '--state <path>'"],
  ["check good.yaml --live", "no cluster is configured: there is no kubeconfig at /nonexistent, and no --kubeconfig"],
  ["check good.yaml --policy values.yaml", 'values.yaml:1: replicas is not a field; did you mean "rules"?'],
  [
    "check good.yaml -o xml",
    "option '-o, --output <format>' argument 'xml' is invalid. Allowed choices are text, json, sarif, junit, github, markdown, html.",
  ],
  ["explain service-unrouted", '"service-unrouted" is not a rule or a cause; did you mean "service-ip-unrouted"?'],
])("%j exits 2 with one line", (line, message) => {
  expect(run(line)).toEqual({ status: 2, stdout: "", stderr: `reachguard: ${message}\n` });
});

test.each([
  [{}, false],
  [{ FORCE_COLOR: "1" }, true],
  [{ FORCE_COLOR: "1", NO_COLOR: "1" }, false],
])("colour under %j is %s", (env, colour) => {
  expect(run("check bad.yaml --state state.yaml", { env }).stdout.includes("\x1b[")).toBe(colour);
});

test("as a kubectl plugin, the help uses that name", () => {
  const plugin = join(folderWith({}), "kubectl-reachguard");
  symlinkSync(MAIN, plugin);
  const { status, stdout } = spawnSync(process.execPath, [plugin, "check", "--help"], { encoding: "utf8" });
  expect(status).toBe(0);
  expect(stdout).toMatch(/^Usage: kubectl reachguard check .*\nExamples:\n/s);
});

test("a slow reader gets all of a long report, and one that leaves early gets no complaint", () => {
  const cwd = folderWith({ ...FILES, "many.yaml": many(500) });
  const check = '"$0" "$1" check <(cat many.yaml) --state state.yaml';
  expect(shell(`${check} | (read -r; sleep 0.3; tail -n 1)`, cwd).stdout).toBe("500 denials in 500 objects checked.\n");
  expect(shell(`${check} | head -c 1 >/dev/null`, cwd)).toMatchObject({ status: 1, stderr: "" });
});

test("10,000 Services each get their line, within a small heap", () => {
  const env = { NODE_OPTIONS: "--max-old-space-size=200" };
  const { findings } = JSON.parse(run("check - --state state.yaml -o json", { input: many(10_000), env }).stdout);
  expect(findings.map(({ location }) => location.line)).toEqual(Array.from({ length: 10_000 }, (_, n) => 9 * n + 6));
});

test("10,000 Services in one List each get their line, within a small heap", () => {
  const items = many(10_000)
    .replace(/^---\n/gm, "")
    .replace(/^(?=.)/gm, "  ")
    .replace(/^ {2}(?=apiVersion)/gm, "- ");
  const env = { NODE_OPTIONS: "--max-old-space-size=200" };
  const input = `kind: List\nitems:\n${items}`;
  const { findings } = JSON.parse(run("check - --state state.yaml -o json", { input, env }).stdout);
  expect(findings.map(({ location }) => location.line)).toEqual(Array.from({ length: 10_000 }, (_, n) => 8 * n + 8));
});

test("check loads none of the server's libraries", () => {
  const signs = {
    "@kubernetes/client-node": "/var/run/secrets/kubernetes.io",
    express: "X-Powered-By",
    ajv: "strict mode: ",
    pino: "pino.setLevel",
    "node-forge": "rsaEncryption",
    "prom-client": "nodejs_heap_size_total_bytes",
  };
  /** The bundle's text, as far as static imports and the named dynamic ones lead. */
  const textOf = (dynamic: RegExp) => {
    const loaded = new Map<string, string>();
    const load = (file: string) => {
      if (loaded.has(file)) return;
      const text = readFileSync(file, "utf8").replaceAll("\\\n", "");
      loaded.set(file, text);
      const imports = [...text.matchAll(/\b(?:from|import)\s*"(\.[^"]+\.js)"/g), ...text.matchAll(dynamic)];
      for (const [, path] of imports) load(join(dirname(file), path));
    };
    load(MAIN);
    return [...loaded.values()].join("\n");
  };
  const librariesIn = (text: string) => Object.keys(signs).filter((name) => text.includes(signs[name]));
  const check = textOf(/import\(\s*"(\.[^"]*\/check-[^"]+)"/g);
  expect(check).toContain("nothing to check in");
  expect(librariesIn(check)).toEqual([]);
  expect(librariesIn(textOf(/import\(\s*"(\.\/[^"]+\.js)"/g))).toEqual(Object.keys(signs));
});
