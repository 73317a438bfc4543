import { spawnSync } from "node:child_process";
import { findOnPath, missingPrograms, searchPath } from "../programs/path.ts";

/** Either the command that puts a program into sealed namespaces, or why this machine cannot. */
export type Seal = { possible: true; wrapper: string[] } | { possible: false; reason: string };

let known: Seal | undefined;

export function seal(): Seal {
  known ??= trySealing();
  return known;
}

export function isRoot(): boolean {
  return process.getuid?.() === 0;
}

function trySealing(): Seal {
  if (process.env.TEST_CLUSTER_SEAL === "off") return { possible: false, reason: "TEST_CLUSTER_SEAL is off" };
  if (process.platform !== "linux") return { possible: false, reason: "namespaces need Linux" };
  const missing = missingPrograms(["unshare", "nsenter", "setsid", "ip", "nft"]);
  if (missing) return { possible: false, reason: missing };

  const unshare = findOnPath("unshare") ?? "unshare";
  const flags = [
    ...(isRoot() ? [] : ["--user", "--map-root-user"]),
    ...["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"],
  ];
  // Some systems grant the namespaces, and then refuse their use.
  const use = "mount -t tmpfs none /tmp && ip link add veth0 type veth peer name veth1 && nft add table inet trial";
  const trial = spawnSync(unshare, [...flags, "sh", "-c", use], { encoding: "utf8", env: { PATH: searchPath() } });
  if (trial.status !== 0) {
    const cause = trial.error?.message ?? trial.stderr.trim().split("\n")[0];
    return { possible: false, reason: `no namespace can be made (${cause}); run as root, or allow user namespaces` };
  }
  // Process 1 inherits orphans. A waiting shell reaps them, and Node.js would not.
  // setsid keeps unshare out of the group that the holder kills, so unshare exits only when nothing is left inside.
  return { possible: true, wrapper: [unshare, ...flags, "sh", "-c", 'setsid "$@"; exit', "holder"] };
}
