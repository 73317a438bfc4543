import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../files/folder.ts";
import { reachguard } from "./reachguard.ts";

const TWO = ["--context", "a", "--context", "b"];

test.each([
  [["snapshot", ...TWO], "This command takes one context"],
  [["fix", ...TWO], "This command takes one context"],
  [["why", "x", ...TWO], "This command takes one context"],
  [["doctor", ...TWO, "-o", "sarif"], "comes only as text, json, markdown and html"],
  [["doctor", ...TWO, "--from-host"], "--from-host is about one cluster"],
  [["doctor", ...TWO, "--state", "x"], "--state is about one cluster"],
  [["doctor", "--context", "a", "--all-contexts"], "cannot be used with"],
  [["doctor", "--all-contexts"], "there is no context in /nonexistent"],
  [["doctor", "--timeout", "5"], "--timeout is for several contexts"],
])("%j is refused", (args, message) => {
  expect(reachguard(args)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(message) });
});

/** Each context logs in with its shell script. None prints a token, so no server is ever called. */
function logIn(scripts: Record<string, string>, timeout: number) {
  const names = Object.keys(scripts);
  const config = {
    clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:1" } }],
    users: names.map((name) => ({ name, user: { exec: { command: "sh", args: ["-c", scripts[name]] } } })),
    contexts: names.map((name) => ({ name, context: { cluster: "c", user: name } })),
  };
  const cwd = folderWith({ config: JSON.stringify(config), log: "" });
  const args = ["doctor", "--all-contexts", "--kubeconfig", "config", "--timeout", String(timeout), "-o", "json"];
  const { stdout, stderr } = reachguard(args, { cwd });
  const errors = JSON.parse(stdout).clusters.map(({ error }) => error);
  return { errors, stderr, log: readFileSync(join(cwd, "log"), "utf8") };
}

test("logins take turns, and contexts with the same plugin share one", () => {
  const prompt = (name) => `echo ${name} asks >&2; sleep 0.3; echo ${name} ends >&2`;
  const { stderr } = logIn({ a: prompt("a"), b: prompt("b"), c: prompt("a") }, 20);
  expect(stderr).toBe("a asks\na ends\nb asks\nb ends\n");
});

test("a silent login gives way, and one that never ends is given up", () => {
  const stuck = "trap '' TERM; sleep 5; echo a >> log; exec sleep 40";
  const { errors, log } = logIn({ a: stuck, b: "echo b >> log" }, 7);
  expect(log).toBe("b\na\n");
  expect(errors).toEqual([
    expect.stringContaining("within the time limit"),
    expect.stringContaining("printed no token"),
  ]);
});
