import { basename } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { type Cluster, type ClusterOptions, eventually, freePort, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { namespace, service } from "../manifests.ts";
import { pod } from "./backends.ts";
import { type Example, exampleAt, objectsIn } from "./examples.ts";
import { type Guard, startGuard } from "./guard.ts";
import { agreedVerdict } from "./verdicts.ts";

// Enforce comes first: once a Service has been admitted and deleted, the guard takes it for a replacement, and only warns.
const POLICIES = ["enforce", "warn", "audit"].flatMap((mode) =>
  ["baseline@1", "strict@1"].map((bundle) => ({ extends: bundle, mode })),
);

/** It creates and deletes the Service of virt-api.yaml, which would then be a replacement too. */
const RUNS_LAST = "virt-api-routed.yaml";

/** Keystone and Neutron on loopback, which know one subnet. */
const OPENSTACK = `
  const [port, subnet] = process.argv.slice(1);
  const catalog = [{ type: "network", endpoints: [{ interface: "public", url: "http://127.0.0.1:" + port }] }];
  require("http").createServer((request, response) => {
    response.writeHead(request.method === "POST" ? 201 : 200, { "x-subject-token": "t" });
    response.end(JSON.stringify({ token: { catalog }, subnet: JSON.parse(subnet) }));
  }).listen(port, "127.0.0.1");`;

/** Serves an example's saved answer from Neutron, and points kuryr.conf there. */
async function serveSubnet(cluster: Cluster, state): Promise<void> {
  const subnet = state.find(({ kind }) => kind === "NeutronSubnet");
  if (!subnet) return;
  const port = await freePort();
  cluster.spawn("node", ["-e", OPENSTACK, String(port), JSON.stringify({ ...subnet, id: subnet.metadata.name })]);
  await eventually(() => cluster.fetch(`http://127.0.0.1:${port}/`));
  const login = `[neutron]\nauth_url = http://127.0.0.1:${port}\nusername = kuryr\npassword = p\nproject_name = k8s\n`;
  state.find(({ metadata }) => metadata.name === "kuryr-config").data["kuryr.conf"] += login;
}

/** Each input's verdict under each of POLICIES, on which check, a dry run and a real apply all agree. */
async function verdictsOf(guard: Guard, examples: Example[], { state = [], settings = {} } = {}) {
  // Until its first round of probes is over, the guard refuses nothing for being unverified.
  await eventually(async () => expect((await guard.status()).survey.trouble).toBeUndefined());
  const verdicts: Record<string, string[]> = {};
  const inputs = examples.flatMap((example) => example.inputs);
  const rounds = [false, true].map((last) => inputs.filter((input) => input.endsWith(RUNS_LAST) === last));
  const steps = rounds
    .filter((round) => round.length > 0)
    .flatMap((round) => POLICIES.map((policy) => ({ round, policy })));
  for (const [index, { round, policy }] of steps.entries()) {
    if (index > 0) await guard.setPolicy({ ...settings, ...policy });
    for (const input of round) {
      verdicts[basename(input)] ??= [];
      verdicts[basename(input)].push(await agreedVerdict(guard, input, state));
    }
  }
  return verdicts;
}

/** The same, on a new cluster that is given the examples' own state. */
async function verdictsOnState(options: ClusterOptions, folders: string[], settings: object = {}) {
  const examples = folders.map(exampleAt);
  const cluster = await startCluster(options);
  onTestFinished(() => cluster.stop());
  const objects = [...new Set(examples.flatMap(({ state }) => state))].flatMap(objectsIn);
  await serveSubnet(cluster, objects);
  const state = objects.filter(({ kind, metadata }) => kind !== "NeutronSubnet" && metadata.name !== "kubernetes");
  await cluster.apply(state);
  return verdictsOf(await startGuard(cluster, { policy: settings }), examples, { state, settings });
}

const QUIET = Array(6).fill("pass");
const denied = (rules: string) =>
  ["deny", "deny", "warn", "warn", "", ""].map((is) => (is ? `${is} ${rules}` : "pass"));
const UNVERIFIED = denied("webhook-unverified").with(0, "warn webhook-unverified");

describeWith(["sealed"], "check, a server dry run and a real apply agree, under both bundles and in each mode", () => {
  test("on OVN-Kubernetes, which also hosts a vcluster and the team's manifests", async () => {
    const folders = ["1-ovn-kubernetes", "5-vcluster/host", "team/tests"];
    expect(await verdictsOnState({ routedCIDR: "10.96.0.0/16" }, folders)).toEqual({
      "virt-api.yaml": denied("service-ip-unrouted webhook-unreachable"),
      "virt-api-routed.yaml": QUIET,
      "synced-service.yaml": denied("service-ip-unrouted"),
      "legacy-service.yaml": denied("service-ip-unrouted"),
      "new-webhook.yaml": UNVERIFIED,
    });
  });

  test("on Kuryr", async () => {
    const ranges = "service-range-strands service-range-unrouted";
    const settings = { network: { resolveKuryr: true } };
    expect(await verdictsOnState({ serviceCIDR: "10.2.0.0/17" }, ["4-kuryr"], settings)).toEqual({
      "kubeadm-config.yaml": denied(ranges).map((verdict) => verdict.replace("warn", "warn kubeadm-config-drift")),
      "checkout.yaml": QUIET,
    });
  });

  test("inside a vcluster", async () => {
    expect(await verdictsOnState({}, ["5-vcluster/inside"])).toEqual({
      "service.yaml": QUIET,
      "webhook.yaml": UNVERIFIED,
    });
  });
});

describeWith(["nodes"], "they agree on what only probes show", () => {
  test("with a node's tunnel filtered", async () => {
    const cluster = await startCluster({ nodes: true });
    onTestFinished(() => cluster.stop());
    await cluster.apply(namespace("cert-manager"));
    const backend = pod("cert-manager-webhook", { node: "w2" });
    backend.metadata.namespace = "cert-manager";
    const front = service("cert-manager/cert-manager-webhook", { clusterIP: "10.96.40.4" });
    await eventually(() => cluster.apply([backend, front]));
    await eventually(async () => (await cluster.connect(443, "10.96.40.4")).destroy(), { timeout: 120_000 });
    await cluster.cutTunnel("w2");
    const guard = await startGuard(cluster);
    const isRefused = async () => "cert-manager/cert-manager-webhook:443" in (await guard.status()).deny;
    await eventually(isRefused, { timeout: 90_000 });

    expect(await verdictsOf(guard, ["2-calico-subnets", "3-cert-manager"].map(exampleAt))).toEqual({
      "operator.yaml": UNVERIFIED,
      "webhook.yaml": denied("webhook-unreachable"),
      "webhook-fail-open.yaml": denied("webhook-unreachable").map((verdict) => verdict.replace("deny", "warn")),
    });
  });
});
