import { egressOf, hostOf } from "../../calls/egress.ts";
import { readCallFailure } from "../../evidence/call-failure.ts";
import { callResultOf } from "../../evidence/call-results.ts";
import { CAUSES } from "../../evidence/causes.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { services } from "../../kube/services.ts";
import { apiServices } from "../../kube/webhooks.ts";
import { nodes } from "../../network/shared-resources.ts";
import { oneLine } from "../../util/text/printable.ts";
import type { Check } from "../facts.ts";
import { confirmed } from "../fault.ts";
import { storedVersionOf } from "./ca-bundle.ts";
import { probeFailed } from "./probed.ts";

// The faults that show in the object which registers a call: its url, or its own status.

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
