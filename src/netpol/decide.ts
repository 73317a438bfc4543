import { calicoTiers } from "../kube/calico-policies.ts";
import type { ClusterView } from "../kube/resource.ts";
import { calicoObjects } from "./calico.ts";
import type { Connection, Decision, IngressPolicy, IngressRule } from "./connection.ts";
import { allOf, anyOf, type Match, not } from "./match.ts";

const DEFAULT_TIER = { name: "default", order: 1_000_000, defaultAction: "Deny" };

/** Kubernetes' and Cilium's way: the policies add up, and a deny rule wins over all of them. */
export function decideUnordered(policies: readonly IngressPolicy[], connection: Connection): Decision {
  const takes =
    (wanted: IngressRule["action"]) =>
    ({ applies, rules }: IngressPolicy): Match =>
      allOf([applies, anyOf(rules.map(({ action, matches }) => action === wanted && matches(connection)))]);
  const denied = anyOf(policies.map(takes("Deny")));
  if (denied) return { allowed: false, by: policies.filter(takes("Deny")), byDenyRule: true };
  const isolating = policies.filter(({ isolates }) => isolates);
  const open = not(anyOf(isolating.map(({ applies }) => applies)));
  const allowed = allOf([not(denied), anyOf([open, ...policies.map(takes("Allow"))])]);
  return { allowed, by: allowed === false ? isolating : policies, byDenyRule: false };
}

/** A rule, or the end of a tier, that the connection may meet. */
interface Step {
  readonly action: string;
  readonly match: Match;
  readonly by: readonly IngressPolicy[];
  readonly isRule: boolean;
}

/** Calico's way: the first rule that matches decides, by tier and then by order. `Pass` goes on to the next tier. */
export function decideInOrder(
  policies: readonly IngressPolicy[],
  connection: Connection,
  cluster: ClusterView,
): Decision {
  const declared = calicoObjects(cluster, calicoTiers).map(({ metadata, spec }) => ({ name: metadata.name, ...spec }));
  const tiers = declared.some(({ name }) => name === DEFAULT_TIER.name) ? declared : [...declared, DEFAULT_TIER];
  const tierOf = ({ tier }: IngressPolicy): string => tier || DEFAULT_TIER.name;
  if (policies.some((policy) => !tiers.some(({ name }) => name === tierOf(policy)))) {
    return { allowed: undefined, by: policies, byDenyRule: false };
  }
  const possible: Step[] = [];
  for (const { name, defaultAction = "Deny" } of inOrder(tiers, (tier) => tier.name)) {
    const steps = stepsOfTier(
      policies.filter((policy) => tierOf(policy) === name),
      defaultAction,
      connection,
    );
    possible.push(...steps);
    if (steps.at(-1)?.match && steps.every(({ action }) => action !== "Pass")) return decisionOf(possible, false);
  }
  return decisionOf(possible, true);
}

/** The steps that may decide, up to the first that surely does. */
function stepsOfTier(policies: readonly IngressPolicy[], defaultAction: string, connection: Connection): Step[] {
  const rules = inOrder(policies, ({ key }) => key.slice(key.indexOf("/") + 1)).flatMap((policy) =>
    policy.rules.map(({ action, matches }) => ({
      action,
      match: allOf([policy.applies, matches(connection)]),
      by: [policy],
      isRule: true,
    })),
  );
  const end = {
    action: defaultAction,
    match: anyOf(policies.map(({ applies }) => applies)),
    by: policies,
    isRule: false,
  };
  const steps = [...rules, end].filter(({ match }) => match !== false);
  const sure = steps.findIndex(({ match }) => match);
  return sure === -1 ? steps : steps.slice(0, sure + 1);
}

/** What passes every tier is allowed by the namespace's profile. */
function decisionOf(possible: readonly Step[], mayPassEveryTier: boolean): Decision {
  const denials = possible.filter(({ action }) => action === "Deny");
  const mayBeAllowed = mayPassEveryTier || possible.some(({ action }) => action === "Allow");
  return {
    allowed: denials.length === 0 || (mayBeAllowed ? undefined : false),
    by: [...new Set(denials.flatMap(({ by }) => by))],
    byDenyRule: denials.some(({ isRule }) => isRule),
  };
}

/** The lowest order first, no order last, and equal orders by name. */
function inOrder<T extends { readonly order?: number | undefined }>(
  items: readonly T[],
  nameOf: (item: T) => string,
): T[] {
  const orderOf = ({ order }: T): number => order ?? Number.MAX_VALUE;
  return items.toSorted((a, b) => orderOf(a) - orderOf(b) || (nameOf(a) < nameOf(b) ? -1 : 1));
}
