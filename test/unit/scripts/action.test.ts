// The GitHub Action and the pre-commit hook, run as those tools run them.
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { load } from "js-yaml";
import { afterAll, expect, test } from "vitest";
import { OFFLINE, reachguard } from "../cli/reachguard.ts";
import { folderWith } from "../files/folder.ts";

const read = (path: string) => load(readFileSync(path, "utf8"));
const action = read("action.yml");
const example = read("examples/ci/github-actions.yaml").jobs.manifests.steps.at(-1).with;

const BAD = "examples/1-ovn-kubernetes/virt-api.yaml";
const workspace = mkdtempSync(join(tmpdir(), "reachguard-action-"));
cpSync("examples", join(workspace, "examples"), { recursive: true });
afterAll(() => rmSync(workspace, { recursive: true }));

function runAction(inputs: Record<string, string>) {
  expect(Object.keys(action.inputs)).toEqual(expect.arrayContaining(Object.keys(inputs)));
  const [step] = action.runs.steps;
  const variables = Object.entries(step.env).map(([variable, expression]) => {
    const [, name] = /^\$\{\{ inputs\.([\w-]+) \}\}$/.exec(expression);
    return [variable, inputs[name] ?? action.inputs[name].default ?? ""];
  });
  const env = { ...OFFLINE, GITHUB_ACTION_PATH: resolve("."), ...Object.fromEntries(variables) };
  return spawnSync(step.shell, ["-ec", step.run], {
    cwd: workspace,
    env,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "pipe"],
  });
}

test("the example's step passes, and fails on an unrouted Service with a note on its line", () => {
  expect(runAction(example)).toMatchObject({ status: 0, stderr: "" });
  expect(runAction({ ...example, paths: BAD })).toMatchObject({
    status: 1,
    stdout: expect.stringContaining(`::error file=${BAD},line=8,title=service-ip-unrouted::`),
  });
});

test("the lines of `paths` are one apply", () => {
  const files = ["kubeadm.yaml", "ovn-config.yaml"].map((name) => `examples/1-ovn-kubernetes/before-init/${name}`);
  expect(runAction({ paths: files[0] }).status).toBe(0);
  expect(runAction({ paths: `  ${files[0]} \n\n${files[1]}\n` }).status).toBe(1);
});

test("`namespace` and `fail-on` reach the command", () => {
  const paths = "service.json";
  const service = { apiVersion: "v1", kind: "Service", metadata: { name: "a" }, spec: { ports: [{ port: 80 }] } };
  writeFileSync(join(workspace, paths), JSON.stringify(service));
  writeFileSync(
    join(workspace, "policy.yaml"),
    "{apiVersion: reachguard.dev/v1alpha1, kind: GuardPolicy, allocation: apiserver}",
  );
  const inputs = { paths, state: example.state, namespace: "shop", policy: "policy.yaml" };
  expect(runAction(inputs)).toMatchObject({ status: 0, stdout: expect.stringMatching(/^::warning .*shop\/a/m) });
  expect(runAction({ ...inputs, "fail-on": "warn" }).status).toBe(1);
});

test("`exclude` and `render` reach the command", () => {
  const paths = folderWith({
    "kustomization.yaml": "resources: [service.yaml]",
    "service.yaml": readFileSync(BAD, "utf8"),
    "old one.yaml": "kind: [",
    "older.yaml": "kind: [",
  });
  const inputs = { paths, render: "false", exclude: "old one.yaml\nolder.*\n" };
  expect(runAction(inputs)).toMatchObject({ status: 0, stdout: expect.stringContaining("--no-render was given") });
  expect(runAction({ ...inputs, exclude: "" }).status).toBe(2);
  expect(runAction({ ...inputs, render: "no" }).status).toBe(2);
});

test.each(["two words.yaml", "$(touch ran); `touch ran`", "--version", "*"])("%s is only a file's name", (name) => {
  for (const inputs of [{ paths: name }, { paths: BAD, state: name }]) {
    expect(runAction(inputs)).toMatchObject({ status: 2, stderr: expect.stringContaining(`${name}: no such file`) });
  }
  expect(readdirSync(workspace)).not.toContain("ran");
});

test("no paths is an error, not a pass", () => {
  expect(runAction({ paths: "\n" })).toMatchObject({ status: 2, stdout: expect.stringContaining("'paths' is empty") });
});

test("the pre-commit hook checks what its args name, in one run", () => {
  const [{ id, args }] = read("examples/ci/pre-commit-config.yaml").repos[0].hooks;
  const hook = read(".pre-commit-hooks.yaml").find((each) => each.id === id);
  expect(hook.pass_filenames).toBe(false);
  const [, ...command] = hook.entry.split(" ");
  expect(reachguard([...command, ...args]).status).toBe(0);
  expect(reachguard([...command, BAD, ...args.slice(1)]).status).toBe(1);
});
