import { asOfSnapshot } from "../engine/apply.ts";
import type { FoundCluster } from "../engine/cluster-report.ts";
import { RESOURCES } from "../engine/resources.ts";
import { apiserverPods } from "../kube/apiserver-pods.ts";
import type { Cache } from "../kube/cache/cache.ts";
import type { Policy } from "../policy/policy.ts";
import { forgetCanaries } from "../probe/canary/temporary.ts";
import { loadState } from "./load-state.ts";

/** The cluster that `--state` names, as of the time when it was saved. */
export async function loadCluster(
  path: string,
  given: Policy,
  resources = RESOURCES,
): Promise<FoundCluster & { readonly cluster: Cache }> {
  const state = await loadState(path, { mayBeEmpty: false, resources });
  const { cluster, unknown = [] } = state;
  const { at, policy } = asOfSnapshot(state, given, Date.now());
  forgetCanaries(cluster);
  // Of the apiserver's image, only the version is kept.
  const version = cluster.list(apiserverPods)[0]?.spec.containers[0]?.image;
  return { cluster, policy, info: { version, time: at }, unknown };
}
