import { isDeepStrictEqual } from "node:util";
import { parseBackend } from "../calls/caller.ts";
import { backendAt, canBeCalled, likelihoodOf } from "../calls/likely.ts";
import { registeredCallers } from "../calls/registered-callers.ts";
import type { EvaluationContext } from "../engine/evaluation-context.ts";
import { mayRepair, withRepairs } from "../engine/lifted-denials.ts";
import { probeResults } from "../evidence/probe-results.ts";
import { asIfWritten, type Change } from "../kube/cache/as-if-written.ts";
import { keyOf, timeOf } from "../kube/metadata.ts";
import { networkPolicies } from "../kube/network-policies.ts";
import { type ProvisionalEntry, REACHABILITY, type Reachability, reachabilities } from "../kube/reachability.ts";
import type { ClusterView } from "../kube/resource.ts";
import { type ServiceReference, serviceKey } from "../kube/service-reference.ts";
import { type Service, type ServicePort, services, servicesSelecting } from "../kube/services.ts";
import { resourceOf } from "../kube/workloads.ts";
import { unroutedOf } from "../network/routing.ts";
import type { Write } from "../rules/write.ts";
import { isMapping } from "../util/decode.ts";
import { entryIn, GATE_MAPS, type GateEntry, type GateMap, judgeBackend } from "./entries.ts";

// The rest of an apply arrives sooner than any watch event, so the replica that judges a write tells the gate itself.

/** How long the leader leaves a replica's entry alone: time for the write to be stored, and to reach the leader's cache. */
const PROVISIONAL_MS = 10_000;
/** How long an unrouted Service that does not exist, as it was refused, still gets its webhook refused. */
const UNROUTED_MS = 60_000;
const MAX_PROVISIONAL_ENTRIES = 200;
/** One write can concern any number of ports and Services. */
const MAX_ENTRIES_PER_WRITE = 8;

export type BackendWrite = Write<"Service" | "Workload" | "NetworkPolicy">;

export function isBackendWrite(write: Write): write is BackendWrite {
  return write.subject === "Service" || write.subject === "Workload" || write.subject === "NetworkPolicy";
}

type Status = Reachability["status"];

/** A change of one backend's entry in the gate. */
export interface EntryUpdate {
  readonly key: string;
  readonly entry: GateEntry | undefined;
  readonly wasDenied: boolean;
  /** Set if the write gives the backend's Service an unrouted address. */
  readonly recent?: ProvisionalEntry;
  /** Set if the write may repair the backend: when its denial may return. */
  readonly repairEnd?: string;
}

/** What the gate must know before this write is answered. */
export function updatesFor(write: BackendWrite, refused: boolean, context: EvaluationContext): EntryUpdate[] {
  const { cluster, policy } = context;
  const current = cluster.get(reachabilities, REACHABILITY);
  const change = changeOf(write);
  // The apiserver will refuse to create an object that exists.
  if (!current || (write.operation === "CREATE" && cluster.get(change.resource, keyOf(change.object)))) return [];
  const isUnrouted =
    write.subject === "Service" &&
    write.operation === "CREATE" &&
    unroutedOf(cluster, write.object, policy.settings.routedServiceCIDRs).length > 0;
  const updates = isUnrouted
    ? updatesForUnrouted(write.object, refused, current, context)
    : refused
      ? []
      : updatesForAdmitted(write, current.status, context);
  const hasRoom =
    Object.keys({ ...current.status.recent, ...current.status.provisional }).length < MAX_PROVISIONAL_ENTRIES;
  return updates.filter(({ wasDenied, recent }) => hasRoom || (wasDenied && !recent));
}

function changeOf(write: BackendWrite): Change {
  const removed = write.operation === "DELETE";
  if (write.subject === "Workload") return { resource: resourceOf(write.object), object: write.object, removed };
  return { resource: write.subject === "Service" ? services : networkPolicies, object: write.object, removed };
}

/** The Service is known only by the record in `recent`, since it may never be created. */
function updatesForUnrouted(
  service: Service,
  refused: boolean,
  current: Reachability,
  context: EvaluationContext,
): EntryUpdate[] {
  const clusterIP = service.spec.clusterIPs[0] ?? service.spec.clusterIP;
  const recent = { clusterIP, refused, until: new Date(context.now + UNROUTED_MS).toISOString() };
  const isCurrent = (old: ProvisionalEntry | undefined): boolean =>
    old?.clusterIP === clusterIP && old.refused === refused && (timeOf(old.until) ?? 0) > context.now + UNROUTED_MS / 2;
  return service.spec.ports
    .filter((port) => mayBeCalled(service, port, context))
    .slice(0, MAX_ENTRIES_PER_WRITE)
    .flatMap((port) => {
      const { key } = backendAt(service, port);
      if (isCurrent(current.status.recent[key])) return [];
      const object = { ...current, status: { ...current.status, recent: { [key]: recent } } };
      const cluster = asIfWritten(context.cluster, [{ resource: reachabilities, object }]);
      const { entry } = judgeBackend(referenceTo(service, port), { ...context, cluster });
      return entry ? { key, entry, recent, wasDenied: false } : [];
    });
}

function updatesForAdmitted(write: BackendWrite, status: Status, context: EvaluationContext): EntryUpdate[] {
  const isStale = (key: string): boolean => key in status.recent || isDeniedOrLifted(status, key);
  return servicesConcerned(write, status, context.cluster)
    .flatMap((service) => service.spec.ports.map((port) => ({ service, port })))
    .filter(({ service, port }) => isStale(backendAt(service, port).key) || mayBeCalled(service, port, context))
    .slice(0, MAX_ENTRIES_PER_WRITE)
    .flatMap((backend) => updateOf(backend, write, status, context) ?? []);
}

/** A lifted denial may return at any moment, so a second attempt at a repair needs a lift of its own. */
function isDeniedOrLifted(status: Status, key: string): boolean {
  return entryIn(status, key)?.map === "deny" || key in status.repairs;
}

function servicesConcerned(write: BackendWrite, status: Status, cluster: ClusterView): readonly Service[] {
  const { namespace } = write.object.metadata;
  if (write.subject === "Service") return write.operation === "DELETE" ? [] : [write.object];
  if (write.subject === "Workload")
    return servicesSelecting(cluster, namespace, write.object.spec.template.metadata.labels);
  // A NetworkPolicy proves nothing, so it matters only where it may lift a denial.
  const denied = Object.keys({ ...(isMapping(status.deny) ? status.deny : {}), ...status.repairs }).filter((key) =>
    key.startsWith(`${namespace}/`),
  );
  const keys = denied.flatMap((key) => parseBackend(key)?.service ?? []).map(serviceKey);
  return [...new Set(keys)]
    .flatMap((key) => cluster.get(services, key) ?? [])
    .filter((service) => mayRepair(write, service, cluster));
}

function updateOf(
  { service, port }: { service: Service; port: ServicePort },
  write: BackendWrite,
  status: Status,
  context: EvaluationContext,
): EntryUpdate | undefined {
  const { cluster, now } = context;
  const { key } = backendAt(service, port);
  const published = entryIn(status, key);
  const wasDenied = isDeniedOrLifted(status, key);
  const repairs = wasDenied && mayRepair(write, service, cluster);
  // Only the leader knows a probe's newest result.
  const probeResult = cluster.get(probeResults, key);
  if (!repairs && probeResult && probeResult.uid === service.metadata.uid && probeResult.state !== "unknown")
    return undefined;

  const lifted = repairs ? withRepairs(cluster, [key], now) : undefined;
  const changes = [changeOf(write), ...(lifted ? [{ resource: reachabilities, object: lifted }] : [])];
  const { entry } = judgeBackend(referenceTo(service, port), { ...context, cluster: asIfWritten(cluster, changes) });
  // An equal entry may be left from a deleted object of the same name, and the leader may be about to remove it.
  const mustRenew = key in status.recent || (write.operation === "CREATE" && entry !== undefined);
  const repairEnd = entry?.map === "deny" ? undefined : lifted?.status.repairs[key];
  if (isDeepStrictEqual(entry, published) && !mustRenew && !repairEnd) return undefined;
  return { key, entry, wasDenied, repairEnd };
}

/** Whether the port looks like a webhook's, or a caller or the policy names it. */
export function mayBeCalled(service: Service, port: ServicePort, { cluster, policy }: EvaluationContext): boolean {
  if (likelihoodOf(service, port) > 0 && canBeCalled(cluster, service)) return true;
  const { key } = backendAt(service, port);
  return policy.settings.probeBackends.includes(key) || cluster.derive(calledBackends).has(key);
}

function calledBackends(cluster: ClusterView): ReadonlySet<string> {
  return new Set(registeredCallers(cluster).map(({ backend }) => backend.key));
}

function referenceTo({ metadata: { namespace, name } }: Service, { port }: ServicePort): ServiceReference {
  return { namespace, name, port };
}

/** The updates as a merge patch of the Reachability status. */
export function patchOf(updates: readonly EntryUpdate[], now: number): object {
  const byKey = (value: (update: EntryUpdate) => unknown): object =>
    Object.fromEntries(updates.map((update) => [update.key, value(update)]));
  const textsIn = (map: GateMap): object => byKey(({ entry }) => (entry?.map === map ? entry.text : null));
  return {
    ...Object.fromEntries(GATE_MAPS.map((map) => [map, textsIn(map)])),
    provisional: byKey(() => new Date(now + PROVISIONAL_MS).toISOString()),
    recent: byKey(({ recent }) => recent ?? null),
    repairs: byKey(({ repairEnd }) => repairEnd),
  };
}
