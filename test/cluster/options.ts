import { VERSIONS } from "./programs/versions.ts";

export interface ClusterOptions {
  /** The Kubernetes version. Nodes need 1.31 or later, for kube-proxy's nftables mode. */
  version?: string;
  /** The allocator's range; two, joined by a comma, for dual stack. */
  serviceCIDR?: string;
  /** Hosts reach only this part of the IPv4 Service range, as under OVN-Kubernetes. No effect on loopback. */
  routedCIDR?: string;
  /** Run a kubelet, containerd and kube-proxy on every host. Needs root. */
  nodes?: boolean;
  /** Run kube-controller-manager and kube-scheduler; by default, only with nodes. */
  controllers?: boolean;
  /** The second runs on the host cp2. */
  apiservers?: 1 | 2;
  apiserverFlags?: string[];
  apiserverEnv?: Record<string, string>;
}

export type Settings = Required<Omit<ClusterOptions, "routedCIDR">> & Pick<ClusterOptions, "routedCIDR">;

export function withDefaults({
  version = VERSIONS.current,
  serviceCIDR = "10.96.0.0/12",
  routedCIDR,
  nodes = false,
  controllers = nodes,
  apiservers = 1,
  apiserverFlags = [],
  apiserverEnv = {},
}: ClusterOptions): Settings {
  return { version, serviceCIDR, routedCIDR, nodes, controllers, apiservers, apiserverFlags, apiserverEnv };
}
