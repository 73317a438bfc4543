import {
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
} from "../util/decode.ts";
import { missingObjectIn, reasonWord, schedulerPhrasesIn } from "./free-text.ts";
import { meshAnnotations } from "./istio.ts";
import { labelIndexKeys } from "./label-index.ts";
import { clusterScoped, namespaced } from "./metadata.ts";
import { namespaceStatus } from "./namespace-status.ts";
import { defineResource, type ItemOf } from "./resource.ts";
import { withSidecars } from "./sidecars.ts";

// A large cluster has 150,000 pods, so what explains a failure is kept only for the pods that are not Ready.

const reason = refined(text, reasonWord);

const containersWithPorts = refined(
  list(fields({ ports: list(fields({ name: text, containerPort: number, protocol: text })) })),
  (containers) => containers.filter(({ ports }) => ports.length > 0),
);

/** Only the controlling owner. */
const ownerReferences = refined(list(fields({ kind: textOrEmpty, name: textOrEmpty, controller: flag })), (owners) => {
  const controller = owners.find((owner) => owner.controller);
  return controller && [controller];
});

/** Any other reason's message may quote the container's command or output. */
const waiting = refined(fields({ reason, message: textOrEmpty }), ({ reason, message }) => ({
  reason,
  message: (reason === "CreateContainerConfigError" && missingObjectIn(message)) || undefined,
}));

const containerState = fields({
  waiting: optional(waiting),
  running: optional(fields({})),
  terminated: optional(fields({ reason, exitCode: number })),
});

const containerStatuses = optional(
  list(
    fields({ name: textOrEmpty, ready: flag, restartCount: number, state: containerState, lastState: containerState }),
  ),
);

const condition = fields({
  type: text,
  status: text,
  reason,
  message: refined(text, (message) => (message && schedulerPhrasesIn(message)) || undefined),
});

const readFullStatus = fields({
  phase: text,
  podIP: text,
  reason,
  conditions: list(condition),
  initContainerStatuses: containerStatuses,
  containerStatuses,
});
type FullStatus = Decoded<typeof readFullStatus>;
type PodStatus = Pick<FullStatus, "phase" | "podIP"> &
  Partial<Omit<FullStatus, "conditions">> & { readonly conditions: Decoded<typeof condition>[] };

const READY = [condition({ type: "Ready", status: "True" })];

/** Of the conditions, only `Ready` and then a failed `PodScheduled`. */
const readStatus = refined(readFullStatus, (status): PodStatus => {
  const { phase, podIP, conditions } = status;
  const ready = conditions.filter(({ type }) => type === "Ready");
  if (ready[0]?.status === "True") return { phase, podIP, conditions: READY };
  if (phase === "Succeeded") return { phase, podIP, conditions: [] };
  const unscheduled = conditions.filter(({ type, status }) => type === "PodScheduled" && status === "False");
  return { ...status, conditions: [...ready, ...unscheduled] };
});

const readPod = fields({
  metadata: fields({
    ...namespaced,
    labels: textMap,
    annotations: meshAnnotations,
    ownerReferences,
    creationTimestamp: text,
    deletionTimestamp: text,
  }),
  spec: withSidecars(fields({ nodeName: text, hostNetwork: flag, containers: containersWithPorts })),
  status: readStatus,
});

/** Indexed by `node:NAME`, `namespace:NAME` and label. */
export const pods = defineResource({
  apiVersion: "v1",
  kind: "Pod",
  plural: "pods",
  read: readPod,
  index: ({ metadata, spec }) => [`node:${spec.nodeName}`, ...labelIndexKeys(metadata.namespace, metadata.labels)],
});
export type Pod = ItemOf<typeof pods>;

export function hasEnded(pod: Pod): boolean {
  return pod.status.phase === "Succeeded" || pod.status.phase === "Failed";
}

export const namespaces = defineResource({
  apiVersion: "v1",
  kind: "Namespace",
  plural: "namespaces",
  read: fields({
    metadata: fields({ ...clusterScoped, labels: textMap, annotations: meshAnnotations, deletionTimestamp: text }),
    status: namespaceStatus,
  }),
});
