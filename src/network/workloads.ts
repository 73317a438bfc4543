import { flagValues, keepFlags } from "../kube/flags.ts";
import { namespaced } from "../kube/metadata.ts";
import { anything, type Decoder, fields, isMapping, list, number, refined } from "../util/decode.ts";
import type { Reads, Workload } from "./reads.ts";

/** Every DaemonSet of a cluster or a file is decoded, so a wrong type in an entry that is dropped must not be an error. */
const uncheckedList = list(anything);

interface Variable {
  readonly name: string;
  readonly value?: string;
  readonly valueFrom?: object;
}

function variablesNamed(names: readonly string[]): Decoder<Variable[]> {
  return refined(uncheckedList, (entries) =>
    entries
      .filter(isMapping)
      .filter(({ name }) => names.includes(String(name)))
      .map(({ name, value, valueFrom }) => ({
        name: String(name),
        ...(valueFrom ? { valueFrom: {} } : { value: String(value ?? "") }),
      })),
  );
}

/** An image's tag with its colon, ":v1.0.2", which decodes to itself. The password in `user:password@host` is no tag. */
const imageTag: Decoder<string | undefined> = (image) =>
  /^[^@]*?(:[\w.-]+)(?:@sha\d+:[\da-f]+)?$/.exec(String(image))?.[1];

/** Only whether it is zero matters. The exact count would rerun discovery each time a node joins. */
const zeroOrOne = refined(number, (count) => count && 1);

/**
 * Decodes a DaemonSet or Deployment, keeping only the given flags and variables. Any other may hold a secret.
 * Image tags are kept for the workloads with one of the given names.
 */
export function workloadDecoder(names: readonly string[], flags: readonly string[], variables: readonly string[]) {
  const commandLine = refined(uncheckedList, (words) => keepFlags(words.map(String), flags));
  const decoderWith = (image: typeof imageTag) => {
    const container = fields({ image, command: commandLine, args: commandLine, env: variablesNamed(variables) });
    const containers = refined(list(container), (all) =>
      all.filter((each) => each.image || each.command.length + each.args.length + each.env.length > 0),
    );
    return fields({
      metadata: fields(namespaced),
      spec: fields({ template: fields({ spec: fields({ containers }) }) }),
      status: fields({ desiredNumberScheduled: zeroOrOne, currentNumberScheduled: zeroOrOne }),
    });
  };
  const [withTags, withoutTags] = [decoderWith(imageTag), decoderWith(() => undefined)];
  return (value: unknown) => {
    const workload = withoutTags(value);
    return names.includes(workload.metadata.name) ? withTags(value) : workload;
  };
}
export type DecodedWorkload = ReturnType<ReturnType<typeof workloadDecoder>>;

export function toWorkload({ metadata, spec }: DecodedWorkload): Workload<Required<Reads>> {
  const { containers } = spec.template.spec;
  return {
    metadata,
    imageTags: containers.flatMap(({ image }) => image?.slice(1) ?? []),
    flag: (name) => flagValues(containers, name).at(-1),
    flagValues: (name) => flagValues(containers, name),
    variable: (name) =>
      containers.flatMap(({ env }) => env).findLast((each) => each.name === name && each.value !== ""),
  };
}
