import type { Manifest } from "../engine/apply.ts";
import { RESOURCES } from "../engine/resources.ts";
import { SUBJECTS } from "../engine/subjects.ts";
import { kubeadmConfigOf } from "../kube/kubeadm/config-map.ts";
import { belongsTo, groupOf, type Resource } from "../kube/resource.ts";
import { installerConfigOf } from "../network/platforms/index.ts";
import { DecodeError, isMapping } from "../util/decode.ts";
import { InputError } from "../util/input-error.ts";
import type { Document, Locate } from "../util/yaml/documents.ts";
import { TEMPLATE } from "../util/yaml/parse.ts";
import { holdsRedacted, isUsableWhenRedacted, withoutRedacted } from "./dumps/redaction.ts";
import { located } from "./located.ts";

export interface InputDocument extends Document {
  /** A support bundle's redactor has hidden values in its file. */
  readonly redacted?: boolean;
  /** It shows that the dump which it is from holds only some of the cluster's namespaces. */
  readonly partial?: boolean;
}

type Raw = Record<string, unknown>;

/** The objects in a document that some rule reads. `namespace` is the default namespace. */
export function* manifestsOf(document: InputDocument, namespace?: string, resources = RESOURCES): Generator<Manifest> {
  for (const { raw, locate } of objectsOf(document)) {
    const wrapped = kubeadmConfigOf(raw);
    const object = wrapped ?? raw;
    rejectMistypedKind(object, locate);
    for (const resource of resources) {
      if (!belongsTo(resource, object)) continue;
      yield (document.redacted ? readRedacted : read)(
        resource,
        inNamespace(object, resource.namespace ?? namespace),
        wrapped ? locateInBareConfig(locate) : locate,
      );
    }
  }
}

/** The document, or the items if it is a list. Items of a typed list, such as a ServiceList, may omit their kind. */
export function* objectsOf({ value, locate }: Document, implied?: Raw): Generator<{ raw: Raw; locate: Locate }> {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      yield* objectsOf({ value: item, locate: (path) => locate([index, ...path]) }, implied);
    }
  }
  if (!isMapping(value)) return;
  // A platform's own file, such as a Talos machine config, is read as an InstallerConfig.
  const raw =
    implied && !value.kind ? { ...value, ...implied } : (located(locate, () => installerConfigOf(value)) ?? value);
  rejectMalformed(raw, locate);
  if (typeof raw.kind !== "string") return;
  if (Array.isArray(raw.items)) {
    const items = { value: raw.items, locate: ((path) => locate(["items", ...path])) satisfies Locate };
    yield* objectsOf(items, { apiVersion: raw.apiVersion, kind: raw.kind.replace(/List$/, "") });
  } else if (typeof (raw.apiVersion ?? "") === "string") yield { raw, locate };
}

const CHECKED_KINDS = new Map([...SUBJECTS.keys()].map((resource) => [resource.kind.toLowerCase(), resource]));
/** No resource holds these, but ranges are read from them. */
const RANGE_SOURCES = [
  { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease" },
  { apiVersion: "argoproj.io/v1alpha1", kind: "Application" },
  { apiVersion: "k0sctl.k0sproject.io/v1beta1", kind: "Cluster" },
  { apiVersion: "kops.k8s.io/v1alpha2", kind: "Cluster" },
];
const KINDS_BY_GROUP = new Map(
  [...RESOURCES, ...RANGE_SOURCES].map(({ apiVersion, kind }) => [
    `${groupOf(apiVersion)}/${kind.toLowerCase()}`,
    kind,
  ]),
);

/** kubectl rejects these too. If they were skipped as an unknown kind, they would seem to have passed the check. */
function rejectMistypedKind({ kind, apiVersion, metadata }: Raw, locate: Locate): void {
  if (!isMapping(metadata)) return;
  const letters = String(kind).normalize("NFKC").toLowerCase().replace(/\W/g, "");
  if (!apiVersion) {
    const checked = CHECKED_KINDS.get(letters);
    if (checked && groupOf(checked.apiVersion))
      throw new InputError(`${checked.kind}: apiVersion must be ${checked.apiVersion}`, locate([]));
    return;
  }
  const intended = KINDS_BY_GROUP.get(`${groupOf(String(apiVersion))}/${letters}`);
  if (intended && kind !== intended)
    throw new InputError(`${JSON.stringify(kind)} is not a kind; did you mean "${intended}"?`, locate(["kind"]));
}

function rejectMalformed({ kind, apiVersion, metadata, items }: Raw, locate: Locate): void {
  if (!kind && apiVersion && isMapping(metadata)) throw new InputError("this object has no kind", locate([]));
  if (kind === "List" && !Array.isArray(items ?? []))
    throw new InputError("List: items must be a list", locate(["items"]));
}

function inNamespace(raw: Raw, namespace: string | undefined): Raw {
  if (!namespace || !isMapping(raw.metadata) || raw.metadata.namespace) return raw;
  return { ...raw, metadata: { ...raw.metadata, namespace } };
}

/** Rules give paths in the kubeadm-config ConfigMap. A bare ClusterConfiguration file has no `data.<key>` prefix. */
function locateInBareConfig(locate: Locate): Locate {
  return (path) => locate(path[0] === "data" ? path.slice(2) : path);
}

function read(resource: Resource, raw: Raw, locate: Locate): Manifest {
  try {
    const object = resource.read(raw);
    for (const field of ["name", "namespace"] as const) {
      if (object.metadata[field]?.includes("{{")) throw new InputError(TEMPLATE, locate(["metadata", field]));
    }
    return { resource, object, locate, stored: isMapping(raw.metadata) && Boolean(raw.metadata.uid) };
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    const hint = error.message.includes("{{") ? `; ${TEMPLATE}` : "";
    throw new InputError(`${resource.kind}: ${error.message}${hint}`, locate(error.path));
  }
}

/** A hidden value is unknown. If rules would take its absence for a default or a fault, the whole object is unknown. */
function readRedacted(resource: Resource, raw: Raw, locate: Locate): Manifest {
  const manifest = read(resource, withoutRedacted(raw) as Raw, locate);
  if (isUsableWhenRedacted(resource) || !holdsRedacted(raw)) return manifest;
  try {
    return { ...manifest, redacted: holdsRedacted(resource.read(raw)) };
  } catch (error) {
    if (error instanceof DecodeError) return { ...manifest, redacted: true };
    throw error;
  }
}
