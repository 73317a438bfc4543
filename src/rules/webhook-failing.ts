import { callResultOf, onlyRealCallsShow } from "../evidence/call-results.ts";
import { CALLING_SUBJECTS, problemsOfCalls, withConsequence } from "./calls.ts";
import { defineRule } from "./rule.ts";

/** Reads the results of real calls. */
export const webhookFailing = defineRule({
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
      "A webhook that denies a request is working. Only `doctor --probe` and `why` make real calls. A read-only `doctor` can only suspect a failure, from FailedCreate Events.",
    fix: "Fix the cause that the finding names, or set failurePolicy: Ignore until then.",
  },
  check: (write, { cluster }) =>
    problemsOfCalls(write, (call) => {
      const result = callResultOf(cluster, write.ref, call);
      if (!result?.cause || !onlyRealCallsShow(result.cause)) return undefined;
      const { cause, message, evidence, fix } = result;
      return withConsequence({ proof: "proven", cause, message, evidence, fix }, call, write);
    }),
});
