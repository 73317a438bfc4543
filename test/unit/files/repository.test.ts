import { beforeAll, expect, test } from "vitest";
import { describeWith } from "../../cluster/vitest/describe-with.ts";
import { reachguard } from "../cli/reachguard.ts";
import { folderWith } from "./folder.ts";
import { CHART, checkIn, kubeadm, renderers, service, webhook } from "./repositories.ts";

const BASE = {
  "base/kustomization.yaml": "resources: [service.yaml, webhook.yaml]\n",
  "base/service.yaml": service(443),
  "base/webhook.yaml": webhook(),
};
const movePort = (port: number, more = "") => `resources: [../base]
patches:
  - target: {kind: Service}
    patch: '[{"op": "replace", "path": "/spec/ports/0/port", "value": ${port}}]'
${more}`;
const PATCHED = {
  ...BASE,
  "prod/kustomization.yaml": "resources: [../base]\npatches:\n  - path: metrics.yaml\n# - path: off.yaml\n",
  "prod/metrics.yaml": service(8080),
  "prod/off.yaml": service(9090),
};
const release = (chart: string, spec: string) => `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: cni, namespace: kube-system}
spec:
  chart: {spec: {chart: ${chart}, sourceRef: {kind: HelmRepository, name: charts}}}
  ${spec}
`;
const application = (chart: string, helm: string) => `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: cni}
spec:
  source: {chart: ${chart}, repoURL: "https://me:hunter2@charts.example.com", targetRevision: 1.0.0,
    helm: ${helm}}
`;
const check = (files, ...args: string[]) => checkIn(folderWith(files), { PATH: "" }, ...args);
const places = ({ findings }) => findings.map(({ rule, location }) => `${rule} ${location.file}:${location.line}`);

describeWith(["conda"], "rendering", () => {
  let PATH: string;
  beforeAll(async () => {
    PATH = await renderers();
  }, 300_000);
  const render = (files, ...args: string[]) => checkIn(folderWith(files), { PATH }, ...args);

  test("a patch is no whole object, in use or not, rendered or not", async () => {
    const { status, stdout } = reachguard(["check", "."], { cwd: folderWith(PATCHED), env: { PATH } });
    expect([status, stdout.split("\n").at(-2)]).toEqual([0, "✓ No findings in 2 objects checked, from 1 overlay."]);
    expect(await render(PATCHED, ".", "--no-render")).toMatchObject({
      status: 0,
      stderr: "reachguard: 2 objects checked, from 2 files\n",
    });
  });

  test("each overlay is one apply, and a fault that several share is reported once, at its source", async () => {
    const result = await render({
      ...BASE,
      "dev/kustomization.yaml": "resources: [../base]",
      "eu/kustomization.yaml": movePort(8443, "namePrefix: eu-"),
      "us/kustomization.yaml": movePort(8443, "namespace: us"),
      "test/kustomization.yaml": movePort(9443),
    });
    expect(places(result)).toEqual(Array(2).fill("webhook-unreachable base/webhook.yaml:7"));
    expect(result.findings.map(({ evidence }) => evidence.at(-1))).toEqual([
      "in the overlay eu and the overlay us",
      "in the overlay test",
    ]);
  });

  test("one overlay leaves nothing behind for the next", async () => {
    const files = {
      "a/kustomization.yaml": "resources: [all.yaml]",
      "a/all.yaml": service(1),
      "b/kustomization.yaml": "resources: [all.yaml]",
      "b/all.yaml": webhook(),
    };
    expect(await render(files)).toMatchObject({ status: 0, findings: [] });
  });

  test("a chart is rendered with its own values, and a library from the same repository", async () => {
    const result = await render({
      "gate/Chart.yaml": `${CHART}dependencies: [{name: common, version: 1.0.0, repository: "file://../common"}]`,
      "gate/values.yaml": "port: 9443",
      "gate/templates/all.yaml": `${service('{{ include "port" . }}')}---\n${webhook()}`,
      "common/Chart.yaml": `${CHART.replace("gate", "common")}type: library`,
      "common/templates/_port.tpl": '{{ define "port" }}{{ .Values.port }}{{ end }}',
    });
    expect(places(result)).toEqual(["webhook-unreachable gate/templates/all.yaml:11"]);
    expect(result.findings[0].evidence).toEqual(["its ports: 9443", expect.any(String), "in the chart gate"]);
  });

  test("generated values are held to the kubeadm file of their own cluster", async () => {
    const cluster = (name: string, pods: string, podCidr: string) => ({
      [`${name}/kubeadm.yaml`]: kubeadm(pods),
      [`${name}/cni/kustomization.yaml`]: `resources: [release.yaml]
configMapGenerator: [{name: values, files: [values.yaml], options: {disableNameSuffixHash: true}}]`,
      [`${name}/cni/release.yaml`]: release("flannel", "valuesFrom: [{kind: ConfigMap, name: values}]"),
      [`${name}/cni/values.yaml`]: `podCidr: ${podCidr}`,
    });
    const files = { ...cluster("a", "10.1.0.0/16", "10.1.0.0/16"), ...cluster("b", "10.2.0.0/16", "10.3.0.0/16") };
    expect(places(await render(files))).toEqual(["pod-range-mismatch b/kubeadm.yaml:3"]);
  });
});

test("a missing tool and a template are listed, and stop nothing", async () => {
  const { status, unknown } = await check({
    ...PATCHED,
    "chart/Chart.yaml": CHART,
    "chart/templates/a.yaml": service("{{ .Values.port }}"),
    "jinja.yaml": `{% if on %}\n${service(1)}{% endif %}\n`,
    "envsubst.yaml": service("$PORT"),
    "roles/a.yaml.j2": service(1),
    "plain.yaml": service(443),
  });
  expect(status).toBe(0);
  expect(unknown.slice(0, 5)).toEqual([
    "the overlay prod: there is no kustomize or kubectl on PATH. Render it with: kubectl kustomize prod",
    "the chart chart: there is no helm on PATH. Render it with: helm template gate chart",
    expect.stringMatching(/^jinja.yaml: a template/),
    expect.stringMatching(/^a.yaml.j2 in roles: a template/),
    expect.stringMatching(/not filled in: envsubst.yaml:8/),
  ]);
});

test.each([
  ["a plain manifest", {}],
  ["a kustomization's resource", { "kustomization.yaml": "resources: [a.yaml]" }],
])("%s that does not parse is an error, after the rest is judged", async (_what, more) => {
  const result = await check({
    ...more,
    "a.yaml": "kind: Service\n\tspec: {}\n",
    "b.yaml": service(1),
    "c.yaml": webhook(),
  });
  expect([result.status, places(result)]).toEqual([2, ["webhook-unreachable c.yaml:7"]]);
  expect(result.stderr).toMatch(/a.yaml:2: a tab is used to indent; YAML allows only spaces\n$/);
});

test.each([
  ["an error's text", 'Error: parse error: unexpected "{{"\n'],
  ["a mistyped kind", release("cilium", "values: {name: $A}").replace("HelmRelease", "Helmrelease")],
  ["a wrong type", `${service('"80"')}  externalName: $(HOST)\n`],
])("%s is an error, though its file has a placeholder", async (_what, text) => {
  expect(await check({ "a.yaml": text, "b.yaml": service(443, "other") })).toMatchObject({ status: 2 });
});

test("a folder in which nothing could be judged is no pass", async () => {
  const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
  const folders = [{ "site.yml": "- hosts: all" }, PATCHED, { "a.yaml": release("shop", "") }, { "a.yaml": configMap }];
  const results = await Promise.all(folders.map((files) => check(files)));
  expect(results.map(({ status }) => status)).toEqual([2, 2, 2, 0]);
  expect(results[0].stderr).toBe("reachguard: no Kubernetes object in . could be judged\n");
});

test.each(["old", "old/", "./apps/old", "apps/old/**", "**/old/*.yaml", "bad.*"])("--exclude %s", async (glob) => {
  const files = { "apps/a.yaml": service(443), "apps/old/bad.yaml": "kind: [", "other.yaml": "kind: [" };
  expect(await check(files, ".", "--exclude", glob, "--exclude", "other.yaml")).toMatchObject({ status: 0 });
});

test("two environments of plain files do not clash, and each is judged with what they share", async () => {
  const files = { "prod/service.yaml": service(443), "test/service.yaml": service(8443) };
  const own = { "prod/webhook.yaml": webhook(), "test/webhook.yaml": webhook(8443) };
  expect(places(await check({ ...files, ...own }))).toEqual([]);
  expect(places(await check({ ...files, "webhook.yaml": webhook(8443) }))).toEqual([
    "webhook-unreachable webhook.yaml:7",
  ]);
});

const POOL = "ipam.operator.clusterPoolIPv4PodCIDRList";
test.each([
  [
    "Flux, Cilium",
    (range) => release("cilium", `values: {ipam: {operator: {clusterPoolIPv4PodCIDRList: [${range}]}}}`),
  ],
  ["Flux, Flannel", (range) => release("flannel", `values: {podCidr: ${range}}`)],
  [
    "Argo CD, Calico",
    (range) =>
      application("tigera-operator", `{valuesObject: {installation: {calicoNetwork: {ipPools: [{cidr: ${range}}]}}}}`),
  ],
  ["Argo CD, text", (range) => application("flannel", `{values: "podCidr: ${range}"}`)],
  [
    "Argo CD, a list parameter",
    (range) => application("cilium", `{parameters: [{name: ${POOL}, value: "{${range}}"}]}`),
  ],
  [
    "Argo CD, an item parameter",
    (range) => application("cilium", `{parameters: [{name: "${POOL}[0]", value: ${range}}]}`),
  ],
])("a CNI's range is read from its values: %s", async (_what, write) => {
  const run = (range: string) => check({ "kubeadm.yaml": kubeadm("10.244.0.0/16"), "cni.yaml": write(range) });
  const [sound, faulty] = await Promise.all([run("10.244.0.0/16"), run("10.100.0.0/16")]);
  expect(sound.findings).toEqual([]);
  expect(faulty.findings).toContainEqual(expect.objectContaining({ rule: "range-overlap" }));
  expect(faulty.stdout).not.toContain("hunter2");
});

test.each([
  release("flannel", "valuesFrom: [{kind: Secret, name: values}]"),
  release("flannel", `values: {podCidr: "\${PODS}"}`),
  application("flannel", "{valueFiles: [prod.yaml]}"),
])("values that are not known are not taken for the chart's defaults", async (text) => {
  const { findings, unknown } = await check({ "kubeadm.yaml": kubeadm("10.1.0.0/16"), "cni.yaml": text });
  expect(findings).toEqual([]);
  expect(unknown).toContainEqual(expect.stringMatching(/^the ranges of \w+ cni/));
});

const VARIABLES = "inventory/prod/group_vars/k8s_cluster/k8s-cluster.yml";
test.each([
  [
    "kubespray, INI",
    `${VARIABLES}:2`,
    (range) => ({
      [VARIABLES]: `---\nkube_service_addresses: ${range}\n`,
      "inventory/prod/inventory.ini": "[all]\nnode1 ansible_host=203.0.113.1 ip=10.0.0.5\n# node2 ip=10.96.0.5\n",
    }),
  ],
  [
    "kubespray, YAML",
    "hosts.yaml:3",
    (range) => ({
      "hosts.yaml": `all:\n  vars:\n    kube_service_addresses: ${range}\n  hosts: {node1: {ansible_host: 10.0.0.5}}\n`,
    }),
  ],
  [
    "talhelper",
    "talconfig.yaml:2",
    (range) => ({
      "talconfig.yaml": `clusterName: home\nclusterSvcNets: [${range}]\nnodes: [{ipAddress: 10.0.0.5}]\n`,
    }),
  ],
  [
    "k0sctl",
    "k0sctl.yaml:5",
    (range) => ({
      "k0sctl.yaml": `apiVersion: k0sctl.k0sproject.io/v1beta1\nkind: Cluster\nspec:\n  hosts: [{ssh: {address: 10.0.0.5}}]\n  k0s: {config: {spec: {network: {serviceCIDR: ${range}}}}}\n`,
    }),
  ],
  [
    "kOps",
    "cluster.yaml:4",
    (range) => ({
      "cluster.yaml": `apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nspec:\n  serviceClusterIPRange: ${range}\n  subnets: [{cidr: 10.0.0.0/24}]\n`,
    }),
  ],
])("a Service range that holds a machine is found: %s", async (_what, place, write) => {
  const [sound, faulty] = await Promise.all([check(write("10.96.0.0/16")), check(write("10.0.0.0/16"))]);
  expect(sound).toMatchObject({ status: 0, findings: [], unknown: [] });
  expect([faulty.status, places(faulty)]).toEqual([1, [`range-overlap ${place}`]]);
});

test("an object with no namespace gets the one that Flux gives its folder", async () => {
  const files = {
    "gate/service.yaml": service(8443).replace("  namespace: shop\n", ""),
    "gate/webhook.yaml": webhook(),
  };
  const flux =
    "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec: {path: ./gate, targetNamespace: shop}\n";
  const results = await Promise.all([check(files), check({ ...files, "flux/kustomization.yaml": flux })]);
  expect(results.map(places)).toEqual([[], ["webhook-unreachable gate/webhook.yaml:7"]]);
});

test("an installer's ranges are compared with the CNI of its own cluster", async () => {
  const talconfig = (name: string, range: string) => `clusterName: ${name}\nclusterSvcNets: [${range}]\n`;
  const files = {
    "a/talconfig.yaml": talconfig("a", "10.1.0.0/16"),
    "b/talconfig.yaml": talconfig("b", "10.2.0.0/16"),
  };
  const run = (range: string) => check({ ...files, "a/cni.yaml": release("flannel", `values: {podCidr: ${range}}`) });
  const results = await Promise.all([run("10.2.0.0/16"), run("10.1.0.0/16")]);
  expect(results.map(places)).toEqual([[], ["range-overlap a/talconfig.yaml:2"]]);
});
