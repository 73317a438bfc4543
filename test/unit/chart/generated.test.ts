import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { chartFiles } from "../../../scripts/manifests/chart-files.ts";
import { plainManifests } from "../../../scripts/manifests/plain.ts";
import { readRules } from "../../../scripts/manifests/read-rules.ts";
import { CHART, render } from "../../../scripts/manifests/render.ts";
import { probeResults } from "../../../src/evidence/probe-results.ts";
import { configMapResource } from "../../../src/kube/config-maps.ts";
import { namespaces, pods } from "../../../src/kube/pods.ts";
import { condaProgram, installPrograms } from "../../cluster/index.ts";
import { describeWith } from "../../cluster/vitest/describe-with.ts";

function expectOnDisk(files) {
  for (const [path, text] of Object.entries(files)) {
    expect(readFileSync(path, "utf8"), `${path} is out of date: npm run manifests`).toBe(text);
  }
}

test("the chart's RBAC read rules and values schema follow the source", () => expectOnDisk(chartFiles()));

test("the chart has the package's version", () => {
  const { version } = JSON.parse(readFileSync("package.json", "utf8"));
  expect(parse(readFileSync(`${CHART}/Chart.yaml`, "utf8"))).toMatchObject({ version, appVersion: version });
});

test("RBAC read rules keep the name of a named resource, and leave out what is not watched", () => {
  const resources = [
    pods,
    configMapResource("b", []),
    configMapResource("a", []),
    { ...namespaces, unwatched: true },
    probeResults,
  ];
  expect(parse(readRules(resources))).toEqual([
    { apiGroups: [""], resources: ["configmaps"], resourceNames: ["a", "b"], verbs: ["list", "watch"] },
    { apiGroups: [""], resources: ["pods"], verbs: ["list", "watch"] },
  ]);
});

describeWith(["conda"], "the plain manifests", () => {
  let helm: string;
  let kubectl: string;
  beforeAll(async () => {
    helm = await condaProgram("kubernetes-helm=3", "helm");
    ({ kubectl } = await installPrograms());
  }, 300_000);

  test("are the chart's, with no file left over", () => {
    const files = plainManifests(helm);
    expectOnDisk(files);
    const present = ["webhook-config", "certs"].flatMap((folder) =>
      readdirSync(folder).flatMap((name) => (name.endsWith(".yaml") ? `${folder}/${name}` : [])),
    );
    expect(present.sort()).toEqual(Object.keys(files).sort());
  });

  test.each([
    ["webhook-config", "self-signed"],
    ["certs", "cert-manager"],
  ])("kustomize makes of %s what Helm makes of tls.source=%s", (folder, source) => {
    const byName = (objects) => Object.fromEntries(objects.map((each) => [`${each.kind}/${each.metadata.name}`, each]));
    const built = parseAllDocuments(execFileSync(kubectl, ["kustomize", folder], { encoding: "utf8" }));
    const [namespace, ...objects] = built.map((document) => document.toJS());
    expect(namespace.kind).toBe("Namespace");
    const rendered = render(helm, ["--no-hooks", `--set=tls.source=${source}`]);
    expect(byName(objects)).toEqual(byName(rendered.map(({ object }) => object)));
  });
});
