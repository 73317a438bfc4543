import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { type Cluster, condaProgram, eventually, startCluster, VERSIONS } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { configuration, namespace, webhook } from "../manifests.ts";
import { generatedConfigurations } from "../ranges/kubeadm-generated.ts";
import { ACCEPTED, REFUSED } from "../ranges/kubeadm-texts.ts";
import {
  calico,
  clusterConfiguration,
  configMap,
  daemonSet,
  fakeNode,
  ovnConfig,
  service,
  tenantMarks,
} from "../ranges/objects.ts";
import { actions, judged } from "../ranges/world.ts";
import { type Guard, MAIN, startGuard } from "./guard.ts";
import { type Outcome, QUIET, type Writer, writer } from "./writes.ts";

const ALLOCATED = "10.96.0.0/12,fd00::/108";
const ROUTED = "10.96.0.0/16,fd00::/112";
const outside = service("default/outside", "10.108.245.218");

let cluster: Cluster;
let guard: Guard;
let write: Writer;

beforeAll(async () => {
  cluster = await startCluster({ serviceCIDR: ALLOCATED });
  guard = await startGuard(cluster);
  write = writer(cluster);
});
afterAll(() => cluster?.stop());

const REFUSAL = { admitted: false, said: expect.stringContaining("service-ip-unrouted") };
const refuses = (object) => eventually(async () => expect(await write.dryRun(object)).toEqual(REFUSAL));
const admits = (object) => eventually(async () => expect(await write.dryRun(object)).toEqual(QUIET));

const UNROUTING = { admitted: false, said: expect.stringContaining("service-range-unrouted") };

/** Makes a write to ovn-config that the guard would refuse. */
async function forceRouted(send: () => Promise<Outcome>, policy = {}) {
  await guard.setPolicy({ ...policy, rules: { "service-range-unrouted": "warn" } });
  expect((await send()).admitted).toBe(true);
  await guard.setPolicy(policy);
}

async function servicesIn(name: string) {
  return (await cluster.api("GET", `/api/v1/namespaces/${name}/services`)).body.items;
}

test("a team's look-alike of OVN-Kubernetes gets no Service refused", async () => {
  const config = configMap("tenant/ovn-config", { svc_cidr: ALLOCATED });
  await cluster.apply([namespace("tenant"), daemonSet("tenant/ovnkube-node"), config]);
  expect(await write.update(config, { data: { svc_cidr: "10.111.255.0/24" } })).toEqual(QUIET);
  expect(await write.dryRun(outside)).toEqual(QUIET);
  const { stdout } = await cluster.run("node", [MAIN, "doctor"]);
  expect(stdout).toContain("no known CNI was found");
});

test("a CNI installed after the guard is picked up", async () => {
  expect(await write.dryRun(outside)).toEqual(QUIET);
  await cluster.apply(namespace("ovn-kubernetes"));
  expect(await write.create(ovnConfig(ROUTED))).toEqual(UNROUTING);
  await forceRouted(() => write.create(ovnConfig(ROUTED)));
  await refuses(outside);
  await refuses(service("default/outside", "fd00::f:1"));
});

test("a team's look-alike of another CNI changes nothing, and a static kube-proxy turns the denial into a warning", async () => {
  const proxy = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace: "kube-system", name: "kube-proxy-cp", labels: { component: "kube-proxy" } },
    spec: { hostNetwork: true, containers: [{ name: "kube-proxy", image: "kube-proxy" }] },
  };
  await cluster.apply([namespace("team"), daemonSet("team/calico-node"), proxy]);
  const warned = { admitted: true, said: expect.stringContaining("kube-proxy runs beside OVN-Kubernetes") };
  await eventually(async () => expect(await write.dryRun(outside)).toEqual(warned));
  await cluster.api("DELETE", "/api/v1/namespaces/kube-system/pods/kube-proxy-cp");
  await refuses(outside);
});

test("svc_cidr may be kept or widened on a mismatched cluster, but not narrowed", async () => {
  expect(await write.update(ovnConfig(), { data: { mtu: "1400" } })).toEqual(QUIET);
  expect(await write.update(ovnConfig("10.96.0.0/17,fd00::/112"))).toEqual(UNROUTING);
  expect(await write.dryUpdate(ovnConfig("10.96.0.0/14,fd00::/112"))).toEqual(QUIET);
  expect(await write.dryUpdate(ovnConfig(ALLOCATED))).toEqual(QUIET);
});

test("on a vcluster's host, probes and re-created Services pass, and a tenant is refused by its own names", async () => {
  const probe = service("default/", "10.104.0.0", {}, { generateName: "test-service-delete-me-" });
  expect(await write.create(probe)).toEqual(QUIET);
  const copy = (marks) => service("default/webhook-x-cert-manager-x-team-a", "10.108.0.7", {}, marks);
  const said = expect.stringContaining("of Service cert-manager/webhook in vcluster team-a");
  expect(await write.create(copy(tenantMarks({ waiting: true })))).toEqual({ admitted: false, said });
  expect(await write.create(copy(tenantMarks()))).toEqual({ admitted: true, said });
});

describeWith(["conda", "sealed"], "real kubeadm", () => {
  async function kubeadmWith(text: string, ...args: string[]) {
    const file = join(cluster.dir, "kubeadm.yaml");
    await writeFile(file, text);
    return cluster.run(await condaProgram(`kubernetes-node=${VERSIONS.current}`, "kubeadm"), [
      ...args,
      "--config",
      file,
    ]);
  }
  const loads = async (text: string) => (await kubeadmWith(text, "config", "images", "list")).code === 0;

  test("accepts and refuses the same texts as kubeadm-config-invalid", async () => {
    for (const [name, text] of Object.entries(ACCEPTED)) expect(await loads(text), name).toBe(true);
    for (const [name, [text]] of Object.entries(REFUSED)) expect(await loads(text), name).toBe(false);
  });

  test("`config validate` refuses the same generated configurations as kubeadm-config-invalid", {
    timeout: 300_000,
  }, async () => {
    const verdicts = new Set();
    for (const config of generatedConfigurations(`v${VERSIONS.current}`, 250)) {
      // Without an address, kubeadm would look for a default route.
      const init = {
        apiVersion: config.apiVersion,
        kind: "InitConfiguration",
        localAPIEndpoint: { advertiseAddress: "192.0.2.1" },
      };
      const { code, stderr } = await kubeadmWith(`${stringify(init)}---\n${stringify(config)}`, "config", "validate");
      const isDenied = actions(judged(config, [])).includes("deny kubeadm-config-invalid");
      expect.soft(isDenied, JSON.stringify(config) + stderr).toBe(code !== 0);
      verdicts.add(isDenied);
    }
    expect(verdicts.size).toBe(2);
  });

  test("may upload its configuration again and narrow it, but not widen it", async () => {
    const upload = (serviceSubnet: string, kubernetesVersion: string) => {
      const text = JSON.stringify(clusterConfiguration({ serviceSubnet }, { kubernetesVersion }));
      return kubeadmWith(text, "init", "phase", "upload-config", "kubeadm", "--kubeconfig", cluster.kubeconfig);
    };
    expect(await upload(ALLOCATED, "v1.33.4")).toMatchObject({ code: 0 });
    expect(await upload(ALLOCATED, "v1.34.3")).toMatchObject({ code: 0 });
    expect(await upload(ROUTED, "v1.34.3")).toMatchObject({ code: 0 });
    const { data } = (await cluster.api("GET", "/api/v1/namespaces/kube-system/configmaps/kubeadm-config")).body;
    const widened = { data: { ClusterConfiguration: data.ClusterConfiguration.replace(ROUTED, ALLOCATED) } };
    const { status, body } = await cluster.api(
      "PATCH",
      "/api/v1/namespaces/kube-system/configmaps/kubeadm-config",
      widened,
    );
    expect([status, body.message]).toEqual([403, expect.stringContaining("service-range-unrouted")]);
  });
});

describe("with allocation: routed", () => {
  beforeAll(async () => {
    await cluster.apply(["many", "kinds", "few"].map(namespace));
    await guard.setPolicy({ allocation: "routed" });
  });

  test("200 Services created eight at a time all get routed addresses, and applying them again changes nothing", async () => {
    const manifests = Array.from({ length: 200 }, (_, index) => service(`many/s${index}`));
    const queue = manifests.values();
    const applied = "application/apply-patch+yaml";
    const applyNext = async () => {
      for (const manifest of queue) {
        const path = `/api/v1/namespaces/many/services/${manifest.metadata.name}?fieldManager=kubectl`;
        expect(await cluster.api("PATCH", path, manifest, { contentType: applied })).toMatchObject({
          status: 201,
          warnings: [],
        });
      }
    };
    await Promise.all(Array.from({ length: 8 }, applyNext));
    const created = await servicesIn("many");
    expect(created.filter(({ spec }) => /^10\.96\.[1-9]/.test(spec.clusterIP))).toHaveLength(200);
    await cluster.apply(manifests, ["--server-side"]);
    expect(await servicesIn("many")).toEqual(created);
    await cluster.apply(manifests.slice(0, 20));
    expect((await cluster.apply(manifests.slice(0, 20))).stdout.match(/ unchanged$/gm)).toHaveLength(20);
    expect((await servicesIn("many")).map(({ spec }) => spec)).toEqual(created.map(({ spec }) => spec));
  });

  test("families, types and named addresses are respected", async () => {
    const [v4, v6] = [expect.stringMatching(/^10\.96\./), expect.stringMatching(/^fd00::\w+$/)];
    const specs = {
      "a-both": [{ ipFamilyPolicy: "PreferDualStack" }, [v4, v6]],
      "b-six": [{ ipFamilies: ["IPv6"] }, [v6]],
      "c-six-first": [{ ipFamilies: ["IPv6", "IPv4"], ipFamilyPolicy: "RequireDualStack" }, [v6, v4]],
      "d-named": [{ clusterIP: "10.96.0.9", ipFamilyPolicy: "RequireDualStack" }, ["10.96.0.9", v6]],
      "e-headless": [{ clusterIP: "None" }, ["None"]],
      "f-node-port": [{ type: "NodePort" }, [v4]],
      "g-changes-type": [{ type: "ExternalName", externalName: "example.com" }, [v4]],
    };
    for (const [name, [spec]] of Object.entries(specs))
      expect(await write.create(service(`kinds/${name}`, undefined, spec)), name).toEqual(QUIET);
    expect(
      await write.update(service("kinds/g-changes-type"), { spec: { type: "ClusterIP", externalName: null } }),
    ).toEqual(QUIET);
    expect((await servicesIn("kinds")).map(({ spec }) => spec.clusterIPs)).toEqual(
      Object.values(specs).map(([, addresses]) => addresses),
    );
    expect(await write.dryRun(service("kinds/dry"))).toEqual(QUIET);
    expect(await write.create(outside)).toEqual(REFUSAL);
    expect((await write.create(service("kinds/bad", "nonsense"))).said).toContain('Service "bad" is invalid');
  });

  test("when no address is free it says so", async () => {
    await forceRouted(() => write.update(ovnConfig("10.97.0.0/28")), { allocation: "routed" });
    await refuses(service("few/old-range", "10.96.0.77"));
    for (let index = 0; index < 12; index++) expect(await write.create(service(`few/s${index}`))).toEqual(QUIET);
    const { warnings } = await cluster.api("POST", "/api/v1/namespaces/few/services?dryRun=All", service("few/last"));
    expect(warnings[0]).toContain("kube-reachguard found no free IPv4 address");
  });
});

test("a CNI that takes over, with resources of its own, makes the old configuration a leftover", async () => {
  const [pool, agent] = calico("10.100.0.0/16");
  const versions = [
    {
      name: "v1",
      served: true,
      storage: true,
      schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
    },
  ];
  const spec = {
    group: "crd.projectcalico.org",
    scope: "Cluster",
    names: { plural: "ippools", kind: "IPPool" },
    versions,
  };
  await refuses(outside);
  await cluster.apply([
    {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `ippools.${spec.group}` },
      spec,
    },
    agent,
  ]);
  await admits(outside);
  await eventually(async () =>
    expect((await cluster.apply(pool, ["--dry-run=server"])).stderr).toContain("range-overlap"),
  );
  await cluster.apply(pool);
  await eventually(
    async () => expect(await guard.metric('reachguard_findings{rule="range-overlap",action="warn"}')).toBe(1),
    { timeout: 90_000 },
  );
});

test("inside a vcluster nothing is denied or reported", async () => {
  await cluster.kubectl([
    "delete",
    "-n",
    "kube-system",
    "daemonset/calico-node",
    "ippool/default",
    "configmap/kubeadm-config",
    "--ignore-not-found",
  ]);
  await write.remove(ovnConfig());
  const { body: created } = await cluster.api("POST", "/api/v1/nodes", fakeNode);
  expect(created.status.addresses).toEqual(fakeNode.status.addresses);
  await eventually(async () => expect(JSON.stringify(await guard.status())).toContain("vcluster"));
  expect(await write.create(service("default/webhook", "10.110.59.255"))).toEqual(QUIET);
  expect((await write.dryRun(configuration("cert-manager", webhook("default/webhook")))).admitted).toBe(true);
  await eventually(async () =>
    expect(await (await guard.health("/metrics")).text()).not.toMatch(/^reachguard_findings\S* [1-9]/m),
  );
});
