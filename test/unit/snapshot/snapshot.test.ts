import fc from "fast-check";
import { expect, test } from "vitest";
import { pods } from "../../../src/kube/pods.ts";
import { reachabilities } from "../../../src/kube/reachability.ts";
import { ShapeError, withoutBlanks } from "../../../src/kube/shape.ts";
import { adoptPublished, surveyOf, verdicts } from "../../../src/snapshot/evidence.ts";
import { FEEDS } from "../../../src/snapshot/feeds.ts";
import { Snapshot } from "../../../src/snapshot/snapshot.ts";

const podOn = (name, nodeName) => pods.read({ metadata: { name }, spec: { nodeName } });
const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();

test("indexes and derived results always equal a fresh computation", () => {
  const onA = (objects) => names(objects.find(pods, "node:a"));
  const nested = (objects) => [...objects.derive(onA), objects.get(pods, "default/x")?.spec.nodeName];
  const step = fc.tuple(fc.constantFrom("x", "y", "z"), fc.constantFrom("a", "b", "remove", "gap", "listed"));
  fc.assert(
    fc.property(fc.array(step, { maxLength: 30 }), (steps) => {
      const snapshot = new Snapshot();
      for (const [name, action] of steps) {
        if (action === "remove") snapshot.remove(pods, `default/${name}`);
        else if (action === "gap") snapshot.markGap(pods, "stale");
        else if (action === "listed") snapshot.markComplete(pods);
        else snapshot.put(pods, podOn(name, action));
        const scanned = names(snapshot.list(pods).filter(({ spec }) => spec.nodeName === "a"));
        expect(snapshot.derive(nested)).toEqual([...scanned, snapshot.get(pods, "default/x")?.spec.nodeName]);
      }
    }),
    { seed: 6, numRuns: 300 },
  );
});

test("a change recomputes only what read it, and a change to no kept field is none", () => {
  const snapshot = new Snapshot();
  let [runs, changes] = [0, 0];
  snapshot.onChange = () => changes++;
  const onA = (objects) => [runs++, objects.find(pods, "node:a")];
  snapshot.derive(onA);
  snapshot.put(pods, podOn("x", "b"));
  snapshot.put(pods, pods.read({ metadata: { name: "x", resourceVersion: "2" }, spec: { nodeName: "b" } }));
  snapshot.derive(onA);
  expect({ runs, changes }).toEqual({ runs: 1, changes: 1 });
});

test("every feed reads anything into a value that survives saving, or says which field is wrong", () => {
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
    fc.property(fc.constantFrom(...FEEDS), fc.dictionary(key, value, { maxKeys: 3 }), (feed, raw) => {
      try {
        const read = feed.read(raw);
        expect(feed.read(JSON.parse(JSON.stringify(read, withoutBlanks)))).toEqual(read);
      } catch (error) {
        if (!(error instanceof ShapeError)) throw error;
        expect(error.path).not.toEqual([]);
      }
    }),
    { seed: 7, numRuns: 3000 },
  );
});

test("published evidence counts only while its leader lives, and each verdict only until it lapses", () => {
  const snapshot = new Snapshot();
  const published = {
    "a/a:443": { state: "reachable", until: 9000 },
    "a/b:443": { state: "unreachable", until: 2000 },
  };
  snapshot.put(
    reachabilities,
    reachabilities.read({
      metadata: { name: "cluster" },
      status: { validUntil: new Date(5000).toISOString(), verdicts: published },
    }),
  );
  const heldAt = (now) => {
    adoptPublished(snapshot, now);
    return names(snapshot.list(verdicts));
  };
  expect([1000, 3000, 6000].map(heldAt)).toEqual([["a/a:443", "a/b:443"], ["a/a:443"], []]);
  expect(surveyOf(snapshot).trouble).toBe("the guard has published nothing lately");
});
