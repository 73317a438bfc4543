import { randomBytes } from "node:crypto";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { HOSTS, type Host, type NodeName, TUNNEL_PORT } from "./hosts.ts";

export type Hook = "prerouting" | "input" | "forward" | "output" | "postrouting";

/** Repairs a fault. A second call does nothing. */
export type Undo = () => Promise<void>;

export interface Fault {
  host: Host;
  hook: Hook;
  /** An nftables match, such as `ip daddr 10.244.2.7 tcp dport 8443`. */
  match: string;
  /** `reject` answers each packet with an ICMP error. */
  verdict?: "drop" | "reject";
}

/**
 * Drops packets in silence, those of open connections too. The filter runs after kube-proxy's translation, so a pod's
 * address also catches calls by ClusterIP; `ct original ip daddr` matches the ClusterIP itself.
 */
export async function drop(sandbox: Sandbox, { host, hook, match, verdict = "drop" }: Fault): Promise<Undo> {
  // Unsealed, the rule would land in the firewall of the user's machine.
  if (!sandbox.sealed) throw new Error("packet faults need a sealed cluster");
  const table = `inet fault_${randomBytes(4).toString("hex")}`;
  const rules = [
    `add table ${table}`,
    `add chain ${table} lose { type filter hook ${hook} priority filter; }`,
    `add rule ${table} lose ${match} ${verdict}`,
  ];
  await sandbox.check(["nft", "-f", "-"], { host, input: `${rules.join("\n")}\n` });
  let undone: Promise<unknown> | undefined;
  return async () => {
    undone ??= sandbox.check(["nft", `delete table ${table}`], { host });
    await undone;
  };
}

/** The router loses the tunnel's packets to a node: it stays Ready, and its pods become unreachable. */
export function tunnelTo(node: NodeName): Fault {
  return { host: "router", hook: "forward", match: `ip daddr ${HOSTS[node].address} udp dport ${TUNNEL_PORT}` };
}
