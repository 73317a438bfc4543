import { createHash } from "node:crypto";
import {
  type Caller,
  callersOfAPIService,
  callersOfConversion,
  callersOfWebhooks,
  serviceKey,
} from "../kube/callers.ts";
import type { Feed, Objects } from "../kube/feed.ts";
import { type KubeObject, type ObjectRef, refTo } from "../kube/metadata.ts";
import { apiServices, customResourceDefinitions, webhookConfigurations } from "../kube/webhooks.ts";

export interface RegisteredCaller extends Caller {
  readonly owner: ObjectRef;
}

/** Gives the callers in a feed's objects: all of them, or those that name one Service. */
type Source = (objects: Objects, service?: string) => RegisteredCaller[];

/** An object's callers are made once, so what was worked out from them stands when another object changes. */
function sourceOf<T extends KubeObject>(feed: Feed<T>, callersOf: (object: T) => Caller[]): Source {
  const made = new WeakMap<T, RegisteredCaller[]>();
  const callersIn = (object: T): RegisteredCaller[] => {
    const callers = made.get(object) ?? callersOf(object).map((each) => ({ ...each, owner: refTo(feed.kind, object) }));
    made.set(object, callers);
    return callers;
  };
  return (objects, service) =>
    (service ? objects.find(feed, service).toSorted(byName) : objects.list(feed)).flatMap(callersIn);
}

/** An index is in the order of the last writes, which must not change a message or start a probe. */
function byName(a: KubeObject, b: KubeObject): number {
  return a.metadata.name < b.metadata.name ? -1 : 1;
}

const SOURCES: readonly Source[] = [
  ...webhookConfigurations.map((feed) => sourceOf(feed, callersOfWebhooks)),
  sourceOf(customResourceDefinitions, callersOfConversion),
  sourceOf(apiServices, callersOfAPIService),
];

/** Every caller that stands in the cluster. */
export function registeredCallers(objects: Objects): readonly RegisteredCaller[] {
  return objects.derive(collect);
}

function collect(objects: Objects): RegisteredCaller[] {
  return SOURCES.flatMap((source) => source(objects));
}

/** The callers of any port of the Service `namespace/name`. */
export function callersOfService(objects: Objects, key: string): readonly RegisteredCaller[] {
  return SOURCES.flatMap((source) => source(objects, key)).filter(
    ({ backend: { service } }) => service && serviceKey(service) === key,
  );
}

/** A short stand-in for a long text, such as a `caBundle`. */
export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 12);
}
