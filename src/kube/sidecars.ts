import { anything, type Decoder, fields, list, text } from "../util/decode.ts";

const readInitContainers = fields({ initContainers: list(fields({ restartPolicy: text, ports: list(anything) })) });

/** Decodes a pod's spec with its native sidecars' ports among those of its containers, as a Service's targetPort sees them. */
export function withSidecars<T extends { readonly containers: readonly unknown[] }>(readSpec: Decoder<T>): Decoder<T> {
  return (value) => {
    const spec = readSpec(value);
    const sidecars = readInitContainers(value).initContainers.filter(
      ({ restartPolicy, ports }) => restartPolicy === "Always" && ports.length > 0,
    );
    return sidecars.length === 0 ? spec : readSpec({ ...spec, containers: [...spec.containers, ...sidecars] });
  };
}
