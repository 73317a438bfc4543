import type { Sandbox } from "../sandbox/sandbox.ts";
import type { NodeName } from "./hosts.ts";
import { configure } from "./underlay.ts";

// The host's and the next hop's addresses in OVN-Kubernetes' masquerade subnet.
const SOURCE = "169.254.0.2";
const NEXT_HOP = "169.254.0.4";

/**
 * Imitates an OVN-Kubernetes host: it has that CNI's route for `routedCIDR`, and what it sends to the rest of the
 * IPv4 Service range is lost. Its pods' packets are forwarded, not sent, so they still reach every Service.
 */
export async function routeOnlyPart(
  sandbox: Sandbox,
  host: NodeName,
  ranges: { serviceCIDR: string; routedCIDR: string },
): Promise<void> {
  const allocated = ranges.serviceCIDR.split(",").find((range) => range.includes("."));
  if (!allocated || !/^[\d./]+$/.test(ranges.routedCIDR)) {
    throw new Error("routedCIDR must be one IPv4 range, and serviceCIDR must have one");
  }
  await configure(sandbox, host, [
    "link add breth0 type bridge",
    `address add ${SOURCE}/17 dev breth0`,
    "link set breth0 up",
    `route add ${ranges.routedCIDR} via ${NEXT_HOP} dev breth0 src ${SOURCE} mtu 1400`,
  ]);
  // The drop comes before kube-proxy's translation, which would otherwise make every ClusterIP work.
  const rules = [
    "add table ip ovn",
    "add chain ip ovn unrouted { type filter hook output priority raw; }",
    `add rule ip ovn unrouted ip daddr ${allocated} ip daddr != ${ranges.routedCIDR} drop`,
    "add chain ip ovn source { type nat hook postrouting priority srcnat - 10; }",
    `add rule ip ovn source ip saddr ${SOURCE} masquerade`,
  ];
  await sandbox.check(["nft", "-f", "-"], { host, input: `${rules.join("\n")}\n` });
}
