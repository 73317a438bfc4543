import type { ClusterView } from "../kube/resource.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { isServiceMissing } from "../kube/services.ts";
import { shellCommand } from "../util/text/shell.ts";
import type { Backend, Caller } from "./caller.ts";
import { interceptedWrite, interceptsPodStartup, podsBehind } from "./interception.ts";
import { callersOfService } from "./registered-callers.ts";

/** A fail-closed webhook on this backend's Service that must admit that Service's own pods. */
export function blockerOfOwnPods(backend: Backend, cluster: ClusterView): Caller | undefined {
  const { service } = backend;
  if (!service || isServiceMissing(cluster, service)) return undefined;
  return callersOfService(cluster, serviceKey(service)).find(({ webhook, failClosed }) => {
    if (!webhook || !failClosed || webhook.matchConditions.length > 0 || !interceptsPodStartup(webhook)) return false;
    const own = podsBehind(backend, cluster);
    return own !== undefined && interceptedWrite(webhook, own, cluster) !== undefined;
  });
}

/** `target` is a Service, with or without its port. */
export function freeOwnNamespaceCommand(target: string): string {
  return shellCommand`reachguard bypass ${target} --own-namespace`;
}
