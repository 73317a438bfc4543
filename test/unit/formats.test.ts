// Every release must open what the first one stored. The fixtures are frozen: add new ones, and never edit these.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { save } from "../../src/engine/snapshot.ts";
import { adoptPublished, probeResults, surveyOf } from "../../src/evidence/probe-results.ts";
import { loadPolicy } from "../../src/files/policy-file.ts";
import { readDatedState, readState } from "../../src/files/state.ts";
import { reachabilities } from "../../src/kube/reachability.ts";
import { STRICT } from "../../src/policy/bundles.ts";
import { reachguard } from "./cli/reachguard.ts";

const fixture = (name) => `test/fixtures/formats/${name}`;
const parsed = (name) => JSON.parse(readFileSync(fixture(name), "utf8"));

test("a policy", async () => {
  const { policy } = await loadPolicy(fixture("policy-v1alpha1.yaml"));
  const changed = { "range-overlap": "warn", "webhook-degraded": "audit", "webhook-deadlock": "off" };
  expect(policy.mode).toBe("warn");
  expect(policy.rules).toEqual({
    ...STRICT.rules,
    ...changed,
    "webhook-unverified": "deny",
    "webhook-backend-removed": "deny",
  });
  expect({ ...policy.settings, routedServiceCIDRs: String(policy.settings.routedServiceCIDRs) }).toEqual({
    routedServiceCIDRs: "10.96.0.0/16,fd00:10:96::/112",
    resolveKuryr: true,
    allocation: "routed",
    startupGrace: 90_000,
    probeBackends: ["shop/checker:443"],
    requireProbe: true,
  });
  expect(policy.exemptions).toEqual([
    {
      rules: ["service-ip-unrouted"],
      namespaces: ["legacy-*"],
      names: ["db"],
      reason: "pod-only traffic",
      expires: Date.parse("2027-07-01T00:00:00Z"),
    },
    { rules: ["webhook-unverified"], namespaces: ["*"], names: ["*"], reason: "migration" },
  ]);
});

test("a policy test", () => {
  const { status, stdout } = reachguard(["policy", "test", fixture("policy-test-v1alpha1.yaml")]);
  expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringContaining("4 of 4 cases passed") });
});

test("a snapshot", async () => {
  const { cluster, takenAt } = await readDatedState(fixture("snapshot-v1alpha1.json"));
  expect(JSON.parse(save(cluster, takenAt))).toMatchObject(parsed("snapshot-v1alpha1.json"));
});

test("a Reachability object, with its probe results and provisional entries", async () => {
  const { metadata, status } = parsed("reachability-v1alpha1.json");
  const cluster = await readState(fixture("reachability-v1alpha1.json"));
  adoptPublished(cluster, Date.parse(metadata.creationTimestamp));

  expect(cluster.get(reachabilities, "cluster").status).toMatchObject(status);
  const results = cluster.list(probeResults).map((result) => [result.metadata.name, result]);
  expect(Object.fromEntries(results)).toMatchObject(status.verdicts);
  expect(surveyOf(cluster)).toMatchObject(status.survey);
});
