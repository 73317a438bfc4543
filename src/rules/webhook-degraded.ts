import type { Rule } from "./rule.ts";
import { CALLING_SUBJECTS, type CallingWrite, problemsOfCalls } from "./webhooks/calls.ts";
import { problemOf, standingOf } from "./webhooks/standing.ts";

/** Reads the probes' verdicts. */
export const webhookDegraded: Rule<CallingWrite["subject"]> = {
  id: "webhook-degraded",
  subjects: CALLING_SUBJECTS,
  about: {
    finds: "A backend that some apiservers cannot call, or that has endpoints which no call reaches.",
    why: "A pooled connection hides the fault until it closes. Writes then fail now and then, for no reason that users can see.",
    passes: "Endpoints that are not Ready get no calls, and do not count.",
    fix: "Mend the path to the endpoint, or from the apiserver, that the finding names.",
  },
  check: (write, context) =>
    problemsOfCalls(write, (call) => {
      const { verdict } = standingOf(call, write, context);
      return verdict?.state === "degraded" ? problemOf(verdict) : undefined;
    }),
};
