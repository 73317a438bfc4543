// Debian's Keystone and Neutron, on the loopback of a test cluster's sealed network.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Child, type Cluster, eventually, type Need } from "../cluster/index.ts";

export const OPENSTACK_NEEDS: Need[] = ["sealed", "program:keystone-manage", "program:neutron-server"];

export const KEYSTONE = "http://127.0.0.1:5000/v3";
const NEUTRON = "http://127.0.0.1:9696";
/** With a `#`, which a careless INI reader takes for a comment. */
export const PASSWORD = "open#sesame";

export interface OpenStack {
  /** The UUID of 10.2.0.0/16, whose upper half is Neutron's own pool. */
  subnet: string;
  neutron: Child;
}

function ini(sections: Record<string, Record<string, string | number>>): string {
  const lines = Object.entries(sections).flatMap(([name, options]) => [
    `[${name}]`,
    ...Object.entries(options).map((option) => option.join(" = ")),
  ]);
  return `${lines.join("\n")}\n`;
}

async function must(cluster: Cluster, program: string, args: string[]): Promise<void> {
  const { code, stderr } = await cluster.run(program, args);
  if (code !== 0) throw new Error(`${program} exited with ${code}: ${stderr.slice(-1000)}`);
}

async function answers(cluster: Cluster, server: Child, url: string): Promise<void> {
  await eventually(async () => !server.running || (await cluster.fetch(url)).status > 0, {
    timeout: 180_000,
    interval: 250,
  });
  if (!server.running) throw new Error(`the server for ${url} ended: ${server.output.slice(-1000)}`);
}

async function startKeystone(cluster: Cluster, home: string): Promise<void> {
  const conf = join(home, "keystone.conf");
  const keys = { key_repository: join(home, "keys") };
  // The usual twelve rounds cost a third of a second at each login.
  const identity = { password_hash_rounds: 4 };
  await writeFile(
    conf,
    ini({
      database: { connection: `sqlite:///${home}/keystone.db` },
      identity,
      fernet_tokens: keys,
      fernet_receipts: keys,
    }),
  );
  const manage = (...args: string[]) => must(cluster, "keystone-manage", ["--config-file", conf, ...args]);
  await Promise.all([manage("db_sync"), manage("fernet_setup", "--keystone-user=root", "--keystone-group=root")]);
  await manage(
    "bootstrap",
    `--bootstrap-password=${PASSWORD}`,
    `--bootstrap-public-url=${KEYSTONE}`,
    `--bootstrap-internal-url=${KEYSTONE}`,
    "--bootstrap-region-id=one",
  );
  const server = cluster.spawn("keystone-wsgi-public", ["--host", "127.0.0.1", "--port", "5000"], {
    env: { OS_KEYSTONE_CONFIG_FILES: conf },
  });
  await answers(cluster, server, KEYSTONE);
}

/** Neutron's migrations do not run on SQLite, so the tables come straight from its models. */
const CREATE_TABLES = `
import sys
from sqlalchemy import create_engine
from neutron.db.migration.models.head import get_metadata
get_metadata().create_all(create_engine(sys.argv[1]))
`;

async function startNeutron(cluster: Cluster, home: string): Promise<Child> {
  const [conf, connection] = [join(home, "neutron.conf"), `sqlite:///${home}/neutron.db`];
  const account = {
    username: "admin",
    password: PASSWORD,
    project_name: "admin",
    user_domain_id: "default",
    project_domain_id: "default",
  };
  const alone = { transport_url: "fake:/", api_workers: 0, rpc_workers: 0 };
  await writeFile(
    conf,
    ini({
      DEFAULT: {
        ...alone,
        core_plugin: "ml2",
        bind_host: "127.0.0.1",
        state_path: home,
        api_paste_config: "/etc/neutron/api-paste.ini",
      },
      database: { connection },
      oslo_concurrency: { lock_path: home },
      keystone_authtoken: { ...account, auth_type: "password", auth_url: KEYSTONE, www_authenticate_uri: KEYSTONE },
    }),
  );
  await must(cluster, "/usr/bin/python3", ["-c", CREATE_TABLES, connection]);
  const server = cluster.spawn("neutron-server", ["--config-file", conf]);
  await answers(cluster, server, NEUTRON);
  return server;
}

async function makeSubnet(cluster: Cluster): Promise<string> {
  const headers: Record<string, string> = { "content-type": "application/json" };
  async function post(url: string, kind: string, fields: object): Promise<string> {
    const response = await cluster.fetch(url, { method: "POST", headers, body: JSON.stringify({ [kind]: fields }) });
    if (!response.ok) throw new Error(`POST ${url}: ${response.status} ${await response.text()}`);
    headers["x-auth-token"] ??= response.headers.get("x-subject-token");
    return (await response.json())[kind]?.id;
  }
  const admin = { name: "admin", domain: { id: "default" } };
  const identity = { methods: ["password"], password: { user: { ...admin, password: PASSWORD } } };
  await post(`${KEYSTONE}/auth/tokens`, "auth", { identity, scope: { project: admin } });
  const service_id = await post(`${KEYSTONE}/services`, "service", { type: "network" });
  await post(`${KEYSTONE}/endpoints`, "endpoint", { service_id, interface: "public", region_id: "one", url: NEUTRON });
  return post(`${NEUTRON}/v2.0/subnets`, "subnet", {
    network_id: await post(`${NEUTRON}/v2.0/networks`, "network", {}),
    ip_version: 4,
    enable_dhcp: false,
    cidr: "10.2.0.0/16",
    gateway_ip: "10.2.255.254",
    allocation_pools: [{ start: "10.2.128.1", end: "10.2.255.253" }],
  });
}

/** Both servers end with the cluster. */
export async function startOpenStack(cluster: Cluster): Promise<OpenStack> {
  const home = join(cluster.dir, "openstack");
  await mkdir(home);
  const [neutron] = await Promise.all([startNeutron(cluster, home), startKeystone(cluster, home)]);
  return { neutron, subnet: await makeSubnet(cluster) };
}
