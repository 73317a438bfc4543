import { isRemoval } from "../health/compare.ts";
import { namespaces } from "../kube/pods.ts";
import { listed } from "../util/text/phrases.ts";
import { defineRule } from "./rule.ts";
import { worseningsBy } from "./worsenings.ts";

/** Reads the Service's ports, old and new, and the callers that name it. */
export const webhookBackendRemoved = defineRule({
  id: "webhook-backend-removed",
  action: "warn",
  since: 1,
  rank: 140,
  subjects: ["Service"],
  about: {
    finds:
      "The deletion of a Service, or of one of its ports, that a fail-closed webhook, CRD conversion or APIService calls.",
    why: "What is left behind blocks every write that it matches. Half-finished uninstalls are the usual source.",
    passes:
      "When the whole namespace is being deleted it only warns, whatever the policy: a denial would hang that deletion.",
    fix: "Delete the webhook configuration or APIService first. Keep the Service of a CRD's conversion, or point the conversion elsewhere.",
  },
  check(write, context) {
    const { cluster } = context;
    const stranded = worseningsBy(write, context).flatMap(({ caller, fault }) =>
      caller.failClosed && isRemoval(fault) ? caller : [],
    );
    const [first] = stranded;
    if (!first) return [];
    const owners = listed([...new Set(stranded.map(({ owner }) => `${owner.kind} ${owner.name}`))]);
    const terminating = cluster.get(namespaces, write.object.metadata.namespace)?.metadata.deletionTimestamp;
    return [
      {
        proof: "proven",
        ceiling: terminating || cluster.syncError(namespaces) ? "warn" : undefined,
        message: `This removes ${first.backend.key}, which the apiserver calls for ${owners}.`,
        evidence: [`that blocks ${first.blocks}`],
        // Deleting a CRD would delete every object of its kind.
        fix: stranded.some(({ owner }) => owner.kind === "CustomResourceDefinition")
          ? `Keep it, or first point ${owners} elsewhere.`
          : `Delete ${owners} first, or point it elsewhere.`,
        field: ["spec", "ports"],
      },
    ];
  },
});
