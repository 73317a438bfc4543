import { CALLING_SUBJECTS, defineCallRule, problemOfKind, problemsOfCalls, withConsequence } from "./calls.ts";

/** Reads the results of real calls, the apiservers' counters and FailedCreate Events. */
export const webhookFailing = defineCallRule({
  id: "webhook-failing",
  action: "warn",
  since: 2,
  rank: 95,
  subjects: CALLING_SUBJECTS,
  about: {
    finds:
      "A webhook, CRD conversion or APIService whose real calls fail although the apiserver reaches its backend. " +
      "The finding names the cause.",
    why: "A fail-closed webhook then blocks every write that it matches. A fail-open one lets them pass unchecked, with no sign but a delay.",
    passes:
      "A webhook that denies a request is working. `doctor --probe` and `why` make real calls, and the guard reads the apiservers' counters. Without either, a failure can only be suspected, from FailedCreate Events.",
    fix: "Fix the cause that the finding names, or set failurePolicy: Ignore until then.",
  },
  checkCalls: (calls, context) =>
    problemsOfCalls(calls, (call) => withConsequence(problemOfKind("handler", call, context), call)),
});
