import { likelihoodOf } from "../calls/likely.ts";
import { includesOrAll } from "../calls/matching.ts";
import { clusterRoleBindings, clusterRoles } from "../kube/manifest-only.ts";
import { type KubeObject, keyOf } from "../kube/metadata.ts";
import type { ItemOf, Resource } from "../kube/resource.ts";
import { services } from "../kube/services.ts";
import { webhookConfigurations } from "../kube/webhooks.ts";
import type { Unknown } from "../util/fact.ts";

// Some operators create their webhook configurations once they run, so their manifests hold none to judge.

type Rule = ItemOf<typeof clusterRoles>["rules"][number];

function createsConfigurations({ resources, verbs }: Rule): boolean {
  return includesOrAll(verbs, "create") && webhookConfigurations.some(({ plural }) => resources.includes(plural));
}

function createsAnything({ resources, verbs }: Rule): boolean {
  return includesOrAll(verbs, "create") && resources.includes("*");
}

/** The accounts that these objects allow to register webhooks, and for whose namespace they hold none. */
export function unjudgedRegistrations(applied: readonly { resource: Resource; object: KubeObject }[]): Unknown[] {
  const all = <T extends KubeObject>(resource: Resource<T>): T[] =>
    applied.flatMap((each) => (each.resource === resource ? [each.object as T] : []));
  const callers = webhookConfigurations.flatMap(all).flatMap((each) => each.webhooks);
  const judged = new Set(callers.map(({ clientConfig }) => clientConfig.service?.namespace));
  const likely = all(services).filter((service) =>
    service.spec.ports.some((port) => likelihoodOf(service, port) === 2),
  );
  const serving = new Set(likely.map(({ metadata }) => metadata.namespace));
  const roles = new Map(all(clusterRoles).map(({ metadata, rules }) => [metadata.name, rules]));
  return all(clusterRoleBindings).flatMap(({ roleRef, subjects }) => {
    const rules = roles.get(roleRef.name) ?? [];
    // Many controllers may create anything, so that counts only beside a Service that is named like a webhook.
    const isUnlimited = roleRef.name === "cluster-admin" || rules.some(createsAnything);
    return subjects
      .filter(({ kind, namespace }) => kind === "ServiceAccount" && !judged.has(namespace))
      .filter(({ namespace }) => rules.some(createsConfigurations) || (isUnlimited && serving.has(namespace)))
      .map((metadata) => ({
        subject: `any webhook that ${keyOf({ metadata })} registers once it runs`,
        reason:
          "it may create webhook configurations, and the files hold none of its own; run `reachguard doctor --probe` afterwards",
      }));
  });
}
