import { join } from "node:path";
import { freePort } from "../network/free-port.ts";
import { type ApiserverHost, HOSTS } from "../network/hosts.ts";
import type { Settings } from "../options.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { Apiserver } from "./apiserver.ts";
import { type Credentials, writeCredentials } from "./credentials.ts";
import { startEtcd } from "./etcd.ts";
import { writeKubeconfig } from "./kubeconfig.ts";

export interface ControlPlane {
  credentials: Credentials;
  cp: Apiserver;
  cp2?: Apiserver;
}

/** Starts etcd and the apiservers, and writes the administrator's kubeconfig. */
export async function startControlPlane(sandbox: Sandbox, settings: Settings): Promise<ControlPlane> {
  const [etcd, credentials] = await Promise.all([
    startEtcd(sandbox),
    writeCredentials(sandbox.dir, settings.serviceCIDR),
  ]);
  const startOn = async (host: ApiserverHost) => {
    const [address, port] = sandbox.sealed ? [HOSTS[host].address, 6443] : ["127.0.0.1", await freePort()];
    const apiserver = new Apiserver(sandbox, { host, address, port, etcd, credentials, settings });
    await apiserver.start();
    return apiserver;
  };
  // One after the other: two that fill an empty etcd at once can fail on each other's writes.
  const cp = await startOn("cp");
  const cp2 = settings.apiservers === 2 ? await startOn("cp2") : undefined;
  const access = { server: cp.url, ca: credentials.ca, token: credentials.adminToken };
  await writeKubeconfig(join(sandbox.dir, "kubeconfig"), access);
  return { credentials, cp, cp2 };
}
