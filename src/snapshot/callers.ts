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

/** Every caller that stands in the cluster. */
export function registeredCallers(objects: Objects): readonly RegisteredCaller[] {
  return objects.derive(collect);
}

function collect(objects: Objects): RegisteredCaller[] {
  const from = <T extends KubeObject>(feed: Feed<T>, callersOf: (object: T) => Caller[]): RegisteredCaller[] =>
    objects
      .list(feed)
      .flatMap((object) => callersOf(object).map((each) => ({ ...each, owner: refTo(feed.kind, object) })));
  return [
    ...webhookConfigurations.flatMap((feed) => from(feed, callersOfWebhooks)),
    ...from(customResourceDefinitions, callersOfConversion),
    ...from(apiServices, callersOfAPIService),
  ];
}

/** The callers of any port of the Service `namespace/name`. */
export function callersOfService(objects: Objects, key: string): readonly RegisteredCaller[] {
  return objects.derive(groupByService).get(key) ?? [];
}

function groupByService(objects: Objects): Map<string, RegisteredCaller[]> {
  const groups = new Map<string, RegisteredCaller[]>();
  for (const caller of registeredCallers(objects)) {
    const key = caller.backend.service && serviceKey(caller.backend.service);
    if (key) groups.set(key, [...(groups.get(key) ?? []), caller]);
  }
  return groups;
}

/** A short stand-in for a long text, such as a `caBundle`. */
export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 12);
}
