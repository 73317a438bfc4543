import { type KubeObject, type ObjectRef, refTo } from "../kube/metadata.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import { serviceKey } from "../kube/service-reference.ts";
import {
  type APIService,
  apiServices,
  type CustomResourceDefinition,
  customResourceDefinitions,
  type WebhookConfiguration,
  webhookConfigurations,
} from "../kube/webhooks.ts";
import { type Caller, callersOfAPIService, callersOfConversion, callersOfWebhooks } from "./caller.ts";

export interface RegisteredCaller extends Caller {
  readonly owner: ObjectRef;
}

/** "webhook checker.example.com", or "APIService v1beta1.metrics.k8s.io". */
export function nameOfCaller({ webhook, owner }: RegisteredCaller): string {
  if (webhook) return `webhook ${webhook.name}`;
  return `${owner.kind === "APIService" ? "APIService" : "the conversion webhook of"} ${owner.name}`;
}

/** Gives the callers in one resource's objects: all of them, those that name one Service, or one object's. */
type Source = (
  cluster: ClusterView,
  only?: { readonly service?: string; readonly name?: string },
) => RegisteredCaller[];

/** Caches each object's callers, so that a change to one object does not rebuild those of all the others. */
function sourceOf<T extends KubeObject>(resource: Resource<T>, callersOf: (object: T) => Caller[]): Source {
  const made = new WeakMap<T, RegisteredCaller[]>();
  const callersIn = (object: T): RegisteredCaller[] => {
    const callers =
      made.get(object) ?? callersOf(object).map((each) => ({ ...each, owner: refTo(resource.kind, object) }));
    made.set(object, callers);
    return callers;
  };
  return (cluster, { service, name } = {}) => {
    if (name !== undefined) return [cluster.get(resource, name) ?? []].flat().flatMap((each) => callersIn(each as T));
    return (service ? cluster.find(resource, service).toSorted(byName) : cluster.list(resource)).flatMap(callersIn);
  };
}

/** An index is in the order of the last writes, which must not change a message or start a probe. */
function byName(a: KubeObject, b: KubeObject): number {
  return a.metadata.name < b.metadata.name ? -1 : 1;
}

const SOURCES: readonly Source[] = [
  ...webhookConfigurations.map((resource) => sourceOf(resource, callersOfWebhooks)),
  sourceOf(customResourceDefinitions, callersOfConversion),
  sourceOf(apiServices, callersOfAPIService),
];

/** Every caller that is registered in the cluster. */
export function registeredCallers(cluster: ClusterView): readonly RegisteredCaller[] {
  return cluster.derive(collect);
}

function collect(cluster: ClusterView): RegisteredCaller[] {
  return SOURCES.flatMap((source) => source(cluster));
}

/** The callers of any port of the Service `namespace/name`. */
export function callersOfService(cluster: ClusterView, key: string): readonly RegisteredCaller[] {
  return SOURCES.flatMap((source) => source(cluster, { service: key })).filter(
    ({ backend: { service } }) => service && serviceKey(service) === key,
  );
}

/** Where an aggregated API is served, from its APIService's name: `v1.example.com` gives `/apis/example.com/v1`. */
export function aggregatedPath(name: string): string {
  const [version = "", ...group] = name.split(".");
  return `/apis/${group.join(".")}/${version}`;
}

const OWNERS: readonly Resource<WebhookConfiguration | CustomResourceDefinition | APIService>[] = [
  ...webhookConfigurations,
  customResourceDefinitions,
  apiServices,
];

export function ownerMetadataOf(cluster: ClusterView, { kind, name }: ObjectRef): APIService["metadata"] | undefined {
  const resource = OWNERS.find((each) => each.kind === kind);
  return resource && cluster.get(resource, name)?.metadata;
}

/** The callers that one configuration, CRD or APIService registers. */
export function callersOfOwner(cluster: ClusterView, { kind, name }: ObjectRef): RegisteredCaller[] {
  return SOURCES[OWNERS.findIndex((each) => each.kind === kind)]?.(cluster, { name }) ?? [];
}
