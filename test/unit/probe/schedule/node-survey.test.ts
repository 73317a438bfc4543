import { expect, test } from "vitest";
import { PROOF_INTERVAL_MS } from "../../../../src/backends/diagnosis/observation.ts";
import { surveyOf, updateSurvey } from "../../../../src/backends/probe-results.ts";
import { surveyNode } from "../../../../src/probe/node-survey.ts";
import { pod } from "../../../e2e/backends.ts";
import { VXLAN_POOL } from "../../../manifests.ts";
import { listedCluster } from "../../state.ts";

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
  ["its pod answers", "w1", [silentAt()], "lit", true],
  ["its pod is silent", "w1", [silentAt("10.244.1.5")], "dark", true],
  ["it is silent too", "w1", [silentAt("10.244.1.5", "192.168.0.1")], "silent", undefined],
  ["only one apiserver fails", "w1", [silentAt(), silentAt("10.244.1.5")], "dark", undefined],
  ["the path may not be the apiserver's", "w1", [{ ...silentAt("10.244.1.5"), conclusive: false }], "dark", undefined],
  ["it has no pod, and its tunnel address answers", "w2", [silentAt()], "lit", true],
  ["it has no pod, and its tunnel address is silent", "w2", [silentAt("10.244.2.0")], "dark", true],
  [
    "a healthy node's tunnel address is silent as well",
    "w2",
    [silentAt("10.244.2.0", "10.244.1.0")],
    "unknown",
    undefined,
  ],
])("a node's state when %s", async (_name, name, sources, state, proven) => {
  const path = await surveyNode(cluster, name, sources);
  expect([path.state, path.proven]).toEqual([state, proven]);
});

test("silence at an address that the node may not have proves nothing", async () => {
  const guess = () => ({ address: "10.244.2.0", guessed: true });
  expect((await surveyNode(cluster, "w2", [silentAt("10.244.2.0")], guess)).state).toBe("unknown");
});

const sampled = (name, state) => ({ name, state, proven: true, podsTried: 1, from: "cp" });

test.each([
  ["no worker has a pod", [], undefined],
  ["only the apiserver's own node answers", [sampled("cp", "lit")], undefined],
  ["another worker answers", [sampled("w1", "lit")], undefined],
  ["another empty worker is silent too", [{ ...sampled("w1", "dark"), address: "10.244.1.0" }], undefined],
  ["a pod is silent to only one apiserver", [{ ...sampled("w1", "dark"), proven: undefined }], undefined],
  ["a pod on another worker is silent too", [sampled("cp", "lit"), sampled("w1", "dark")], true],
])("whether silence at a node's own address is proof, when %s", (_name, others, proven) => {
  const cache = listedCluster();
  updateSurvey(cache, { nodes: [{ ...sampled("w2", "dark"), podsTried: 0, address: "10.244.2.0" }, ...others] });
  const [path] = surveyOf(cache).nodes;
  expect([path.state, path.proven]).toEqual(["dark", proven]);
});
