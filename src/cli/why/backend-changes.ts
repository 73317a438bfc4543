import type { Backend } from "../../calls/caller.ts";
import { readyEndpointsOf } from "../../calls/endpoints.ts";
import type { Api } from "../../client/api.ts";
import { pathTo } from "../../client/discovery.ts";
import { reasonWord } from "../../kube/free-text.ts";
import { timeOf } from "../../kube/metadata.ts";
import type { Pod } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { services } from "../../kube/services.ts";
import { fields, list, number, optional, text, textMap, textOrEmpty } from "../../util/decode.ts";
import { counted, formatDuration } from "../../util/text/phrases.ts";

// The cache keeps no history of a pod that is Ready, so these few are read again.

const MAX_PODS = 3;
/** An error is seldom pasted later than this. */
const RECENT_MS = 24 * 3_600_000;

const readHistory = fields({
  metadata: fields({ creationTimestamp: text, annotations: textMap }),
  status: fields({
    conditions: list(fields({ type: text, lastTransitionTime: text })),
    containerStatuses: list(
      fields({
        name: textOrEmpty,
        restartCount: number,
        lastState: fields({ terminated: optional(fields({ reason: text, finishedAt: text })) }),
      }),
    ),
  }),
});

/** The restarts and rollouts of a backend that may explain a fault which has passed, in whole sentences. */
export async function recentChangesOf(
  { service: target }: Backend,
  { api, cluster }: { readonly api: Api; readonly cluster: ClusterView },
): Promise<string[]> {
  const service = target && cluster.get(services, serviceKey(target));
  const pods = service ? readyEndpointsOf(cluster, service, target.port).flatMap(({ pod }) => pod ?? []) : [];
  const newest = pods.toSorted((a, b) => createdAt(b) - createdAt(a)).slice(0, MAX_PODS);
  // A pod that is gone by now, or may not be read, has no history to tell.
  const found = await Promise.all(newest.map((pod) => changesOf(pod, api).catch(() => [])));
  const changes = [...new Set(found.flat())];
  return changes.length > 0 ? [`That may be explained by this: ${changes.join("; ")}.`] : [];
}

function createdAt({ metadata }: { readonly metadata: { readonly creationTimestamp?: string | undefined } }): number {
  return timeOf(metadata.creationTimestamp) ?? 0;
}

async function changesOf({ metadata: { namespace, name, ownerReferences } }: Pod, api: Api): Promise<string[]> {
  const read = async (apiVersion: string, resource: string, named: string) =>
    readHistory(await api.call("GET", pathTo({ apiVersion, resource }, namespace, named)));
  const ifRecent = (time: string | undefined, describe: (ago: string) => string): string[] => {
    const age = api.now() - (timeOf(time) ?? 0);
    return age < RECENT_MS ? [describe(`${formatDuration(Math.max(0, age))} ago`)] : [];
  };

  const { metadata, status } = await read("v1", "pods", name);
  const pod = `pod ${namespace}/${name}`;
  const restarts = status.containerStatuses.flatMap(({ restartCount = 1, lastState: { terminated } }) =>
    ifRecent(
      terminated?.finishedAt,
      (ago) =>
        `${pod} restarted ${ago} (${reasonWord(terminated?.reason) ?? "Unknown"}, ${counted(restartCount, "restart")} in all)`,
    ),
  );
  if (restarts.length > 0) return restarts;

  const [owner] = ownerReferences ?? [];
  const replicaSet = owner?.kind === "ReplicaSet" ? await read("apps/v1", "replicasets", owner.name) : undefined;
  const revision = Number(replicaSet?.metadata.annotations["deployment.kubernetes.io/revision"]);
  const ready = status.conditions.find(({ type }) => type === "Ready");
  return [
    ...ifRecent(
      revision > 1 ? replicaSet?.metadata.creationTimestamp : undefined,
      (ago) => `a rollout to revision ${revision} (ReplicaSet ${namespace}/${owner?.name}) began ${ago}`,
    ),
    ...ifRecent(metadata.creationTimestamp, (ago) => `${pod} was created ${ago}`),
    ...ifRecent(ready?.lastTransitionTime, (ago) => `${pod} became Ready ${ago}`),
  ].slice(0, 1);
}
