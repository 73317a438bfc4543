import { expect, test } from "vitest";
import { postureOf } from "../../../src/engine/posture.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { FLEET_FORMATS, renderFleet } from "../../../src/report/fleet/fleet.ts";
import { exitStatus } from "../../../src/report/report.ts";
import { configuration, kubeadmConfig, ovnConfig, webhook } from "../../manifests.ts";
import { listedCluster } from "../state.ts";
import { called, doctorOn, hook, NOW } from "./clusters.ts";

function resultOf(context: string, cluster) {
  const report = doctorOn(cluster);
  const posture = postureOf({ cluster, policy: BASELINE, info: { time: NOW }, unknown: [] }, report.health);
  return { context, report, posture, status: exitStatus(report) };
}
const drawn = (results, format: (typeof FLEET_FORMATS)[number] = "text") =>
  renderFleet(format, { command: "doctor", results }, { colour: false, width: Number.POSITIVE_INFINITY });
const routing = (range: string) => listedCluster(kubeadmConfig("10.96.0.0/12"), ovnConfig(range));

test("rows come worst first, and only real calls make writes pass", () => {
  const text = drawn([
    resultOf("called", called(listedCluster(hook("a")), "a", { state: "passed" })),
    resultOf("unprobed", listedCluster(hook("a"))),
    { context: "dead", status: 2, error: "no answer" },
    resultOf("broken", listedCluster(configuration("orphan", webhook("gone/checker")))),
  ]);
  const rows = text.split("Context")[1]?.split("\n").slice(1, 5);
  expect(rows?.map((row) => row.trim().split(/ {2,}/).slice(0, 2).join(": "))).toEqual([
    "broken: ✗ fail",
    "dead: ? not read",
    "called: ✓ pass",
    "unprobed: ? untested",
  ]);
});

test("a fault that several clusters share is shown once, with what differs", () => {
  const ranges = { a: "10.96.0.0/16", b: "10.96.0.0/16", c: "10.96.0.0/14" };
  const text = drawn(Object.entries(ranges).map(([name, range]) => resultOf(name, routing(range))));
  expect(text.match(/service-range-unrouted\n.*/g)).toEqual(["service-range-unrouted\n  In a and b:"]);
  expect(text).toMatch(/In a and b:\n.*10\.96\.0\.0\/16[\s\S]*In c:\n.*10\.96\.0\.0\/14[\s\S]*In each:\n +Fix/);
});

test.each([
  ["enforcing", 60, "True", {}],
  ["not enforcing", 60, "False", {}],
  ["paused", 60, "True", { "reachguard.dev/paused": "true" }],
  ["stale", -60, "True", {}],
])("a guard is shown as %s", (guard, seconds, status, annotations) => {
  const reachability = {
    apiVersion: "reachguard.dev/v1alpha1",
    kind: "Reachability",
    metadata: { name: "cluster", annotations },
    status: { validUntil: new Date(NOW + seconds * 1000).toISOString(), conditions: [{ type: "Enforcing", status }] },
  };
  expect(resultOf("a", listedCluster(reachability)).posture.guard).toBe(guard);
});

test.each(FLEET_FORMATS)("a context's name and its error stay text in %s", (format) => {
  const hostile = "\x1b[2J<img src=x>|[a](b)";
  const output = drawn(
    [{ context: hostile, status: 2, error: hostile }, resultOf(hostile, routing("10.96.0.0/16"))],
    format,
  );
  expect(output).not.toContain("\x1b");
  if (format === "html" || format === "markdown") expect(output).not.toContain("<img");
});
