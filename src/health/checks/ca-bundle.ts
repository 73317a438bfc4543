import type { X509Certificate } from "node:crypto";
import type { Caller } from "../../calls/caller.ts";
import { hostOf } from "../../calls/egress.ts";
import { workloadsOf } from "../../calls/endpoints.ts";
import { callersOfOwner, ownerMetadataOf, type RegisteredCaller } from "../../calls/registered-callers.ts";
import { secretCertificates } from "../../kube/manifest-only.ts";
import { keyOf, timeOf } from "../../kube/metadata.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { AKS_OPT_OUT } from "../../kube/webhooks.ts";
import { fromBase64, parseCertificates } from "../../util/certificates.ts";
import { digest } from "../../util/digest.ts";
import { formatDuration } from "../../util/text/phrases.ts";
import type { BackendFacts, Check } from "../facts.ts";
import type { Fault } from "../fault.ts";
import type { World } from "../world.ts";

// The faults of a caBundle that show with no connection.

/** An injector or a Job fills in a caBundle within moments of an install, once it has started itself. */
const CA_INJECTION_TIMEOUT_MS = 10 * 60_000;

function holdsCertificate(caBundle: string): boolean {
  return fromBase64(caBundle).includes("-----BEGIN CERTIFICATE-----");
}

/** The caller as the cluster stores it, where a change to it is yet to be made. */
export function storedVersionOf(caller: RegisteredCaller, { before }: World): RegisteredCaller | undefined {
  const stored = before ? callersOfOwner(before, caller.owner) : [caller];
  return stored.find(({ webhook }) => webhook?.name === caller.webhook?.name);
}

/** An empty caBundle stands for the system's CAs. They may have signed a URL's certificate, but hardly a Service's. */
export const caBundleUnset: Check = ({ caller, backend, cluster, world }) => {
  const caBundle = caller?.caBundle;
  if (!caller || caBundle === undefined || holdsCertificate(caBundle) || (backend.url && !caBundle)) return undefined;
  // A manifest leaves the caBundle to an injector, so what counts is the stored object.
  const stored = storedVersionOf(caller, world)?.caBundle;
  const { creationTimestamp } = ownerMetadataOf(world.before ?? cluster, caller.owner) ?? {};
  if (stored === undefined || holdsCertificate(stored)) return undefined;
  const age = world.now - (timeOf(creationTimestamp) ?? world.now);
  if (age <= Math.max(CA_INJECTION_TIMEOUT_MS, world.settings.startupGrace)) return undefined;
  const injector = injectorOf(caller, world.before ?? cluster);
  return {
    proof: "suspected",
    cause: "certificate-untrusted",
    message: `The apiserver cannot verify the certificate of ${backend.key}: the caBundle is ${caBundle ? "a placeholder, with no certificate in it" : "empty"}.`,
    evidence: [`the ${caller.owner.kind} was created ${formatDuration(age)} ago`],
    fix: injector
      ? `Find out why the CA injector has not acted on the annotation ${injector}. Check that it runs, and that the CA exists.`
      : "Set caBundle to the CA that signed the backend's certificate. If a Job or the operator should have set it, read its logs.",
  };
};

/** The annotation that asks for the caBundle to be filled in. */
function injectorOf({ owner }: RegisteredCaller, cluster: ClusterView): string | undefined {
  const annotations = Object.entries(ownerMetadataOf(cluster, owner)?.annotations ?? {});
  return annotations.find(([key]) => key !== AKS_OPT_OUT)?.join(": ");
}

interface Validity {
  readonly from: number;
  readonly until: number;
}

/** Cached by the bundle's digest. Each audit asks about every bundle, and a certificate takes a quarter of a millisecond to parse. */
const validities = new Map<string, readonly Validity[]>();
const MAX_CACHED_BUNDLES = 1000;

/** A dump's time is known only to within the nodes' heartbeats. */
const CLOCK_SLACK_MS = 10 * 60_000;

function validitiesOf(caBundle: string): readonly Validity[] {
  const key = digest(caBundle);
  const found =
    validities.get(key) ??
    parseCertificates(fromBase64(caBundle)).map((each) => ({
      from: Date.parse(each.validFrom),
      until: Date.parse(each.validTo),
    }));
  if (validities.size >= MAX_CACHED_BUNDLES) validities.clear();
  validities.set(key, found);
  return found;
}

/** When the bundle's last certificate expires. Never, if it has none. */
export function bundleExpiryOf(caBundle: string): number {
  const all = validitiesOf(caBundle);
  return all.length > 0 ? Math.max(...all.map(({ until }) => until)) : Number.POSITIVE_INFINITY;
}

export function dateOf(time: number): string {
  return `${new Date(time).toISOString().slice(0, 16).replace("T", " at ")} UTC`;
}

export const RENEW_CA = "Issue a new CA, add it to the caBundle, then have the backend serve a certificate from it.";

/** While no CA in the bundle is valid, no new connection is trusted. */
export function caOutOfDate({ caBundle, backend }: Caller, world: World): Fault | undefined {
  const all = caBundle ? validitiesOf(caBundle) : [];
  if (!caBundle || all.length === 0) return undefined;
  const common = { proof: "proven", kind: "ca-expired", cause: "certificate-expired", evidence: [] } as const;
  const last = bundleExpiryOf(caBundle);
  if (last < world.now)
    return {
      ...common,
      message: `The last CA in the caBundle for ${backend.key} expired on ${dateOf(last)}.`,
      fix: RENEW_CA,
    };
  const first = Math.min(...all.filter(({ until }) => until >= world.now).map(({ from }) => from));
  if (first <= (world.today ?? world.now) + CLOCK_SLACK_MS) return undefined;
  return {
    ...common,
    message: `No CA in the caBundle for ${backend.key} is valid until ${dateOf(first)}.`,
    fix: "Correct the clock of the machine that issued the CA, then issue it and the serving certificate again.",
  };
}

/** What a manifest's own caBundle would break. One that an injector fills in is of no account. */
export const caBundleWrong: Check = (facts) => {
  const { caller, backend, cluster, world } = facts;
  if (!world.before || !caller?.caBundle || injectorOf(caller, cluster)) return undefined;
  if (holdsCertificate(caller.caBundle)) return notSigning(caller.caBundle, facts);
  if (!holdsCertificate(storedVersionOf(caller, world)?.caBundle ?? "")) return undefined;
  return {
    proof: "proven",
    excusable: true,
    cause: "certificate-untrusted",
    message: `The apiserver could no longer verify the certificate of ${backend.key}: this replaces its CA by a placeholder.`,
    evidence: ["no annotation asks an injector to fill it in again"],
    fix: "Leave caBundle out of the manifest, which keeps the stored one, or set it to the CA.",
  };
};

function isSignedBy(cas: readonly X509Certificate[], chain: readonly X509Certificate[]): boolean {
  return chain.some((each) =>
    cas.some((ca) => each.fingerprint256 === ca.fingerprint256 || (each.checkIssued(ca) && each.verify(ca.publicKey))),
  );
}

/** A certificate for the Service's name, in a Secret of the same files, is the one that will be served. */
function notSigning(caBundle: string, { backend, target, service, cluster }: BackendFacts): Fault | undefined {
  const { host } = hostOf(backend);
  const serving = (target ? cluster.find(secretCertificates, target.namespace) : [])
    .flatMap((secret) => secret.chains.map((pem) => ({ secret, chain: parseCertificates(pem) })))
    .filter(({ chain }) => chain[0]?.checkHost(host, { subject: "never" }));
  const [first] = serving;
  if (!first || serving.some(({ chain }) => isSignedBy(parseCertificates(fromBase64(caBundle)), chain)))
    return undefined;
  const name = first.secret.metadata.name;
  const isMounted = service && workloadsOf(cluster, service).some(({ needs }) => needs.includes(`Secret/${name}`));
  return {
    proof: isMounted ? "proven" : "suspected",
    excusable: true,
    cause: "certificate-untrusted",
    message: `The apiserver cannot verify the certificate of ${backend.key}: no CA in the caBundle signed the one in the Secret ${keyOf(first.secret)}.`,
    evidence: [`that certificate is for ${host}`],
    fix: "Set caBundle to the CA that signed it. In a chart, generate the CA once, and use it for both.",
  };
}
