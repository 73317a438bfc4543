import { describe, expect, test } from "vitest";
import { parseBackend } from "../../../src/calls/caller.ts";
import { pods } from "../../../src/kube/pods.ts";
import { policiesAgainst } from "../../../src/netpol/network-policy.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { targetOf } from "../../../src/probe/target.ts";
import { isLinkLocal } from "../../../src/util/net/link-local.ts";
import { slice } from "../../e2e/backends.ts";
import { configuration, service, webhook } from "../../manifests.ts";
import { put } from "../../ranges/world.ts";
import { listedCluster } from "../state.ts";

describe("what is probed", () => {
  const target = (backend, ...objects) =>
    targetOf(listedCluster(...objects), parseBackend(backend) ?? { key: backend, url: backend }, BASELINE.settings);
  const hook = (spec) => service("default/hook", { clusterIP: "10.96.0.9", ...spec });

  test("a Service with a ready endpoint, at its ClusterIP", () => {
    expect(target("default/hook:443", hook(), slice("hook", ["10.244.1.4"]))).toMatchObject({
      destination: { address: "10.96.0.9", port: 443 },
      endpoints: [{ address: "10.244.1.4", port: 8443 }],
    });
  });

  test("on the same basis, whichever of its callers was written last", () => {
    const caller = (name, fields) => configuration(name, webhook("default/hook", { caBundle: btoa(name), ...fields }));
    const cluster = listedCluster(hook(), slice("hook", ["10.244.1.4"]), caller("a"), caller("b"));
    const current = () => targetOf(cluster, parseBackend("default/hook:443"), BASELINE.settings);
    const before = current();
    put(cluster, caller("a", { failurePolicy: "Ignore" }));
    expect(before.caBundles).toEqual([btoa("a"), btoa("b")]);
    expect(current()).toEqual(before);
  });

  test("nothing that the objects already explain", () => {
    expect(target("default/hook:443")).toBeUndefined();
    expect(target("default/hook:443", hook())).toBeUndefined();
    expect(target("default/hook:8443", hook(), slice("hook", ["10.244.1.4"]))).toBeUndefined();
  });

  test("nothing link-local, however an object names it", () => {
    expect(target("https://169.254.7.7")).toBeUndefined();
    expect(target("https://[fe80::7]")).toBeUndefined();
    expect(target("default/hook:443", hook(), slice("hook", ["169.254.7.7"]))).toBeUndefined();
    expect(target("default/hook:443", hook({ type: "ExternalName", externalName: "169.254.7.7." }))).toBeUndefined();
    expect(["::ffff:169.254.7.7", "fe80::1%eth0", "169.253.0.1", "hooks.example"].map(isLinkLocal)).toEqual([
      true,
      true,
      false,
      false,
    ]);
  });
});

test.each([
  ["no rule", { ingress: [] }, true],
  ["a rule for pods only", { ingress: [{ from: [{ namespaceSelector: {} }] }] }, true],
  ["a rule for another port", { ingress: [{ ports: [{ port: 80 }] }] }, true],
  [
    "a block that leaves the host out",
    { ingress: [{ from: [{ ipBlock: { cidr: "192.168.0.0/16", except: ["192.168.1.0/24"] } }] }] },
    true,
  ],
  ["a rule for anyone", { ingress: [{}] }, false],
  ["a block that holds the host", { ingress: [{ from: [{ ipBlock: { cidr: "192.168.0.0/16" } }] }] }, false],
  ["the port by name", { ingress: [{ ports: [{ port: "https" }] }] }, false],
  ["the port in a range", { ingress: [{ ports: [{ port: 8000, endPort: 9000 }] }] }, false],
  ["egress only", { policyTypes: ["Egress"] }, false],
  ["other pods", { podSelector: { matchLabels: { app: "other" } } }, false],
])("whether a NetworkPolicy with %s explains silence", (_what, spec, explains) => {
  const cluster = listedCluster({
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name: "p" },
    spec,
  });
  const pod = pods.read({
    metadata: { name: "hook" },
    spec: { containers: [{ ports: [{ name: "https", containerPort: 8443 }] }] },
  });
  expect(policiesAgainst(cluster, { pod, port: 8443 }, { from: "192.168.1.101" })).toEqual(
    explains ? ["default/p"] : [],
  );
});
