import { namespaces, pods } from "../kube/pods.ts";
import { workloads } from "../kube/workloads.ts";
import type { Stop, Write } from "../rules/write.ts";
import { DecodeError, fields, flag, number, text, textOrEmpty, texts } from "../util/decode.ts";
import type { AdmissionRequest } from "./review.ts";

const readStop = fields({
  userInfo: fields({ username: textOrEmpty }),
  options: fields({ propagationPolicy: text, orphanDependents: flag }),
  object: fields({ spec: fields({ replicas: number }), deleteOptions: fields({ dryRun: texts }) }),
  oldObject: fields({ metadata: fields({ name: text, deletionTimestamp: text, finalizers: texts }) }),
});
type StopRequest = ReturnType<typeof readStop>;

/** Not every `system:` user: k3s and OpenShift call their administrator `system:admin`. */
const CONTROLLER = /^system:(serviceaccount:|node:|kube-controller-manager$)/;

/** The request as one that stops pods, if it is one. Nearly all reviews leave at the first line. */
export function stopOf(request: AdmissionRequest, at: number): Write<"Stop"> | undefined {
  const target = targetOf(request);
  const fields = target && wellFormed(request);
  if (!target || !fields) return undefined;
  const { object, oldObject, userInfo } = fields;
  // A Scale leaves out a count of zero. A workload leaves out a count of one.
  const replicas = object.spec.replicas ?? (request.subResource ? 0 : 1);
  if (target.verb === "scale" ? replicas > 0 : target.verb === "delete" && keepsPods(fields, target)) return undefined;
  // The deletion of a collection has no name in its request.
  const name = request.name || (oldObject.metadata.name ?? "");
  const { kind } = target.resource;
  return {
    subject: "Stop",
    operation: target.verb === "scale" ? "UPDATE" : "DELETE",
    ref: target.resource === namespaces ? { kind, name } : { kind, namespace: request.namespace, name },
    object: { ...target, byController: CONTROLLER.test(userInfo.username) },
    // In a dry run of `kubectl drain`, only the Eviction says so.
    via: request.dryRun || object.deleteOptions.dryRun.length > 0 ? "dry-run" : "apply",
    at,
  };
}

function targetOf({ kind: { group, kind }, resource, subResource, operation }: AdmissionRequest): Stop | undefined {
  if (subResource === "eviction") return { verb: "evict", resource: pods };
  if (operation === "CREATE") return undefined;
  if (kind === "Namespace" && !group)
    return operation === "DELETE" ? { verb: "delete", resource: namespaces } : undefined;
  const workload = workloads.find((each) =>
    subResource
      ? subResource === "scale" && each.plural === resource?.resource
      : group === "apps" && each.kind === kind,
  );
  return workload && { verb: operation === "DELETE" ? "delete" : "scale", resource: workload };
}

/** The apiserver explains a malformed object better than the guard. */
function wellFormed(request: AdmissionRequest): StopRequest | undefined {
  try {
    return readStop(request);
  } catch (error) {
    if (error instanceof DecodeError) return undefined;
    throw error;
  }
}

/** Whether a deletion stops nothing: it was asked for before, or it orphans the pods, as `--cascade=orphan` does. */
function keepsPods({ options, oldObject: { metadata } }: StopRequest, { resource }: Stop): boolean {
  if (metadata.deletionTimestamp) return true;
  if (resource === namespaces) return false;
  const { propagationPolicy, orphanDependents } = options;
  return propagationPolicy
    ? propagationPolicy === "Orphan"
    : (orphanDependents ?? metadata.finalizers.includes("orphan"));
}
