import { expect, test } from "vitest";
import { mayBeAggregated } from "../../../src/client/discovery.ts";
import { apiServices } from "../../../src/kube/webhooks.ts";
import { definitionOf } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

const apiService = (name, spec) => ({
  apiVersion: "apiregistration.k8s.io/v1",
  kind: "APIService",
  metadata: { name },
  spec,
});

test.each([
  ["aggregated.example.com", true, true],
  ["local.example.com", false, true],
  ["custom.example.com", false, false],
  ["networking.k8s.io", false, false],
  ["metrics.k8s.io", true, true],
  ["dotless", true, true],
  ["apps", false, false],
  ["", false, false],
])("the group %j may be aggregated: %s; and if APIServices cannot be read: %s", (group, whenRead, whenForbidden) => {
  const cluster = listedCluster(
    apiService("v1.aggregated.example.com", { service: { namespace: "shop", name: "api" } }),
    apiService("v1.local.example.com", {}),
    definitionOf("custom.example.com", "Widget"),
  );
  expect(mayBeAggregated(cluster, group ? `${group}/v1` : "v1")).toBe(whenRead);
  cluster.markUnsynced(apiServices, "forbidden");
  expect(mayBeAggregated(cluster, group ? `${group}/v1` : "v1")).toBe(whenForbidden);
});
