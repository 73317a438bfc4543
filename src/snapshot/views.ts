import type { Objects } from "../kube/feed.ts";

/** The same objects, in a form that can be spread to replace one way of reading them. */
export function viewOf(objects: Objects): Objects {
  return {
    list: (feed) => objects.list(feed),
    get: (feed, key) => objects.get(feed, key),
    find: (feed, key) => objects.find(feed, key),
    earlier: (feed) => objects.earlier(feed),
    gap: (feed) => objects.gap(feed),
    complete: (feed) => objects.complete(feed),
    derive: (derivation) => objects.derive(derivation),
  };
}

/**
 * Derives each result once, and holds to it whatever changes. For long work that only reports: some results read every
 * Service, and each change in the meantime would have them all read again.
 */
export function derivingOnce(objects: Objects): Objects {
  const results = new Map<object, unknown>();
  return {
    ...viewOf(objects),
    derive<T>(derivation: (objects: Objects) => T): T {
      if (!results.has(derivation)) results.set(derivation, objects.derive(derivation));
      return results.get(derivation) as T;
    },
  };
}
