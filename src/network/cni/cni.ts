import type { Resource } from "../../kube/resource.ts";
import type { RangeSet } from "../../util/net/range-set.ts";
import type { Found, NodeView, Reads } from "../reads.ts";

/** Ranges, and where they are set: "ovn-kubernetes/ovn-config, svc_cidr". */
export interface Sourced {
  readonly ranges: RangeSet;
  readonly source: string;
}

/** A CNI that carries only the ClusterIPs in `ranges`. */
export interface BoundRouting extends Sourced {
  /** `full`: the apiserver cannot reach an address outside the ranges. `half`: it usually still can. */
  readonly binding: "full" | "half";
  /** What happens to an address outside, as a sentence that calls the address "it" exactly once. */
  readonly effect: string;
  /** While the setting changes, `ranges` holds the old and the new. This is the part that works before and after. */
  readonly stableRanges?: RangeSet;
  /** Set when some hosts still route less than the setting says: what they route, and how to update them. */
  readonly outdatedHosts?: Sourced & { readonly fix: string };
  /** Set when agents are older than the last edit of the setting, and what they read is not known. */
  readonly staleAgents?: { readonly evidence: string; readonly fix: string };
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
  /** Another fix for when the carrier is blocked: "move the IPPool to VXLAN (UDP 4789)". */
  readonly alternative?: string;
}

export interface PodRanges extends Sourced {
  /**
   * Set if the CNI does not start unless these ranges contain kubeadm's `podSubnet` (`contains`), or lie within it
   * (`within`). Most CNIs require neither.
   */
  readonly requirement?: "contains" | "within";
  /** Pools that give out no pod address now, such as disabled ones. Running pods may still have addresses in them. */
  readonly otherPools?: RangeSet;
  /** Pods may also get addresses from objects that are not read. */
  readonly partial?: boolean;
  /** How to give pods `wanted` instead, as an instruction with no full stop. */
  change(wanted: RangeSet): string;
}

/** Addresses that the network uses for something other than pods and Services. */
export interface Reserved extends Sourced {
  /** "OVN-Kubernetes' join subnet". */
  readonly label: string;
  /** This is the CNI's default: the object that could override it was not found. */
  readonly assumed?: boolean;
  /** These are single addresses already in use, such as a gateway. */
  readonly taken?: boolean;
  /** The CNI leaves it out when it checks its ranges for overlaps. */
  readonly unchecked?: boolean;
  /** How to give it another value, as an instruction with no full stop. */
  move?(wanted: RangeSet): string;
}

/** How policies are enforced. It is the part of a `Network` that an add-on can supply. */
export interface Enforcement {
  /** Whether anything on this network enforces policies. Absent where that is not known. */
  readonly enforcesNetworkPolicy?: boolean;
  /** Whose own kinds of policy are in force beside NetworkPolicy. */
  readonly policyEngine?: "Calico" | "Cilium";
  readonly cilium?: CiliumEnforcement;
}

/** The settings that change what a policy means under Cilium. */
export interface CiliumEnforcement {
  /** Whether a CIDR in a policy matches nodes. Absent where that is not known, as is the next. */
  readonly cidrsSelectNodes?: boolean;
  readonly enforcesOwnKinds?: boolean;
  readonly ignoresKubernetesPolicies?: boolean;
  /** A call to another node may leave from `cilium_host`, whose identity is `remote-node` alone. */
  readonly mayTunnel: boolean;
  /** `enable-policy: always`, which closes the pods that no policy selects too. */
  readonly closesEveryPod?: boolean;
}

/** The cluster's network, as a CNI's own objects describe it. */
export interface Network<R = Required<Reads>> extends Enforcement {
  readonly name: string;
  /** It only adds NetworkPolicy, BGP or further interfaces to the network of another CNI. */
  readonly addOn?: boolean;
  readonly services: ServiceRouting;
  /** Absent where pods simply take their node's `podCIDR`, or where the ranges are not known. */
  readonly pods?: PodRanges;
  /** Why the pod ranges are not known, where a setting for them could not be read. */
  readonly podsUnknown?: string;
  /** What does not install the network while kubeadm-config has no `podSubnet`: "Calico's operator". */
  readonly needsPodSubnet?: string;
  /** Pods get addresses from the CNI's own blocks, so a node's `podCIDR` is unused. */
  readonly ownIpam?: boolean;
  /** It is set up to do kube-proxy's work, so nothing compares its pods' addresses with kubeadm's `podSubnet`. */
  readonly replacesKubeProxy?: boolean;
  readonly reserved: readonly Reserved[];
  /** It does not start when any two of its Service, pod and reserved ranges overlap. */
  readonly refusesOverlap?: boolean;
  readonly encapsulation?: Encapsulation;
  /** The namespace that a NetworkPolicy selects to admit hosts. */
  readonly hostNetworkNamespace?: string;
  /**
   * True if only the nodes have routes to pods, so that a control plane outside them has none. False if pods have
   * addresses of the underlying network. Absent where that is not known.
   */
  readonly overlay?: boolean;
  /** Set if this stands for several CNIs that are installed together. */
  readonly installed?: readonly Network[];
  /** The DaemonSets without whose pods a node has no network. */
  readonly agents: readonly { readonly namespace: string; readonly name: string }[];
  /** The node's tunnel endpoint, with its prefix length if the CNI records one. */
  tunnelAddress?(node: NodeView<R>): string | undefined;
  /** How to make it end its tunnels at each node's InternalIP, as an instruction with no full stop. */
  readonly useInternalIP?: string;
  /** The node's own address on the pod network. Packets to it travel between nodes as packets to the node's pods do. */
  podNetworkAddress?(node: NodeView<R>): string | undefined;
  /** The addresses or ranges that the node's calls to pods may come from, where `podNetworkAddress` is not the only one. */
  deviceAddresses?(node: NodeView<R>): readonly string[];
  /** The addresses or ranges from which the node's calls to a ClusterIP reach a pod, if the CNI gives them others. */
  gatewayAddresses?(node: NodeView<R>): readonly string[];
}

export interface Cni<R extends Reads = Reads> {
  /** Its place in messages that name several CNIs, lowest first. It has no effect on which one is chosen. */
  readonly rank: number;
  readonly reads: R;
  /** Those of its resources in which a person sets ranges. The range rules judge writes to them. */
  readonly settings?: readonly Resource[];
  /** Nothing when this CNI is not installed. */
  discover(found: Found<R>): Network<R> | undefined;
}

/** Checks `discover` against what `reads` declares. */
export function defineCni<const R extends Reads>(cni: Cni<R>): Cni<R> {
  return cni;
}
