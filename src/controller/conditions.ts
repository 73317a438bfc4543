import { CNIS } from "../cni/index.ts";
import { PAUSED } from "../kube/names.ts";
import { services } from "../kube/services.ts";
import { isMapping } from "../kube/shape.ts";
import { FAMILIES } from "../net/address.ts";
import { routedOf } from "../snapshot/routing.ts";
import type { Guard } from "./guard.ts";
import type { SelfTestResult } from "./self-test.ts";

export interface Condition {
  readonly type: "Enforcing" | "PolicyValid";
  readonly status: "True" | "False" | "Unknown";
  readonly reason: string;
  readonly message: string;
}

/** A feed without which nothing can be denied that otherwise might be. */
function blindness({ snapshot, policies }: Guard): string | undefined {
  const declared = policies.policy.settings.routedServiceCIDRs;
  const routed = FAMILIES.some((family) => routedOf(snapshot, family, declared).known);
  const needed = [services, ...(routed ? [] : CNIS.flatMap(({ feeds }) => feeds))];
  return needed.map((feed) => snapshot.gap(feed)).find(Boolean);
}

/** True only while a write that should be refused would be. */
export function enforcing(guard: Guard, selfTest: SelfTestResult | undefined): Condition {
  const off = (reason: string, message: string): Condition => ({ type: "Enforcing", status: "False", reason, message });
  const { mode } = guard.policies.policy;
  const blind = blindness(guard);
  if (guard.paused) return off("Paused", `the annotation ${PAUSED} turns every denial into a warning`);
  if (selfTest && !selfTest.passed) return off(selfTest.reason, selfTest.message);
  if (mode !== "enforce") return off(mode === "warn" ? "WarnMode" : "AuditMode", `the policy's mode is ${mode}`);
  if (blind) return off("FactsUnknown", blind);
  if (!selfTest) return { ...off("Starting", "the self-test has not run yet"), status: "Unknown" };
  return { type: "Enforcing", status: "True", reason: selfTest.reason, message: selfTest.message };
}

export function policyValid({ policies: { fault } }: Guard): Condition {
  return fault
    ? {
        type: "PolicyValid",
        status: "False",
        reason: "BadPolicy",
        message: `the last good policy is in force: ${fault}`,
      }
    : { type: "PolicyValid", status: "True", reason: "Loaded", message: "the policy is in force" };
}

/** Adds to each condition the time since which it has had its status. */
export function stamped(conditions: readonly Condition[], stored: unknown, now: number): object[] {
  const before = Array.isArray(stored) ? stored.filter(isMapping) : [];
  return conditions.map((condition) => ({
    ...condition,
    lastTransitionTime:
      before.find(({ type, status }) => type === condition.type && status === condition.status)?.lastTransitionTime ??
      stampOf(now),
  }));
}

/** In whole seconds, as Kubernetes writes times. */
export function stampOf(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}
