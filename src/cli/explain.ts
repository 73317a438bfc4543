import { CAUSE_NAMES } from "../evidence/causes.ts";
import { loadPolicy } from "../files/policy-file.ts";
import { renderCause, renderCauseList, renderRule, renderRuleList } from "../report/reference.ts";
import { RULE_IDS, RULES } from "../rules/index.ts";
import { InputError } from "../util/input-error.ts";
import { didYouMean } from "../util/text/nearest.ts";
import type { CommonOptions } from "./options.ts";
import { outputStyleOf } from "./output.ts";

export async function explain(name: string | undefined, options: CommonOptions): Promise<number> {
  const { policy } = await loadPolicy(options.policy);
  const style = outputStyleOf();
  if (name === undefined) {
    process.stdout.write(`${renderRuleList(RULES, policy, style)}\n${renderCauseList(style)}`);
    return 0;
  }
  // service-ip-unrouted is both a rule and a cause.
  const texts = [
    ...RULES.filter(({ id }) => id === name).map((rule) => renderRule(rule, policy, style)),
    ...CAUSE_NAMES.filter((cause) => cause === name).map((cause) => renderCause(cause, style)),
  ];
  if (texts.length === 0)
    throw new InputError(`"${name}" is not a rule or a cause; ${didYouMean(name, [...RULE_IDS, ...CAUSE_NAMES])}`);
  process.stdout.write(texts.join("\n"));
  return 0;
}
