import { expect, test } from "vitest";
import { clearing, liveRecords, recording } from "../../../src/gate/ahead.ts";
import { gateOf } from "../../../src/gate/entries.ts";
import { Roster } from "../../../src/gate/roster.ts";
import { pods } from "../../../src/kube/pods.ts";
import { endpointSlices, services } from "../../../src/kube/services.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { finish } from "../../../src/sources/pool.ts";
import { slice } from "../../e2e/backends.ts";
import { configuration, MISMATCHED, service, webhook } from "../../manifests.ts";
import { put } from "../../ranges/world.ts";
import { listedCluster } from "../state.ts";

const reachability = (status = {}) => ({
  apiVersion: "reachguard.dev/v1alpha1",
  kind: "Reachability",
  metadata: { name: "cluster" },
  status,
});
const sceneOf = (...objects) => ({
  cluster: listedCluster(...MISMATCHED, ...objects),
  policy: BASELINE,
  now: 1_000_000,
});
const PLAIN = { ports: [{ port: 80 }] };

function gateFor(scene, roster = new Roster()) {
  finish(roster.refresh(scene));
  return finish(gateOf(roster.toPublish(roster.toProbe(scene), scene), scene));
}

test("the maps are bounded, and what is called or looks like a webhook comes first", () => {
  const crowd = Array.from({ length: 3000 }, (_, n) =>
    service(`shop/plain-${n}`, { ...PLAIN, clusterIP: `10.100.${n >> 8}.${n & 255}` }),
  );
  const likely = service("shop/admission", { clusterIP: "10.101.0.1" });
  const called = service("shop/odd", { ...PLAIN, clusterIP: "10.101.0.2" });
  const gate = gateFor(sceneOf(...crowd, likely, called, configuration("odd", webhook("shop/odd:80"))));
  expect(Object.keys(gate.deny).slice(0, 2)).toEqual(["shop/odd:80", "shop/admission:443"]);
  expect(Object.keys(gate.deny)).toHaveLength(1000);
  expect(gate.omitted).toBe(2002);
  expect(JSON.stringify(gate).length).toBeLessThan(520_000);
});

test("the roster follows single changes", () => {
  const scene = sceneOf(service("shop/a", { clusterIP: "10.100.0.1" }));
  const roster = new Roster();
  expect(Object.keys(gateFor(scene, roster).deny)).toEqual(["shop/a:443"]);
  scene.cluster.remove(services, "shop/a");
  scene.cluster.put(services, services.read(service("shop/b", { clusterIP: "10.100.0.2" })));
  for (const key of ["shop/a", "shop/b"]) roster.noteChange(key);
  expect(Object.keys(gateFor(scene, roster).deny)).toEqual(["shop/b:443"]);
});

test("an edit leaves a Service its place among the likely ones, and a namesake is the newest", () => {
  const named = (name, uid, spec = {}) => {
    const object = service(`shop/${name}`, { clusterIP: "10.96.0.9", ...spec });
    return { ...object, metadata: { ...object.metadata, uid } };
  };
  const scene = sceneOf(named("a", "1"), named("b", "2"));
  const roster = new Roster();
  const orderAfter = (object) => {
    put(scene.cluster, object);
    roster.noteChange("shop/a");
    finish(roster.refresh(scene));
    return roster.toProbe(scene).map(({ backend }) => backend.service.name);
  };
  expect(orderAfter([])).toEqual(["b", "a"]);
  expect(orderAfter(named("a", "1", { selector: { app: "other" } }))).toEqual(["b", "a"]);
  expect(orderAfter(named("a", "3"))).toEqual(["a", "b"]);
});

test("only a change that bears on a backend calls for a round at once", () => {
  const plain = (key, clusterIP = "10.96.0.9") => service(key, { ...PLAIN, clusterIP });
  const scene = sceneOf(
    ["default/called", "default/other"].map((key) => plain(key)),
    plain("shop/unrouted", "10.100.0.1"),
    ["called", "other"].map((name) => slice(name, ["10.244.1.4"])),
    configuration("called", [webhook("default/called:80"), webhook("default/awaited:80")]),
  );
  const roster = new Roster();
  gateFor(scene, roster);
  put(scene.cluster, [plain("shop/new"), plain("shop/stray", "10.100.0.2"), plain("default/awaited")]);
  put(scene.cluster, service("shop/likely", { clusterIP: "10.96.0.10" }));
  scene.cluster.remove(services, "shop/unrouted");
  const moving = (feed, ...keys) => keys.filter((key) => roster.isMovedBy(feed, key, scene));
  const wanted = ["default/called", "default/awaited", "shop/stray", "shop/likely", "shop/unrouted"];
  expect(moving(services, "default/other", "shop/new", ...wanted)).toEqual(wanted);
  expect(moving(endpointSlices, "default/called", "default/other", "shop/gone")).toEqual([
    "default/called",
    "shop/gone",
  ]);
  expect(moving(pods, "default/pod", "shop/pod")).toEqual(["default/pod"]);
});

test("only a likely backend is recorded, and never over a Service that stands", () => {
  const record = (spec, ...objects) =>
    recording(
      services.read(service("shop/a", { clusterIP: "10.100.0.1", ...spec })),
      true,
      sceneOf(reachability(), ...objects),
    );
  expect(record({}).status).toEqual({
    recent: { "shop/a:443": { clusterIP: "10.100.0.1", refused: true, until: new Date(1_060_000).toISOString() } },
    deny: { "shop/a:443": expect.stringContaining("the Service shop/a was just refused") },
  });
  expect(record(PLAIN)).toBeUndefined();
  expect(record({}, service("shop/a", { clusterIP: "10.96.0.9" }))).toBeUndefined();
});

test("a record ends after its minute, or with its Service's admission", () => {
  const recent = { "shop/a:443": { clusterIP: "10.100.0.1", until: new Date(1_060_000).toISOString() } };
  const scene = sceneOf(reachability({ recent }));
  const routed = service("shop/a", { clusterIP: "10.96.0.9" });
  expect(liveRecords(recent, scene)).toEqual(recent);
  expect(liveRecords(recent, { ...scene, now: 1_060_001 })).toEqual({});
  expect(liveRecords(recent, sceneOf(routed))).toEqual({});
  expect(clearing(services.read(routed), scene).status.deny).toEqual({ "shop/a:443": null });
  expect(clearing(services.read(routed), sceneOf(reachability()))).toBeUndefined();
});
