import { CALLING_SUBJECTS, defineCallRule, problemOfKind, problemsOfCalls } from "./calls.ts";

/** Reads the probe results. For a backend that has none, its pods and their policies. */
export const webhookDegraded = defineCallRule({
  id: "webhook-degraded",
  action: "warn",
  since: 1,
  rank: 110,
  gated: true,
  subjects: CALLING_SUBJECTS,
  about: {
    finds:
      "A backend that some apiservers cannot call, or that has endpoints which no call reaches, such as the pods of another workload that its Service also selects.",
    why: "A pooled connection hides the fault until it closes. Writes then fail now and then, for no reason that users can see.",
    passes: "Endpoints that are not Ready get no calls, and do not count.",
    fix: "Fix the path to the endpoint, or from the apiserver, that the finding names.",
  },
  checkCalls: (calls, context) => problemsOfCalls(calls, (call) => problemOfKind("degraded", call, context)),
});
