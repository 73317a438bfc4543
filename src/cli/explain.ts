import { RULE_IDS } from "../policy/bundles.ts";
import { renderRule, renderRuleList } from "../report/rule-reference.ts";
import { RULES } from "../rules/index.ts";
import { loadPolicy } from "../sources/policy-file.ts";
import { InputError } from "../text/input-error.ts";
import { didYouMean } from "../text/nearest.ts";
import type { CommonOptions } from "./options.ts";
import { lookOf } from "./output.ts";

export async function explain(id: string | undefined, options: CommonOptions): Promise<number> {
  const { policy } = await loadPolicy(options.policy);
  const rule = RULES.find((each) => each.id === id);
  if (id !== undefined && !rule) throw new InputError(`"${id}" is not a rule; ${didYouMean(id, RULE_IDS)}`);
  process.stdout.write(rule ? renderRule(rule, policy, lookOf()) : renderRuleList(RULES, policy, lookOf()));
  return 0;
}
