import { expect, test } from "vitest";
import { readyEndpointsOf } from "../../../src/calls/endpoints.ts";
import { interceptsPodStartup } from "../../../src/calls/interception.ts";
import { rulesMatch } from "../../../src/calls/matching.ts";
import { targetPortOf } from "../../../src/calls/pod-ports.ts";
import { services } from "../../../src/kube/services.ts";
import { service } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

const on = (group, apiVersions, resource, matchPolicy?) => ({
  matchPolicy,
  rules: [{ operations: ["CREATE"], apiGroups: [group], apiVersions, resources: [resource] }],
});

test.each([
  [["v2"], "Exact", true],
  [["*"], "Exact", true],
  [["v1"], "Exact", false],
  [["v1"], "Equivalent", true],
  [["v1"], undefined, true],
  [["v2beta2"], "Equivalent", false],
  [[], "Exact", true],
])("a rule for %j with matchPolicy %s matches v2 of a resource that also has v1: %s", (versions, policy, matches) => {
  const request = {
    operation: "CREATE",
    apiVersion: "autoscaling/v2",
    equivalents: ["autoscaling/v2", "autoscaling/v1"],
    resource: "horizontalpodautoscalers",
    namespaced: true,
  };
  expect(rulesMatch(on("autoscaling", versions, request.resource, policy), request)).toBe(matches);
});

test("a rule for a version of pods that is not served blocks no pod", () => {
  expect(["v1", "v1beta1"].map((version) => interceptsPodStartup(on("", [version], "pods")))).toEqual([true, false]);
});

test.each([
  ["the ClusterIP takes TCP", "false", 8443],
  ["an endpoint takes the first", "true", 5353],
])("of two ports with one number, a call to %s", (_what, routing, expected) => {
  const ports = [
    { name: "quic", port: 443, protocol: "UDP", targetPort: 5353 },
    { name: "https", port: 443, protocol: "TCP", targetPort: 8443 },
  ];
  const cluster = listedCluster(
    service("shop/both", { clusterIP: "10.96.0.7", ports }),
    {
      apiVersion: "discovery.k8s.io/v1",
      kind: "EndpointSlice",
      metadata: { namespace: "shop", name: "both", labels: { "kubernetes.io/service-name": "both" } },
      addressType: "IPv4",
      ports: ports.map(({ name, targetPort }) => ({ name, port: targetPort })),
      endpoints: [{ addresses: ["10.244.0.5"] }],
    },
    {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { namespace: "kube-system", name: "kube-apiserver-a", labels: { component: "kube-apiserver" } },
      spec: {
        containers: [{ name: "kube-apiserver", command: ["kube-apiserver", `--enable-aggregator-routing=${routing}`] }],
      },
    },
  );
  const both = cluster.get(services, "shop/both");
  expect([targetPortOf(cluster, both, 443), readyEndpointsOf(cluster, both, 443)[0].port]).toEqual([
    expected,
    expected,
  ]);
});
