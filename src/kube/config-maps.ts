import { fields, map, text, textOrEmpty } from "../util/decode.ts";
import { namespaced } from "./metadata.ts";
import { defineResource, type Resource } from "./resource.ts";

export interface ConfigMap {
  readonly metadata: { readonly name: string; readonly namespace: string; readonly uid?: string | undefined };
  readonly data: Readonly<Record<string, string>>;
}

/** The ConfigMaps of one name, in any namespace unless `options` names one, keeping only the given keys. */
export function configMapResource(
  name: string,
  keys: readonly string[],
  options: Pick<Resource<ConfigMap>, "namespace" | "keepsHistory" | "toStored"> = {},
): Resource<ConfigMap> {
  const read = fields({
    metadata: fields({ ...namespaced, uid: text }),
    data: map(textOrEmpty, (key) => keys.includes(key)),
  });
  return defineResource({ apiVersion: "v1", kind: "ConfigMap", plural: "configmaps", name, read, ...options });
}

export function withRedacted(config: ConfigMap, key: string, redact: (text: string) => string): ConfigMap {
  const whole = config.data[key];
  return whole === undefined ? config : { ...config, data: { ...config.data, [key]: redact(whole) } };
}

/** The Cluster Autoscaler keeps this ConfigMap, even where it runs on a hosted control plane. Only its presence is read. */
export const autoscalerStatuses = configMapResource("cluster-autoscaler-status", []);
