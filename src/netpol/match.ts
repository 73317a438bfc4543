import { type LabelSelector, type Labels, meets } from "../kube/selector.ts";
import { parseCidr } from "../util/net/cidr.ts";
import { RangeSet } from "../util/net/range-set.ts";

/** Whether a part of a policy matches. Undefined where that cannot be told from the objects. */
export type Match = boolean | undefined;

export function allOf(matches: readonly Match[]): Match {
  if (matches.includes(false)) return false;
  return matches.includes(undefined) ? undefined : true;
}

export function anyOf(matches: readonly Match[]): Match {
  return not(allOf(matches.map(not)));
}

export function not(match: Match): Match {
  return match === undefined ? undefined : !match;
}

/** An empty list restricts nothing, as in most fields of a policy. */
export function emptyOrAny<T>(items: readonly T[], matches: (item: T) => Match): Match {
  return items.length === 0 || anyOf(items.map(matches));
}

/** Tests one label's value, which is undefined for an absent label. Gives undefined if the value is not known. */
export type LabelTest = (key: string, test: (value: string | undefined) => boolean) => Match;

/** `isUnknown` tells the keys that may be set although `labels` lacks them. */
export function labelTest(labels: Labels, isUnknown: (key: string) => boolean = () => false): LabelTest {
  return (key, test) => {
    if (Object.hasOwn(labels, key)) return test(labels[key]);
    return isUnknown(key) ? undefined : test(undefined);
  };
}

export function selectorMatches({ matchLabels, matchExpressions }: LabelSelector, label: LabelTest): Match {
  return allOf([
    ...Object.entries(matchLabels).map(([key, wanted]) => label(key, (value) => value === wanted)),
    ...matchExpressions.map(({ key, operator, values }) => label(key, (value) => meets(value, operator, values))),
  ]);
}

/** Whether the ranges hold an address of which only the `possible` values are known. A bare address is a range of one. */
export function rangesMatch(
  possible: RangeSet | undefined,
  ranges: readonly string[],
  except: readonly string[] = [],
): Match {
  const wanted = rangeSetOf(ranges).subtract(rangeSetOf(except));
  if (!possible) return ANY_IPV4.subtract(wanted).isEmpty || undefined;
  if (wanted.covers(possible)) return true;
  return wanted.intersect(possible).isEmpty ? false : undefined;
}

export function rangeSetOf(ranges: readonly string[]): RangeSet {
  const withLength = (range: string): string =>
    range.includes("/") ? range : `${range}/${range.includes(":") ? 128 : 32}`;
  return new RangeSet(ranges.flatMap((range) => parseCidr(withLength(range)) ?? []));
}

const ANY_IPV4 = rangeSetOf(["0.0.0.0/0"]);
