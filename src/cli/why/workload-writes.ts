import { groupOf } from "../../kube/resource.ts";
import { anything, fields, list, map, text, textMap, textOrEmpty } from "../../util/decode.ts";

// A workload is stored without a call to any webhook on pods. Its controller meets those later, and only Events show it.

/** A manifest, and the name that answers give it. */
export interface Manifest {
  /** "Deployment web", or "a pod of Deployment web". */
  readonly label: string;
  readonly body: object;
}

const readTemplate = fields({ metadata: fields({ labels: textMap, annotations: textMap }), spec: map(anything) });
type Template = ReturnType<typeof readTemplate>;

const readWorkload = fields({
  apiVersion: textOrEmpty,
  kind: textOrEmpty,
  metadata: fields({ name: text, generateName: text, namespace: text }),
  spec: fields({
    selector: anything,
    template: readTemplate,
    jobTemplate: readTemplate,
    volumeClaimTemplates: list(fields({ metadata: fields({ name: textOrEmpty, labels: textMap }), spec: anything })),
  }),
});
type Workload = ReturnType<typeof readWorkload>;

interface Child extends Pick<Template, "metadata"> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly spec: unknown;
}

const podOf = (template: Template): Child => ({ apiVersion: "v1", kind: "Pod", ...template });
const onlyPods = ({ template }: Workload["spec"]): Child[] => [podOf(template)];

/** What each kind's controller creates, by `group/Kind`. */
const CHILDREN: ReadonlyMap<string, (spec: Workload["spec"]) => Child[]> = new Map(
  Object.entries({
    "apps/Deployment": ({ selector, template }: Workload["spec"]) => [
      { apiVersion: "apps/v1", kind: "ReplicaSet", metadata: template.metadata, spec: { selector, template } },
      podOf(template),
    ],
    "apps/StatefulSet": childrenOfStatefulSet,
    "apps/DaemonSet": onlyPods,
    "apps/ReplicaSet": onlyPods,
    "/ReplicationController": onlyPods,
    "batch/Job": onlyPods,
    "batch/CronJob": ({ jobTemplate }: Workload["spec"]) => [
      { apiVersion: "batch/v1", kind: "Job", ...jobTemplate },
      podOf(readTemplate(jobTemplate.spec.template)),
    ],
  }),
);

/** The template mounts the claims, but only the controller adds their volumes. */
function childrenOfStatefulSet({ template, volumeClaimTemplates: claims }: Workload["spec"]): Child[] {
  const names = claims.map(({ metadata }) => metadata.name);
  const own = list(map(anything))(template.spec.volumes).filter(({ name }) => !names.includes(String(name)));
  const volumes = [...own, ...names.map((name) => ({ name, persistentVolumeClaim: { claimName: name } }))];
  return [
    ...claims.map(({ metadata: { labels }, spec }) => ({
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { labels, annotations: {} },
      spec,
    })),
    podOf({ ...template, spec: { ...template.spec, volumes } }),
  ];
}

/** What controllers would create for this object. Nothing, unless it is a workload. */
export function createdFor(object: object): Manifest[] {
  const { apiVersion, kind } = fields({ apiVersion: textOrEmpty, kind: textOrEmpty })(object);
  const childrenOf = CHILDREN.get(`${groupOf(apiVersion)}/${kind}`);
  if (!childrenOf) return [];
  const { metadata, spec } = readWorkload(object);
  const name = metadata.name ?? metadata.generateName ?? "";
  return childrenOf(spec).map((child) => manifestOf(child, `${kind} ${name}`, { name, namespace: metadata.namespace }));
}

/** A new pod like one that exists, as its controller would create it. */
export function replacementOf(pod: unknown): Manifest {
  const { name, namespace } = fields({ metadata: fields({ name: textOrEmpty, namespace: text }) })(pod).metadata;
  const { metadata, spec } = readTemplate(pod);
  // A pod can be given these only once it exists.
  const template = { metadata, spec: { ...spec, ephemeralContainers: undefined } };
  return { ...manifestOf(podOf(template), "", { name, namespace }), label: `a new pod like ${name}` };
}

/** A name that is generated cannot be taken, so the write is a creation whatever exists. */
function manifestOf(
  child: Child,
  owner: string,
  { name, namespace }: { name: string; namespace?: string | undefined },
): Manifest {
  const metadata = { ...child.metadata, namespace, generateName: `${name.replace(/-$/, "")}-` };
  return { label: `a ${child.kind === "Pod" ? "pod" : child.kind} of ${owner}`, body: { ...child, metadata } };
}
