import { X509Certificate } from "node:crypto";
import type { ProbeResult } from "../evidence/probe-results.ts";
import { backendStatusOf } from "../health/health.ts";
import { digest } from "../util/digest.ts";
import { CALLING_SUBJECTS, type Call, problemsOfCalls } from "./calls.ts";
import { defineRule, type Problem } from "./rule.ts";

const WARNING_PERIOD_MS = 30 * 86_400_000;

/** Issuers renew a short-lived certificate with a third to a seventh of its life left, so warn only below that. */
const WARNING_SHARE_OF_LIFETIME = 1 / 8;

/** Reads each `caBundle`, and the served certificate's dates from the probe results. */
export const webhookCertificateExpiring = defineRule({
  id: "webhook-certificate-expiring",
  action: "warn",
  since: 1,
  rank: 130,
  subjects: CALLING_SUBJECTS,
  about: {
    finds:
      "A caBundle whose last certificate expires within 30 days, or a served certificate that expires within 30 days " +
      "and is in the last eighth of its life.",
    why: "When it expires, every call to the webhook fails at once.",
    passes:
      "A bundle that also holds a longer-lived CA, as during a rotation. An empty one, which an injector will fill.",
    fix: "Renew the certificate, and find out why that did not happen by itself.",
  },
  check: (write, context) =>
    problemsOfCalls(write, (call) => {
      if (call.caBundle === undefined) return undefined;
      return (
        caExpiring(call, write.at) ?? servedExpiring(call, backendStatusOf(call, write, context).probeResult, write.at)
      );
    }),
});

/** Cached by the bundle's digest. Each audit asks about every bundle, and a certificate takes a quarter of a millisecond to parse. */
const bundleExpiries = new Map<string, number>();
const MAX_CACHED_BUNDLES = 1000;

/** When the bundle's last certificate expires. Never, if it has none. */
function bundleExpiryOf(caBundle: string): number {
  const key = digest(caBundle);
  let last = bundleExpiries.get(key);
  if (last === undefined) {
    const blocks = Buffer.from(caBundle, "base64")
      .toString()
      .match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
    const expiries = (blocks ?? []).flatMap(expiryOf);
    last = expiries.length > 0 ? Math.max(...expiries) : Number.POSITIVE_INFINITY;
    if (bundleExpiries.size >= MAX_CACHED_BUNDLES) bundleExpiries.clear();
    bundleExpiries.set(key, last);
  }
  return last;
}

function caExpiring({ caBundle = "", backend }: Call, now: number): Problem | undefined {
  const last = bundleExpiryOf(caBundle);
  if (last - now > WARNING_PERIOD_MS) return undefined;
  return {
    proof: "proven",
    // Once it has expired, no new connection is trusted.
    ...(last < now && { cause: "certificate-expired" }),
    message: `The last CA in the caBundle for ${backend.key} ${last < now ? "expired" : "expires"} on ${dateOf(last)}.`,
    evidence: [],
    fix: "Issue a new CA, add it to the caBundle, then have the backend serve a certificate from it.",
  };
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

/** Go skips a block that does not parse. */
function expiryOf(pem: string): number[] {
  try {
    return [Date.parse(new X509Certificate(pem).validTo)];
  } catch {
    return [];
  }
}

function dateOf(time: number): string {
  return `${new Date(time).toISOString().slice(0, 16).replace("T", " at ")} UTC`;
}
