import type { Sandbox } from "../sandbox/sandbox.ts";
import { HOSTS, type NodeName, TUNNEL_MTU, TUNNEL_PORT } from "./hosts.ts";
import { configure } from "./underlay.ts";

/** Carries pod traffic between the nodes in VXLAN, with static neighbours, as Flannel and Calico do. */
export async function buildOverlay(sandbox: Sandbox, nodes: NodeName[]): Promise<void> {
  await Promise.all(
    nodes.map(async (node) => {
      const { address, pods } = HOSTS[node];
      const peers = nodes.filter((peer) => peer !== node);
      const vxlan = `vxlan id 1 local ${address} dstport ${TUNNEL_PORT} nolearning`;
      await configure(sandbox, node, [
        `link add vxlan0 address ${tunnelMac(node)} mtu ${TUNNEL_MTU} type ${vxlan}`,
        `address add ${pods}.0/32 dev vxlan0`,
        "link set vxlan0 up",
        ...peers.flatMap(routeTo),
      ]);
      const entries = peers.map((peer) => `fdb add ${tunnelMac(peer)} dev vxlan0 dst ${HOSTS[peer].address}\n`);
      await sandbox.check(["bridge", "-batch", "-"], { host: node, input: entries.join("") });
    }),
  );
}

function routeTo(peer: NodeName): string[] {
  const farEnd = `${HOSTS[peer].pods}.0`;
  return [
    `neighbour add ${farEnd} lladdr ${tunnelMac(peer)} dev vxlan0`,
    `route add ${farEnd}/24 via ${farEnd} dev vxlan0 onlink`,
  ];
}

/** A locally administered address that spells the host's IP address. */
function tunnelMac(node: NodeName): string {
  const bytes = HOSTS[node].address.split(".").map((byte) => Number(byte).toString(16).padStart(2, "0"));
  return ["02", "00", ...bytes].join(":");
}
