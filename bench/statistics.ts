import { randomInt } from "node:crypto";

/** The smallest value that at least this fraction of the values do not exceed. */
export function quantile(values: readonly number[], fraction: number): number {
  const value = values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(values.length * fraction) - 1)];
  if (value === undefined) throw new Error("nothing was measured");
  return value;
}

export function median(values: readonly number[]): number {
  return quantile(values, 0.5);
}

/** The median of each round's own ratio, so that a slow spell of the machine counts against both sides. */
export function pairedRatio(ours: readonly number[], theirs: readonly number[]): number {
  return median(ours.map((value, round) => value / (theirs[round] ?? Number.NaN)));
}

/** Between which two values `ours` less `theirs` lies at this quantile, with 95% confidence: a bootstrap over the rounds. */
export function differenceInterval(ours: readonly number[], theirs: readonly number[], fraction: number): number[] {
  const differences = Array.from({ length: 1000 }, () => {
    const rounds = ours.map(() => randomInt(ours.length));
    const of = (values: readonly number[]) =>
      quantile(
        rounds.map((round) => values[round] ?? Number.NaN),
        fraction,
      );
    return of(ours) - of(theirs);
  });
  return [quantile(differences, 0.025), quantile(differences, 0.975)];
}

type Order = <T>(items: readonly T[], round: number) => T[];

/** Each round starts one further on. */
const rotated: Order = (items, round) => [
  ...items.slice(round % items.length),
  ...items.slice(0, round % items.length),
];

/** For trials so short that each still feels the one before it. */
export const shuffled: Order = (items) => {
  const left = [...items];
  return items.flatMap(() => left.splice(randomInt(left.length), 1));
};

/** Runs every trial once a round. Gives each trial's results in order. */
export async function interleaved<Name extends string, T>(
  rounds: number,
  trials: Record<Name, (round: number) => Promise<T>>,
  order = rotated,
): Promise<Record<Name, T[]>> {
  const names = Object.keys(trials) as Name[];
  const results = Object.fromEntries(names.map((name) => [name, [] as T[]])) as Record<Name, T[]>;
  for (let round = 0; round < rounds; round++) {
    for (const name of order(names, round)) results[name].push(await trials[name](round));
  }
  return results;
}
