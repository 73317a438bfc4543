import { expect, test } from "vitest";
import { reachguard } from "../reachguard.ts";

const FAILED = 'failed calling webhook "a.b.io": EOF';

test.each([
  ["no input", [], "", /give one of these/],
  ["text and a file", ["x", "-f", "a.yaml"], "", /give one of these/],
  ["text that names no webhook", ["-"], "password=hunter2 was refused", /the text names no webhook/],
  ["too much text", ["-"], `${FAILED}${" ".repeat(1_000_000)}`, /larger than 1 MB/],
  ["a file with no object", ["-f", "-"], "# nothing\n", /no Kubernetes object to try/],
  ["a name with no cluster", ["a.b.io"], "", /no cluster is configured/],
])("%s is one message and exit 2", (_what, args, input, message) => {
  const { status, stdout, stderr } = reachguard(["why", ...args], { input });
  expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
  expect(stderr).toMatch(/^reachguard: [^\n]+\n$/);
  expect(stderr).toMatch(message);
  expect(stderr).not.toContain("hunter2");
});

test("a denial is no outage, and saying so needs no cluster", () => {
  const { status, stdout } = reachguard(["why", 'admission webhook "a.b.io" denied the request: token hunter2']);
  expect(status).toBe(0);
  expect(stdout).toMatch(/^✓ This is no outage: webhook a\.b\.io was called, and it denied the request\.\n/);
  expect(stdout).not.toContain("hunter2");
});

test("explain knows causes, and a name that is both a rule and a cause", () => {
  expect(reachguard(["explain", "mtu"]).stdout).toMatch(/^mtu \(a cause\)\n +Means: +Small packets/);
  expect(reachguard(["explain", "service-ip-unrouted"]).stdout).toMatch(/Finds:.*\(a cause\)/s);
});
