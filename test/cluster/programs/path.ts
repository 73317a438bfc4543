import { accessSync, constants } from "node:fs";
import { delimiter, resolve } from "node:path";

const PACKAGE_OF: Record<string, string> = {
  ctr: "containerd",
  ip: "iproute2",
  nft: "nftables",
  nsenter: "util-linux",
  promtool: "prometheus",
  setsid: "util-linux",
  unshare: "util-linux",
  "keystone-manage": "python3-keystone",
  "neutron-db-manage": "python3-neutron and neutron-common",
};

/** PATH, and the folders of network tools that an ordinary user's PATH leaves out. */
export function searchPath(env: NodeJS.ProcessEnv = process.env): string {
  return [env.PATH, "/usr/sbin", "/sbin"].filter(Boolean).join(delimiter);
}

export function findOnPath(name: string, path = searchPath()): string | undefined {
  const folders = path.split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).find(isExecutable);
}

/** Says what to install, unless every program is there. */
export function missingPrograms(names: string[]): string | undefined {
  const packages = new Set(names.filter((name) => !findOnPath(name)).map((name) => PACKAGE_OF[name] ?? name));
  return packages.size > 0 ? `install ${[...packages].join(", ")}` : undefined;
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
