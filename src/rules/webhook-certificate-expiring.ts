import type { ProbeResult } from "../evidence/probe-results.ts";
import { bundleExpiryOf, caOutOfDate, dateOf, RENEW_CA } from "../health/checks/ca-bundle.ts";
import { CALLING_SUBJECTS, defineCallRule, healthFor, problemOfFault, problemsOfCalls } from "./calls.ts";
import type { Call, Problem } from "./rule.ts";

const WARNING_PERIOD_MS = 30 * 86_400_000;

/** Issuers renew a short-lived certificate with a third to a seventh of its life left, so warn only below that. */
const WARNING_SHARE_OF_LIFETIME = 1 / 8;

/** Reads each `caBundle`, and the served certificate's dates from the probe results. */
export const webhookCertificateExpiring = defineCallRule({
  id: "webhook-certificate-expiring",
  action: "warn",
  since: 1,
  rank: 130,
  subjects: CALLING_SUBJECTS,
  about: {
    finds:
      "A caBundle whose last certificate expires within 30 days or that is not valid yet, or a served certificate that expires within 30 days " +
      "and is in the last eighth of its life.",
    why: "When it expires, every call to the webhook fails at once.",
    passes:
      "A bundle that also holds a longer-lived CA, as during a rotation. An empty one, which an injector will fill.",
    fix: "Renew the certificate, and find out why that did not happen by itself.",
  },
  checkCalls: (calls, context) =>
    problemsOfCalls(calls, (call) => {
      if (call.caBundle === undefined) return undefined;
      const expired = caOutOfDate(call, context);
      if (expired) return problemOfFault(expired, call);
      return caExpiring(call, context.now) ?? servedExpiring(call, healthFor(call, context).probeResult, context.now);
    }),
});

function caExpiring({ caBundle = "", backend }: Call, now: number): Problem | undefined {
  const last = bundleExpiryOf(caBundle);
  if (last - now > WARNING_PERIOD_MS) return undefined;
  const message = `The last CA in the caBundle for ${backend.key} expires on ${dateOf(last)}.`;
  return { proof: "proven", message, evidence: [], fix: RENEW_CA };
}

function servedExpiring({ backend }: Call, probeResult: ProbeResult | undefined, now: number): Problem | undefined {
  const { from, until } = probeResult?.served ?? { from: 0, until: 0 };
  if (until < now || until - now > Math.min(WARNING_PERIOD_MS, (until - from) * WARNING_SHARE_OF_LIFETIME))
    return undefined;
  return {
    proof: "proven",
    message: `The certificate that ${backend.key} serves expires on ${dateOf(until)}.`,
    evidence: [`it was issued on ${dateOf(from)}`],
    fix: "Renew it, and make sure that the backend loads the new one.",
  };
}
