import { type Decoded, fields, flag, isMapping, map, text, textMap, textOrEmpty, texts } from "../util/decode.ts";
import { annotationsUnder, clusterScoped, timeOf } from "./metadata.ts";
import { API_VERSION, PAUSED } from "./names.ts";
import { type ClusterView, defineResource } from "./resource.ts";

export const REACHABILITY = "cluster";
export const REACHABILITIES_PATH = `/apis/${API_VERSION}/reachabilities`;

/** The likely backends that a write just gave an unrouted address, by `namespace/name:port`. */
const recent = map(fields({ clusterIP: textOrEmpty, refused: flag, until: text }));
export type ProvisionalEntry = ReturnType<typeof recent>[string];

/** The fields that the guard reads back. A time is when that backend's record expires. */
const ownFields = fields({
  recent,
  /** The backends whose gate entry a replica wrote during admission, and the leader's watches have yet to explain. */
  provisional: textMap,
  /** The denied backends that a write may just have repaired. */
  repairs: textMap,
  /** The namespaces that have a backend for which there was no room, or `*` if they are too many to list. */
  leftOut: texts,
});

/** The whole status is kept, since the leader sends only what differs from it. */
function status(value: unknown): Readonly<Record<string, unknown>> & Decoded<typeof ownFields> {
  const stored = isMapping(value) ? value : {};
  return { ...stored, ...ownFields(stored) };
}

const read = fields({
  metadata: fields({ ...clusterScoped, resourceVersion: text, annotations: annotationsUnder(PAUSED) }),
  status,
});
export type Reachability = ReturnType<typeof read>;

export const reachabilities = defineResource({
  apiVersion: API_VERSION,
  kind: "Reachability",
  plural: "reachabilities",
  read,
  // A snapshot has the probe results as a resource of their own, and the rest is the guard's output.
  toStored: ({ metadata: { name, annotations } }) => read({ metadata: { name, annotations } }),
});

export function isPaused(object: Reachability | undefined): boolean {
  return object?.metadata.annotations[PAUSED] === "true";
}

export const ALL_NAMESPACES = "*";

/** Whether a backend of this namespace may be unverified only because the guard had no room for it. */
export function isLeftOut(cluster: ClusterView, namespace: string): boolean {
  const leftOut = cluster.get(reachabilities, REACHABILITY)?.status.leftOut ?? [];
  return leftOut.includes(namespace) || leftOut.includes(ALL_NAMESPACES);
}

/** When the denial of this backend may return, if a write has lifted it. */
export function repairEndOf(cluster: ClusterView, key: string): number | undefined {
  return timeOf(cluster.get(reachabilities, REACHABILITY)?.status.repairs[key]);
}
