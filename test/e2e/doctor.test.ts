import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pMap from "p-map";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Cluster, eventually, POD_CIDR, startCluster, type Undo } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { configuration, IP_POOLS, VXLAN_POOL, webhook } from "../manifests.ts";
import { callThrough } from "./backends.ts";
import {
  FAILING,
  HEALTHY,
  HEALTHY_ODD,
  removeCallers,
  stageOutages,
  startPods,
  UNREACHABLE,
} from "./doctor-outages.ts";
import { MAIN } from "./guard.ts";

const MUTATING = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
const TUNNEL = join(import.meta.dirname, "doctor-tunnel.cjs");

/** What only the finding on that configuration can be expected to say. */
const WORDS = {
  deaf: "Nothing listens on port 8445 in pod default/server. The pod declares 8443: set the Service's targetPort to 8443.",
  "wrong-path": "404 Not Found for /validate",
  erring: "the database is away",
  closing: "closes the connection",
  garbling: "sends no valid review",
  crashing: /exit(s|ed)?( with)? code 3/i,
  imageless: /ImagePullBackOff|ErrImagePull/,
  pair: "pod default/pair-dead on w1",
  slow: /takes 7\.\d s to answer, and its timeout is 10 s/,
  "summed-1": "add up to 36 s for one CREATE of configmaps",
};

const textOn = ({ findings }, name: string) => JSON.stringify(findings.filter(({ object }) => object.name === name));

/** An overloaded machine hides packet loss, by design, so a run that shows none is repeated twice. */
async function untilLossShows(run, repeats = 2) {
  const result = await run();
  return repeats === 0 || textOn(result.found, "lossy").includes("packet-loss")
    ? result
    : untilLossShows(run, repeats - 1);
}

describeWith(["nodes"], "doctor and why, with real pods and packet faults", () => {
  let cluster: Cluster;
  let mendTunnel: Undo;
  const doctor = (...args: string[]) => cluster.run("node", [MAIN, "doctor", ...args]);
  const report = async (...args: string[]) => JSON.parse((await doctor(...args, "-o", "json")).stdout);
  const causesIn = ({ findings }, rule = "webhook-unreachable") =>
    Object.fromEntries(findings.filter((each) => each.rule === rule).map(({ object, cause }) => [object.name, cause]));
  const hasCanary = async () =>
    (await cluster.api("GET", MUTATING)).body.items.some(({ metadata }) => metadata.name.startsWith("0-reachguard-"));
  const secretReads = async () =>
    (await cluster.kubectl(["get", "--raw", "/metrics"])).stdout
      .split("\n")
      .filter((line) => /^apiserver_request_total.*resource="secrets".*verb="(GET|LIST|PATCH)"/.test(line));

  beforeAll(async () => {
    cluster = await startCluster({ nodes: true, routedCIDR: "10.96.0.0/16" });
    await startPods(cluster);
    mendTunnel = await cluster.cutTunnel("w2");
  });
  afterAll(() => cluster?.stop());

  test("with no webhook at all, it finds the node with unreachable pods, and which node's tunnels end astray", async () => {
    await cluster.apply(IP_POOLS);
    onTestFinished(async () => void (await cluster.kubectl(["delete", "crd", IP_POOLS.metadata.name])));
    await eventually(() => cluster.apply(VXLAN_POOL));
    await cluster.kubectl(["annotate", "node", "cp", "projectcalico.org/IPv4Address=192.168.1.101/24"]);
    await cluster.kubectl(["annotate", "node", "w2", "projectcalico.org/IPv4Address=172.17.0.1/16"]);

    const { stdout, stderr, code } = await doctor("--probe");
    expect({ stderr, code }).toEqual({ stderr: "", code: 0 });
    expect(stdout).toContain("cp ── ✓ node w1 192.168.25.20 ── ✓ its pods");
    expect(stdout).toContain("cp ── ✓ node w2 192.168.29.20 ── ✗ its pods");
    expect(stdout).toMatch(/Node w2 +pod-network-unreachable/);
    expect(stdout).toContain("ends w2's tunnels at 172.17.0.1, which is not its InternalIP 192.168.29.20");
    expect(stdout).toContain("Allow UDP 4789 between 192.168.1.0/24 and 172.17.0.0/16");
    expect(await hasCanary()).toBe(false);
  });

  test("each faulty webhook really fails, and each healthy one really works", async () => {
    await stageOutages(cluster);
    const failing = [...Object.keys(UNREACHABLE), "wrong-path", "hanging", "erring", "closing", "garbling", "hidden"];
    const errors = await Promise.all(failing.map((name) => callThrough(cluster, name)));
    expect(errors).toEqual(errors.map(() => expect.stringContaining("failed calling webhook")));
    const passing = [...HEALTHY, "open-healthy", "open-wrong-path", "narrow"];
    expect(await Promise.all(passing.map((name) => callThrough(cluster, name)))).toEqual(passing.map(() => undefined));
  });

  test("--probe names each outage, faults nothing healthy, stores nothing and reads no Secret", {
    timeout: 480_000,
  }, async () => {
    // A wildcard webhook that is down stops every write in the cluster. It must hide nothing and add nothing.
    const rules = [{ apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"], scope: "Cluster" }];
    const wildcards = ["Mutating", "Validating"].map((phase) =>
      configuration("a-wildcard", webhook("https://127.0.0.1:1", { rules }), phase),
    );
    await cluster.apply(wildcards);
    onTestFinished(
      async () =>
        void (await cluster.kubectl(["delete", "-f", "-"], {
          input: wildcards.map((each) => JSON.stringify(each)).join("\n"),
        })),
    );

    const readBefore = await secretReads();
    const { found, code } = await untilLossShows(async () => {
      // From w1 it shares no network with the apiserver.
      const { stdout, code } = await cluster.run("node", [MAIN, "doctor", "--probe", "-o", "json"], { host: "w1" });
      const found = JSON.parse(stdout);
      for (const name of [...HEALTHY, ...HEALTHY_ODD, "hidden"].filter((each) => each !== "ending"))
        expect.soft(textOn(found, name)).toBe("[]");
      return { found, code };
    });
    expect.soft(found.unknown).toContainEqual({
      subject: "a real call to webhook hidden.example.com",
      reason: "the webhook hider.example.com fails first, and hides it",
    });
    expect.soft(causesIn(found)).toEqual({ ...UNREACHABLE, "a-wildcard": "connection-refused" });
    expect.soft(causesIn(found, "webhook-failing")).toEqual(FAILING);
    const timingOut = Object.fromEntries([1, 2, 3].map((number) => [`summed-${number}`, "handler-timeout"]));
    expect.soft(causesIn(found, "webhook-slow")).toStrictEqual({ slow: undefined, ...timingOut });
    for (const [name, words] of Object.entries(WORDS)) expect.soft(textOn(found, name)).toMatch(words);
    // The slice of `halved` is written by hand and names no node, so nothing shows why the endpoint is silent.
    expect.soft(causesIn(found, "webhook-degraded")).toEqual({ halved: "unknown", pair: "port-filtered" });
    expect(found.findings.find(({ object }) => object.name === "tunnel")).toMatchObject({
      action: "deny",
      proof: "proven",
      message: "The apiserver on cp cannot call default/tunnel:443: node w2 answers, but its pods do not.",
      evidence: expect.arrayContaining(["webhook hook.example.com blocks every CREATE of configmaps that it selects"]),
    });
    expect(code).toBe(1);
    expect(await secretReads()).toEqual(readBefore);
    expect(await hasCanary()).toBe(false);
    expect(
      (await cluster.kubectl(["get", "configmaps,secrets,serviceaccounts", "-A", "-l", "hook", "-o", "name"])).stdout,
    ).toBe("");
  });

  test("why names each outage alone, and exits 0 on a healthy webhook", { timeout: 480_000 }, async () => {
    const causes = { ...FAILING, ...UNREACHABLE, pair: "port-filtered" };
    const working = ["healthy", ...HEALTHY_ODD.filter((name) => name !== "summed-last")];
    const why = async (name: string) => {
      const run = async () => {
        const { stdout, code } = await cluster.run("node", [MAIN, "why", name, "-o", "json"]);
        return { found: JSON.parse(stdout), code };
      };
      const { found, code } = await (name === "lossy" ? untilLossShows(run) : run());
      const reported = found.findings.map(({ object, cause }) => `${object.name}: ${cause}`);
      if (name in WORDS) expect.soft(textOn(found, name)).toMatch(WORDS[name]);
      if (name === "hidden") return expect.soft(JSON.stringify(found)).toContain("hider.example.com");
      const expected = name in causes ? { code: 1, reported: [`${name}: ${causes[name]}`] } : { code: 0, reported: [] };
      return expect.soft({ code, reported: [...new Set(reported)] }, name).toEqual(expected);
    };
    // Namesakes' calls are told apart only when they take turns, and the slowest should start first.
    const first = ["summed-1", "open-namesake"];
    const names = new Set([...first, ...Object.keys(causes), ...working, "hidden"]);
    names.delete("summed-2");
    names.delete("summed-3");
    await pMap(names, why, { concurrency: 4 });
    expect(await hasCanary()).toBe(false);
  });

  test("with read-only rights it says so, and --from-host still finds the same causes", async () => {
    const role = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: "reader" },
      rules: [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list"] }],
    };
    await cluster.apply(role);
    await cluster.kubectl([
      "create",
      "clusterrolebinding",
      "reader",
      "--clusterrole=reader",
      "--serviceaccount=default:default",
    ]);
    const reader = ["--kubeconfig", await cluster.kubeconfigFor("default", "default")];
    const [readOnly, direct] = await Promise.all([
      doctor("--probe", ...reader),
      report("--probe", "--from-host", ...reader),
    ]);

    expect(readOnly.stdout.match(/these credentials may not write the canary/g)).toHaveLength(1);
    expect(readOnly.stdout).toContain("Enforcing would refuse");
    expect(readOnly.stdout).toContain("✗ unrouted → default/unrouted:443: service-ip-unrouted");
    expect(readOnly.stdout).toContain("? tunnel → default/tunnel:443: not probed");
    expect(readOnly.stderr).toBe("");
    expect(causesIn(direct)).toMatchObject(UNREACHABLE);
    expect(Object.keys(causesIn(direct, "webhook-certificate-expiring"))).toEqual(["ending", "expired"]);
  });

  test("Ctrl-C removes the canary, and the next run clears what a killed one left", async () => {
    const interrupt = async (signal) => {
      const run = cluster.spawn("node", [MAIN, "doctor", "--probe"]);
      await eventually(hasCanary, { interval: 20 });
      run.kill(signal);
      return (await run.exited).code;
    };
    expect(await interrupt("SIGINT")).toBe(130);
    expect(await hasCanary()).toBe(false);
    await interrupt("SIGKILL");
    expect(await hasCanary()).toBe(true);
    expect(JSON.stringify(await report())).not.toContain("reachguard-doctor");

    await removeCallers(cluster, "healthy", "deaf");
    await doctor("--probe");
    expect(await hasCanary()).toBe(false);
  });

  test("behind an HTTP CONNECT tunnel, whose host reaches no pod, it names only a closed port and a dead tunnel", async () => {
    const [udsName, file] = ["tunnel.sock", "egress.json"].map((name) => join(cluster.dir, name));
    const connection = { proxyProtocol: "HTTPConnect", transport: { uds: { udsName } } };
    const egress = { apiVersion: "apiserver.k8s.io/v1beta1", kind: "EgressSelectorConfiguration" };
    writeFileSync(file, JSON.stringify({ ...egress, egressSelections: [{ name: "cluster", connection }] }));
    const tunnel = cluster.spawn("node", [TUNNEL, udsName], { host: "w1" });
    await removeCallers(cluster, "healthy", "deaf");
    await mendTunnel();
    await cluster.drop("cp", "output", `ip daddr ${POD_CIDR}`);
    await cluster.restartApiserver("cp", [`--egress-selector-config-file=${file}`]);
    await eventually(async () => expect(await callThrough(cluster, "healthy")).toBeUndefined());

    // Without the right to read /metrics, it has to compare a call to a Service with a call by address.
    const rules = [
      { apiGroups: ["admissionregistration.k8s.io", "node.k8s.io"], resources: ["*"], verbs: ["*"] },
      { apiGroups: ["*"], resources: ["*"], verbs: ["get", "list"] },
    ];
    await cluster.apply({
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: "reader" },
      rules,
    });
    const limited = ["--kubeconfig", await cluster.kubeconfigFor("default", "default")];
    for (const found of [await report("--probe"), await report("--probe", ...limited)]) {
      expect(causesIn(found)).toEqual({ deaf: "connection-refused" });
      expect(textOn(found, "deaf")).toMatch(WORDS.deaf);
      for (const name of ["healthy", "cp", "w1", "w2"]) expect(textOn(found, name)).toBe("[]");
    }

    tunnel.kill("SIGKILL");
    await tunnel.exited;
    rmSync(udsName);
    const found = await report("--probe");
    expect(causesIn(found)).toEqual({ healthy: "tunnel", deaf: "tunnel" });
    expect(causesIn(found, "pod-network-unreachable")).toEqual({});
  });

  test.each([
    [
      "no cluster",
      'clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]\ncontexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c',
      /cannot reach the cluster at https:\/\/127.0.0.1:1: .*ECONNREFUSED/,
    ],
    [
      "a kubeconfig that does not parse",
      "users:\n- user: {token: hunter2\n\tname: [",
      /broken:\d: the kubeconfig cannot be read/,
    ],
    ["an empty kubeconfig", "{}", /the kubeconfig has no current context/],
    ["a wrong token", undefined, /does not accept the kubeconfig's credentials/],
  ])("%s is one sentence", async (_what, text, sentence) => {
    const file = join(cluster.dir, "broken");
    const clusters = [
      { name: "c", cluster: { server: cluster.server, "certificate-authority-data": btoa(cluster.ca) } },
    ];
    const wrongToken = {
      clusters,
      users: [{ name: "u", user: { token: "hunter2" } }],
      contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
      "current-context": "c",
    };
    writeFileSync(file, text ?? JSON.stringify(wrongToken));
    const { code, stdout, stderr } = await doctor("--kubeconfig", file);
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
    expect(stderr).toMatch(sentence);
    expect(stderr).toMatch(/^reachguard: [^\n]+\n$/);
    expect(stderr).not.toContain("hunter2");
  });
});
