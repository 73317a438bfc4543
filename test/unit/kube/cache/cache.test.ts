import fc from "fast-check";
import { expect, test } from "vitest";
import { RESOURCES } from "../../../../src/engine/resources.ts";
import { adoptPublished, probeResults, surveyOf } from "../../../../src/evidence/probe-results.ts";
import { Cache } from "../../../../src/kube/cache/cache.ts";
import { pods } from "../../../../src/kube/pods.ts";
import { reachabilities } from "../../../../src/kube/reachability.ts";
import { DecodeError, withoutBlanks } from "../../../../src/util/decode.ts";

const podOn = (name, nodeName) => pods.read({ metadata: { name }, spec: { nodeName } });
const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();

test("indexes and derived results always equal a fresh computation", () => {
  const onA = (objects) => names(objects.find(pods, "node:a"));
  const nested = (objects) => [...objects.derive(onA), objects.get(pods, "default/x")?.spec.nodeName];
  const step = fc.tuple(fc.constantFrom("x", "y", "z"), fc.constantFrom("a", "b", "remove", "unsynced", "listed"));
  fc.assert(
    fc.property(fc.array(step, { maxLength: 30 }), (steps) => {
      const cache = new Cache();
      for (const [name, action] of steps) {
        if (action === "remove") cache.remove(pods, `default/${name}`);
        else if (action === "unsynced") cache.markUnsynced(pods, "stale");
        else if (action === "listed") cache.markComplete(pods);
        else cache.put(pods, podOn(name, action));
        const scanned = names(cache.list(pods).filter(({ spec }) => spec.nodeName === "a"));
        expect(cache.derive(nested)).toEqual([...scanned, cache.get(pods, "default/x")?.spec.nodeName]);
      }
    }),
    { seed: 6, numRuns: 300 },
  );
});

test("a change recomputes only what read it, and a change to no kept field is none", () => {
  const cache = new Cache();
  let [runs, changes] = [0, 0];
  cache.onChange = () => changes++;
  const onA = (objects) => [runs++, objects.find(pods, "node:a")];
  cache.derive(onA);
  cache.put(pods, podOn("x", "b"));
  cache.put(pods, pods.read({ metadata: { name: "x", resourceVersion: "2" }, spec: { nodeName: "b" } }));
  cache.derive(onA);
  expect({ runs, changes }).toEqual({ runs: 1, changes: 1 });
});

test("reads are tracked through derived facts, memoized or not", () => {
  const cache = new Cache();
  const onA = (cluster) => cluster.find(pods, "node:a");
  const read = () => cache.track(() => [cache.derive(onA), cache.syncError(reachabilities)]).reads;
  const expected = new Map().set(pods, new Set(["node:a"])).set(reachabilities, new Set());
  expect([read(), read()]).toEqual([expected, expected]);
});

test("every resource reads anything into a value that survives saving, or says which field is wrong", () => {
  const key = fc.constantFrom(
    "metadata",
    "name",
    "spec",
    "status",
    "ports",
    "port",
    "webhooks",
    "clientConfig",
    "url",
    "data",
    "containers",
    "env",
    "labels",
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, 1, true, "a", "https://u:p@h/x"),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(key, tie("value"), { maxKeys: 3 }),
    ),
  }));
  fc.assert(
    fc.property(fc.constantFrom(...RESOURCES), fc.dictionary(key, value, { maxKeys: 3 }), (resource, raw) => {
      try {
        const read = resource.read(raw);
        expect(resource.read(JSON.parse(JSON.stringify(read, withoutBlanks)))).toEqual(read);
      } catch (error) {
        if (!(error instanceof DecodeError)) throw error;
        expect(error.path).not.toEqual([]);
      }
    }),
    { seed: 7, numRuns: 3000 },
  );
});

test("published evidence counts only while its leader lives, and each result only until it expires", () => {
  const cache = new Cache();
  const published = {
    "a/a:443": { state: "reachable", until: 9000 },
    "a/b:443": { state: "unreachable", until: 2000 },
  };
  cache.put(
    reachabilities,
    reachabilities.read({
      metadata: { name: "cluster" },
      status: { validUntil: new Date(5000).toISOString(), verdicts: published },
    }),
  );
  const heldAt = (now) => {
    adoptPublished(cache, now);
    return names(cache.list(probeResults));
  };
  expect([1000, 3000, 6000].map(heldAt)).toEqual([["a/a:443", "a/b:443"], ["a/a:443"], []]);
  expect(surveyOf(cache).trouble).toBe("the guard has published nothing lately");
});

test("a list of one namespace proves absence only there, and not after a failed list", () => {
  const cache = new Cache();
  const completeness = () => ["shop", "other", undefined].map((namespace) => cache.complete(pods, namespace));
  cache.markCompleteIn(pods, "shop");
  expect(completeness()).toEqual([true, false, false]);
  cache.markUnsynced(pods, "stale");
  cache.markCompleteIn(pods, "other");
  expect(completeness()).toEqual([false, false, false]);
});
