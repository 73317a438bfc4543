import { type KubeObject, type ObjectRef, refTo } from "../kube/metadata.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { apiServices, customResourceDefinitions, webhookConfigurations } from "../kube/webhooks.ts";
import { type Caller, callersOfAPIService, callersOfConversion, callersOfWebhooks } from "./caller.ts";

export interface RegisteredCaller extends Caller {
  readonly owner: ObjectRef;
}

/** Gives the callers in one resource's objects: all of them, or those that name one Service. */
type Source = (cluster: ClusterView, service?: string) => RegisteredCaller[];

/** Caches each object's callers, so that a change to one object does not rebuild those of all the others. */
function sourceOf<T extends KubeObject>(resource: Resource<T>, callersOf: (object: T) => Caller[]): Source {
  const made = new WeakMap<T, RegisteredCaller[]>();
  const callersIn = (object: T): RegisteredCaller[] => {
    const callers =
      made.get(object) ?? callersOf(object).map((each) => ({ ...each, owner: refTo(resource.kind, object) }));
    made.set(object, callers);
    return callers;
  };
  return (cluster, service) =>
    (service ? cluster.find(resource, service).toSorted(byName) : cluster.list(resource)).flatMap(callersIn);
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
  return SOURCES.flatMap((source) => source(cluster, key)).filter(
    ({ backend: { service } }) => service && serviceKey(service) === key,
  );
}
