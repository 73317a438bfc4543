import type { ObjectRef } from "../kube/metadata.ts";
import type { RuleId } from "../rules/index.ts";
import type { Action, Problem } from "../rules/rule.ts";
import type { Location } from "../util/input-error.ts";
import type { Exemption, Policy } from "./policy.ts";
import { covers, exemptionsInForce } from "./policy.ts";

export interface Finding extends Omit<Problem, "ceiling" | "exemptAs"> {
  readonly rule: RuleId;
  readonly action: Action;
  readonly object: ObjectRef;
  /** The exemption that lowered it to `audit`. */
  readonly exemption?: Exemption;
  readonly location?: Location;
}

const WEAKEST_FIRST: readonly Action[] = ["audit", "warn", "deny"];

/** Gives a problem its action: the weakest of the rule's action, the mode and its ceiling. A suspicion warns at most. */
export function decide(
  { ceiling, exemptAs, ...problem }: Problem & { readonly rule: RuleId; readonly object: ObjectRef },
  policy: Policy,
  now: () => number,
): Finding {
  const exemption = exemptionsInForce(policy, problem.rule, now).find((each) =>
    covers(each, exemptAs ?? problem.object),
  );
  if (exemption) return { ...problem, action: "audit", exemption };
  const limits = [policy.rules[problem.rule], policy.mode, ceiling, problem.proof === "suspected" && "warn"];
  return { ...problem, action: WEAKEST_FIRST.find((action) => limits.includes(action)) ?? "deny" };
}
