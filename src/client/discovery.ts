import { type ClusterView, groupOf } from "../kube/resource.ts";
import { apiServices, customResourceDefinitions } from "../kube/webhooks.ts";
import { fields, flag, list, textOrEmpty, texts, withDefault } from "../util/decode.ts";
import type { Api } from "./api.ts";

export interface ServedResource {
  /** `resource.group`, or the resource alone in the core group. */
  readonly id: string;
  readonly group: string;
  readonly apiVersion: string;
  readonly resource: string;
  readonly kind: string;
  readonly namespaced: boolean;
  readonly verbs: readonly string[];
  readonly subresources: readonly string[];
}

const readGroups = fields({ groups: list(fields({ versions: list(fields({ groupVersion: textOrEmpty })) })) });
const readResources = fields({
  resources: list(fields({ name: textOrEmpty, kind: textOrEmpty, namespaced: withDefault(flag, false), verbs: texts })),
});

/** The kube-apiserver's own groups. A name proves nothing by its form: `metrics.k8s.io` is aggregated. */
const BUILT_IN_GROUP =
  /^(|apps|autoscaling|batch|policy|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io)$/;

/** What the cluster serves. Each document is fetched once, and a method rejects if its document cannot be read. */
export class Discovery {
  readonly #api: Api;
  readonly #documents = new Map<string, Promise<unknown>>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** Those of one group, or of all. In each group the preferred one comes first. */
  async apiVersions(group?: string): Promise<string[]> {
    const { groups } = readGroups(group === "" ? {} : await this.document("/apis"));
    const all = ["v1", ...groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion))];
    return all.filter((each) => group === undefined || groupOf(each) === group);
  }

  async resourcesIn(apiVersion: string): Promise<ServedResource[]> {
    const group = groupOf(apiVersion);
    const { resources } = readResources(await this.document(rootOf(apiVersion)));
    return resources.flatMap(({ name: resource, ...rest }) => {
      if (resource.includes("/")) return [];
      const subresources = resources.flatMap(
        ({ name }) => (name.startsWith(`${resource}/`) && name.split("/")[1]) || [],
      );
      return { ...rest, id: group ? `${resource}.${group}` : resource, group, apiVersion, resource, subresources };
    });
  }

  /** The API versions that serve the same objects as this one, itself included. Undefined if that cannot be read. */
  async equivalentsOf({ group, id }: ServedResource): Promise<string[] | undefined> {
    const serving = async (apiVersion: string): Promise<string[]> =>
      (await this.resourcesIn(apiVersion)).some((each) => each.id === id) ? [apiVersion] : [];
    const found = this.apiVersions(group).then((all) => Promise.all(all.map(serving)));
    return (await found.catch(() => undefined))?.flat();
  }

  document(path: string): Promise<unknown> {
    const document = this.#documents.get(path) ?? this.#api.call("GET", path);
    this.#documents.set(path, document);
    return document;
  }
}

/** An aggregated API is another server, which may ignore `dryRun`. Without its APIService, any unfamiliar API may be one. */
export function mayBeAggregated(cluster: ClusterView, apiVersion: string): boolean {
  const apiService = cluster.get(apiServices, apiVersion === "v1" ? "v1." : apiVersion.split("/").reverse().join("."));
  if (apiService) return apiService.spec.service !== undefined;
  const isCustom = cluster
    .list(customResourceDefinitions)
    .some(({ spec }) => spec.versions.some(({ name, served }) => served && `${spec.group}/${name}` === apiVersion));
  return !isCustom && !BUILT_IN_GROUP.test(groupOf(apiVersion));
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
