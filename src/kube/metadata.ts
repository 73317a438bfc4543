import { type Decoder, fields, list, map, refined, text, textOrEmpty } from "../util/decode.ts";

export interface KubeObject {
  readonly metadata: { readonly name: string; readonly namespace?: string | undefined };
}

export interface ObjectRef {
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
}

export const clusterScoped = { name: textOrEmpty };

/** kubectl puts an object that names no namespace into `default`. */
export const namespaced = { name: textOrEmpty, namespace: refined(text, (namespace) => namespace || "default") };

/** Only the annotations with one of these prefixes: the others can be large, and can hold secrets. */
export function annotationsUnder(...prefixes: string[]): Decoder<Readonly<Record<string, string>>> {
  return map(textOrEmpty, (key) => prefixes.some((prefix) => key.startsWith(prefix)));
}

/** Only the labels with one of these prefixes. */
export const labelsUnder = annotationsUnder;

/** Only the newest timestamp of `managedFields`, which is when the object was last written. */
export const lastWrite = refined(list(fields({ time: text })), (entries) =>
  entries.toSorted((a, b) => (timeOf(a.time) ?? 0) - (timeOf(b.time) ?? 0)).slice(-1),
);

/** `namespace/name`, or `name` alone for a cluster-scoped object. */
export function keyOf({ metadata }: KubeObject): string {
  return metadata.namespace ? `${metadata.namespace}/${metadata.name}` : metadata.name;
}

export function refTo(kind: string, { metadata: { namespace, name } }: KubeObject): ObjectRef {
  return namespace ? { kind, namespace, name } : { kind, name };
}

/** Milliseconds since the epoch, or nothing for an absent or invalid timestamp. */
export function timeOf(stamp: string | undefined): number | undefined {
  return Date.parse(stamp ?? "") || undefined;
}

/** In whole seconds, as Kubernetes writes times. */
export function timestampOf(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}

/** "Service shop/cart". */
export function idOf({ kind, ...metadata }: ObjectRef): string {
  return `${kind} ${keyOf({ metadata })}`;
}
