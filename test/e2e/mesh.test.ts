import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Cluster, eventually, HOSTS, startCluster, TUNNEL_PORT } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { IP_POOLS, VXLAN_POOL } from "../manifests.ts";
import { MAIN } from "./guard.ts";

const NODE_PAIRS = [MAIN, "doctor", "--probe", "--mesh", "-o", "json"];
const TWO_MINUTES = { timeout: 120_000 };

describeWith(["nodes"], "doctor --probe --mesh", () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster({ nodes: true });
    await cluster.apply(IP_POOLS);
    await eventually(() => cluster.apply(VXLAN_POOL));
  });
  afterAll(() => cluster?.stop());

  const testPods = async () => (await cluster.api("GET", "/api/v1/pods?labelSelector=reachguard.dev/mesh")).body.items;

  async function mesh() {
    const { stdout, stderr } = await cluster.run("node", NODE_PAIRS, { timeout: 240_000 });
    expect(stdout, stderr).not.toBe("");
    const { findings, unknown } = JSON.parse(stdout);
    expect(await testPods()).toEqual([]);
    return {
      findings: findings.filter(({ rule }) => rule === "pod-network-unreachable"),
      unknown: unknown.filter(({ subject }) => subject.includes("pod traffic")),
    };
  }

  async function interrupted(signal: NodeJS.Signals) {
    const run = cluster.spawn("node", NODE_PAIRS);
    await eventually(async () => (await testPods()).length > 0, TWO_MINUTES);
    run.kill(signal);
    await run.exited;
  }

  test("Ctrl-C leaves no pod", async () => {
    await interrupted("SIGINT");
    expect(await testPods()).toEqual([]);
  });

  test("a healthy mesh is quiet, and removes what a killed run left", async () => {
    await interrupted("SIGKILL");
    expect(await testPods()).not.toEqual([]);
    expect(await mesh()).toEqual({ findings: [], unknown: [] });
  }, 300_000);

  test("names both workers when only the tunnel from one to the other is filtered", async () => {
    const { w1, w2 } = HOSTS;
    const tunnel = `ip saddr ${w1.address} ip daddr ${w2.address} udp dport ${TUNNEL_PORT}`;
    onTestFinished(await cluster.drop("router", "forward", tunnel));
    const { findings, unknown } = await mesh();
    expect(unknown).toEqual([]);
    expect(findings).toMatchObject([
      {
        cause: "pod-network",
        message: `Pod traffic between node w1 ${w1.address} and node w2 ${w2.address} does not get through.`,
        evidence: expect.arrayContaining([
          expect.stringMatching(/^w1 reaches w2's own address, but not its pod 10\.244\.2\./),
        ]),
        fix: expect.stringContaining("UDP 4789"),
      },
    ]);
  }, 300_000);

  test("says what to allow when Pod Security forbids its pods", async () => {
    await cluster.kubectl(["label", "namespace", "kube-system", "pod-security.kubernetes.io/enforce=baseline"]);
    const reason = expect.stringContaining("namespace kube-system pod-security.kubernetes.io/enforce=privileged");
    expect(await mesh()).toMatchObject({ findings: [], unknown: [{ reason }] });
  }, 300_000);
});
