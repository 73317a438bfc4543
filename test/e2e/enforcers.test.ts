import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Cluster, eventually, POD_CIDR, startCluster, type Undo } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { namespace, ovnConfig } from "../manifests.ts";
import { callThrough, front, hook, onPort, pod, running } from "./backends.ts";
import { MAIN } from "./guard.ts";

const RUNS = 10;
const CLUSTER_IPS = { rejected: "10.96.7.1", deaf: "10.96.7.2", joined: "10.96.7.3", widened: "10.108.7.4" };

function policyOver(app: string, ingress: object[]) {
  const spec = { podSelector: { matchLabels: { app } }, ingress };
  return { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name: app }, spec };
}

const fromBlocks = (...cidrs: string[]) => [{ from: cidrs.map((cidr) => ({ ipBlock: { cidr } })) }];

/** Only its name is read, so it needs no pod that runs. */
const NOWHERE = {
  nodeSelector: { nowhere: "true" },
  hostNetwork: true,
  containers: [{ name: "agent", image: "none" }],
};
const KUBE_ROUTER = {
  apiVersion: "apps/v1",
  kind: "DaemonSet",
  metadata: { namespace: "kube-system", name: "kube-router" },
  spec: {
    selector: { matchLabels: { app: "router" } },
    template: { metadata: { labels: { app: "router" } }, spec: NOWHERE },
  },
};
const OVNKUBE = {
  apiVersion: "v1",
  kind: "Pod",
  metadata: { namespace: "ovn-kubernetes", name: "ovnkube-node-x" },
  spec: NOWHERE,
};

// No CNI enforces policies here. Packet filters do what kube-router and OVN-Kubernetes were seen to do.
describeWith(["nodes"], "policies under an enforcer", () => {
  let cluster: Cluster;
  let addresses: Record<string, string>;
  const reachguard = (...args: string[]) => cluster.run("node", [MAIN, ...args]);
  const why = async (name: string) => (await reachguard("why", name)).stdout;
  const causeIn = (report: string) => /reachguard explain (\S+)/.exec(report)?.[1];
  const whyTenTimes = (name: string) => Promise.all(Array.from({ length: RUNS }, () => why(name)));

  /** The filter is lifted once the cluster holds a policy that admits the pod's port from anywhere, as an enforcer's would be. */
  async function applyAsPrinted(report: string, name: string, lift: Undo) {
    const [command] = /^ +printf [\s\S]*?\| kubectl apply -f -$/m.exec(report) ?? [report];
    expect(await cluster.run("sh", ["-c", command])).toMatchObject({ code: 0, stderr: "" });
    const { items } = (await cluster.api("GET", "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies")).body;
    expect(items.map(({ spec }) => spec)).toContainEqual({
      podSelector: { matchLabels: { app: name } },
      policyTypes: ["Ingress"],
      ingress: [{ ports: [{ protocol: "TCP", port: 8443 }] }],
    });
    await lift();
    await eventually(async () => expect(await callThrough(cluster, name)).toBeUndefined());
  }

  beforeAll(async () => {
    cluster = await startCluster({ nodes: true, routedCIDR: "10.96.0.0/16" });
    const apps = ["rejected", "joined", "open"];
    await cluster.apply([
      ...apps.map((app) => pod(app, { container: { resources: { requests: { cpu: "150m" } } } })),
      ...Object.entries(CLUSTER_IPS).flatMap(([name, clusterIP]) => [
        front(name, apps.includes(name) ? name : "open", { clusterIP, ...onPort(name === "deaf" ? 8445 : 8443) }),
        hook(name, undefined, { name: `${name}.example.com` }),
      ]),
      policyOver("open", [{ ports: [{ port: 8443 }, { port: 8445 }] }]),
    ]);
    addresses = Object.fromEntries((await running(cluster, ...apps)).map((address, index) => [apps[index], address]));
    for (const name of ["rejected", "joined"]) await eventually(async () => !(await callThrough(cluster, name)));
  });
  afterAll(() => cluster?.stop());

  test("that rejects: the policy is the cause every time, and a port where nothing listens is not its fault", async () => {
    await cluster.apply([KUBE_ROUTER, policyOver("rejected", [{ from: [{ namespaceSelector: {} }] }])]);
    const lift = await cluster.reject("w1", "forward", `ip daddr ${addresses.rejected}`);
    await eventually(async () => expect(await callThrough(cluster, "rejected")).toContain("connection refused"));

    const [reports, deaf] = await Promise.all([whyTenTimes("rejected"), why("deaf")]);
    expect(reports.map(causeIn), reports.join("\n")).toEqual(Array(RUNS).fill("network-policy"));
    expect(causeIn(deaf), deaf).toBe("connection-refused");
    await applyAsPrinted(reports[0], "rejected", lift);
  });

  test("that sees the join address: the policy is the cause every time, and a widened range asks for a restart", async () => {
    await cluster.kubectl(["delete", "daemonset", "-n", "kube-system", "kube-router"]);
    await cluster.apply([
      namespace("ovn-kubernetes"),
      ovnConfig("10.96.0.0/16"),
      policyOver("joined", fromBlocks("192.168.0.0/16", POD_CIDR)),
    ]);
    await eventually(() => cluster.apply(OVNKUBE).then(() => true));
    // Kubernetes records times in whole seconds.
    await sleep(1100);
    await cluster.apply(ovnConfig("10.96.0.0/12"));
    const lift = await cluster.drop("cp", "output", `ct original ip daddr ${CLUSTER_IPS.joined}`);

    const [reports, widened, doctor] = await Promise.all([
      whyTenTimes("joined"),
      why("widened"),
      reachguard("doctor", "-o", "json"),
    ]);
    expect(reports.map(causeIn), reports.join("\n")).toEqual(Array(RUNS).fill("network-policy"));
    expect(reports[0].replace(/\s+/g, " ")).toContain("arrives from the join address (100.64.0.0/16)");
    expect(widened.replace(/\s+/g, " ")).toContain("older than their settings: restart the ovnkube pods");
    expect([widened, ...reports].join()).not.toContain("kube-proxy");
    expect(JSON.parse(doctor.stdout).findings).toContainEqual(
      expect.objectContaining({ rule: "service-range-unrouted", fix: "Restart the ovnkube pods." }),
    );
    await applyAsPrinted(reports[0], "joined", lift);
  });
});
