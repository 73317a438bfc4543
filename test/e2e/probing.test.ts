import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Cluster, eventually, HOSTS, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { callThrough, front, GOOD, hook, onPort, pod, running } from "./backends.ts";
import { type Guard, startGuard } from "./guard.ts";
import { backend, NO_PODS, onNode } from "./operators.ts";
import { QUIET, type Writer, writer } from "./writes.ts";

const GRACE = { probe: { startupGrace: "15s" } };

describeWith(["nodes"], "a guard on the control-plane node, with real pods and packet faults", () => {
  let cluster: Cluster;
  let guard: Guard;
  let write: Writer;
  const answerFor = (name: string) => write.dryRun(hook("candidate", `default/${name}`));
  const becomes = (name: string, outcome: object, timeout: number) =>
    eventually(async () => expect(await answerFor(name)).toEqual(outcome), { timeout, interval: 250 });
  const refused = (words: RegExp) => ({ admitted: false, said: expect.stringMatching(words) });

  beforeAll(async () => {
    cluster = await startCluster({ nodes: true });
    write = writer(cluster);
    await cluster.apply([pod("near", { mode: "tls,tls:8444" }), pod("far", { node: "w2" })]);
    guard = await startGuard(cluster, { policy: GRACE });
    await running(cluster, "near", "far");
  });
  afterAll(() => cluster?.stop());

  test("a webhook behind a cut tunnel is refused within 30 s, its twin passes, and a repair lifts that within 30 s", async () => {
    const repair = await cluster.cutTunnel("w2");
    onTestFinished(repair);
    await cluster.apply([front("far", "far"), front("near", "near")]);
    await becomes("far", refused(/webhook-unreachable \(pod-network\).*node w2 answers, but its pods do not/), 30_000);
    expect(await answerFor("near")).toEqual(QUIET);
    await eventually(async () =>
      expect((await answerFor("absent")).said).toMatch(/webhook-unverified.*reaches no pod on w2/),
    );
    await repair();
    await becomes("far", QUIET, 30_000);

    // The same for a backend that had been verified.
    onTestFinished(await cluster.cutTunnel("w2"));
    await becomes("far", refused(/pod-network/), 30_000);
  });

  test("so is one whose pod starts on such a node, ahead of kube-proxy's rules for it", async () => {
    onTestFinished(await cluster.cutTunnel("w2"));
    await cluster.apply([front("late", "late"), pod("late", { node: "w2" })]);
    await running(cluster, "late");
    await becomes("late", refused(/webhook-unreachable \(pod-network\)/), 30_000);
    await write.remove(front("late", "late"));
  });

  test("a fault that a pooled connection hides becomes an Event within 90 s", async () => {
    await cluster.apply([front("pooled", "near", onPort(8444)), hook("pooled")]);
    await eventually(async () => expect(await callThrough(cluster, "pooled")).toBeUndefined());
    await becomes("pooled", QUIET, 30_000);
    onTestFinished(await cluster.drop("w1", "forward", "tcp dport 8444 ct state new"));
    const events = async () => (await cluster.kubectl(["describe", "validatingwebhookconfiguration", "pooled"])).stdout;
    await eventually(
      async () => {
        expect(await callThrough(cluster, "pooled")).toBeUndefined();
        expect(await events()).toMatch(/Warning +WebhookUnreachable .*webhook-unreachable \(port-filtered\)/);
      },
      { timeout: 90_000, interval: 2000 },
    );
    await eventually(async () => expect((await guard.status()).failing).toBe(1));
    expect(await guard.metric('reachguard_findings{rule="webhook-unreachable",action="deny"}')).toBe(1);
    await write.remove(hook("pooled"));
  });

  test("a fresh install, a rolling restart and a slow operator are never refused; a Service with nothing behind it is", async () => {
    const { metadata, spec } = pod("fresh", {
      container: { readinessProbe: { tcpSocket: { port: 8443 }, periodSeconds: 1 } },
    });
    const template = { metadata: { labels: metadata.labels }, spec: { ...spec, nodeName: undefined } };
    const deployment = {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas: 2, selector: { matchLabels: metadata.labels }, template },
    };
    const slow = pod("slow", { container: { readinessProbe: { tcpSocket: { port: 1 } } } });
    await cluster.apply([
      front("fresh", "fresh"),
      deployment,
      hook("fresh", undefined, { caBundle: undefined }),
      slow,
      front("slow", "slow"),
      front("empty", "nothing"),
    ]);

    const refusals: string[] = [];
    let rounds = 0;
    let watching = true;
    const watcher = (async () => {
      for (; watching && rounds < 2000; rounds++) {
        for (const { admitted, said } of await Promise.all(["fresh", "slow"].map(answerFor)))
          if (!admitted) refusals.push(said);
        await sleep(100);
      }
    })();
    await becomes("fresh", { admitted: true, said: expect.stringContaining("certificate-untrusted") }, 60_000);
    expect((await write.update(hook("fresh", undefined, { caBundle: GOOD.caBundle }))).admitted).toBe(true);
    await becomes("fresh", QUIET, 30_000);
    await cluster.kubectl(["rollout", "restart", "deployment/fresh"]);
    expect((await cluster.kubectl(["rollout", "status", "deployment/fresh"])).code).toBe(0);
    await becomes("empty", refused(/webhook-unreachable \(no-endpoints\)/), 30_000);
    watching = false;
    await watcher;

    expect({ refusals, many: rounds > 20 }).toEqual({ refusals: [], many: true });
    expect(await write.create(hook("slow"))).toEqual({
      admitted: true,
      said: expect.stringMatching(/no-endpoints.*no pod is Ready/),
    });
    await cluster.apply(pod("nothing"));
    await becomes("empty", QUIET, 60_000);
  });

  test("one dead endpoint of two is degraded, and pods that stay Ready and refuse are denied after the grace", async () => {
    const [far] = await running(cluster, "far");
    onTestFinished(await cluster.drop("w2", "forward", `ip daddr ${far} tcp dport 8443`));
    await cluster.kubectl(["label", "pod", "near", "far", "pair=yes"]);
    await cluster.apply([front("pair", "", { selector: { pair: "yes" } }), front("deaf", "near", onPort(8445))]);
    await becomes(
      "deaf",
      { admitted: true, said: expect.stringContaining("webhook-unreachable (connection-refused)") },
      60_000,
    );
    await becomes(
      "pair",
      { admitted: true, said: expect.stringMatching(/webhook-degraded \(port-filtered\).* 1 of the 2 endpoints/) },
      60_000,
    );
    await becomes("deaf", refused(/connection-refused/), 30_000);
  });

  test("strict@1 refuses an unverified webhook, says what to do, and admits it once that is done", async () => {
    await guard.setPolicy({ extends: "strict@1" });
    await cluster.apply(front("odd", "near", { ports: [{ name: "api", port: 7000, targetPort: 8444 }] }));
    await becomes("odd:7000", refused(/webhook-unverified: .*default\/odd:7000.*probe\.backends/), 30_000);
    await guard.setPolicy({ extends: "strict@1", probe: { backends: ["default/odd:7000"] } });
    await becomes("odd:7000", QUIET, 30_000);
  });

  test("a new leader takes over the probe results, and probes no healthy backend again", async () => {
    await cluster.kubectl(["delete", "service", "pair", "deaf", "far", "pooled"]);
    await eventually(async () =>
      expect(
        Object.values((await guard.status()).verdicts).filter(({ state }) => /unreachable|degraded/.test(state)),
      ).toEqual([]),
    );
    await guard.stop();
    await guard.start();
    expect(await answerFor("odd:7000")).toEqual(QUIET);
    await eventually(async () => expect((await guard.status()).survey.trouble).toBeUndefined());
    expect(await guard.metric("reachguard_canary_requests_total")).toBe(0);
  });

  test("a host firewall on an empty node's tunnel address only warns of a first install there", async () => {
    const address = `${HOSTS.w2.pods}.0`;
    const w2Is = (path: object) =>
      eventually(
        async () => expect((await guard.status()).survey.nodes.find(({ name }) => name === "w2")).toMatchObject(path),
        { timeout: 120_000, interval: 500 },
      );
    await guard.setPolicy({});
    await cluster.kubectl(["delete", "deployments", "--all"]);
    await cluster.kubectl(["delete", "pods", "--field-selector=spec.nodeName=w2", "--wait=false"]);
    await w2Is({ state: "lit", address });
    await cluster.drop("w2", "input", `ip daddr ${address}`);
    await w2Is({ state: "dark", address });
    await cluster.apply(backend("first", { ...NO_PODS, pod: onNode("w2") }));
    await becomes("first", { admitted: true, said: expect.stringContaining("a host firewall on w2") }, 30_000);

    // The denial would have been wrong: a pod there is reached.
    await cluster.apply(pod("first", { node: "w2" }));
    await becomes("first", QUIET, 60_000);
  });
});
