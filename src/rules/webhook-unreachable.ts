import { probeResults, surveyOf } from "../evidence/probe-results.ts";
import { backendStatusOf } from "../health/health.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { services } from "../kube/services.ts";
import { describeTenant, tenantRef } from "../network/vcluster.ts";
import { CALLING_SUBJECTS, type Call, problemsOfCalls, withConsequence } from "./calls.ts";
import { type Context, defineRule, type Problem } from "./rule.ts";

/** Reads a configuration's backends, their Services, endpoints and pods, and the probe results. */
export const webhookUnreachable = defineRule({
  id: "webhook-unreachable",
  action: "deny",
  since: 1,
  rank: 90,
  gated: true,
  subjects: CALLING_SUBJECTS,
  about: {
    finds:
      "A webhook, CRD conversion or APIService whose backend the apiserver cannot call. The finding names the cause.",
    why: "A fail-closed webhook on such a backend blocks every write that it matches, and all that users see is a timeout.",
    passes:
      "A fail-open webhook, pods that are not Ready, a certificate fault and a single failed probe only warn. " +
      "A caBundle patch and a change from Fail to Ignore always pass.",
    fix: "Fix the cause that the finding names, or set failurePolicy: Ignore until then.",
  },
  check: (write, context) =>
    problemsOfCalls(write, (call) => {
      const { fault, probeResult } = backendStatusOf(call, write, context);
      if (!fault && !probeResult)
        context.couldNotCheck({ subject: `the path to ${call.backend.key}`, reason: whyUnchecked(call, context) });
      return fault && withConsequence(withTenant(fault, call, context), call, write);
    }),
});

/** On a vcluster's host, the tenant knows the Service by another name. */
function withTenant(problem: Problem, { backend }: Call, { cluster }: Context): Problem {
  const service = backend.service && cluster.get(services, serviceKey(backend.service));
  const tenant = service && tenantRef(service);
  return tenant ? { ...problem, evidence: [...problem.evidence, `it is ${describeTenant(tenant)}`] } : problem;
}

function whyUnchecked({ backend }: Call, { cluster }: Context): string {
  if (backend.service && !cluster.get(services, serviceKey(backend.service))) {
    return cluster.syncError(services) ?? "its Service is not known";
  }
  return cluster.get(probeResults, backend.key)?.message || surveyOf(cluster).trouble || "it has not been probed";
}
