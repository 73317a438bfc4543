import { RULES } from "../rules/index.ts";
import type { Action, Rule } from "../rules/rule.ts";
import type { Policy } from "./policy.ts";

type BundleName = "baseline" | "strict";

/** Teams pin a bundle version, so a rule that came after it must not start to deny their writes. */
export function actionInBundle(rule: Rule, name: BundleName, version: number): Action {
  const full = (name === "strict" && rule.strictAction) || rule.action;
  return full === "deny" && rule.since > version ? "warn" : full;
}

function bundle(name: BundleName, version: number): Policy {
  const actions = RULES.map((rule) => [rule.id, actionInBundle(rule, name, version)]);
  // strict@1 was released before there were predictions.
  const requireProbe = name === "strict" && version === 1;
  return {
    mode: "enforce",
    rules: Object.fromEntries(actions),
    settings: {
      resolveKuryr: false,
      allocation: "auto",
      startupGrace: 5 * 60_000,
      probeBackends: [],
      requireProbe,
    },
    exemptions: [],
  };
}

export const BASELINE: Policy = bundle("baseline", 1);
export const STRICT: Policy = bundle("strict", 1);

/** What `extends` and `--policy` can name. */
export const BUNDLES: ReadonlyMap<string, Policy> = new Map([
  ["baseline@1", BASELINE],
  ["strict@1", STRICT],
  ["strict@2", bundle("strict", 2)],
  ["strict@3", bundle("strict", 3)],
]);
