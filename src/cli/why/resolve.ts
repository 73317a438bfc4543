import { type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import type { Mention } from "../../evidence/error-text.ts";
import type { ClusterView, Resource } from "../../kube/resource.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { apiServices, customResourceDefinitions, webhookConfigurations } from "../../kube/webhooks.ts";
import { didYouMean } from "../../util/text/nearest.ts";
import { whyUnlisted } from "../read-cluster.ts";

const DESCRIPTIONS: Readonly<Record<Mention["kind"], string>> = {
  webhook: "webhook named",
  denial: "webhook named",
  conversion: "conversion webhook for",
  api: "APIService for",
  service: "webhook or APIService on the Service",
  name: "webhook, configuration, conversion or APIService named",
};

/** Every caller that the mention may mean. An error names no configuration, and several may use one webhook name. */
export function callersFor(cluster: ClusterView, { kind, name }: Mention): RegisteredCaller[] {
  // In `(get routes.route.openshift.io shop)` the object's name follows the group, and the space between them is lost.
  const fits = (known: string): boolean => (kind === "api" ? name.startsWith(known) : name === known);
  return registeredCallers(cluster).filter((caller) => namesOf(cluster, caller, kind).some(fits));
}

/** The names that a mention of this kind may use for the caller. */
function namesOf(cluster: ClusterView, { webhook, owner, backend }: RegisteredCaller, kind: Mention["kind"]): string[] {
  const webhookNames = webhook ? [webhook.name] : [];
  const serviceNames = backend.service ? [serviceKey(backend.service)] : [];
  switch (kind) {
    case "webhook":
    case "denial":
      return webhookNames;
    case "service":
      return serviceNames;
    case "api":
      return owner.kind === apiServices.kind ? [owner.name, owner.name.replace(/^[^.]+\./, "")] : [];
    case "conversion": {
      const { spec } =
        (owner.kind === customResourceDefinitions.kind && cluster.get(customResourceDefinitions, owner.name)) || {};
      return spec ? [`${spec.group}/${spec.names.kind}`, `${spec.group}/${spec.names.kind}List`] : [];
    }
    case "name": {
      // As `kubectl get` takes it, and as `kubectl get -o name` prints a configuration.
      const typed = [owner.kind, `${owner.kind}.admissionregistration.k8s.io`].map(
        (type) => `${type.toLowerCase()}/${owner.name}`,
      );
      return [...webhookNames, owner.name, ...typed, ...serviceNames, backend.key];
    }
  }
}

/** Why a mention fits no caller: a list that could not be read, or else a name that is not there. */
export function whyNotFound(cluster: ClusterView, { kind, name }: Mention): string {
  const unlisted = whyUnlisted(cluster, resourcesFor(kind));
  const instead =
    kind === "name" && isForbidden(cluster, { kind, name }) ? "; give the error itself, which needs none" : "";
  if (unlisted) return `cannot look up ${name}: ${unlisted}${instead}`;
  const known = registeredCallers(cluster).flatMap((caller) => namesOf(cluster, caller, kind));
  const advice = kind === "name" ? "" : " (it may have been deleted, or the error may be from another cluster)";
  const nearest = known.length > 0 ? `; ${didYouMean(name, [...new Set(known)])}` : "";
  return `this cluster calls no ${DESCRIPTIONS[kind]} "${name}"${advice}${nearest}`;
}

/** Whether the credentials may not list what would register it. An error with no name may be any webhook's. */
export function isForbidden(cluster: ClusterView, mention: Mention | undefined): boolean {
  return resourcesFor(mention?.kind ?? "webhook").some((resource) => cluster.syncState(resource) === "forbidden");
}

function resourcesFor(kind: Mention["kind"]): readonly Resource[] {
  if (kind === "api") return [apiServices];
  return kind === "conversion" ? [customResourceDefinitions] : webhookConfigurations;
}
