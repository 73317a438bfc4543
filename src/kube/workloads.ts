import { isDeepStrictEqual } from "node:util";
import {
  anything,
  type Decoded,
  fields,
  flag,
  list,
  number,
  optional,
  refined,
  text,
  textMap,
  textOrEmpty,
  texts,
  withDefault,
} from "../util/decode.ts";
import { digest } from "../util/digest.ts";
import { canonicalTemplate } from "./canonical-template.ts";
import { validImage } from "./free-text.ts";
import { labelIndexKeys } from "./label-index.ts";
import { namespaced } from "./metadata.ts";
import { needsOf } from "./pod-needs.ts";
import { type ClusterView, defineResource, type Resource } from "./resource.ts";
import { withSidecars } from "./sidecars.ts";

/** Manifests often leave the number of a `Gt` or `Lt` unquoted. That is the apiserver's to refuse. */
const requirement = fields({ key: textOrEmpty, operator: textOrEmpty, values: list(String) });
export type NodeRequirement = Decoded<typeof requirement>;

const nodeAffinity = fields({
  requiredDuringSchedulingIgnoredDuringExecution: optional(
    fields({
      nodeSelectorTerms: list(fields({ matchExpressions: list(requirement), matchFields: list(requirement) })),
    }),
  ),
});

/**
 * What decides where a pod runs and what it serves. Arguments and variables are left out, as they may hold secrets.
 * The defaults are the apiserver's, so that a file compares equal to the object that it made.
 */
const podSpec = fields({
  hostNetwork: withDefault(flag, false),
  nodeName: text,
  nodeSelector: textMap,
  affinity: optional(fields({ nodeAffinity })),
  tolerations: list(fields({ key: text, operator: text, value: text, effect: text })),
  schedulerName: withDefault(text, "default-scheduler"),
  runtimeClassName: text,
  containers: list(
    fields({
      image: refined(text, validImage),
      ports: list(fields({ name: text, containerPort: number, protocol: withDefault(text, "TCP") })),
    }),
  ),
});
export type PodTemplateSpec = Decoded<typeof podSpec>;

const readWorkload = fields({
  metadata: fields({ ...namespaced, creationTimestamp: text }),
  spec: fields({
    replicas: number,
    template: fields({ metadata: fields({ labels: textMap }), spec: withSidecars(podSpec) }),
  }),
});

/** An item of a list has no `kind`, so the resource supplies it. */
export type Workload = Decoded<typeof readWorkload> & {
  readonly kind: string;
  /** Of the whole pod template. It is empty in a snapshot, where it would let a weak password be guessed. */
  readonly templateDigest: string;
  /** See `needsOf`. */
  readonly needs: readonly string[];
};

const readWhole = fields({ templateDigest: text, spec: fields({ template: anything }) });

const readNeeds = refined(
  fields({ needs: texts, spec: fields({ template: fields({ spec: needsOf }) }) }),
  // A snapshot holds them in place of the volumes and variables.
  ({ needs, spec }) => (needs.length > 0 ? needs : spec.template.spec),
);

function digestOf(workload: unknown): string {
  const { templateDigest, spec } = readWhole(workload);
  return templateDigest ?? digest(JSON.stringify(canonicalTemplate(spec.template) ?? {}));
}

export function templatesDiffer(a: Workload, b: Workload): boolean {
  if (a.templateDigest && b.templateDigest) return a.templateDigest !== b.templateDigest;
  return !isDeepStrictEqual(a.spec.template, b.spec.template);
}

function workloadResource(kind: string): Resource<Workload> {
  return defineResource<Workload>({
    apiVersion: "apps/v1",
    kind,
    plural: `${kind.toLowerCase()}s`,
    read: (value) => ({ kind, ...readWorkload(value), templateDigest: digestOf(value), needs: readNeeds(value) }),
    toStored: (workload) => ({ ...workload, templateDigest: "" }),
    index: ({ metadata, spec }) => labelIndexKeys(metadata.namespace, spec.template.metadata.labels),
  });
}

export const daemonSetTemplates = workloadResource("DaemonSet");

/** Their templates show which pods will exist, and where. Indexed by `namespace:NAME` and by the template's labels. */
export const workloads: readonly Resource<Workload>[] = [
  workloadResource("Deployment"),
  workloadResource("StatefulSet"),
  daemonSetTemplates,
];

export function resourceOf({ kind }: Workload): Resource<Workload> {
  return workloads.find((resource) => resource.kind === kind) as Resource<Workload>;
}

/** The Deployment, StatefulSet or DaemonSet of this name. */
export function workloadNamed(cluster: ClusterView, namespace: string, name: string): Workload | undefined {
  return workloads.map((resource) => cluster.get(resource, `${namespace}/${name}`)).find(Boolean);
}
