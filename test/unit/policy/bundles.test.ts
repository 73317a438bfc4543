import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readMountedPolicy } from "../../../src/files/policy-chain.ts";
import { loadPolicy } from "../../../src/files/policy-file.ts";
import { actionInBundle, BUNDLES } from "../../../src/policy/bundles.ts";

// Teams pin these versions, so each rule that one was released with keeps its action. A new rule needs no line here.
const BASELINE_1 = {
  "service-ip-unrouted": "deny",
  "service-range-unrouted": "deny",
  "service-range-strands": "deny",
  "kubeadm-config-invalid": "deny",
  "kubeadm-config-drift": "warn",
  "pod-range-mismatch": "deny",
  "range-overlap": "deny",
  "pod-network-unreachable": "warn",
  "webhook-unreachable": "deny",
  "webhook-unverified": "warn",
  "webhook-degraded": "warn",
  "webhook-deadlock": "warn",
  "webhook-certificate-expiring": "warn",
  "webhook-backend-removed": "warn",
};
const STRICT_1 = { ...BASELINE_1, "webhook-unverified": "deny" };

test.each([
  ["baseline@1", BASELINE_1, false],
  ["strict@1", STRICT_1, true],
  ["strict@2", STRICT_1, false],
  ["strict@3", { ...STRICT_1, "webhook-backend-stopped": "deny" }, false],
])("%s keeps its meaning, built in and as a file", async (name, rules, requireProbe) => {
  const settings = {
    resolveKuryr: false,
    allocation: "auto",
    startupGrace: 300_000,
    probeBackends: [],
    requireProbe,
  };
  const pinned = BUNDLES.get(name);
  expect(pinned).toEqual({ mode: "enforce", rules: expect.objectContaining(rules), settings, exemptions: [] });
  expect(Object.entries(pinned.rules).filter(([id, action]) => !(id in rules) && action === "deny")).toEqual([]);
  for (const folder of ["webhook-config", "helm/kube-reachguard"]) {
    expect((await loadPolicy(`${folder}/bundles/${name.replace("@", "-")}.yaml`)).policy).toEqual(pinned);
  }
});

test.each([
  [{ action: "deny" }, ["warn", "warn", "deny", "deny"]],
  [{ action: "warn", strictAction: "deny" }, ["warn", "warn", "warn", "deny"]],
  [{ action: "audit" }, ["audit", "audit", "audit", "audit"]],
])("a rule %o joins the versions before its own at warn at most", (declared, actions) => {
  const rule = { ...declared, since: 2 };
  const bundled = [1, 2].flatMap((version) =>
    ["baseline", "strict"].map((name) => actionInBundle(rule, name, version)),
  );
  expect(bundled).toEqual(actions);
});

test("the rule that CONTRIBUTING.md has people copy comes after every bundle version", () => {
  const [, since] = readFileSync("CONTRIBUTING.md", "utf8").match(/since: (\d+)/);
  const versions = [...BUNDLES.keys()].map((name) => Number(name.split("@")[1]));
  expect(Number(since)).toBe(Math.max(...versions) + 1);
});

test.each([
  ["baseline@1", { rules: { "webhook-unverified": "deny" } }, true],
  ["baseline@1", { rules: { "webhook-unverified": "deny" }, probe: { required: false } }, false],
  ["strict@1", { rules: { "webhook-unverified": "warn" } }, true],
  ["strict@2", { rules: { "webhook-unverified": "deny" } }, false],
])("whether a file that extends %s with %j requires a probe is %s", (name, file, required) => {
  const text = JSON.stringify({ apiVersion: "reachguard.dev/v1alpha1", kind: "GuardPolicy", extends: name, ...file });
  expect(readMountedPolicy({ "policy.yaml": text }).settings.requireProbe).toBe(required);
});
