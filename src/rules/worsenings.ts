import { isDeepStrictEqual } from "node:util";
import { callersOfService } from "../calls/registered-callers.ts";
import { compare, type Worsening } from "../health/compare.ts";
import { simulate } from "../health/simulate.ts";
import { asIfWritten } from "../kube/cache/as-if-written.ts";
import { keyOf } from "../kube/metadata.ts";
import { networkPolicies } from "../kube/network-policies.ts";
import { services } from "../kube/services.ts";
import type { Context } from "./rule.ts";
import type { Write } from "./write.ts";

/** The webhooks, conversions and APIServices whose health this write of a Service or a NetworkPolicy worsens. */
export function worseningsBy(write: Write<"Service" | "NetworkPolicy">, context: Context): Worsening[] {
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
