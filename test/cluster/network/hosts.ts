/** Each host has a subnet of its own behind the router. `pods` is the first three bytes of its pod range. */
export const HOSTS = {
  cp: { address: "192.168.1.101", gateway: "192.168.1.1", pods: "10.244.0" },
  w1: { address: "192.168.25.20", gateway: "192.168.25.1", pods: "10.244.1" },
  w2: { address: "192.168.29.20", gateway: "192.168.29.1", pods: "10.244.2" },
  cp2: { address: "192.168.2.102", gateway: "192.168.2.1", pods: "10.244.3" },
} as const;

export const POD_CIDR = "10.244.0.0/16";
export const TUNNEL_PORT = 4789;
/** Ethernet's 1500 bytes, less the 50 of VXLAN. */
export const TUNNEL_MTU = 1450;

export type NodeName = keyof typeof HOSTS;
export type ApiserverHost = "cp" | "cp2";
export type Host = NodeName | "router";
