import type { Objects } from "../kube/feed.ts";
import { refTo } from "../kube/metadata.ts";
import type { Policy } from "../policy/policy.ts";
import type { Write } from "../rules/write.ts";
import { type Judgement, judge } from "./judge.ts";
import { SUBJECTS } from "./subjects.ts";

/** Judges the cluster as a whole, then everything that stands in it. Lazy, so that a server can pause in between. */
export function* audit(cluster: Objects, policy: Policy, at: number): Generator<Judgement> {
  const standing = { operation: "AUDIT", via: "audit", at } as const;
  const whole = { kind: "Reachability", name: "cluster" };
  yield judge({ ...standing, subject: "Cluster", ref: whole, object: undefined }, cluster, policy);
  for (const [feed, subject] of SUBJECTS) {
    for (const object of cluster.list(feed)) {
      yield judge({ ...standing, subject, ref: refTo(feed.kind, object), object } as Write, cluster, policy);
    }
  }
}
