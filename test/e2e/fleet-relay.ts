// Each test cluster has a network of its own. A relay brings its apiserver to this machine's loopback, beside others.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { parse } from "yaml";
import type { Cluster } from "../cluster/index.ts";

export interface Relay {
  readonly server: string;
  close(): void;
}

/** All that the apiserver sends arrives `delayMs` late. */
export async function relayTo(cluster: Cluster, delayMs = 0): Promise<Relay> {
  const { hostname, port } = new URL(cluster.server);
  const forward = async (client: Socket) => {
    const apiserver = await cluster.connect(Number(port), hostname);
    client.on("close", () => apiserver.destroy()).pipe(apiserver);
    apiserver.on("error", () => {}).on("close", () => setTimeout(() => client.end(), delayMs));
    apiserver.on("data", (chunk) => setTimeout(() => client.write(chunk), delayMs)).resume();
  };
  const relay = createServer({ noDelay: true }, (client) => {
    forward(client.on("error", () => {})).catch(() => client.destroy());
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  return { server: `https://127.0.0.1:${(relay.address() as AddressInfo).port}`, close: () => relay.close() };
}

export interface Context {
  readonly cluster: Cluster;
  readonly server: string;
  /** By default, the administrator. */
  readonly user?: object;
}

export function writeContexts(path: string, contexts: Record<string, Context>): string {
  const entries = Object.entries(contexts).map(([name, { cluster, server, user }]) => {
    const own = parse(readFileSync(cluster.kubeconfig, "utf8"));
    return { name, cluster: { ...own.clusters[0].cluster, server }, user: user ?? own.users[0].user };
  });
  const config = {
    clusters: entries.map(({ name, cluster }) => ({ name, cluster })),
    users: entries.map(({ name, user }) => ({ name, user })),
    contexts: entries.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
  };
  writeFileSync(path, JSON.stringify(config), { mode: 0o600 });
  return path;
}
