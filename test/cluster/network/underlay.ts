import type { Sandbox } from "../sandbox/sandbox.ts";
import { HOSTS, type Host, type NodeName } from "./hosts.ts";

/** Runs `ip` commands on a host, stopping at the first that fails. */
export async function configure(sandbox: Sandbox, host: Host, commands: string[]): Promise<void> {
  await sandbox.check(["ip", "-batch", "-"], { host, input: `${commands.join("\n")}\n` });
}

/** Joins the hosts by a router that swallows whatever is not for one of them. */
export async function buildUnderlay(sandbox: Sandbox, nodes: NodeName[]): Promise<void> {
  await addHost(sandbox, "router");
  await configure(sandbox, "router", ["route add blackhole default"]);
  await Promise.all(nodes.map((node) => attach(sandbox, node)));
}

async function addHost(sandbox: Sandbox, host: Host): Promise<void> {
  // The holder's own network is that of cp.
  if (host !== "cp") {
    await sandbox.check(["sh", "-ec", 'touch "$0"; unshare --net="$0" true', sandbox.networkOf(host)]);
  }
  await sandbox.check(["sh", "-ec", "ip link set lo up; echo 1 >/proc/sys/net/ipv4/ip_forward"], { host });
}

async function attach(sandbox: Sandbox, node: NodeName): Promise<void> {
  const { address, gateway } = HOSTS[node];
  await addHost(sandbox, node);
  const cable = ["type", "veth", "peer", "name", "eth0", "netns", sandbox.networkOf(node)];
  await sandbox.check(["ip", "link", "add", `to-${node}`, ...cable], { host: "router" });
  await configure(sandbox, "router", [`address add ${gateway}/24 dev to-${node}`, `link set to-${node} up`]);
  await configure(sandbox, node, [
    `address add ${address}/24 dev eth0`,
    "link set eth0 up",
    `route add default via ${gateway}`,
  ]);
}
