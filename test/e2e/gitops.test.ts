// examples/gitops on a real apiserver, with the real guard. Argo CD and Flux do not run: kubectl and Helm make their writes.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump, loadAll } from "js-yaml";
import { afterEach, beforeEach, expect, test } from "vitest";
import { NAMESPACE } from "../../scripts/manifests/render.ts";
import { ADMISSION, expectSuccess, OWN_WEBHOOKS } from "../chart/release.ts";
import { expectEnforcing, service, tryUnroutedService } from "../chart/writes.ts";
import { type Cluster, condaProgram, eventually, freePort, startCluster, VERSIONS } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { MISMATCHED, namespace } from "../manifests.ts";
import { hook } from "./backends.ts";
import { Guard } from "./guard.ts";

const CANARY = `${ADMISSION}/mutatingwebhookconfigurations/0-reachguard-canary`;

const example = (name: string) => loadAll(readFileSync(`examples/gitops/${name}.yaml`, "utf8"));
const [application] = example("argocd");
const helmRelease = example("flux").find(({ kind }) => kind === "HelmRelease");

/** Both tools take a List apart. */
const objectsIn = (text: string) => loadAll(text).flatMap((object) => object?.items ?? object ?? []);
const asYaml = (objects: object[]) => objects.map((object) => `---\n${dump(object)}`).join("");

function withMetadata(object, { labels = {}, annotations = {} }) {
  const { metadata } = object;
  const merged = {
    labels: { ...metadata.labels, ...labels },
    annotations: { ...metadata.annotations, ...annotations },
  };
  return { ...object, metadata: { ...metadata, ...merged } };
}

/** A Helm 4 plugin that does what Flux does after rendering: it labels each object with Kustomize. */
function writePostRenderer(plugins: string): void {
  const folder = join(plugins, "flux");
  mkdirSync(folder, { recursive: true });
  const script = 'cd "$(dirname "$0")" && cat >rendered.yaml && kubectl kustomize .';
  writeFileSync(join(folder, "run.sh"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const labels = [{ pairs: { "helm.toolkit.fluxcd.io/name": helmRelease.metadata.name } }];
  writeFileSync(join(folder, "kustomization.yaml"), dump({ resources: ["rendered.yaml"], labels }));
  const plugin = { apiVersion: "v1", type: "postrenderer/v1", name: "flux", version: "1.0.0", runtime: "subprocess" };
  const runtimeConfig = { platformCommand: [{ command: join(folder, "run.sh") }] };
  writeFileSync(join(folder, "plugin.yaml"), dump({ ...plugin, runtimeConfig }));
}

describeWith(["sealed", "conda"], "the GitOps examples", () => {
  let cluster: Cluster;
  let guard: Guard;
  let ports: { webhook: number; health: number };

  // Each test is a first install.
  beforeEach(async () => {
    cluster = await startCluster();
    ports = { webhook: await freePort(), health: await freePort() };
    // The webhook gives the guard something to probe, so that it writes the canary.
    const probed = hook("probed", "https://127.0.0.1:9445");
    await cluster.apply([...MISMATCHED, namespace(NAMESPACE), service("old", "10.108.245.218"), probed]);
    writePostRenderer(join(cluster.dir, "plugins"));
  });
  afterEach(() => cluster?.stop());

  async function helm(args: string[], input?: string): Promise<string> {
    const program = await condaProgram("kubernetes-helm=4", "helm");
    const env = { HELM_PLUGINS: join(cluster.dir, "plugins") };
    const result = await cluster.run(program, [...args, `--namespace=${NAMESPACE}`], { input, env, timeout: 120_000 });
    expectSuccess(result);
    return result.stdout;
  }

  /** There are no nodes, so the guard runs as a process, on free ports. A slow answer must not count as a missing one. */
  const valuesFor = (values: object) => dump({ ...values, ports, webhook: { timeoutSeconds: 15 } });

  async function diff(objects: object[], flags: string[]): Promise<string> {
    const { code, stdout, stderr } = await cluster.kubectl(["diff", "-f", "-", ...flags], { input: asYaml(objects) });
    expect(code, stderr).toBe(stdout ? 1 : 0);
    return stdout;
  }

  /** Runs the guard until it has written all that it writes, the canary last. */
  async function startGuard(policy: object): Promise<void> {
    guard = new Guard(cluster, [ports.webhook, ports.health], { policy });
    await guard.start();
    await eventually(async () => (await cluster.api("GET", CANARY)).body.metadata.generation > 1, { timeout: 90_000 });
  }

  async function certificates() {
    const secret = await cluster.api("GET", `/api/v1/namespaces/${NAMESPACE}/secrets/kube-reachguard-self-signed`);
    const { webhooks } = (await cluster.api("GET", OWN_WEBHOOKS)).body;
    return { secret: secret.body.data, caBundles: webhooks.map(({ clientConfig }) => clientConfig.caBundle) };
  }

  /** Nothing differs before or after another sync, which keeps the certificates. A real change does differ. */
  async function expectSettled(objects: object[], flags: string[], sync: () => Promise<unknown>): Promise<void> {
    // kubectl reads each object twice, and the Lease may be renewed in between. Real drift stays.
    const expectNoDrift = () => eventually(async () => expect(await diff(objects, flags)).toBe(""));
    const before = await certificates();
    expect(before.caBundles).not.toContain(undefined);
    await expectNoDrift();
    await sync();
    expect(await certificates()).toEqual(before);
    await expectNoDrift();

    const edit = ["patch", "validatingwebhookconfiguration", "kube-reachguard", "--type=json", "--patch"];
    expectSuccess(await cluster.kubectl([...edit, '[{"op":"replace","path":"/webhooks/1/timeoutSeconds","value":9}]']));
    expect(await diff(objects, flags)).toMatch(/^- +timeoutSeconds: 9$/m);
    await sync();
    await expectNoDrift();
  }

  async function expectWarningThenEnforcing(): Promise<void> {
    const warned = { admitted: true, said: expect.stringContaining("service-ip-unrouted") };
    expect(await tryUnroutedService(cluster)).toEqual(warned);
    await guard.setPolicy({ mode: "enforce" });
    await eventually(() => expectEnforcing(cluster));
  }

  test.each([
    // Argo CD 3 leaves Leases out.
    ["server-side, without the Lease", ["--server-side", "--force-conflicts", "--field-manager=argocd"], ["Lease"]],
    ["client-side", [], []],
  ])("Argo CD's settles when applied %s", async (_, flags, excluded) => {
    const { metadata, spec } = application;
    const values = spec.source.helm.valuesObject;
    const args = [metadata.name, spec.source.path, "--values=-", "--no-hooks", `--kube-version=${VERSIONS.current}`];
    // Argo CD marks what it manages, so the guard must keep the mark when it writes.
    const annotations = { "argocd.argoproj.io/tracking-id": metadata.name };
    const objects = objectsIn(await helm(["template", ...args], valuesFor(values)))
      .filter(({ kind }) => !excluded.includes(kind))
      .map((object) => withMetadata(object, { annotations }));
    const sync = () => cluster.apply(objects, flags);
    await sync();
    await startGuard(values.policy);
    await expectSettled(objects, flags, sync);
    await expectWarningThenEnforcing();
  });

  test("Flux's settles", async () => {
    const { metadata, spec } = helmRelease;
    const flags = ["--install", "--values=-", "--no-hooks", "--post-renderer=flux", "--force-conflicts"];
    const sync = () => helm(["upgrade", metadata.name, spec.chart.spec.chart, ...flags], valuesFor(spec.values));
    await sync();
    await startGuard(spec.values.policy);
    // Flux finds drift by a server-side dry run of the release's manifest, with the marks that Helm adds.
    const marks = {
      labels: { "app.kubernetes.io/managed-by": "Helm" },
      annotations: { "meta.helm.sh/release-name": metadata.name, "meta.helm.sh/release-namespace": metadata.namespace },
    };
    const objects = objectsIn(await helm(["get", "manifest", metadata.name])).map((each) => withMetadata(each, marks));
    await expectSettled(objects, ["--server-side", "--force-conflicts", "--field-manager=helm"], sync);
    await expectWarningThenEnforcing();
  });
});
