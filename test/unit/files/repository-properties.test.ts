import fc from "fast-check";
import { expect, test } from "vitest";
import { cniSettingsOf } from "../../../src/files/repository/cni-values.ts";
import { Folders, Unchecked } from "../../../src/files/repository/folders.ts";
import { readKustomization } from "../../../src/files/repository/kustomization.ts";
import { releasesAmong } from "../../../src/files/repository/releases.ts";
import { folderWith } from "./folder.ts";

const settingsOf = (raw) => {
  const objects = [{ raw, locate: () => ({ file: "release.yaml", line: 1 }) }];
  return releasesAmong(objects, objects, objects).map((release) => cniSettingsOf(release)?.value);
};

const helmRelease = (chart, spec) => ({
  apiVersion: "helm.toolkit.fluxcd.io/v2",
  kind: "HelmRelease",
  metadata: { name: "cni" },
  spec: { chart: { spec: { chart } }, ...spec },
});

const application = (chart, helm) => ({
  apiVersion: "argoproj.io/v1alpha1",
  kind: "Application",
  metadata: { name: "cni" },
  spec: { source: { chart, helm } },
});

test("every way of writing a release's values gives the same ranges", () => {
  const range = fc.tuple(fc.ipV4(), fc.nat(32)).map((parts) => parts.join("/"));
  const name = "ipam.operator.clusterPoolIPv4PodCIDRList";
  fc.assert(
    fc.property(fc.array(range, { minLength: 1, maxLength: 12 }), (ranges) => {
      const values = { ipam: { operator: { clusterPoolIPv4PodCIDRList: ranges } } };
      const releases = [
        helmRelease("cilium", { values }),
        application("cilium", { valuesObject: values }),
        application("cilium", { values: JSON.stringify(values) }),
        application("cilium", { parameters: [{ name, value: `{${ranges}}` }] }),
        application("cilium", { parameters: ranges.map((value, index) => ({ name: `${name}[${index}]`, value })) }),
      ];
      for (const release of releases)
        expect(settingsOf(release)[0].data["cluster-pool-ipv4-cidr"]).toBe(ranges.join(" "));
    }),
    { seed: 26 },
  );
});

test("values of any shape give the CNI's object, or are listed as unchecked", () => {
  const words = "ipam mode operator clusterPoolIPv4PodCIDRList installation calicoNetwork ipPools podCidr 0 toString";
  const key = fc.constantFrom(...words.split(" "));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { depthSize: "xlarge", maxDepth: 4 },
      fc.jsonValue({ maxDepth: 1 }),
      tie("mapping"),
      tie("mapping"),
    ),
    mapping: fc.dictionary(key, tie("value"), { maxKeys: 4, noNullPrototype: true }),
  }));
  fc.assert(
    fc.property(fc.constantFrom("cilium", "tigera-operator", "flannel"), value, (chart, values) => {
      const releases = [
        helmRelease(chart, { values }),
        helmRelease(chart, { valuesFrom: values }),
        application(chart, { values }),
        application(chart, { parameters: [{ name: "podCidr", value: values }] }),
      ];
      for (const release of releases) {
        try {
          expect(settingsOf(release)[0].kind).toBe(chart === "tigera-operator" ? "Installation" : "ConfigMap");
        } catch (error) {
          if (!(error instanceof Unchecked)) throw error;
        }
      }
    }),
    { seed: 26, numRuns: 500 },
  );
});

test("a path that leads outside refuses the kustomization, in any field and letter case, and is not passed on", async () => {
  const outside = folderWith({ "forbidden.yaml": "{}" });
  const paths = fc.constantFrom(
    `${outside}/forbidden.yaml`,
    `../${outside.split("/").at(-1)}/forbidden.yaml`,
    "https://example.com/forbidden.yaml",
    "git@example.com:org/forbidden",
  );
  const cased = (word) => fc.mixedCase(fc.constant(word));
  const entry = (word, value) => fc.tuple(cased(word), value).map((pair) => Object.fromEntries([pair]));
  const listOf = (item) => item.map((each) => [each]);
  const kustomizations = fc.oneof(
    ...["resources", "bases", "components", "crds", "configurations", "patchesStrategicMerge", "transformers"].map(
      (field) => entry(field, listOf(paths)),
    ),
    ...["patches", "patchesJson6902", "replacements"].map((field) => entry(field, listOf(entry("path", paths)))),
    ...["configMapGenerator", "secretGenerator"].flatMap((field) =>
      ["files", "envs"].map((key) => entry(field, listOf(entry(key, listOf(paths))))),
    ),
    entry("openapi", entry("path", paths)),
  );
  await fc.assert(
    fc.asyncProperty(kustomizations, async (written) => {
      const folder = folderWith({ "kustomization.yaml": JSON.stringify(written) });
      const { refusals, rewritten, files } = await readKustomization(folder, new Folders([folder], []), () => "k0");
      expect(refusals).not.toEqual([]);
      expect(JSON.stringify([rewritten, [...files.values()]])).not.toMatch(/(\/|:org\/)forbidden/);
    }),
    { seed: 26 },
  );
});
