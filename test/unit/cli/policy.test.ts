import { SaxesParser } from "saxes";
import { expect, test } from "vitest";
import { folderWith } from "../files/folder.ts";
import { reachguard } from "./reachguard.ts";

const POLICY = `extends: base.yaml
rules:
  webhook-deadlock: deny
  webhook-backend-removed: deny
exemptions:
- {rules: [service-ip-unrouted], namespaces: [old], reason: moving, expires: 2020-06-30}
- {rules: [range-overlap], reason: lab, expires: 2999-01-01}
`;
const FILES = {
  "team.yaml": POLICY,
  "base.yaml": "network: {routedServiceCIDRs: [10.96.0.0/16]}\nexemptions:\n- {rules: [range-overlap], reason: ever}\n",
  "tests/far.yaml": "kind: Service\nmetadata: {name: far}\nspec: {clusterIP: 10.108.0.1}\n",
};
const run = (line: string, cases = "") => {
  const file = `kind: GuardPolicyTest\npolicy: ../team.yaml\ncases:\n${cases}`;
  return reachguard(line.split(" "), { cwd: folderWith({ ...FILES, ...(cases && { "tests/cases.yaml": file }) }) });
};

test("lint notes what does not do what it seems to, through the whole chain", () => {
  const { status, stdout } = run("policy lint team.yaml base.yaml -o json");
  expect(status).toBe(0);
  expect(
    JSON.parse(stdout).findings.map(({ location, message }) => `${location.file}:${location.line} ${message}`),
  ).toEqual([
    "team.yaml:3 deny on webhook-deadlock stops no apply, because the gate sees only a webhook's backend.",
    'team.yaml:6 The exemption "moving" has expired (2020-06-30), and lifts nothing.',
    'base.yaml:3 The exemption "ever" never expires.',
  ]);
});

test.each([
  ["policy lint --policy team.yaml --fail-on warn", 1],
  ["policy lint strict@1 --fail-on warn", 0],
  ["policy lint strict@1 --fail-on outage", 2],
  ["policy lint tests/far.yaml", 2],
  ["policy lint", 2],
])("%s exits %i", (line, status) => expect(run(line).status).toBe(status));

const CASES = `\
- {name: refused, input: far.yaml, expect: {verdict: deny, rules: [service-ip-unrouted]}}
- {name: on its last day, input: far.yaml, namespace: old, at: 2020-06-30T23:59:59Z, expect: {verdict: audit}}
- {name: a day later, input: [far.yaml], namespace: old, at: 2020-07-01, expect: {verdict: deny}}
- {name: it stood before, input: far.yaml, state: [far.yaml], expect: {verdict: audit}}
- name: in place
  input: {kind: Service, metadata: {name: near}, spec: {clusterIP: 10.96.0.9}}
  expect: {verdict: pass}
`;

test("test runs each case by itself", () => {
  expect(run("policy test", CASES)).toEqual({
    status: 0,
    stdout: "✓ refused\n✓ on its last day\n✓ a day later\n✓ it stood before\n✓ in place\n\n5 of 5 cases passed.\n",
    stderr: "",
  });
});

test("a failed case says what was found, and --policy replaces the file's", () => {
  const { status, stdout } = run("policy test tests --policy baseline@1", CASES);
  expect(status).toBe(1);
  expect(stdout).toContain(
    "✗ refused\n  at tests/cases.yaml:4: expected deny, got pass\n    - could not check routed Service range: ",
  );
});

test("the right verdict from the wrong rule fails, in JSON and JUnit alike", () => {
  const cases = "- {name: <a>, input: far.yaml, expect: {verdict: deny, rules: [range-overlap]}}\n";
  const failure = "expected deny from range-overlap, which did not give it";
  expect(JSON.parse(run("policy test -o json", cases).stdout).cases).toMatchObject([{ passed: false, failure }]);
  const messages: string[] = [];
  const parser = new SaxesParser();
  parser.on("opentag", ({ name, attributes }) => name === "failure" && messages.push(attributes.message));
  parser.write(run("policy test -o junit", cases).stdout).close();
  expect(messages).toEqual([failure]);
});

test.each([
  ["", "no GuardPolicyTest file was found in ."],
  [
    "- {name: a, input: gone.yaml, expect: {verdict: pass}}",
    "tests/cases.yaml:4: tests/gone.yaml: no such file or folder",
  ],
  [
    "- {name: a, input: far.yaml, expects: {verdict: pass}}",
    'tests/cases.yaml:4: cases[0].expects is not a field; did you mean "expect"?',
  ],
  [
    "- {name: a, input: ../base.yaml, expect: {verdict: pass}}",
    'tests/cases.yaml:4: the input of "a" holds nothing that a rule judges',
  ],
  [
    "- name: a\n  expect: {verdict: pass}\n  input:\n  - kind: Service\n    spec: {ports: 1}",
    "tests/cases.yaml:8: Service: spec.ports must be a list, not a number",
  ],
])("test refuses %j", (cases, message) => {
  expect(run("policy test", cases)).toEqual({ status: 2, stdout: "", stderr: `reachguard: ${message}\n` });
});

test("explain gives a rule's meaning, and what the policy does with it", () => {
  const { stdout } = run("explain service-ip-unrouted --policy team.yaml");
  expect(stdout).toMatch(/^service-ip-unrouted\n {2}Finds: {2}A ClusterIP outside/);
  expect(stdout).toContain(
    "  Action: deny (baseline@1: deny, strict@1: deny, strict@2: deny, strict@3: deny).\n" +
      "  Exempt: old/*, exempted by the policy until 2020-07-01T00:00:00Z: moving\n",
  );
  expect(run("explain").stdout).toMatch(/^service-ip-unrouted +deny +A ClusterIP outside/m);
});
