import { expect, test } from "vitest";
import { PROOF_INTERVAL_MS } from "../../../src/evidence/observation.ts";
import { surveyOf, updateSurvey } from "../../../src/evidence/probe-results.ts";
import { probeNode } from "../../../src/probe/probe-node.ts";
import { pod } from "../../e2e/backends.ts";
import { VXLAN_POOL } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

const node = (n) => ({
  apiVersion: "v1",
  kind: "Node",
  metadata: { name: `w${n}`, annotations: { "projectcalico.org/IPv4VXLANTunnelAddr": `10.244.${n}.0` } },
  status: { addresses: [{ type: "InternalIP", address: `192.168.0.${n}` }] },
});

/** A pod runs on w1, and none on w2. */
const cluster = listedCluster(VXLAN_POOL, node(1), node(2), {
  ...pod("near"),
  status: { phase: "Running", podIP: "10.244.1.5" },
});

/** An apiserver that gets no answer from these addresses. Its attempts seem slow, so that the second need not wait. */
const silentAt = (...addresses) => ({
  name: "cp",
  conclusive: true,
  connect: async ({ backend }) => ({
    result: addresses.includes(new URL(backend.url).hostname) ? "silent" : "refused",
    began: performance.now() - PROOF_INTERVAL_MS,
  }),
});

test.each([
  ["its pod answers", "w1", [silentAt()], "reachable", true],
  ["its pod is silent", "w1", [silentAt("10.244.1.5")], "pods-unreachable", true],
  ["it is silent too", "w1", [silentAt("10.244.1.5", "192.168.0.1")], "node-unreachable", undefined],
  ["only one apiserver fails", "w1", [silentAt(), silentAt("10.244.1.5")], "pods-unreachable", undefined],
  [
    "the path may not be the apiserver's",
    "w1",
    [{ ...silentAt("10.244.1.5"), conclusive: false }],
    "pods-unreachable",
    undefined,
  ],
  ["it has no pod, and its tunnel address answers", "w2", [silentAt()], "reachable", true],
  ["it has no pod, and its tunnel address is silent", "w2", [silentAt("10.244.2.0")], "pods-unreachable", true],
  [
    "a healthy node's tunnel address is silent as well",
    "w2",
    [silentAt("10.244.2.0", "10.244.1.0")],
    "unknown",
    undefined,
  ],
])("a node's state when %s", async (_name, name, sources, state, proven) => {
  const path = await probeNode(cluster, name, sources);
  expect([path.state, path.proven]).toEqual([state, proven]);
});

test("silence at an address that the node may not have proves nothing", async () => {
  const guess = () => ({ address: "10.244.2.0", guessed: true });
  expect((await probeNode(cluster, "w2", [silentAt("10.244.2.0")], guess)).state).toBe("unknown");
});

const sampled = (name, state) => ({ name, state, proven: true, podsTried: 1, from: "cp" });

test.each([
  ["no worker has a pod", [], undefined],
  ["only the apiserver's own node answers", [sampled("cp", "reachable")], undefined],
  ["another worker answers", [sampled("w1", "reachable")], undefined],
  ["another empty worker is silent too", [{ ...sampled("w1", "pods-unreachable"), address: "10.244.1.0" }], undefined],
  ["a pod is silent to only one apiserver", [{ ...sampled("w1", "pods-unreachable"), proven: undefined }], undefined],
  ["a pod on another worker is silent too", [sampled("cp", "reachable"), sampled("w1", "pods-unreachable")], true],
])("whether silence at a node's own address is proof, when %s", (_name, others, proven) => {
  const cache = listedCluster();
  updateSurvey(cache, {
    nodes: [{ ...sampled("w2", "pods-unreachable"), podsTried: 0, address: "10.244.2.0" }, ...others],
  });
  const [path] = surveyOf(cache).nodes;
  expect([path.state, path.proven]).toEqual(["pods-unreachable", proven]);
});
