import { freePort } from "../network/free-port.ts";
import { HOSTS } from "../network/hosts.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";

/** Starts etcd on cp, and gives its URL. */
export async function startEtcd(sandbox: Sandbox): Promise<string> {
  const [address, port, peerPort] = sandbox.sealed
    ? [HOSTS.cp.address, 2379, 2380]
    : ["127.0.0.1", await freePort(), await freePort()];
  const url = `http://${address}:${port}`;
  await sandbox.startDaemon({
    name: "etcd",
    command: [
      "etcd",
      `--data-dir=${sandbox.statePath("etcd")}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=http://127.0.0.1:${peerPort}`,
      // The data is thrown away, and a lone member needs no long election.
      "--unsafe-no-fsync",
      "--election-timeout=500",
    ],
    ready: async () => (await sandbox.connect(address, port)).destroy(),
  });
  return url;
}
