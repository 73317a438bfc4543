// Every release must open what the earlier ones stored (`v1alpha1` names the first of each kind).
// The fixtures are frozen: add new ones, and never edit these.

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { restore, save } from "../../src/engine/snapshot.ts";
import {
  adoptPublished,
  probeResults,
  storedNodePath,
  surveyOf,
  updateSurvey,
} from "../../src/evidence/probe-results.ts";
import { loadPolicy } from "../../src/files/policy-file.ts";
import { readDatedState } from "../../src/files/state.ts";
import { Cache } from "../../src/kube/cache/cache.ts";
import { reachabilities } from "../../src/kube/reachability.ts";
import { BUNDLES, STRICT } from "../../src/policy/bundles.ts";
import { readBackup } from "../../src/repair/backup.ts";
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

test("a policy with what 0.2.0 added", async () => {
  const { policy } = await loadPolicy(fixture("policy-0.2.0.yaml"));
  const changed = { "webhook-failing": "audit", "webhook-slow": "off", "webhook-backend-broken": "warn" };
  expect(policy.rules).toEqual({ ...BUNDLES.get("strict@2").rules, ...changed });
  expect(policy.settings.requireProbe).toBe(true);
});

test.each([
  ["0.1.0", "strict@1"],
  ["0.2.0", "strict@2"],
])("the copy of a bundle that %s wrote means %s", async (release, name) => {
  const { rules, settings } = BUNDLES.get(name);
  const { policy } = await loadPolicy(fixture(`policy-strict-${release}.yaml`));
  expect(policy).toMatchObject({ rules, settings: { requireProbe: settings.requireProbe } });
});

test.each([
  ["v1alpha1", "4 of 4"],
  ["0.2.0", "2 of 2"],
])("a policy test of %s", (release, passed) => {
  const { status, stdout } = reachguard(["policy", "test", fixture(`policy-test-${release}.yaml`)]);
  expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringContaining(`${passed} cases passed`) });
});

test.each(["v1alpha1", "0.2.0"])("a snapshot of %s", async (release) => {
  const { cluster, takenAt } = await readDatedState(fixture(`snapshot-${release}.json`));
  const stored = parsed(`snapshot-${release}.json`);
  // No release ever saved a real call's result, so the empty list of them is not written again.
  const { "callresults.reachguard.dev": calls, ...feeds } = stored.feeds;
  expect(calls?.items ?? []).toEqual([]);
  expect(JSON.parse(save(cluster, takenAt))).toMatchObject({ ...stored, feeds });
});

test("a backup of 0.2.0, the first release to write one", async () => {
  const { apiVersion, kind, ...stored } = parsed("backup-v1alpha1.json");
  expect(await readBackup(fixture("backup-v1alpha1.json"), stored.cluster)).toEqual(stored);
});

test.each(["v1alpha1", "0.2.0"])("a Reachability object of %s, with its probe results", async (release) => {
  const { metadata, status } = parsed(`reachability-${release}.json`);
  const { cluster } = await readDatedState(fixture(`reachability-${release}.json`));
  adoptPublished(cluster, Date.parse(metadata.creationTimestamp));

  expect(cluster.get(reachabilities, "cluster").status).toMatchObject(status);
  const results = cluster.list(probeResults).map((result) => [result.metadata.name, result]);
  expect(Object.fromEntries(results)).toMatchObject(status.verdicts);
  expect(surveyOf(cluster).nodes.map(storedNodePath)).toEqual(status.survey.nodes);
});

test("a node's state is still stored as lit, dark or silent", async () => {
  const { cluster } = await readDatedState(fixture("snapshot-0.2.0.json"));
  const states = ["reachable", "pods-unreachable", "node-unreachable"];
  updateSurvey(cluster, { nodes: states.map((state) => ({ name: state, state })) });
  const saved = JSON.parse(save(cluster, 0));
  const [{ nodes }] = saved.feeds["surveys.reachguard.dev"].items;
  expect(nodes.map(({ state }) => state)).toEqual(["lit", "dark", "silent"]);

  const restored = new Cache();
  restore(saved, restored);
  expect(surveyOf(restored).nodes.map(({ state }) => state)).toEqual(states);
});
