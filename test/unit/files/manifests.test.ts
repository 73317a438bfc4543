import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { judgeApply } from "../../../src/engine/apply.ts";
import { readDocuments } from "../../../src/files/documents.ts";
import { manifestsOf } from "../../../src/files/manifests.ts";
import { Cache } from "../../../src/kube/cache/cache.ts";
import { keyOf } from "../../../src/kube/metadata.ts";
import { services } from "../../../src/kube/services.ts";
import { STRICT } from "../../../src/policy/bundles.ts";
import { InputError } from "../../../src/util/input-error.ts";
import { documentsOf } from "../../../src/util/yaml/documents.ts";
import { folderWith, refusal } from "./folder.ts";

async function readManifests(paths, namespace) {
  return (await readDocuments(paths)).documents.flatMap((document) => [...manifestsOf(document, namespace)]);
}

const CLEAN = `apiVersion: v1
kind: Service
metadata:
  name: api
  namespace: default
spec:
  clusterIP: 10.108.0.1
  ports:
  - port: 443
`;
const ITEM = {
  metadata: { name: "api", namespace: "default" },
  spec: { clusterIP: "10.108.0.1", ports: [{ port: 443 }] },
};
const OBJECT = { apiVersion: "v1", kind: "Service", ...ITEM };
const UNREAD = { apiVersion: "v1", kind: "LimitRange", metadata: { name: "a" } };
const pretty = (value: unknown) => JSON.stringify(value, null, 4);
const utf16 = (text: string) => Buffer.from(text.replaceAll("\n", "\r\n"), "utf16le");
const asItem = (text: string) => `- ${text.trimEnd().replaceAll("\n", "\n  ")}\n`;

const FORMS: [string, string | Uint8Array, number][] = [
  ["the clean file", CLEAN, 7],
  ["helm template", `---\n# Source: a/templates/off.yaml\n---\n# Source: a/templates/api.yaml\n${CLEAN}\n---\n`, 11],
  ["kustomize build", `apiVersion: v1\nkind: LimitRange\nmetadata:\n  name: a\n---\n${CLEAN}`, 12],
  ["kubectl get -o yaml", `apiVersion: v1\nitems:\n${asItem(CLEAN)}kind: List\nmetadata:\n  resourceVersion: ""\n`, 9],
  ["kubectl get -o json", pretty({ apiVersion: "v1", items: [OBJECT], kind: "List" }), 12],
  ["a typed list", pretty({ apiVersion: "v1", kind: "ServiceList", items: [ITEM] }), 11],
  ["a list in a list", JSON.stringify({ kind: "List", items: [null, { kind: "List", items: [OBJECT] }] }), 1],
  ["a JSON stream", `${JSON.stringify(UNREAD)}\n${JSON.stringify(OBJECT)}\n`, 2],
  ["jq's .items", pretty([OBJECT]), 10],
  ["anchors and merge keys", `x: &x {clusterIP: 10.108.0.1}\n${CLEAN.replace("clusterIP: 10.108.0.1", "<<: *x")}`, 7],
  ["CRLF", `---\n${CLEAN}---\n`.replaceAll("\n", "\r\n"), 8],
  ["CR alone", CLEAN.replaceAll("\n", "\r"), 7],
  ["a BOM", `\ufeff${CLEAN}`, 7],
  ["JSON with a BOM", `\ufeff${JSON.stringify(OBJECT)}`, 1],
  ["UTF-16 from PowerShell", utf16(`\ufeff${CLEAN}`), 7],
  ["UTF-16, big-endian", utf16(`\ufeff${CLEAN}`).swap16(), 7],
  ["UTF-16 with no BOM", utf16(CLEAN), 7],
  ["a Latin-1 comment", Buffer.from(`# caf\xe9\n${CLEAN}`, "latin1"), 8],
  ["no namespace", CLEAN.replace("  namespace: default\n", ""), 6],
  ["null fields", `${CLEAN}  selector:\nstatus: ~\n`, 7],
  ["an octal port", CLEAN.replace("443", "0673"), 7],
];

test.each(FORMS)("%s gives the clean object, and its line", async (_name, content, line) => {
  const file = join(folderWith({ "a.yaml": content }), "a.yaml");
  const manifests = await readManifests([file]);
  expect(manifests.map(({ object }) => object)).toEqual([services.read(OBJECT)]);
  expect(manifests[0].locate(["spec", "clusterIP"])).toEqual({ file, line });
});

test("a folder is read to any depth, once, past other tools' files", async () => {
  const folder = folderWith({
    "b/deep/api.yml": CLEAN,
    "a.JSON": JSON.stringify({ ...OBJECT, metadata: { name: "first" } }),
    "Chart.yaml": "apiVersion: v2\nname: shop\n",
    "values.yaml": "service:\n  kind: Service\n  clusterIP: 7\n",
    "kustomization.yaml": "kind: Kustomization\nresources: [b]\n",
    "knative.yaml": "apiVersion: serving.knative.dev/v1\nkind: Service\nspec: {ports: 1}\n",
    "stack.yaml": "kind: stack\nname: !Ref Name\n",
    "playbook.yaml": "- hosts: {{ targets }}\n",
    "tsconfig.json": '{ // a comment\n "a": 1 }',
    "empty.yaml": "",
    "notes.txt": CLEAN,
    ".git/a.yaml": CLEAN,
    "node_modules/a.yaml": CLEAN,
  });
  symlinkSync(folder, join(folder, "b/loop"));
  const manifests = await readManifests([folder, join(folder, "b/deep/api.yml")]);
  expect(manifests.map(({ object }) => keyOf(object))).toEqual(["default/first", "default/api"]);
});

test("-n is for objects that name no namespace, and kubeadm-config has only one", async () => {
  const text = `${CLEAN}---\nkind: Service\nmetadata: {name: b}\n---\nkind: ConfigMap\nmetadata: {name: kubeadm-config}\n`;
  const manifests = await readManifests([folderWith({ "a.yaml": text })], "shop");
  expect(manifests.map(({ object }) => keyOf(object))).toEqual(["default/api", "shop/b", "kube-system/kubeadm-config"]);
});

test("a bare ClusterConfiguration has the lines of its own fields", async () => {
  const text = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nnetworking:\n  serviceSubnet: x\n";
  const [manifest] = await readManifests([folderWith({ "a.yaml": text })]);
  expect(manifest.locate(["data", "ClusterConfiguration", "networking", "serviceSubnet"]).line).toBe(4);
});

const TEMPLATE = "this is an unrendered template; check the output of `helm template` instead";

test.each([
  [
    CLEAN.replace(".0.1", ".0.256"),
    'a.yaml:7: Service: spec.clusterIP must be an IP address or None, not "10.108.0.256"',
  ],
  [CLEAN.replace("443", '"443"'), "a.yaml:9: Service: spec.ports[0].port must be a number, not a string"],
  [CLEAN.replace("default", "no"), "a.yaml:5: Service: metadata.namespace must be a string, not a boolean"],
  [CLEAN.replace("name: api", 'name: "{{ .Release.Name }}"'), `a.yaml:4: ${TEMPLATE}`],
  [
    CLEAN.replace("10.108.0.1", '"{{ .ip }}"'),
    `a.yaml:7: Service: spec.clusterIP must be an IP address or None, not "{{ .ip }}"; ${TEMPLATE}`,
  ],
  [
    "apiVersion: networking.k8s.io/v1\nkind: ServiceCIDR\nspec:\n  cidrs:\n  - 10.96.0.0/33\n",
    'a.yaml:5: ServiceCIDR: spec.cidrs[0] must be a range such as 10.96.0.0/16, not "10.96.0.0/33"',
  ],
  [CLEAN.replace("Service", "service"), 'a.yaml:2: "service" is not a kind; did you mean "Service"?'],
  [CLEAN.replace("Service", "NODE"), 'a.yaml:2: "NODE" is not a kind; did you mean "Node"?'],
  ["kind: ServiceCIDR\nmetadata: {name: a}\n", "a.yaml:1: ServiceCIDR: apiVersion must be networking.k8s.io/v1"],
  [`${CLEAN}---\n${CLEAN.replace("kind", "Kind")}`, "a.yaml:11: this object has no kind"],
  ["kind: List\nitems: {}\n", "a.yaml:2: List: items must be a list"],
])("bad input %# names file, line and cause", async (text, message) => {
  const folder = folderWith({ "a.yaml": text });
  expect(await refusal(readManifests([folder]), folder)).toBe(message);
});

test("a missing path, a broken link and a file past the limit are refused", async () => {
  const folder = folderWith({ "huge.yaml": "", "links/a.yaml": CLEAN });
  truncateSync(join(folder, "huge.yaml"), 64 * 2 ** 20 + 1);
  symlinkSync("gone", join(folder, "links/b.yaml"));
  const of = (name: string) => refusal(readManifests([join(folder, name)]), folder);
  expect(await of("absent")).toBe("absent: no such file or folder");
  expect(await of("links")).toBe("links/b.yaml: no such file or folder");
  expect(await of("huge.yaml")).toBe(
    "huge.yaml: is larger than the limit of 64 MiB; only a dump in JSON may be larger",
  );
});

test("mangled manifests are judged, or refused with a line; nothing crashes", () => {
  const seeds = [
    ...FORMS.flatMap(([, content]) => (typeof content === "string" ? content : [])),
    "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nnetworking: {serviceSubnet: 10.96.0.0/12}\n",
    "apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\nmetadata: {name: a}\nwebhooks:\n" +
      "- name: a\n  clientConfig: {service: {name: a, namespace: b}, caBundle: aGk=}\n  rules: [{resources: [pods]}]\n",
  ];
  const pieces = [
    ..."\t\n\0 -:,[]{}\"'#|>?!%\\\u2028",
    "&x ",
    "*x",
    "<<: ",
    "\n---\n",
    "{{",
    "~",
    "!!int ",
    "toString: 1",
  ];
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(12), fc.constantFrom("", ...pieces)), {
    minLength: 1,
    maxLength: 4,
  });
  const property = fc.property(fc.constantFrom(...seeds), edits, (seed, changes) => {
    const text = changes.reduce(
      (all, [at, cut, piece]) => all.slice(0, at % seed.length) + piece + all.slice((at % seed.length) + cut),
      seed,
    );
    try {
      const manifests = [...documentsOf({ file: "a", text })].flatMap((document) => [...manifestsOf(document)]);
      for (const { locate } of manifests) expect(locate(["spec", "ports", 0]).line).toBeGreaterThan(0);
      expect(judgeApply(manifests, { cluster: new Cache() }, STRICT, 0).crashes).toEqual([]);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      expect(error.message).toMatch(/^a:\d+: \S/);
    }
  });
  fc.assert(property, { seed: 6, numRuns: 5000 });
});
