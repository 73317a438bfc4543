import type { Objects } from "../kube/feed.ts";
import type { RangeSet } from "../net/range-set.ts";

type Derivation<T> = (objects: Objects, declared: RangeSet | undefined) => T;

/** `Objects.derive` for a result that also depends on the ranges that the policy declares. */
export function perPolicy<T>(derivation: Derivation<T>): Derivation<T> {
  const bound = new WeakMap<object, (objects: Objects) => T>();
  return (objects, declared) => {
    let derive = bound.get(declared ?? derivation);
    if (!derive) {
      derive = (current) => derivation(current, declared);
      bound.set(declared ?? derivation, derive);
    }
    return objects.derive(derive);
  };
}
