import { isDeepStrictEqual } from "node:util";
import { callersOfWebhooks } from "../calls/caller.ts";
import { podsOf } from "../calls/endpoints.ts";
import type { Cache } from "../kube/cache/cache.ts";
import { keyOf } from "../kube/metadata.ts";
import { limitsIngress, type NetworkPolicy } from "../kube/network-policies.ts";
import { REACHABILITY, type Reachability, reachabilities, repairEndOf } from "../kube/reachability.ts";
import type { ClusterView } from "../kube/resource.ts";
import { hasLabels, selects } from "../kube/selector.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { hasSelector, type Service, services } from "../kube/services.ts";
import { templatesDiffer } from "../kube/workloads.ts";
import type { Policy } from "../policy/policy.ts";
import type { Write } from "../rules/write.ts";
import { judgeNewWebhook } from "./judge.ts";

/** How long a write that may repair a backend lifts its denial: time for the change to take effect, and then for a probe. */
export const REPAIR_MS = 30_000;

/** Whether the write changes how calls reach the Service's pods, or what answers them. */
export function mayRepair(write: Write, service: Service, cluster: ClusterView): boolean {
  if (write.ref.namespace !== service.metadata.namespace) return false;
  if (write.subject === "Service") {
    const { object, old } = write;
    return old !== undefined && keyOf(old) === keyOf(service) && !isDeepStrictEqual(wiringOf(object), wiringOf(old));
  }
  if (write.subject === "Workload") {
    const { object, old } = write;
    // The apiserver has compared the whole template before it calls the guard.
    const changed = write.via === "apply" || !old || old.spec.replicas === 0 || templatesDiffer(object, old);
    const selected = hasSelector(service) && hasLabels(object.spec.template.metadata.labels, service.spec.selector);
    return changed && selected && object.spec.replicas !== 0;
  }
  if (write.subject !== "NetworkPolicy") return false;
  if (write.old && isDeepStrictEqual(ingressOf(write.object), ingressOf(write.old))) return false;
  const selectors = [write.object, write.old ?? write.object].map(({ spec }) => spec.podSelector);
  return podsOf(cluster, service).some(({ metadata }) => selectors.some((each) => selects(each, metadata.labels)));
}

// These two fill in the apiserver's defaults, so that a file compares equal to the object that it made.

function wiringOf({ spec: { type, externalName, selector, ports } }: Service): object {
  return {
    type,
    externalName,
    selector,
    ports: ports.map((port) => ({ ...port, targetPort: port.targetPort ?? port.port })),
  };
}

function ingressOf(policy: NetworkPolicy): object {
  const { podSelector, ingress } = policy.spec;
  return {
    podSelector,
    isolates: limitsIngress(policy),
    rules: ingress.map(({ from, ports }) => ({
      from,
      ports: ports.map(({ protocol = "TCP", port, endPort }) => [protocol, port, endPort]),
    })),
  };
}

/** The Reachability object, with the denials of these backends lifted from now on. */
export function withRepairs(cluster: ClusterView, keys: readonly string[], now: number): Reachability {
  const current =
    cluster.get(reachabilities, REACHABILITY) ?? reachabilities.read({ metadata: { name: REACHABILITY } });
  const added = Object.fromEntries(keys.map((key) => [key, new Date(now + REPAIR_MS).toISOString()]));
  return { ...current, status: { ...current.status, repairs: { ...current.status.repairs, ...added } } };
}

/** Lifts the denials that the guard would lift during an apply of these writes. The cache must not hold them yet. */
export function recordRepairs(writes: readonly Write[], cluster: Cache, policy: Policy, now: number): void {
  const repaired = writes
    .flatMap((write) => (write.subject === "WebhookConfiguration" ? callersOfWebhooks(write.object) : []))
    .map(({ backend }) => backend)
    .filter(({ key, service: target }) => {
      const service = target && cluster.get(services, serviceKey(target));
      if (!service) return false;
      const { findings } = judgeNewWebhook(target, { cluster, policy, now }, policy);
      const denied = findings.some(({ rule, action }) => action === "deny" && rule !== "webhook-unverified");
      return (
        (denied || repairEndOf(cluster, key) !== undefined) &&
        writes.some((write) => mayRepair(write, service, cluster))
      );
    })
    .map(({ key }) => key);
  if (repaired.length > 0) cluster.put(reachabilities, withRepairs(cluster, repaired, now));
}
