import type { RuleId } from "../rules/rule.ts";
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

/** What `extends` and `--policy` can name. A version's meaning never changes: a change is a new version. */
export const BUNDLES: ReadonlyMap<string, Policy> = new Map([
  ["baseline@1", BASELINE],
  ["strict@1", STRICT],
]);

export const RULE_IDS = Object.keys(BASELINE.rules) as readonly RuleId[];
