import type { Feed, Objects } from "../kube/feed.ts";
import type { Node } from "../kube/nodes.ts";
import type { RangeSet } from "../net/range-set.ts";

/** Ranges, and where they are set: "ovn-kubernetes/ovn-config, svc_cidr". */
export interface Sourced {
  readonly ranges: RangeSet;
  readonly source: string;
}

export interface BoundRouting extends Sourced {
  /** `full`: the apiserver cannot reach an address outside the ranges. `half`: it usually still can. */
  readonly binding: "full" | "half";
  /** What happens to an address outside, as a sentence. */
  readonly effect: string;
  /** How to make the network route `wanted`, as an instruction with no full stop. */
  widen(wanted: RangeSet): string;
}

/** Which ClusterIPs a network carries. */
export type ServiceRouting =
  BoundRouting | { readonly binding: "none" } | { readonly binding: "unknown"; readonly reason: string };

export interface Encapsulation {
  /** "IPIP", "VXLAN", "Geneve". */
  readonly name: string;
  /** What a firewall must let through: "IP protocol 4", "UDP 4789". */
  readonly carrier: string;
  readonly source: string;
  /** Another way out when the carrier is filtered: "move the IPPool to VXLAN (UDP 4789)". */
  readonly alternative?: string;
}

/** What a CNI's own objects say of the cluster's network. */
export interface Network {
  readonly name: string;
  readonly services: ServiceRouting;
  readonly pods?: Sourced;
  readonly reserved: readonly Sourced[];
  readonly encapsulation?: Encapsulation;
  /** The DaemonSets without whose pods a node has no network. */
  readonly agents: readonly { readonly namespace: string; readonly name: string }[];
  /** The address at which the CNI ends a node's tunnels, with its prefix where it gives one. */
  tunnelAddress?(node: Node): string | undefined;
}

export interface Cni {
  /** What `discover` reads beyond the feeds that are always there. */
  readonly feeds: readonly Feed[];
  /** Nothing when this CNI is not installed. */
  discover(objects: Objects): Network | undefined;
}
