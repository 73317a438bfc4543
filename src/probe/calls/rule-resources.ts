import { includesOrAll, namesVersion, type WebhookRule } from "../../calls/matching.ts";
import { type Discovery, mayBeAggregated, type ServedResource } from "../../client/discovery.ts";
import { pathOf } from "../../client/listing.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { customResourceDefinitions } from "../../kube/webhooks.ts";
import { anything, fields, list, textOrEmpty } from "../../util/decode.ts";
import { MINIMAL_OBJECTS } from "./minimal-objects.ts";

const readDefinition = fields({
  spec: fields({ versions: list(fields({ name: textOrEmpty, schema: fields({ openAPIV3Schema: anything }) })) }),
});

/** Reviews and bindings lack some of these. They are not stored, so a dry run of one may have its full effect. */
const NEEDED_VERBS = ["list", "create", "patch"];

/** No webhook is ever called for this group's objects. */
const EXEMPT_GROUP = "admissionregistration.k8s.io";

/** The resources that a rule names, and that the apiserver itself stores. Those with a known minimal object come first. */
export async function* resourcesFor(
  rule: WebhookRule,
  discovery: Discovery,
  cluster: ClusterView,
): AsyncGenerator<ServedResource> {
  const known = [...MINIMAL_OBJECTS.keys()];
  const rank = ({ id }: ServedResource): number => (known.includes(id) ? known.indexOf(id) : known.length);
  // `pods/status` names `pods`.
  const named = rule.resources.map((pattern) => pattern.replace(/\/.*/, ""));
  const seen = new Set<string>();
  for (const group of groupsOf(rule, named, cluster).filter((each) => each !== EXEMPT_GROUP)) {
    for (const apiVersion of await discovery.apiVersions(group).catch(() => [])) {
      if (!namesVersion(rule, apiVersion) || mayBeAggregated(cluster, apiVersion)) continue;
      const served = (await discovery.resourcesIn(apiVersion).catch(() => []))
        .filter(({ id, resource }) => !seen.has(id) && includesOrAll(named, resource))
        .filter(({ verbs }) => NEEDED_VERBS.every((verb) => verbs.includes(verb)));
      for (const { id } of served) seen.add(id);
      yield* served.sort((a, b) => rank(a) - rank(b));
    }
  }
}

/** For `*`: the core group, and any group that is known to have one of the named resources. */
function groupsOf({ apiGroups }: WebhookRule, named: readonly string[], cluster: ClusterView): readonly string[] {
  if (!apiGroups.includes("*")) return apiGroups;
  const custom = cluster.list(customResourceDefinitions).map(({ metadata }) => metadata.name);
  const groups = [...MINIMAL_OBJECTS.keys(), ...custom].flatMap((id) => {
    const [resource = "", ...group] = id.split(".");
    return named.includes(resource) ? [group.join(".")] : [];
  });
  return [...new Set(["", ...groups])];
}

/** The OpenAPI schema of a custom resource. Undefined for any other. */
export async function schemaOf(served: ServedResource, discovery: Discovery, cluster: ClusterView): Promise<unknown> {
  if (!cluster.get(customResourceDefinitions, served.id)) return undefined;
  const definition = await discovery.document(`${pathOf(customResourceDefinitions)}/${served.id}`).catch(() => ({}));
  const { versions } = readDefinition(definition).spec;
  return versions.find(({ name }) => `${served.group}/${name}` === served.apiVersion)?.schema.openAPIV3Schema;
}
