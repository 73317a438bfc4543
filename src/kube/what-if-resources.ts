import { type Decoded, fields, list, numberOrText, optional, text, textOrEmpty, texts } from "../util/decode.ts";
import { annotationsUnder, type KubeObject, keyOf, namespaced } from "./metadata.ts";
import { namespaces } from "./pods.ts";
import { type ClusterView, defineResource, type ItemOf, type Resource } from "./resource.ts";
import { labelSelector } from "./selector.ts";
import { services } from "./services.ts";
import { apiServices, customResourceDefinitions, webhookConfigurations } from "./webhooks.ts";
import { workloads } from "./workloads.ts";

// What only `what-if` needs. The guard neither watches nor keeps any of it.

const readBudget = fields({
  metadata: fields(namespaced),
  spec: fields({ selector: optional(labelSelector), minAvailable: numberOrText, maxUnavailable: numberOrText }),
});

/** Indexed by namespace. With no selector a budget selects no pod, and with an empty one all. */
export const disruptionBudgets = defineResource({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  plural: "poddisruptionbudgets",
  unwatched: true,
  read: readBudget,
  index: ({ metadata }) => [metadata.namespace],
});
export type DisruptionBudget = ItemOf<typeof disruptionBudgets>;

const affinityTerm = fields({
  labelSelector: optional(labelSelector),
  namespaces: texts,
  namespaceSelector: optional(labelSelector),
  topologyKey: textOrEmpty,
});
export type AffinityTerm = Decoded<typeof affinityTerm>;

const affinity = optional(fields({ requiredDuringSchedulingIgnoredDuringExecution: list(affinityTerm) }));
const podSpec = fields({ affinity: optional(fields({ podAffinity: affinity, podAntiAffinity: affinity })) });

const readDetails = fields({
  metadata: fields({
    name: textOrEmpty,
    namespace: text,
    annotations: annotationsUnder("meta.helm.sh/release-", "helm.sh/resource-policy"),
    ownerReferences: list(fields({ kind: textOrEmpty, name: textOrEmpty })),
  }),
  spec: optional(fields({ template: optional(fields({ spec: podSpec })) })),
});

/** Who owns an object, and for a workload, which pods its own must run near or apart from. */
export type Details = Decoded<typeof readDetails>;

function detailsResource({ id, apiVersion, kind, plural }: Resource, isNamespaced: boolean): Resource<Details> {
  const read = (value: unknown): Details => {
    const { metadata, spec } = readDetails(value);
    const namespace = isNamespaced ? metadata.namespace || "default" : undefined;
    return { metadata: { ...metadata, namespace }, spec: spec?.template?.spec.affinity && spec };
  };
  return { id: `${id}/details`, apiVersion, kind, plural, unwatched: true, read };
}

/** For each resource, a second reading of its objects that keeps their details. */
export const DETAILS: ReadonlyMap<Resource, Resource<Details>> = new Map([
  ...[...workloads, services].map((each: Resource) => [each, detailsResource(each, true)] as const),
  ...[namespaces, ...webhookConfigurations, customResourceDefinitions, apiServices].map(
    (each: Resource) => [each, detailsResource(each, false)] as const,
  ),
]);

export const WHAT_IF_RESOURCES: readonly Resource[] = [disruptionBudgets, ...DETAILS.values()];

export function detailsOf(cluster: ClusterView, resource: Resource, object: KubeObject): Details | undefined {
  const details = DETAILS.get(resource);
  return details && cluster.get(details, keyOf(object));
}
