import { basename } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { type Cluster, type ClusterOptions, eventually, freePort, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { exampleAt, objectsIn } from "./examples.ts";
import { startGuard } from "./guard.ts";
import { agreedVerdict } from "./verdicts.ts";

const POLICIES = ["baseline@1", "strict@1"].flatMap((bundle) =>
  ["enforce", "warn", "audit"].map((mode) => ({ extends: bundle, mode })),
);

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
async function verdictsOf(options: ClusterOptions, caseFiles: string[], settings: object = {}) {
  const examples = caseFiles.map((file) => exampleAt(`examples/${file}`));
  const cluster = await startCluster(options);
  onTestFinished(() => cluster.stop());
  const objects = [...new Set(examples.flatMap(({ state }) => state))].flatMap(objectsIn);
  await serveSubnet(cluster, objects);
  const state = objects.filter(({ kind, metadata }) => kind !== "NeutronSubnet" && metadata.name !== "kubernetes");
  await cluster.apply(state);
  const guard = await startGuard(cluster, { policy: { ...settings, ...POLICIES[0] } });
  // Until its first round of probes is over, the guard refuses nothing for being unverified.
  await eventually(async () => expect((await guard.status()).survey.trouble).toBeUndefined());

  const verdicts: Record<string, string[]> = {};
  for (const policy of POLICIES) {
    if (policy !== POLICIES[0]) await guard.setPolicy({ ...settings, ...policy });
    for (const input of examples.flatMap(({ inputs }) => inputs)) {
      verdicts[basename(input)] ??= [];
      verdicts[basename(input)].push(await agreedVerdict(guard, input, state));
    }
  }
  return verdicts;
}

const QUIET = Array(6).fill("pass");
const denied = (rules: string) =>
  ["deny", "warn", "", "deny", "warn", ""].map((is) => (is ? `${is} ${rules}` : "pass"));
const UNVERIFIED = denied("webhook-unverified").with(0, "warn webhook-unverified");

describeWith(["sealed"], "check, a server dry run and a real apply agree, under both bundles and in each mode", () => {
  test("on OVN-Kubernetes, which also hosts a vcluster and the team's manifests", async () => {
    const caseFiles = ["1-ovn-kubernetes/cases.yaml", "5-vcluster/host/cases.yaml", "team/tests/cases.yaml"];
    expect(await verdictsOf({ routedCIDR: "10.96.0.0/16" }, caseFiles)).toEqual({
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
    expect(await verdictsOf({ serviceCIDR: "10.2.0.0/17" }, ["4-kuryr/cases.yaml"], settings)).toEqual({
      "kubeadm-config.yaml": denied(ranges).map((verdict) => verdict.replace("warn", "warn kubeadm-config-drift")),
      "checkout.yaml": QUIET,
    });
  });

  test("inside a vcluster", async () => {
    expect(await verdictsOf({}, ["5-vcluster/inside/cases.yaml"])).toEqual({
      "service.yaml": QUIET,
      "webhook.yaml": UNVERIFIED,
    });
  });
});
