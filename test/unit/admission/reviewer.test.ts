import { pino } from "pino";
import { expect, test, vi } from "vitest";
import { Metrics } from "../../../src/admission/metrics.ts";
import { Reviewer } from "../../../src/admission/reviewer.ts";
import { LiveState } from "../../../src/client/live-state.ts";
import { PolicyReloader } from "../../../src/files/policy-reloader.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { service } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

const DENY_ALL = {
  id: "service-ip-unrouted",
  subjects: ["Service", "Workload"],
  check: () => [{ proof: "proven", message: "No.", evidence: [], fix: "None." }],
};
const WEB = service("shop/web", { clusterIP: "10.96.0.9" });
const deployment = (spec) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { namespace: "shop", name: "web" },
  spec,
});

function review(object, { observe = () => undefined, dryRun = false } = {}) {
  const policies = new PolicyReloader(undefined, { policy: BASELINE, files: [] });
  const state = new LiveState(listedCluster(), policies, pino({ enabled: false }), () => 0);
  const options = { state, metrics: new Metrics(), isReady: () => true, rules: [DENY_ALL] };
  const [version, group = ""] = object.apiVersion.split("/").reverse();
  const request = { uid: "7", kind: { group, version, kind: object.kind }, operation: "CREATE", object, dryRun };
  return new Reviewer({ ...options, provisionalWriter: { observe } }).validate(request);
}

test("a workload is never denied, and a malformed one is admitted", async () => {
  expect(await review(deployment({ replicas: 1 }))).toMatchObject({ allowed: true, warnings: [expect.any(String)] });
  expect(await review(deployment({ replicas: "many" }))).toEqual({ allowed: true });
});

test("the gate learns of each real write and its verdict, and of no dry run", async () => {
  const observe = vi.fn();
  await review(WEB, { observe });
  await review(deployment({}), { observe });
  await review(WEB, { observe, dryRun: true });
  expect(observe.mock.calls.map(([write, refused]) => [write.subject, refused])).toEqual([
    ["Service", true],
    ["Workload", false],
  ]);
});

test("a denial stands if the gate cannot be told", async () => {
  const throwing = () => {
    throw new Error("a bug");
  };
  for (const observe of [throwing, () => Promise.reject(new Error("too late"))]) {
    expect(await review(WEB, { observe })).toMatchObject({ allowed: false });
  }
});
