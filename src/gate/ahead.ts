import { parseBackend, type ServiceReference, serviceKey } from "../kube/callers.ts";
import type { Feed, Objects } from "../kube/feed.ts";
import { type KubeObject, keyOf, timeOf } from "../kube/metadata.ts";
import { REACHABILITY, type Reachability, type Recent, reachabilities } from "../kube/reachability.ts";
import { type Service, services } from "../kube/services.ts";
import { isMapping } from "../kube/shape.ts";
import { callersOfService } from "../snapshot/callers.ts";
import { viewOf } from "../snapshot/views.ts";
import { entryFor } from "./entries.ts";
import { backendAt, likelihoodOf } from "./likely.ts";
import type { Scene } from "./scene.ts";

// The rest of a `kubectl apply` arrives sooner than any watch, so the replica that judges a Service tells the gate itself.

const RECORD_LIFE = 60_000;
const MOST_RECORDS = 200;

export interface Amendment {
  /** A merge patch of the Reachability status. */
  readonly status: Record<string, Record<string, unknown>>;
  /** A backend by which to see that the patch is in force: the gate then has a verdict on it, or none. */
  readonly witness: ServiceReference;
  readonly expectVerdict: boolean;
}

/** Nothing where a Service of this name already stands: that is the one that a webhook would call. */
function amendable(service: Service, { cluster }: Scene): Reachability | undefined {
  return cluster.get(services, keyOf(service)) ? undefined : cluster.get(reachabilities, REACHABILITY);
}

/** What the gate must know before the creation of this unrouted Service is answered. */
export function recording(service: Service, refused: boolean, scene: Scene): Amendment | undefined {
  const current = amendable(service, scene);
  if (!current) return undefined;
  const named = [
    ...scene.policy.settings.probeBackends,
    ...callersOfService(scene.cluster, keyOf(service)).map(({ backend }) => backend.key),
  ];
  const ports = service.spec.ports.filter(
    (port) => likelihoodOf(service, port) > 0 || named.includes(backendAt(service, port).key),
  );
  if (ports.length === 0) return undefined;
  const { recent } = current.status;
  const clusterIP = service.spec.clusterIPs[0] ?? service.spec.clusterIP;
  const record = { clusterIP, refused, until: new Date(scene.now + RECORD_LIFE).toISOString() };
  const isCurrent = (old: Recent | undefined): boolean =>
    old?.clusterIP === clusterIP && old.refused === refused && (timeOf(old.until) ?? 0) > scene.now + RECORD_LIFE / 2;
  const backends = ports.map((port) => backendAt(service, port)).filter(({ key }) => !isCurrent(recent[key]));
  if (backends.length === 0 || Object.keys(recent).length >= MOST_RECORDS) return undefined;

  const records = Object.fromEntries(backends.map(({ key }) => [key, record]));
  const cluster = withReachability(scene.cluster, { ...current, status: { ...current.status, recent: records } });
  const status: Amendment["status"] = { recent: records };
  let amendment: Amendment | undefined;
  for (const { key, service: witness } of backends) {
    const entry = witness && entryFor(witness, { ...scene, cluster });
    if (!entry) continue;
    status[entry.map] = { ...status[entry.map], [key]: entry.text };
    amendment = { status, witness, expectVerdict: entry.map !== "verified" };
  }
  return amendment;
}

/** An earlier Service of this name, refused or deleted, must not get this one's webhook refused. */
export function clearing(service: Service, scene: Scene): Amendment | undefined {
  const status = amendable(service, scene)?.status;
  if (!status) return undefined;
  const denied = isMapping(status.deny) ? status.deny : {};
  const stale = service.spec.ports
    .map((port) => backendAt(service, port))
    .filter(({ key }) => key in denied || key in status.recent);
  const witness = stale[0]?.service;
  if (!witness) return undefined;
  const gone = Object.fromEntries(stale.map(({ key }) => [key, null]));
  return { status: { recent: gone, deny: gone, warn: gone }, witness, expectVerdict: false };
}

/** The records that have not expired, and whose Service has not come to speak for itself. */
export function liveRecords(recent: Readonly<Record<string, Recent>>, { cluster, now }: Scene): Record<string, Recent> {
  const live = Object.entries(recent).filter(([key, { until }]) => {
    const target = parseBackend(key)?.service;
    return target && now <= (timeOf(until) ?? 0) && !cluster.get(services, serviceKey(target));
  });
  return Object.fromEntries(live);
}

function withReachability(cluster: Objects, amended: Reachability): Objects {
  return {
    ...viewOf(cluster),
    get: <T extends KubeObject>(feed: Feed<T>, key: string) =>
      feed.id === reachabilities.id ? (amended as KubeObject as T) : cluster.get(feed, key),
  };
}
