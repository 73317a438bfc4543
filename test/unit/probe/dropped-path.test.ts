import { expect, test } from "vitest";
import { showsDroppedPath } from "../../../src/health/diagnosis/dropped-path.ts";
import { pods } from "../../../src/kube/pods.ts";
import { CallsUnderWay } from "../../../src/probe/calls/calls-under-way.ts";
import { probeFrom } from "../../../src/probe/probe-from.ts";
import { listedCluster } from "../state.ts";

const POD = { apiVersion: "v1", kind: "Pod", metadata: { namespace: "default", name: "hook" } };
const ONLY_ITS_PORT = {
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { namespace: "default", name: "only-its-port" },
  spec: { podSelector: {}, ingress: [{ ports: [{ port: 8443 }] }] },
};
const ENDPOINT = { address: "10.244.2.7", port: 8443, neighbours: [], policies: [], hostNetwork: false };
const TARGET = { backend: { key: "default/hook:443" }, endpoints: [ENDPOINT], byClusterIP: true, unrouted: false };
const outcome = (result) => result && { result, detail: result, began: 0 };

function settles({ call = "silent", own = "silent", otherPort, node, neighbours = [], objects = [], ...rest }) {
  const cluster = listedCluster(POD, ...objects);
  const endpoint = { ...ENDPOINT, pod: cluster.list(pods)[0], ...rest };
  const around = { otherPort: outcome(otherPort), node: outcome(node), neighbours: neighbours.map(outcome) };
  const observation = { calls: [outcome(call)], endpoints: [{ endpoint, outcome: outcome(own), ...around }] };
  return showsDroppedPath(cluster, { ...TARGET, ...rest }, observation);
}

test.each([
  ["a pod that is silent on every port", { otherPort: "silent" }, true],
  ["a pod that a policy surely closes", { otherPort: "silent", closedToCalls: true, objects: [ONLY_ITS_PORT] }, true],
  ["an unrouted address", { own: "answered", unrouted: true }, true],
  ["a node that is silent with its host-network pod", { hostNetwork: true, node: "silent" }, true],
  [
    "an isolated pod among silent ones",
    { otherPort: "silent", neighbours: ["silent"], objects: [ONLY_ITS_PORT] },
    true,
  ],
  ["a pod that refuses another port, so that its server may stall", { otherPort: "refused" }, false],
  ["a host-network pod whose node answers", { hostNetwork: true, node: "refused" }, false],
  ["a pod whose policy drops the other ports", { otherPort: "silent", objects: [ONLY_ITS_PORT] }, false],
  ["a pod that answers, as it may where packets are lost", { own: "answered", otherPort: "silent" }, false],
  ["a pod behind a tunnel", { own: "unknown", otherPort: "unknown" }, false],
  ["a call that gets through", { call: "answered", otherPort: "silent" }, false],
])("whether short attempts settle %s", (_what, seen, expected) => {
  expect(settles(seen)).toBe(expected);
});

test.concurrent.each([
  ["does not wait for the long attempt once short ones suffice", true, true, "silent"],
  ["waits for it if they do not", false, true, "tls-stall"],
  ["waits for it if no real call confirms them", true, false, "tls-stall"],
])("a probe %s", async (_what, suffice, isWaiting, result) => {
  const long = {};
  long.promise = new Promise((resolve) => Object.assign(long, { resolve }));
  const connect = async ({ timeoutSeconds }) => (timeoutSeconds > 10 ? long.promise : outcome("silent"));
  const realCalls = new CallsUnderWay();
  if (isWaiting) realCalls.noteSlow({});
  const endLongAttempts = () => {
    long.resolve(outcome("tls-stall"));
    realCalls.noteOutcome({}, { state: "failed" });
  };
  const timer = setTimeout(endLongAttempts, 2000);
  const { calls } = await probeFrom(TARGET, [ENDPOINT], { connect }, { realCalls, suffice: () => suffice });
  clearTimeout(timer);
  endLongAttempts();
  expect([calls[0].result, realCalls.isPathDropped]).toEqual([result, result === "silent"]);
});
