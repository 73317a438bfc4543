import { isDeepStrictEqual } from "node:util";
import { callersOfService, type RegisteredCaller } from "../calls/registered-callers.ts";
import { type Breakage, breakageOf, type ClusterChange } from "../health/checks/breakage.ts";
import { asIfWritten } from "../kube/cache/as-if-written.ts";
import { candidatesFor } from "../kube/label-index.ts";
import { keyOf } from "../kube/metadata.ts";
import { networkPolicies } from "../kube/network-policies.ts";
import { namespaces, pods } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { services, servicesSelecting } from "../kube/services.ts";
import { limitsIngressOf } from "../netpol/kubernetes.ts";
import { listed } from "../util/text/phrases.ts";
import { defineRule, type Problem } from "./rule.ts";
import type { Write } from "./write.ts";

type BackendWrite = Write<"Service" | "NetworkPolicy">;

/** Reads the callers of each Service that the write bears on, and that Service's pods and policies before and after. */
export const webhookBackendBroken = defineRule({
  id: "webhook-backend-broken",
  action: "warn",
  since: 2,
  rank: 135,
  subjects: ["Service", "NetworkPolicy"],
  about: {
    finds:
      "A write to a Service or a NetworkPolicy that would cut the apiserver off from a working webhook, CRD conversion or APIService: " +
      "a selector that matches no pod or is removed, a targetPort that no pod has, a change to ExternalName, or policies that no longer admit the pod's port.",
    why: "The write looks harmless, and what fails is every write that the webhook matches, often another team's.",
    passes:
      "A write to a backend that is already failing passes. Whatever the policy, it only warns about a fail-open webhook, " +
      "a port number that the pods merely do not declare, and a deletion in a namespace that is being deleted.",
    fix: "Start the new pods before you point the Service at them, and admit the pod's port before you add a default deny.",
  },
  check(write, context) {
    const { cluster } = context;
    if (write.via === "audit" || isDeepStrictEqual(write.object.spec, write.old?.spec)) return [];
    const called = servicesAffectedBy(write, cluster).filter((key) => callersOfService(cluster, key).length > 0);
    if (called.length === 0) return [];
    const change = beforeAndAfter(write, cluster);
    return called.flatMap((key) =>
      byBackend(callersOfService(cluster, key).filter(({ isUnused }) => !isUnused)).flatMap((callers) => {
        const [{ backend }] = callers;
        const breakage = backend.service && breakageOf(backend.service, change, context);
        // One that this same apply registers was not working before it, and webhook-unreachable judges it.
        if (!breakage || !callersOfService(change.before, key).some((each) => each.backend.key === backend.key))
          return [];
        return problemOf(breakage, callers, write, cluster);
      }),
    );
  },
});

/** `webhook-backend-removed` judges the deletion of a Service. */
function servicesAffectedBy(write: BackendWrite, cluster: ClusterView): string[] {
  if (write.subject === "Service") return write.operation === "UPDATE" ? [keyOf(write.object)] : [];
  const { namespace } = write.object.metadata;
  const selected = [write.object, write.old ?? []]
    .flat()
    .flatMap((policy) =>
      candidatesFor(cluster, pods, namespace, policy.spec.podSelector.matchLabels).filter((pod) =>
        limitsIngressOf(policy, pod),
      ),
    );
  return [
    ...new Set(selected.flatMap(({ metadata }) => servicesSelecting(cluster, namespace, metadata.labels).map(keyOf))),
  ];
}

/** For a file, the cache already holds the whole apply. */
function beforeAndAfter({ subject, operation, object, before }: BackendWrite, cluster: ClusterView): ClusterChange {
  if (before) return { before, after: cluster };
  const resource = subject === "Service" ? services : networkPolicies;
  return { before: cluster, after: asIfWritten(cluster, [{ resource, object, removed: operation === "DELETE" }]) };
}

type Callers = readonly [RegisteredCaller, ...RegisteredCaller[]];

/** The callers of each port, with a fail-closed one first if there is one. */
function byBackend(callers: readonly RegisteredCaller[]): Callers[] {
  const groups = new Map<string, Callers>();
  for (const caller of callers.toSorted((a, b) => Number(b.failClosed) - Number(a.failClosed))) {
    const group = groups.get(caller.backend.key);
    groups.set(caller.backend.key, group ? [...group, caller] : [caller]);
  }
  return [...groups.values()];
}

function problemOf(
  { why, ...breakage }: Breakage,
  callers: Callers,
  write: BackendWrite,
  cluster: ClusterView,
): Problem {
  const [{ backend, failClosed, blocks }] = callers;
  const names = callers.map(({ owner, webhook }) =>
    webhook ? `webhook ${webhook.name} (${owner.name})` : `${owner.kind} ${owner.name}`,
  );
  const terminating =
    write.operation === "DELETE" &&
    cluster.get(namespaces, write.object.metadata.namespace)?.metadata.deletionTimestamp;
  return {
    ...breakage,
    // A denial would hang the namespace's deletion.
    ceiling: failClosed && !terminating ? undefined : "warn",
    message: `This would cut off ${backend.key}, which the apiserver calls for ${listed(names)}: ${why}.`,
    evidence: [failClosed ? `that blocks ${blocks}` : `${blocks} would pass unchecked`, ...breakage.evidence],
    field: ["spec"],
  };
}
