import { expect, test } from "vitest";
import { BUNDLES } from "../../../src/policy/bundles.ts";
import { loadPolicy } from "../../../src/sources/policy-file.ts";

// Teams pin these versions. If this test is in the way, add a new version; do not edit it.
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
  ["baseline@1", BASELINE_1],
  ["strict@1", STRICT_1],
])("%s keeps its meaning, built in and as a file", async (name, rules) => {
  const settings = { resolveKuryr: false, allocation: "apiserver", startupGrace: 300_000, probeBackends: [] };
  const pinned = { mode: "enforce", rules, settings, exemptions: [] };
  expect(BUNDLES.get(name)).toEqual(pinned);
  for (const folder of ["webhook-config", "helm/kube-reachguard"]) {
    expect((await loadPolicy(`${folder}/bundles/${name.replace("@", "-")}.yaml`)).policy).toEqual(pinned);
  }
});

test("a policy file of the first release opens whole", async () => {
  const { policy } = await loadPolicy("test/fixtures/formats/policy-v1alpha1.yaml");
  const changed = { "range-overlap": "warn", "webhook-degraded": "audit", "webhook-deadlock": "off" };
  expect(policy.mode).toBe("warn");
  expect(policy.rules).toEqual({ ...STRICT_1, ...changed, "webhook-backend-removed": "deny" });
  expect({ ...policy.settings, routedServiceCIDRs: String(policy.settings.routedServiceCIDRs) }).toEqual({
    routedServiceCIDRs: "10.96.0.0/16,fd00:10:96::/112",
    resolveKuryr: true,
    allocation: "routed",
    startupGrace: 90_000,
    probeBackends: ["shop/checker:443"],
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
