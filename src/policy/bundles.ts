import type { Policy } from "./policy.ts";

export const BASELINE: Policy = {
  mode: "enforce",
  rules: {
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
  },
  settings: { resolveKuryr: false, allocation: "apiserver", startupGrace: 5 * 60_000, probeBackends: [] },
  exemptions: [],
};

export const STRICT: Policy = { ...BASELINE, rules: { ...BASELINE.rules, "webhook-unverified": "deny" } };
