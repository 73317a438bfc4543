import { probeResults, surveyOf } from "../evidence/probe-results.ts";
import type { Fault } from "../health/fault.ts";
import { isDenialLifted } from "../health/prediction/predicted.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { services } from "../kube/services.ts";
import { describeTenant, tenantRef } from "../network/vcluster.ts";
import {
  CALLING_SUBJECTS,
  defineCallRule,
  healthFor,
  problemOfFault,
  problemsOfCalls,
  withConsequence,
} from "./calls.ts";
import type { Call, CallContext, Problem } from "./rule.ts";

const NO_RULES = "it has no rules, which its server may fill in once it starts";

/** Reads a configuration's backends, their Services, endpoints and pods, and the probe results. */
export const webhookUnreachable = defineCallRule({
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
  checkCalls: (calls, context) =>
    problemsOfCalls(calls, (call) => {
      const { faults, unknown, probeResult, outlook } = healthFor(call, context);
      for (const each of unknown) context.couldNotCheck(each);
      if (call.isUnused && call.webhook)
        context.couldNotCheck({ subject: `which writes ${call.webhook.name} matches`, reason: NO_RULES });
      const fault = faults.find(({ kind }) => !kind);
      if (!fault && !probeResult)
        context.couldNotCheck({ subject: `the path to ${call.backend.key}`, reason: whyUnchecked(call, context) });
      const problem = fault && problemOfFault(outlook ? fault : unlessRepaired(fault, call, context), call);
      return withConsequence(problem && withTenant(problem, call, context), call);
    }),
});

/** Lifts a denial that a recent write may have made untrue. An outlook has taken that write into account already. */
function unlessRepaired(fault: Fault, call: Call, context: CallContext): Fault {
  // A Service's address cannot be changed.
  const mayLift = fault.proof === "proven" && !fault.excusable && fault.cause !== "service-ip-unrouted";
  if (!mayLift || call.via === "audit" || !isDenialLifted(call.backend, context)) return fault;
  const evidence = ["a change that may fix this was just made, and is yet to be probed", ...fault.evidence];
  return { ...fault, excusable: true, evidence };
}

/** On a vcluster's host, the tenant knows the Service by another name. */
function withTenant(problem: Problem, { backend }: Call, { cluster }: CallContext): Problem {
  const service = backend.service && cluster.get(services, serviceKey(backend.service));
  const tenant = service && tenantRef(service);
  return tenant ? { ...problem, evidence: [...problem.evidence, `it is ${describeTenant(tenant)}`] } : problem;
}

function whyUnchecked({ backend }: Call, { cluster }: CallContext): string {
  if (backend.service && !cluster.get(services, serviceKey(backend.service))) {
    return cluster.syncError(services) ?? "its Service is not known";
  }
  return cluster.get(probeResults, backend.key)?.message || surveyOf(cluster).trouble || "it has not been probed";
}
