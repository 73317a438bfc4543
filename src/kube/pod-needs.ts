import { fields, flag, list, optional, refined, text } from "../util/decode.ts";

const reference = optional(fields({ name: text, secretName: text, optional: flag }));
const container = fields({
  env: list(fields({ valueFrom: fields({ secretKeyRef: reference, configMapKeyRef: reference }) })),
  envFrom: list(fields({ secretRef: reference, configMapRef: reference })),
});
const source = { secret: reference, configMap: reference };
const readReferences = fields({
  volumes: list(fields({ ...source, projected: fields({ sources: list(fields(source)) }) })),
  initContainers: list(container),
  containers: list(container),
});

/** The objects without which a pod with this spec cannot start: `Secret/NAME` and `ConfigMap/NAME`. */
export const needsOf = refined(readReferences, ({ volumes, initContainers, containers }): readonly string[] => {
  const all = [...initContainers, ...containers];
  const sources = [
    ...volumes,
    ...volumes.flatMap(({ projected }) => projected.sources),
    ...all
      .flatMap(({ env }) => env)
      .map(({ valueFrom }) => ({ secret: valueFrom.secretKeyRef, configMap: valueFrom.configMapKeyRef })),
    ...all
      .flatMap(({ envFrom }) => envFrom)
      .map(({ secretRef, configMapRef }) => ({ secret: secretRef, configMap: configMapRef })),
  ];
  const named = (kind: string, each: ReturnType<typeof reference>): string[] =>
    each && !each.optional ? [`${kind}/${each.secretName ?? each.name}`] : [];
  return [
    ...new Set(sources.flatMap((each) => [...named("Secret", each.secret), ...named("ConfigMap", each.configMap)])),
  ];
});
