import type { ClusterView } from "../kube/resource.ts";
import type { RangeSet } from "../util/net/range-set.ts";

/** The policy's settings that describe the cluster and how it is probed. Modes and exemptions are not among them. */
export interface Settings {
  readonly routedServiceCIDRs?: RangeSet;
  readonly resolveKuryr: boolean;
  readonly allocation: "auto" | "routed" | "apiserver";
  /** Milliseconds. */
  readonly startupGrace: number;
  /** `namespace/name:port`. */
  readonly probeBackends: readonly string[];
  /** Whether only a probe verifies a backend. If not, it is enough that every node that its pods may run on answers. */
  readonly requireProbe?: boolean;
}

/** A cluster's objects and the evidence about it, at one moment. */
export interface World {
  readonly cluster: ClusterView;
  readonly settings: Settings;
  /** Read it only when it matters, and never spread a World: a gate entry that reads the time is judged every second. */
  readonly now: number;
  /** If `cluster` holds changes that are yet to be made, the cluster as it is without them. */
  readonly before?: ClusterView | undefined;
  /** When those changes will be made, which is later than `now` if the cluster is a saved one. */
  readonly today?: number | undefined;
}
