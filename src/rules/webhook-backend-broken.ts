import { isRemoval, type Worsening } from "../health/compare.ts";
import { namespaces } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { groupBy } from "../util/group-by.ts";
import { listed } from "../util/text/phrases.ts";
import { defineRule, type Problem } from "./rule.ts";
import { worseningsBy } from "./worsenings.ts";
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
    const cutOff = worseningsBy(write, context)
      .filter(({ fault }) => !isRemoval(fault))
      .sort((a, b) => Number(b.caller.failClosed) - Number(a.caller.failClosed));
    return groupBy(cutOff, ({ caller }) => caller.backend.key).map((alike) => problemOf(alike, write, context.cluster));
  },
});

function problemOf(alike: readonly [Worsening, ...Worsening[]], write: BackendWrite, cluster: ClusterView): Problem {
  const { backend, failClosed, blocks } = alike[0].caller;
  const { proof, cause, why, evidence, fix, command } = alike[0].fault;
  const names = alike.map(({ caller: { owner, webhook } }) =>
    webhook ? `webhook ${webhook.name} (${owner.name})` : `${owner.kind} ${owner.name}`,
  );
  const terminating =
    write.operation === "DELETE" &&
    cluster.get(namespaces, write.object.metadata.namespace)?.metadata.deletionTimestamp;
  return {
    proof,
    cause,
    fix,
    command,
    // A denial would hang the namespace's deletion.
    ceiling: failClosed && !terminating ? undefined : "warn",
    message: `This would cut off ${backend.key}, which the apiserver calls for ${listed(names)}: ${why}.`,
    evidence: [failClosed ? `that blocks ${blocks}` : `${blocks} would pass unchecked`, ...evidence],
    field: ["spec"],
  };
}
