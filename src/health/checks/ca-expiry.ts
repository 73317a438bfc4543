import { X509Certificate } from "node:crypto";
import type { Caller } from "../../calls/caller.ts";
import { digest } from "../../util/digest.ts";
import type { Fault } from "../fault.ts";
import type { World } from "../world.ts";

/** Cached by the bundle's digest. Each audit asks about every bundle, and a certificate takes a quarter of a millisecond to parse. */
const bundleExpiries = new Map<string, number>();
const MAX_CACHED_BUNDLES = 1000;

/** When the bundle's last certificate expires. Never, if it has none. */
export function bundleExpiryOf(caBundle: string): number {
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

/** Go skips a block that does not parse. */
function expiryOf(pem: string): number[] {
  try {
    return [Date.parse(new X509Certificate(pem).validTo)];
  } catch {
    return [];
  }
}

export function dateOf(time: number): string {
  return `${new Date(time).toISOString().slice(0, 16).replace("T", " at ")} UTC`;
}

export const RENEW_CA = "Issue a new CA, add it to the caBundle, then have the backend serve a certificate from it.";

/** Once the last CA has expired, no new connection is trusted. */
export function caExpired({ caBundle, backend }: Caller, world: World): Fault | undefined {
  const last = caBundle ? bundleExpiryOf(caBundle) : undefined;
  if (last === undefined || last >= world.now) return undefined;
  return {
    proof: "proven",
    kind: "ca-expired",
    cause: "certificate-expired",
    message: `The last CA in the caBundle for ${backend.key} expired on ${dateOf(last)}.`,
    evidence: [],
    fix: RENEW_CA,
  };
}
