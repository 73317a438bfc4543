import { expect, test } from "vitest";
import { registeredCallers } from "../../../src/calls/registered-callers.ts";
import { compare } from "../../../src/health/compare.ts";
import { healthOf } from "../../../src/health/health.ts";
import { simulate } from "../../../src/health/simulate.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { namespace } from "../../manifests.ts";
import {
  deployment,
  endpoints,
  hookService,
  manifestOf,
  NOW,
  node,
  pod,
  withProbe,
  working,
} from "../rules/webhooks-fixtures.ts";

const WORKLOAD = deployment({ app: "hook" }, [{ containerPort: 8443 }]);
const removing = (manifest) => ({ ...manifestOf(manifest), removed: true });
const worldOf = (...objects) => ({
  cluster: withProbe(working(WORKLOAD, ...objects), { state: "reachable" }),
  settings: BASELINE.settings,
  now: NOW,
});
const worsened = (world, change) =>
  compare(world, simulate(world, [change]), () => {}).map(({ from, to }) => [from.state, to.state, to.faults[0].cause]);

test.each([
  ["its only pod is deleted", removing(pod()), "no-endpoints"],
  ["its node is deleted", removing(node("w1", "192.168.1.11")), "no-endpoints"],
  ["its namespace is deleted", removing(namespace("shop")), "no-endpoints"],
  ["its Deployment is deleted", removing(WORKLOAD), "no-endpoints"],
  [
    "its Deployment is scaled to zero",
    manifestOf({ ...WORKLOAD, spec: { ...WORKLOAD.spec, replicas: 0 } }),
    "no-endpoints",
  ],
  ["its Service is deleted", removing(hookService()), "service-missing"],
  ["its port is removed", manifestOf(hookService({ ports: [{ port: 80 }] })), "port-missing"],
])("a webhook goes down if %s, and the real world stays as it is", (_what, change, cause) => {
  const world = worldOf();
  const [caller] = registeredCallers(world.cluster);
  expect(worsened(world, change)).toEqual([["reachable", "down", cause]]);
  expect(healthOf(caller, simulate(world, [change]))).toMatchObject({ state: "down", faults: [{ cause }] });
  expect(healthOf(caller, world).state).toBe("reachable");
});

test("nothing worsens while another ready pod remains, or if the change is to other pods", () => {
  const second = pod({ key: "shop/hook-2", nodeName: "w2", podIP: "10.244.2.4" });
  const world = worldOf(second, endpoints("shop/hook", 8443, pod(), second));
  expect(worsened(world, removing(node("w1", "192.168.1.11")))).toEqual([]);
  expect(worsened(worldOf(), removing(node("cp", "192.168.1.10")))).toEqual([]);
});
