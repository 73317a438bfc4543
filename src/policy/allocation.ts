import type { ObjectRef } from "../kube/metadata.ts";
import type { Fate } from "../rules/rule.ts";
import type { Policy } from "./policy.ts";
import { covers, exemptionsInForce } from "./policy.ts";

/** Whether the guard gives a routed address to a Service that names none. */
export function steers({ settings: { allocation }, mode }: Policy): boolean {
  return allocation === "routed" || (allocation === "auto" && mode === "enforce");
}

/** Whether an enforcing guard refuses an unrouted address that the apiserver picked. */
export function refusesPickedAddresses({ settings, rules }: Policy): boolean {
  return settings.allocation === "apiserver" && rules["service-ip-unrouted"] === "deny";
}

export function fateOfUnaddressed(service: ObjectRef, policy: Policy, now: number): Fate {
  if (steers(policy)) return "steered";
  const isExempt = exemptionsInForce(policy, "service-ip-unrouted", () => now).some((each) => covers(each, service));
  return policy.mode === "enforce" && refusesPickedAddresses(policy) && !isExempt ? "refused" : "admitted";
}
