import { includesOrAll, type WebhookRule } from "../../calls/matching.ts";
import type { Api } from "../../client/api.ts";
import { pathOf } from "../../client/listing.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { apiServices, customResourceDefinitions } from "../../kube/webhooks.ts";
import { anything, fields, flag, list, textOrEmpty, texts, withDefault } from "../../util/decode.ts";
import { MINIMAL_OBJECTS } from "./minimal-objects.ts";

/** A resource that the apiserver itself stores. */
export interface ServedResource {
  /** `resource.group`, or the resource alone in the core group. */
  readonly id: string;
  readonly group: string;
  readonly apiVersion: string;
  readonly resource: string;
  readonly kind: string;
  readonly namespaced: boolean;
  /** Those that take a dry run of a patch. */
  readonly subresources: readonly string[];
}

const readGroup = fields({ versions: list(fields({ version: textOrEmpty })) });
const readResources = fields({
  resources: list(fields({ name: textOrEmpty, kind: textOrEmpty, namespaced: withDefault(flag, false), verbs: texts })),
});
const readDefinition = fields({
  spec: fields({
    versions: list(fields({ name: textOrEmpty, schema: fields({ openAPIV3Schema: anything }) })),
  }),
});

/** Reviews and bindings lack some of these. They are not stored, so a dry run of one may have its full effect. */
const NEEDED_VERBS = ["list", "create", "patch"];

/** Others, such as `proxy`, pass a patch on to a server that knows nothing of dry runs. */
const STORED_SUBRESOURCES = ["status", "scale", "ephemeralcontainers", "resize"];

const BUILT_IN_GROUP = /^[^.]*$|\.k8s\.io$/;

/** No webhook is ever called for this group's objects. */
const EXEMPT_GROUP = "admissionregistration.k8s.io";

/** Finds the resources that a webhook's rule names. Each API document is fetched once. */
export class Discovery {
  readonly #api: Api;
  readonly #cluster: ClusterView;
  readonly #documents = new Map<string, Promise<unknown>>();

  constructor(api: Api, cluster: ClusterView) {
    this.#api = api;
    this.#cluster = cluster;
  }

  /** Those with a known minimal object come first. */
  async *resourcesOf(rule: WebhookRule): AsyncGenerator<ServedResource> {
    const known = [...MINIMAL_OBJECTS.keys()];
    const rank = ({ id }: ServedResource): number => (known.includes(id) ? known.indexOf(id) : known.length);
    for (const group of this.#groupsOf(rule).filter((each) => each !== EXEMPT_GROUP)) {
      const version = (await this.#versionsOf(group)).find((each) => includesOrAll(rule.apiVersions, each));
      if (!version || mayBeAggregated(this.#cluster, group, version)) continue;
      const served = await this.#resourcesIn(group, version);
      yield* served
        .filter(({ resource }) => includesOrAll(resourcesNamedBy(rule), resource))
        .sort((a, b) => rank(a) - rank(b));
    }
  }

  /** The OpenAPI schema of a custom resource. Undefined for any other. */
  async schemaOf({ id, apiVersion, group }: ServedResource): Promise<unknown> {
    if (!this.#cluster.get(customResourceDefinitions, id)) return undefined;
    const { versions } = readDefinition(await this.#get(`${pathOf(customResourceDefinitions)}/${id}`)).spec;
    return versions.find(({ name }) => `${group}/${name}` === apiVersion)?.schema.openAPIV3Schema;
  }

  /** For `*`: the core group, and any group that is known to have one of the rule's resources. */
  #groupsOf(rule: WebhookRule): readonly string[] {
    if (!rule.apiGroups.includes("*")) return rule.apiGroups;
    const custom = this.#cluster.list(customResourceDefinitions).map(({ metadata }) => metadata.name);
    const groups = [...MINIMAL_OBJECTS.keys(), ...custom].flatMap((id) => {
      const [resource = "", ...group] = id.split(".");
      return resourcesNamedBy(rule).includes(resource) ? [group.join(".")] : [];
    });
    return [...new Set(["", ...groups])];
  }

  /** The preferred one first. */
  async #versionsOf(group: string): Promise<string[]> {
    if (group === "") return ["v1"];
    return readGroup(await this.#get(`/apis/${encodeURIComponent(group)}`)).versions.map(({ version }) => version);
  }

  async #resourcesIn(group: string, version: string): Promise<ServedResource[]> {
    const apiVersion = group ? `${group}/${version}` : version;
    const { resources } = readResources(await this.#get(rootOf(apiVersion)));
    const names = new Set(resources.map(({ name }) => name));
    return resources
      .filter(({ verbs }) => NEEDED_VERBS.every((verb) => verbs.includes(verb)))
      .map(({ name: resource, kind, namespaced }) => {
        const id = group ? `${resource}.${group}` : resource;
        const subresources = STORED_SUBRESOURCES.filter((each) => names.has(`${resource}/${each}`));
        return { id, group, apiVersion, resource, kind, namespaced, subresources };
      });
  }

  /** A rule may name a group that is not served. */
  #get(path: string): Promise<unknown> {
    const document = this.#documents.get(path) ?? this.#api.call("GET", path).catch(() => undefined);
    this.#documents.set(path, document);
    return document;
  }
}

/** An aggregated API is another server, which may ignore `dryRun`. */
export function mayBeAggregated(cluster: ClusterView, group: string, version: string): boolean {
  const apiService = cluster.get(apiServices, `${version}.${group}`);
  if (apiService) return apiService.spec.service !== undefined;
  const isCustom = cluster.list(customResourceDefinitions).some(({ spec }) => spec.group === group);
  return !isCustom && !BUILT_IN_GROUP.test(group);
}

/** `pods/status` names `pods`. */
function resourcesNamedBy({ resources }: WebhookRule): string[] {
  return resources.map((pattern) => pattern.replace(/\/.*/, ""));
}

function rootOf(apiVersion: string): string {
  return apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

/** The path of a collection, or with a name, of one object. */
export function pathTo(
  { apiVersion, resource }: Pick<ServedResource, "apiVersion" | "resource">,
  namespace?: string,
  name?: string,
): string {
  const parts = [...(namespace ? ["namespaces", namespace] : []), resource, ...(name ? [name] : [])];
  return `${rootOf(apiVersion)}/${parts.map(encodeURIComponent).join("/")}`;
}
