import { includesOrAll, labelsOfNamespace, rulesMatch } from "../calls/matching.ts";
import { type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import { callKey } from "../evidence/call-results.ts";
import { type TerminatingNamespace, terminatingNamespaces } from "../evidence/stuck-namespaces.ts";
import type { ClusterView } from "../kube/resource.ts";
import { selects } from "../kube/selector.ts";
import { type CallerHealth, isFailing } from "./health.ts";

/** Pods get their grace period, and volumes take a while to detach. */
const USUAL_DELETION_MS = 5 * 60_000;

export interface NamespaceDeletion extends TerminatingNamespace {
  /** How long it has lasted. */
  readonly ageMs: number;
  readonly isStuck: boolean;
  /** What holds it now, in the order in which to deal with them. */
  readonly heldBy: readonly CallerHealth[];
  /** What its conditions name, but has answered since. */
  readonly recovered: readonly CallerHealth[];
}

/** A webhook may also block the writes that repair the others. */
const FIRST_TO_LAST = ["CustomResourceDefinition", "APIService"];

/** Every namespace that is being deleted, with those of the callers in `health` that hold it. */
export function namespaceDeletions(
  cluster: ClusterView,
  health: readonly CallerHealth[],
  now: number,
): NamespaceDeletion[] {
  const healthAmong = (callers: readonly RegisteredCaller[]): CallerHealth[] => {
    const keys = new Set(callers.map(callKey));
    return health.filter(({ caller }) => keys.has(callKey(caller)));
  };
  const rank = ({ caller }: CallerHealth): number => FIRST_TO_LAST.indexOf(caller.owner.kind);
  return terminatingNamespaces(cluster).map((namespace) => {
    const named = healthAmong(namespace.holders.map(({ caller }) => caller));
    const recovered = named.filter(({ state }) => state === "up" || state === "reachable");
    const unnamed = healthAmong(suspectsFor(namespace, cluster)).filter(isFailing);
    const heldBy = [...new Set([...named, ...unnamed])].filter((each) => !recovered.includes(each));
    const ageMs = Math.max(0, now - namespace.since);
    const isStuck = namespace.hasFailed || heldBy.length > 0 || ageMs > USUAL_DELETION_MS;
    return { ...namespace, ageMs, isStuck, recovered, heldBy: heldBy.sort((a, b) => rank(a) - rank(b)) };
  });
}

/**
 * What holds the namespace if it fails, although no condition names it. Removing a finalizer is an update, whose error
 * only the finalizer's controller sees. And the error of a list that cannot be converted may be a bare timeout.
 */
export function suspectsFor(namespace: TerminatingNamespace, cluster: ClusterView): RegisteredCaller[] {
  const { name, hasFailed, holders, deniedBy, finalizers, remaining } = namespace;
  const isUnexplained = hasFailed && holders.length + deniedBy.length === 0;
  return registeredCallers(cluster).filter(({ webhook, failClosed }) => {
    if (!failClosed) return false;
    if (!webhook) return isUnexplained;
    if (!selects(webhook.namespaceSelector, labelsOfNamespace(cluster, name))) return false;
    if (isUnexplained) return webhook.rules.some(({ operations }) => includesOrAll(operations, "DELETE"));
    return (
      finalizers.length > 0 &&
      remaining.some((left) => {
        const [resource = "", ...group] = left.name.split(".");
        const request = { operation: "UPDATE", apiVersion: `${group.join(".")}/`, resource, namespaced: true };
        return rulesMatch({ rules: webhook.rules, matchPolicy: "Equivalent" }, request);
      })
    );
  });
}
