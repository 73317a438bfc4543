// The charts that Flux and Argo CD install: a HelmRelease, or the sources of an Application.
import { groupOf } from "../../kube/resource.ts";
import { isMapping, valueAt } from "../../util/decode.ts";
import { InputError } from "../../util/input-error.ts";
import { shellCommand } from "../../util/text/shell.ts";
import { type Document, documentsOf, type Locate } from "../../util/yaml/documents.ts";
import type { Path } from "../../util/yaml/positions.ts";

export interface Located {
  readonly raw: Record<string, unknown>;
  readonly locate: Locate;
}

export interface Release {
  /** "HelmRelease cilium". */
  readonly subject: string;
  /** The chart's name, without its repository or folder. */
  readonly chart: string;
  readonly namespace: string | undefined;
  /** What would render it. Absent for a chart in a Git repository, which is likely this one. */
  readonly command: string | undefined;
  /** A later layer overrides an earlier one. A gap stands for values that are kept elsewhere. */
  readonly layers: readonly (Document | undefined)[];
  readonly locate: Locate;
}

const TARGET_FIELDS = new Map([
  ["kustomize.toolkit.fluxcd.io/Kustomization", ["spec.path", "spec.targetNamespace"]],
  ["argoproj.io/Application", ["spec.source.path", "spec.destination.namespace"]],
]);

function typeOf({ apiVersion, kind }: Located["raw"]): string {
  return `${groupOf(String(apiVersion))}/${kind}`;
}

/** A mapping or a list, where text was expected, becomes JSON. */
export function printed(value: unknown): string {
  return isMapping(value) || Array.isArray(value) ? JSON.stringify(value) : String(value);
}

function textAt(value: unknown, path: string): string | undefined {
  const found = valueAt(value, path.split("."));
  return typeof found === "string" || typeof found === "number" ? String(found) : undefined;
}

function itemsAt(value: unknown, path: Path): unknown[] {
  return [valueAt(value, path) ?? []].flat();
}

/** The values at a path, where they are a mapping or YAML in a string. Nothing if they cannot be read. */
function layerAt({ raw, locate }: Located, path: Path): Document | undefined {
  const value = valueAt(raw, path);
  try {
    const parsed = typeof value === "string" ? [...documentsOf({ file: "", text: value })][0]?.value : value;
    return { value: parsed, locate: (inner) => locate([...path, ...inner]) };
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** What `--set a.b[0]=c` or `--set a.b={c,d}` sets. */
function layerOfSetting(name: string, written: string, locate: () => ReturnType<Locate>): Document {
  const leaf = /^\{.*\}$/.test(written) ? written.slice(1, -1).split(",") : written;
  const keys = name.split(/[.[\]]+/).filter(Boolean);
  return { value: keys.reduceRight<unknown>((inner, key) => ({ [key]: inner }), leaf), locate };
}

function commandFor(name: string, chart: string, url: string | undefined, version: string | undefined): string {
  // A URL may hold a password.
  const repository = url?.replace(/\/\/[^/]*@/, "//");
  const head = /^https?:/.test(repository ?? "")
    ? shellCommand`helm template ${name} ${chart} --repo ${repository ?? ""}`
    : shellCommand`helm template ${name} ${[repository?.replace(/^(oci:\/\/)?/, "oci://") ?? "REPOSITORY", chart].filter(Boolean).join("/")}`;
  return head + (version ? shellCommand` --version ${version}` : "");
}

function fromHelmRelease(release: Located, find: Find): Release {
  const { raw, locate } = release;
  const name = textAt(raw, "metadata.name") ?? "";
  const named = textAt(raw, "spec.chart.spec.chart");
  const reference = named ? "spec.chart.spec.sourceRef" : "spec.chartRef";
  const [kind, sourceName] = [textAt(raw, `${reference}.kind`), textAt(raw, `${reference}.name`)];
  const source = find(kind, sourceName)?.raw;
  const url = textAt(source, "spec.url");
  const version = textAt(raw, "spec.chart.spec.version") ?? textAt(source, "spec.ref.tag");
  const references = itemsAt(raw, ["spec", "valuesFrom"]);
  const referred = references.map((each) => {
    const configMap = textAt(each, "kind") === "ConfigMap" ? find("ConfigMap", textAt(each, "name")) : undefined;
    const path = ["data", textAt(each, "valuesKey") ?? "values.yaml"];
    if (!configMap || valueAt(configMap.raw, path) === undefined) return undefined;
    const target = textAt(each, "targetPath");
    if (!target) return layerAt(configMap, path);
    return layerOfSetting(target, printed(valueAt(configMap.raw, path)), () => configMap.locate(path));
  });
  // A chart in Git may wrap the one that it is named for, and has defaults of its own.
  const hasFiles = kind === "GitRepository" || itemsAt(raw, ["spec", "chart", "spec", "valuesFiles"]).length > 0;
  return {
    subject: `HelmRelease ${name}`,
    chart: (named ?? url ?? sourceName ?? "").split("/").at(-1) ?? "",
    namespace: textAt(raw, "spec.targetNamespace") ?? textAt(raw, "metadata.namespace"),
    command: kind === "GitRepository" ? undefined : commandFor(name, named ?? "", url, version),
    layers: [...(hasFiles ? [undefined] : []), ...referred, layerAt(release, ["spec", "values"])],
    locate,
  };
}

function fromApplication(application: Located): Release[] {
  const { raw, locate } = application;
  const name = textAt(raw, "metadata.name") ?? "";
  const several = itemsAt(raw, ["spec", "sources"]).map((_, index): Path => ["spec", "sources", index]);
  return (several.length > 0 ? several : [["spec", "source"]]).flatMap((path) => {
    const source = valueAt(raw, path);
    const chart = textAt(source, "chart");
    if (!chart) return [];
    const values = valueAt(source, ["helm", "valuesObject"]) ? "valuesObject" : "values";
    const parameters = itemsAt(source, ["helm", "parameters"]).map((each, index) =>
      layerOfSetting(textAt(each, "name") ?? "", printed(valueAt(each, ["value"])), () =>
        locate([...path, "helm", "parameters", index]),
      ),
    );
    const files = itemsAt(source, ["helm", "valueFiles"]).map(() => undefined);
    return {
      subject: `Application ${name}`,
      chart: chart.split("/").at(-1) ?? "",
      namespace: textAt(raw, "spec.destination.namespace"),
      command: commandFor(name, chart, textAt(source, "repoURL"), textAt(source, "targetRevision")),
      layers: [...files, layerAt(application, [...path, "helm", values]), ...parameters],
      locate,
    };
  });
}

type Find = (kind: string | undefined, name: string | undefined) => Located | undefined;

/** The releases among `objects`. Their values must be in what is applied `together`; a chart's repository may be in `all`. */
export function releasesAmong(
  objects: readonly Located[],
  together: readonly Located[],
  all: readonly Located[],
): Release[] {
  const find: Find = (kind, name) => {
    const isIt = ({ raw }: Located): boolean => raw.kind === kind && textAt(raw, "metadata.name") === name;
    const near = together.filter(isIt);
    if (kind !== "ConfigMap") return near[0] ?? all.find(isIt);
    // Of two ConfigMaps with one name, nothing tells which is this cluster's.
    return near.length === 1 ? near[0] : undefined;
  };
  return objects.flatMap((object) => {
    const { metadata } = object.raw;
    // One with a UID is from a dump, which has the chart's own objects too.
    if (isMapping(metadata) && metadata.uid) return [];
    const type = typeOf(object.raw);
    if (type === "helm.toolkit.fluxcd.io/HelmRelease") return [fromHelmRelease(object, find)];
    return type === "argoproj.io/Application" ? fromApplication(object) : [];
  });
}

/** The namespaces that Flux and Argo CD give to what they apply, by the path in the repository. */
export function targetNamespacesAmong(objects: readonly Located[]): { path: string; namespace: string }[] {
  return objects.flatMap(({ raw }) => {
    const [path, namespace] = TARGET_FIELDS.get(typeOf(raw))?.map((field) => textAt(raw, field)) ?? [];
    return path !== undefined && namespace && /^[a-z\d-]+$/.test(namespace) ? { path, namespace } : [];
  });
}
