import type { Backend } from "../../calls/caller.ts";

/**
 * Orders backends so that any first part of the list is shared evenly among namespaces, and within a namespace among its
 * Services. Within each round, they keep the order in which they are given.
 */
export function inFairOrder(backends: readonly Backend[]): Backend[] {
  return takingTurns(takingTurns(backends, nameOfService), ({ service }) => service?.namespace);
}

function nameOfService({ service }: Backend): string {
  return `${service?.namespace}/${service?.name}`;
}

/** Each group's first item, then each group's second, and so on. */
function takingTurns<T>(items: readonly T[], groupOf: (item: T) => string | undefined): T[] {
  const rounds: T[][] = [];
  const taken = new Map<string | undefined, number>();
  for (const item of items) {
    const group = groupOf(item);
    const round = taken.get(group) ?? 0;
    taken.set(group, round + 1);
    rounds[round] ??= [];
    rounds[round].push(item);
  }
  return rounds.flat();
}
