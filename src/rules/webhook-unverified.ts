import type { Cause } from "../evidence/causes.ts";
import { surveyOf } from "../evidence/probe-results.ts";
import type { BackendStatus } from "../health/facts.ts";
import { backendStatusOf } from "../health/health.ts";
import { isBeingRepaired } from "../health/prediction/predicted.ts";
import { isLeftOut } from "../kube/reachability.ts";
import { services } from "../kube/services.ts";
import { listed } from "../util/text/phrases.ts";
import { problemsOfCalls } from "./calls.ts";
import { defineRule, type Settings } from "./rule.ts";

/** Reads what `webhook-unreachable` does, and the survey of nodes. */
export const webhookUnverified = defineRule({
  id: "webhook-unverified",
  action: "warn",
  strictAction: "deny",
  since: 1,
  rank: 100,
  gated: true,
  subjects: ["WebhookConfiguration"],
  about: {
    finds:
      "A new fail-closed webhook whose Service has no probe result yet, because it is missing, too new, or never probed.",
    why: "Nothing shows that the apiserver can call it. Under the strict bundles a backend must be shown to work before writes depend on it.",
    passes:
      "A backend whose pods can run only on nodes that the apiserver reaches, except under strict@1. It only warns while " +
      "the guard cannot probe, is on its first round, or has no room for the backend. Backends by URL are not judged.",
    fix: "Start the backend first. The guard probes it if it looks like a webhook, is in probe.backends, or has a fail-open webhook.",
  },
  check(write, context) {
    const { cluster } = context;
    if (write.via === "audit" || (write.via === "file" && !cluster.complete(services))) return [];
    return problemsOfCalls(write, (call) => {
      if (!call.introduced || !call.failClosed || !call.backend.service) return undefined;
      if (!isUnverified(backendStatusOf(call, write, context), context.settings)) return undefined;
      const survey = surveyOf(cluster);
      const trouble = cluster.syncError(services) ?? survey.trouble;
      const unreachable = survey.nodes.filter(({ state }) => state === "pods-unreachable").map(({ name }) => name);
      const excused =
        trouble || isLeftOut(cluster, call.backend.service.namespace) || isBeingRepaired(call, write, cluster);
      return {
        proof: "proven",
        ceiling: excused ? "warn" : undefined,
        message: `Nothing shows yet that the apiserver can call ${call.backend.key}: it is missing, too new, or not probed.`,
        evidence: [
          ...(trouble ? [trouble] : []),
          ...(unreachable.length > 0 ? [`the apiserver reaches no pod on ${listed(unreachable)}`] : []),
        ],
        fix:
          "Start the backend and apply the webhook once it is Ready. To have it probed, " +
          "list it in the policy's probe.backends, or register the webhook with failurePolicy: Ignore first.",
      };
    });
  },
});

/** The strict bundles have always left a backend with one of these suspicions to that finding. */
const SETTLED_BY_SUSPICION: readonly (Cause | undefined)[] = [
  "service-type",
  "proxy",
  "service-ip-unrouted",
  "service-missing",
];

/** A proven fault has a finding of its own. A mere suspicion must not get a backend past a strict policy. */
function isUnverified({ fault, probeResult, prediction }: BackendStatus, { requireProbe }: Settings): boolean {
  if (probeResult || fault?.proof === "proven" || SETTLED_BY_SUSPICION.includes(fault?.cause)) return false;
  return prediction !== "reachable" || requireProbe === true;
}
