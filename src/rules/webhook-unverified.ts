import { workloadsChangedSince } from "../calls/endpoints.ts";
import { surveyOf } from "../evidence/probe-results.ts";
import type { Health } from "../health/health.ts";
import { isDenialLifted } from "../health/prediction/predicted.ts";
import type { Settings } from "../health/world.ts";
import { isLeftOut } from "../kube/reachability.ts";
import type { ClusterView } from "../kube/resource.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { services } from "../kube/services.ts";
import { listed } from "../util/text/phrases.ts";
import { defineCallRule, healthFor, problemsOfCalls } from "./calls.ts";
import type { Call, CallContext } from "./rule.ts";

/** Reads what `webhook-unreachable` does, and the survey of nodes. */
export const webhookUnverified = defineCallRule({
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
      "A backend whose pods can run only on nodes that the apiserver reaches, except under strict@1. In `check`, a first install of the server with no fault, except under a strict bundle. It only warns while " +
      "the guard cannot probe, is on its first round, or has no room for the backend. Backends by URL are not judged.",
    fix: "Start the backend first. The guard probes it if it looks like a webhook, is in probe.backends, or has a fail-open webhook.",
  },
  checkCalls(calls, context) {
    const { cluster } = context;
    return problemsOfCalls(calls, (call) => {
      if (!call.backend.service || !isNewAndClosed(call, cluster)) return undefined;
      const health = healthFor(call, context);
      if (!isUnverified(health, context.settings)) return undefined;
      const survey = surveyOf(cluster);
      const trouble = cluster.syncError(services) ?? survey.trouble;
      const unreachable = survey.nodes.filter(({ state }) => state === "pods-unreachable").map(({ name }) => name);
      const excused =
        trouble || isLeftOut(cluster, call.backend.service.namespace) || isDenialLifted(call.backend, context);
      return {
        proof: "proven",
        ceiling: excused ? "warn" : undefined,
        onlyIfStrict: health.faults.length + unreachable.length === 0 && arrivesWithServer(call, context),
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

/** Without the cluster's Services, every webhook in a file would be unverified. */
function isNewAndClosed({ via, introduced, failClosed }: Call, cluster: ClusterView): boolean {
  const isJudged = via !== "audit" && (via !== "file" || cluster.complete(services));
  return isJudged && introduced && failClosed;
}

/** No probe could have seen a server that the same files install. */
function arrivesWithServer({ backend: { service: target } }: Call, { cluster, before }: CallContext): boolean {
  const service = target && cluster.get(services, serviceKey(target));
  return Boolean(before && service && workloadsChangedSince(before, cluster, service).length > 0);
}

/** A proven fault has a finding of its own. A mere suspicion must not get a backend past a strict policy. */
function isUnverified({ faults, probeResult, outlook }: Health, { requireProbe }: Settings): boolean {
  if (probeResult || faults.some(({ proof }) => proof === "proven")) return false;
  return outlook !== "reachable" || requireProbe === true;
}
