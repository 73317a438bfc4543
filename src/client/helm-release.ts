import { gunzipSync } from "node:zlib";
import { loadAll } from "js-yaml";
import type { Release } from "../health/what-if/deletion.ts";
import { annotationsUnder, type ObjectRef } from "../kube/metadata.ts";
import { fields, list, text, textOrEmpty, texts } from "../util/decode.ts";
import { InputError } from "../util/input-error.ts";
import type { Api } from "./api.ts";
import { pathTo } from "./discovery.ts";

/** A Secret holds at most 1 MiB, and manifests compress about tenfold. */
const MAX_RECORD_BYTES = 64 * 1024 * 1024;

const KEEP = "helm.sh/resource-policy";

/** Helm's record does not say which kinds have no namespace. Of the others, only the name is shown. */
const CLUSTER_SCOPED = /^(Cluster\w+|\w+Class|\w+WebhookConfiguration|Namespace|CustomResourceDefinition|APIService)$/;

const readSecrets = fields({
  items: list(
    fields({ metadata: fields({ labels: fields({ version: text }) }), data: fields({ release: textOrEmpty }) }),
  ),
});
const readRecord = fields({
  info: fields({ status: text }),
  manifest: textOrEmpty,
  hooks: list(fields({ name: textOrEmpty, events: texts })),
});
const readObject = fields({
  kind: text,
  metadata: fields({ name: text, namespace: text, annotations: annotationsUnder(KEEP) }),
});

/** The names in Helm's newest record of a release. Its values and the objects' contents go no further than this. */
export async function readRelease(api: Api, name: string, namespace: string): Promise<Release | undefined> {
  const query = {
    labelSelector: `owner=helm,name=${name},status!=superseded`,
    fieldSelector: "type=helm.sh/release.v1",
  };
  const { items } = readSecrets(
    await api.call("GET", pathTo({ apiVersion: "v1", resource: "secrets" }, namespace), { query }),
  );
  const [newest] = items.toSorted((a, b) => Number(b.metadata.labels.version) - Number(a.metadata.labels.version));
  try {
    return newest && releaseIn(newest.data.release, namespace);
  } catch {
    // A parser's message may quote the record.
    throw new InputError(`Helm's record of the release ${name} in ${namespace} cannot be decoded`);
  }
}

function releaseIn(data: string, namespace: string): Release | undefined {
  const packed = Buffer.from(Buffer.from(data, "base64").toString(), "base64");
  const { info, manifest, hooks } = readRecord(
    JSON.parse(gunzipSync(packed, { maxOutputLength: MAX_RECORD_BYTES }).toString()),
  );
  if (info.status === "uninstalled") return undefined;
  const deleted: ObjectRef[] = [];
  const kept: ObjectRef[] = [];
  // Helm, like kubectl, lets a later key replace an earlier one.
  const documents = loadAll(manifest, undefined, { json: true });
  const objects = documents.flatMap((each) => [each, ...fields({ items: list((item) => item) })(each).items]);
  for (const { kind, metadata } of objects.map(readObject)) {
    if (!kind || !metadata.name) continue;
    const scope = CLUSTER_SCOPED.test(kind) ? {} : { namespace: metadata.namespace || namespace };
    (metadata.annotations[KEEP]?.trim().toLowerCase() === "keep" ? kept : deleted).push({
      kind,
      ...scope,
      name: metadata.name,
    });
  }
  const onDelete = hooks.filter(({ events }) => events.some((event) => event.endsWith("-delete")));
  return { deleted, kept, hooks: onDelete.map((hook) => hook.name) };
}
