import { type KubeObject, refTo } from "../kube/metadata.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import type { Policy } from "../policy/policy.ts";
import type { Write } from "../rules/write.ts";
import { type Judgement, judge } from "./judge.ts";
import { isJudged, SUBJECTS } from "./subjects.ts";

/** Judges the cluster as a whole, then each object in it. Lazy, so that a server can pause in between. */
export function* audit(cluster: ClusterView, policy: Policy, at: number): Generator<Judgement> {
  const whole = { kind: "Reachability", name: "cluster" };
  yield judge(
    { subject: "Cluster", operation: "AUDIT", ref: whole, object: undefined, via: "audit", at },
    cluster,
    policy,
  );
  for (const resource of [...SUBJECTS.keys()].filter(isJudged)) {
    for (const object of cluster.list(resource)) yield judge(auditOf(resource, object, at), cluster, policy);
  }
}

function auditOf(resource: Resource, object: KubeObject, at: number): Write {
  const ref = refTo(resource.kind, object);
  return {
    subject: SUBJECTS.get(resource),
    operation: "AUDIT",
    ref,
    object,
    old: undefined,
    via: "audit",
    at,
  } as Write;
}
