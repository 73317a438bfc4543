import { pino } from "pino";
import { expect, test } from "vitest";
import { Metrics } from "../../../src/admission/metrics.ts";
import { Reviewer } from "../../../src/admission/reviewer.ts";
import { LiveState } from "../../../src/client/live-state.ts";
import { PolicyReloader } from "../../../src/files/policy-reloader.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { configuration, MISMATCHED, service, webhook } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

const CREATED = Date.parse("2026-01-01T00:00:00Z");
const [MINUTE, DAY] = [60_000, 86_400_000];

/** Judges the object's creation a day after a Service with no pods was made. */
async function isAllowed(object, takenAt, exemptions = []) {
  const young = service("shop/young", { clusterIP: "10.96.7.7" });
  young.metadata.creationTimestamp = new Date(CREATED).toISOString();
  const policies = new PolicyReloader(undefined, { policy: { ...BASELINE, exemptions }, files: [] });
  const state = new LiveState(
    listedCluster(...MISMATCHED, young),
    policies,
    pino({ enabled: false }),
    () => CREATED + DAY,
  );
  const reviewer = new Reviewer({ state, metrics: new Metrics(), isReady: () => true, takenAt });
  const [version, group = ""] = object.apiVersion.split("/").reverse();
  const kind = { group, version, kind: object.kind };
  return (await reviewer.validate({ uid: "7", kind, operation: "CREATE", object })).allowed;
}

test("a backend that was starting when the snapshot was saved is starting still", async () => {
  const hook = configuration("young", webhook("shop/young"));
  expect([await isAllowed(hook, CREATED + MINUTE), await isAllowed(hook, undefined)]).toEqual([true, false]);
});

test("an exemption that has run out since then no longer holds", async () => {
  const until = (expires) =>
    isAllowed(service("shop/web", { clusterIP: "10.108.0.9" }), CREATED, [
      { rules: ["service-ip-unrouted"], namespaces: ["*"], names: ["*"], reason: "old", expires },
    ]);
  expect([await until(CREATED + 2 * DAY), await until(CREATED + MINUTE)]).toEqual([true, false]);
});
