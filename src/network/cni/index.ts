import type { ClusterView, Resource } from "../../kube/resource.ts";
import { findDaemonSets, findDeclared } from "../find.ts";
import { resourcesOf } from "../shared-resources.ts";
import * as registered from "./all.ts";
import type { Cni, Network } from "./cni.ts";

export interface RegisteredCni {
  /** What must be watched for `discover` to work. */
  readonly resources: readonly Resource[];
  hasDaemonSet(cluster: ClusterView): boolean;
  discover(cluster: ClusterView): Network | undefined;
}

/** Every CNI, by rank. */
export const CNIS: readonly RegisteredCni[] = Object.values<Cni>(registered)
  .sort((a, b) => a.rank - b.rank)
  .map(({ reads, discover }) => ({
    resources: resourcesOf(reads),
    hasDaemonSet: (cluster) => findDaemonSets(cluster, reads).length > 0,
    discover: (cluster) => discover(findDeclared(cluster, reads)),
  }));
