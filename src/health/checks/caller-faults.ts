import { egressOf, hostOf } from "../../calls/egress.ts";
import { callersOfOwner, ownerMetadataOf, type RegisteredCaller } from "../../calls/registered-callers.ts";
import { readCallFailure } from "../../evidence/call-failure.ts";
import { callResultOf } from "../../evidence/call-results.ts";
import { CAUSES } from "../../evidence/causes.ts";
import { timeOf } from "../../kube/metadata.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { services } from "../../kube/services.ts";
import { apiServices } from "../../kube/webhooks.ts";
import { nodes } from "../../network/shared-resources.ts";
import { formatDuration } from "../../util/text/phrases.ts";
import { oneLine } from "../../util/text/printable.ts";
import type { Check } from "../facts.ts";
import { confirmed } from "../fault.ts";
import type { World } from "../world.ts";
import { probeFailed } from "./probed.ts";

// The faults that show in the object which registers a call: its caBundle, its url, or its own status.

/** An injector or a Job fills in a caBundle within moments of an install, once it has started itself. */
const CA_INJECTION_TIMEOUT_MS = 10 * 60_000;

function holdsCertificate(caBundle: string): boolean {
  return Buffer.from(caBundle, "base64").includes("-----BEGIN CERTIFICATE-----");
}

/** The caller as the cluster stores it, where a change to it is yet to be made. */
function storedVersionOf(caller: RegisteredCaller, { before }: World): RegisteredCaller | undefined {
  const stored = before ? callersOfOwner(before, caller.owner) : [caller];
  return stored.find(({ webhook }) => webhook?.name === caller.webhook?.name);
}

/** An empty caBundle stands for the system's CAs. They may have signed a URL's certificate, but hardly a Service's. */
export const caBundleUnset: Check = ({ caller, backend, cluster, world }) => {
  const caBundle = caller?.caBundle;
  if (!caller || caBundle === undefined || holdsCertificate(caBundle) || (backend.url && !caBundle)) return undefined;
  // A manifest leaves the caBundle to an injector, so what counts is the stored object.
  const stored = storedVersionOf(caller, world)?.caBundle;
  const { creationTimestamp, annotations = {} } = ownerMetadataOf(world.before ?? cluster, caller.owner) ?? {};
  if (stored === undefined || holdsCertificate(stored)) return undefined;
  const age = world.now - (timeOf(creationTimestamp) ?? world.now);
  if (age <= Math.max(CA_INJECTION_TIMEOUT_MS, world.settings.startupGrace)) return undefined;
  const [injector] = Object.entries(annotations).map((annotation) => annotation.join(": "));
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

/** `NAME.NAMESPACE`, or `[POD.]NAME.NAMESPACE.svc` with any cluster domain. */
const SERVICE_HOST = /^([^.]+)\.(?!svc$)([^.]+)$|([^.]+)\.([^.]+)\.svc(?:\.|$)/;
const CLUSTER_SUFFIX = /\.(svc|cluster\.local)\.?$/;

function isBareName(host: string): boolean {
  return /^[a-z\d-]+$/.test(host);
}

/** The Service that a host would name in a pod. Without a namespace, that is any Service of this name. */
function serviceNamedBy(host: string, cluster: ClusterView): { namespace: string; name: string } | undefined {
  if (isBareName(host)) return cluster.find(services, `name:${host}`)[0]?.metadata;
  const [name, namespace] = SERVICE_HOST.exec(host)?.slice(1).filter(Boolean) ?? [];
  if (!name || !namespace) return undefined;
  // With another suffix it may be a public name, unless there is such a Service.
  return CLUSTER_SUFFIX.test(host) || cluster.get(services, `${namespace}/${name}`) ? { namespace, name } : undefined;
}

/** Only a suspicion: the apiserver's host may have been set up to resolve such names. */
export const urlInClusterDNS: Check = ({ backend, cluster }) => {
  if (!backend.url || egressOf(cluster).clusterDNS) return undefined;
  const { host, port } = hostOf(backend);
  if (host === "localhost" || cluster.get(nodes, host)) return undefined;
  const meant = serviceNamedBy(host, cluster);
  const mayBeService = isBareName(host) && !cluster.complete(services);
  if (!meant && !mayBeService && !CLUSTER_SUFFIX.test(host)) return undefined;
  const why =
    mayBeService && !meant
      ? `${host} looks like a Service's name, which only the cluster's DNS knows`
      : `only the cluster's DNS knows the name ${host}`;
  return {
    proof: "suspected",
    cause: "cluster-dns",
    message: `The apiserver cannot call ${backend.key}: ${why}.`,
    why,
    evidence: ["the apiserver resolves a url with its host's DNS servers"],
    fix: meant
      ? `Replace clientConfig.url with clientConfig.service: {namespace: ${meant.namespace}, name: ${meant.name}, port: ${port}}, and the url's path as path. ` +
        `The certificate must then be valid for ${meant.name}.${meant.namespace}.svc.`
      : CAUSES["cluster-dns"].fix,
  };
};

/** The apiserver checks each APIService itself, and serves none whose check fails. A fault that a probe found says more. */
export const apiServiceUnavailable: Check = (facts) => {
  const { caller, backend, cluster, world } = facts;
  if (caller?.owner.kind !== apiServices.kind) return undefined;
  // A real call is newer than the condition, and tells more.
  if (["passed", "failed"].includes(callResultOf(cluster, caller)?.state ?? "")) return undefined;
  const stored = storedVersionOf(caller, world);
  if (stored && stored.backend.key !== backend.key) return undefined;
  const apiService = (stored && world.before ? world.before : cluster).get(apiServices, caller.owner.name);
  const available = apiService?.status.conditions.find(({ type }) => type === "Available");
  if (available?.status !== "False") return undefined;
  const probed = probeFailed(facts);
  if (probed) return confirmed(probed);
  const { reason = "no reason", message = "", lastTransitionTime = "an unknown time" } = available;
  const { candidates, symptom, error = reason } = readCallFailure(message);
  // The check's HTTP error is often a refusal of the apiserver's credentials, and no fault of the handler.
  const cause = (symptom !== "http-error" && candidates.length === 1 && candidates[0]) || "apiservice-unavailable";
  return {
    proof: "proven",
    source: "condition",
    excusable: true,
    cause,
    message: `The apiserver's own check of ${backend.key} fails: ${oneLine(error)}.`,
    evidence: [`the APIService's Available condition has been False since ${lastTransitionTime} (${reason})`],
    fix: CAUSES[cause].fix,
  };
};
