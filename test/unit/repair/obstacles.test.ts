import { expect, test } from "vitest";
import { obstacleTo } from "../../../src/repair/obstacles.ts";
import { configuration, service, webhook } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

function whole(key, metadata = {}, spec = {}) {
  const object = service(key, { type: "ClusterIP", clusterIPs: ["10.108.0.9"], ...spec });
  return { ...object, metadata: { ...object.metadata, ...metadata } };
}
const writtenBy = (manager, field) => ({
  managedFields: [{ manager, fieldsV1: { "f:spec": { [`f:${field}`]: {} } } }],
});
const FORBIDDEN = { call: () => Promise.reject(new Error("secrets is forbidden")) };
const RELEASED = { annotations: { "meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "shop" } };
const CONTROLLED = { ownerReferences: [{ kind: "Database", name: "orders", uid: "1", controller: true }] };

test.each([
  [whole("default/kubernetes"), "first address"],
  [whole("kube-system/kube-dns"), "clusterDNS"],
  [whole("kube-system/rke2-coredns-rke2-coredns"), "clusterDNS"],
  [whole("shop/a", {}, { type: "LoadBalancer" }), "LoadBalancer"],
  [whole("shop/a", { finalizers: ["example.com/cleanup"] }), "example.com/cleanup"],
  [whole("shop/a", { labels: { "vcluster.loft.sh/managed-by": "dev" } }), "syncer"],
  [whole("shop/a", writtenBy("argocd-controller", "clusterIP")), "argocd-controller"],
  [whole("shop/a", { ...RELEASED, ...writtenBy("helm", "clusterIPs") }), "Helm release"],
  [whole("shop/a", { ...CONTROLLED, ...writtenBy("manager", "clusterIP") }), "Database orders"],
])("what cannot be moved safely is left, with the reason: %#", async (object, reason) => {
  expect(await obstacleTo(FORBIDDEN, object, listedCluster(), [])).toContain(reason);
});

test.each([
  whole("shop/kube-dns"),
  whole("shop/a", { ...RELEASED, ...writtenBy("helm", "ports") }),
  whole("shop/a", writtenBy("argocd-controller", "ports")),
  whole("shop/a", writtenBy("kubectl-client-side-apply", "clusterIP")),
  whole("shop/a", { ...CONTROLLED, ...writtenBy("manager", "ports") }),
])("a Service whose address nothing would put back is moved: %#", async (object) => {
  expect(await obstacleTo(FORBIDDEN, object, listedCluster(), [])).toBeUndefined();
});

test.each([
  ["53:30053 5353:30053", true],
  ["53:30053 53:30054 53:30054", true],
  ["53:30053 53:30053", false],
  ["53:30053 5353:30054", false],
])("ports %s share a node port in a way that no create accepts: %s", async (pairs, isLeft) => {
  const ports = pairs.split(" ").map((pair) => {
    const [port, nodePort] = pair.split(":").map(Number);
    return { port, nodePort };
  });
  expect(await obstacleTo(FORBIDDEN, whole("shop/a", {}, { ports }), listedCluster(), [])).toEqual(
    isLeft ? expect.stringContaining("share the node port") : undefined,
  );
});

test("the backend of a webhook that must admit its own Service is left, unless that webhook is ignored", async () => {
  const rules = [{ apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"] }];
  const obstacleWith = (fields, ignored = []) =>
    obstacleTo(
      FORBIDDEN,
      whole("shop/a"),
      listedCluster(configuration("all", webhook("shop/a", { rules, ...fields }))),
      ignored,
    );
  expect(await obstacleWith({})).toContain("--ignore-webhook hook.example.com");
  expect(await obstacleWith({}, ["hook.example.com"])).toBeUndefined();
  expect(await obstacleWith({ failurePolicy: "Ignore" })).toBeUndefined();
  expect(await obstacleWith({ namespaceSelector: { matchLabels: { checked: "yes" } } })).toBeUndefined();
});
