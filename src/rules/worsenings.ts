import { isDeepStrictEqual } from "node:util";
import { callersOfService } from "../calls/registered-callers.ts";
import { compare, type Worsening } from "../health/compare.ts";
import { simulate } from "../health/simulate.ts";
import { asIfWritten } from "../kube/cache/as-if-written.ts";
import { keyOf } from "../kube/metadata.ts";
import { networkPolicies } from "../kube/network-policies.ts";
import { services } from "../kube/services.ts";
import type { CallContext } from "./rule.ts";
import { stoppedBy } from "./stops.ts";
import type { Write } from "./write.ts";

/** The webhooks, conversions and APIServices whose health this write of a Service or a NetworkPolicy worsens. */
export function worseningsBy(write: Write<"Service" | "NetworkPolicy">, context: CallContext): Worsening[] {
  const { subject, operation, object, old, via } = write;
  const { cluster, settings, now } = context;
  if (via === "audit" || isDeepStrictEqual(object.spec, old?.spec)) return [];
  // Nearly every write ends here.
  if (subject === "Service" && (operation === "CREATE" || callersOfService(cluster, keyOf(object)).length === 0))
    return [];
  const resource = subject === "Service" ? services : networkPolicies;
  const removed = operation === "DELETE";
  // The review's old object is newer than the cache's. For a file, the cache already holds the whole apply.
  const stored = removed ? object : old;
  const before = {
    cluster: write.before ?? asIfWritten(cluster, stored ? [{ resource, object: stored }] : []),
    settings,
    now,
  };
  const after = simulate(before, [{ resource, object, removed }], write.before && cluster);
  return compare(before, after, context.couldNotCheck);
}

/** Whether requests that pass now would fail after this write. */
export function cutsOff(write: Write, context: CallContext): boolean {
  if (write.subject === "Stop") return stoppedBy(write, context).some(({ fault }) => fault.proof === "proven");
  if (write.subject !== "Service" && write.subject !== "NetworkPolicy") return false;
  return worseningsBy(write, context).some(({ to }) => to.impact === "blocking");
}
