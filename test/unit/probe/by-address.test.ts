import { expect, test } from "vitest";
import { serviceCallReaches } from "../../../src/probe/service-calls.ts";
import { slice } from "../../e2e/backends.ts";
import { configuration, service, webhook } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

function backendOn(nodes, spec = {}) {
  const endpoints = nodes.map((nodeName, index) => ({
    addresses: [`10.244.1.${index}`],
    nodeName,
    targetRef: { name: `p${index}` },
  }));
  return listedCluster(
    service("default/hook", { clusterIP: "10.96.0.9" }),
    { ...slice("hook", []), endpoints },
    ...nodes.map((_, index) => ({ apiVersion: "v1", kind: "Pod", metadata: { name: `p${index}` }, spec })),
    configuration("c", webhook("default/hook")),
  );
}

test.each([
  ["that reaches its only node", backendOn(["w1"]), "certificate-untrusted", true],
  ["that kube-proxy may have refused", backendOn(["w1"]), "refused", false],
  ["that may have gone to another node", backendOn(["w1", "w2"]), "answered", false],
  ["to a pod on the host network", backendOn(["w1"], { hostNetwork: true }), "answered", false],
])("a Service call %s", async (_what, cluster, result, reaches) => {
  expect(await serviceCallReaches(cluster, "w1", { connect: async () => ({ result }) })).toBe(reaches);
});
