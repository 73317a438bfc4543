import type { ClusterView } from "../resource.ts";
import { Derivations } from "./derivations.ts";

/** The same view as a plain object, so that a caller can spread it and override one method. */
export function viewOf(cluster: ClusterView): ClusterView {
  return {
    tracker: cluster.tracker,
    list: (resource) => cluster.list(resource),
    get: (resource, key) => cluster.get(resource, key),
    find: (resource, key) => cluster.find(resource, key),
    previousVersions: (resource) => cluster.previousVersions(resource),
    syncError: (resource) => cluster.syncError(resource),
    syncState: (resource) => cluster.syncState(resource),
    complete: (resource, namespace) => cluster.complete(resource, namespace),
    derive: (derivation) => cluster.derive(derivation),
  };
}

/**
 * A view that derives each fact once, and keeps it even if the objects change. It is for a long audit: some facts read
 * every Service, and each change during the audit would have them all read again.
 */
export function derivingOnce(cluster: ClusterView): ClusterView {
  const derivations = new Derivations(cluster.tracker);
  return { ...viewOf(cluster), derive: (derivation) => derivations.get(derivation, () => cluster.derive(derivation)) };
}

/** Reads something that only words a finding, such as a name or a fix. A denial stands even if it is not synced. */
export function forWording<T>(cluster: ClusterView, read: () => T): T {
  return cluster.tracker.trackUnsynced(read).value;
}
