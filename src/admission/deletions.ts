import type { LiveState } from "../client/live-state.ts";
import { publishedDeletions } from "../engine/deletions.ts";
import { DELETION_TTL_MS, deletedServices } from "../kube/deleted-services.ts";
import { reachabilities } from "../kube/reachability.ts";
import { services } from "../kube/services.ts";

const MAX_REMEMBERED = 10_000;

/**
 * Remembers the names of deleted Services, so that one that comes back is not taken for a new one. It follows the watch
 * and not admission, since the delete and the create may go to different replicas. What was deleted before this replica
 * started, it learns from the leader's status.
 */
export function rememberDeletions(state: LiveState, signal: AbortSignal): void {
  const { cache } = state;
  /** When each Service was deleted, in the order in which that was learnt. */
  const times = new Map<string, number>();

  function remember(key: string, deletedAt: number): void {
    const now = state.now();
    if (now - deletedAt > DELETION_TTL_MS || deletedAt <= (times.get(key) ?? Number.NEGATIVE_INFINITY)) return;
    const [namespace = "", name = ""] = key.split("/");
    times.delete(key);
    times.set(key, deletedAt);
    cache.put(deletedServices, { metadata: { namespace, name }, deletedAt });
    for (const [oldest, time] of times) {
      if (times.size <= MAX_REMEMBERED && now - time <= DELETION_TTL_MS) break;
      times.delete(oldest);
      cache.remove(deletedServices, oldest);
    }
  }

  state.listen((resource, key) => {
    if (resource === services && key !== undefined && !cache.get(services, key)) remember(key, state.now());
    if (resource === reachabilities) for (const deletion of publishedDeletions(cache)) remember(...deletion);
  }, signal);
}
