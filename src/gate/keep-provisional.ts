import { parseBackend } from "../calls/caller.ts";
import type { EvaluationContext } from "../engine/evaluation-context.ts";
import { timeOf } from "../kube/metadata.ts";
import type { Reachability } from "../kube/reachability.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { services } from "../kube/services.ts";
import { limitOn } from "../network/routing.ts";
import { parseAddress } from "../util/net/address.ts";
import { entryIn, GATE_MAPS } from "./entries.ts";
import type { Gate } from "./gate-builder.ts";

type Status = Reachability["status"];

/**
 * The leader's gate, with what replicas have written ahead of its watches. A provisional entry stays until the leader
 * comes to the same verdict, the unrouted address that it rests on is routed, or it expires.
 */
export function keepProvisional(
  own: Gate,
  stored: Status,
  { cluster, policy, now }: EvaluationContext,
): Gate & Partial<Pick<Status, "provisional" | "recent" | "repairs">> {
  const isLive = (until: string | undefined): boolean => now <= (timeOf(until) ?? 0);
  const serviceExists = (key: string): boolean => {
    const target = parseBackend(key)?.service;
    return target !== undefined && cluster.get(services, serviceKey(target)) !== undefined;
  };
  const isRoutedNow = (key: string): boolean => {
    const address = parseAddress(stored.recent[key]?.clusterIP ?? "");
    const routed = address && limitOn(cluster, address.family, policy.settings.routedServiceCIDRs);
    return address !== undefined && (!routed || routed.ranges.contains(address));
  };
  const provisional = Object.entries(stored.provisional).filter(
    ([key, until]) => isLive(until) && !isRoutedNow(key) && entryIn(own, key)?.map !== entryIn(stored, key)?.map,
  );
  const gate = { ...own, deny: { ...own.deny }, warn: { ...own.warn }, verified: { ...own.verified } };
  for (const [key] of provisional) {
    for (const map of GATE_MAPS) delete gate[map][key];
    const entry = entryIn(stored, key);
    if (entry) gate[entry.map][key] = entry.text;
  }
  return {
    ...gate,
    provisional: Object.fromEntries(provisional),
    recent: Object.fromEntries(
      Object.entries(stored.recent).filter(([key, { until }]) => isLive(until) && !serviceExists(key)),
    ),
    repairs: Object.fromEntries(Object.entries(stored.repairs).filter(([, until]) => isLive(until))),
  };
}
