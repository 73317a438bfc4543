import { describe, expect, test } from "vitest";
import { restore, save } from "../../../../src/engine/snapshot.ts";
import { Cache } from "../../../../src/kube/cache/cache.ts";
import * as cnis from "../../../../src/network/cni/all.ts";
import { summary } from "../../../ranges/network.ts";
import { configMap, daemonSet, node, onHostNetwork, ovn, service } from "../../../ranges/objects.ts";
import { actions, clusterOf, judged, savedAndRestored } from "../../../ranges/world.ts";

const OUTSIDE = service("shop/cart", "10.108.0.9");
const verdict = (state) => actions(judged(OUTSIDE, state));
const [DENIED, WARNED] = [["deny service-ip-unrouted"], ["warn service-ip-unrouted"]];

describe("a team's objects with a CNI's names", () => {
  const config = configMap("team/ovn-config", { svc_cidr: "10.96.0.0/16" });

  test.each(["team", "kube-lab"])("are no CNI in the namespace %s", (namespace) => {
    for (const { reads } of Object.values(cnis)) {
      const objects = [
        (reads.daemonSets ?? []).map((name) => daemonSet(`${namespace}/${name}`)),
        (reads.deployments ?? []).map((name) => daemonSet(`${namespace}/${name}`, { kind: "Deployment" })),
        (reads.resources ?? [])
          .filter(({ kind }) => kind === "ConfigMap")
          .map(({ name }) => configMap(`${namespace}/${name}`, { svc_cidr: "192.0.2.0/24" })),
      ];
      expect(summary(objects)).toBe("no known CNI was found");
    }
  });

  test("deny nothing if they ask for the host network and get no pod", () => {
    const status = { desiredNumberScheduled: 3, currentNumberScheduled: 0 };
    expect(verdict([config, onHostNetwork(daemonSet("team/ovnkube-node", { status }))])).toEqual([]);
  });

  test("count once they run on the host network, also in the snapshots of each release", () => {
    const cluster = clusterOf(config, onHostNetwork(daemonSet("team/ovnkube-node")));
    const saved = JSON.parse(save(cluster, 0));
    delete saved.feeds["daemonsets.apps"];
    const withoutTemplates = new Cache();
    restore(saved, withoutTemplates);
    expect([cluster, savedAndRestored(cluster), withoutTemplates].map(verdict)).toEqual([DENIED, DENIED, DENIED]);
    expect(verdict(savedAndRestored(clusterOf(config, daemonSet("team/ovnkube-node"))))).toEqual([]);
  });
});

describe("kube-proxy beside OVN-Kubernetes", () => {
  const server = (platform: string, ...args: string[]) =>
    node("cp", "192.0.2.1", undefined, {
      annotations: { [`${platform}.io/node-args`]: JSON.stringify(["server", ...args]) },
    });
  const pod = ({ namespace = "kube-system", label = "component", hostNetwork = true, phase = "Running" } = {}) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace, name: "proxy-cp", labels: { [label]: "kube-proxy" } },
    spec: { hostNetwork },
    status: { phase },
  });

  test.each([
    ["a static pod", pod(), WARNED],
    ["the pod of a DaemonSet with another name", pod({ label: "k8s-app" }), WARNED],
    ["inside k3s", server("k3s"), WARNED],
    ["started by RKE2", server("rke2"), WARNED],
    ["turned off in k3s", server("k3s", "--disable-kube-proxy", "--token", "x"), DENIED],
    ["turned off in RKE2's config.yaml", server("rke2", "--disable-kube-proxy", "true"), DENIED],
    ["not turned off after all", server("k3s", "--disable-kube-proxy", "false"), WARNED],
    ["a pod that has ended", pod({ phase: "Failed" }), DENIED],
    ["a pod off the host network", pod({ hostNetwork: false }), DENIED],
    ["a team's look-alikes", [pod({ namespace: "team" }), onHostNetwork(daemonSet("team/kube-proxy"))], DENIED],
  ])("%s", (_what, objects, expected) => {
    const cluster = clusterOf(ovn(), objects);
    expect([cluster, savedAndRestored(cluster)].map(verdict)).toEqual([expected, expected]);
  });
});
