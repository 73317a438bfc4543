import { readdir, rmdir } from "node:fs/promises";
import { join } from "node:path";

const ROOT = "/sys/fs/cgroup";

/** Control groups outlive a namespace. Removes those of containers that have ended, under cgroup v1 or v2. */
export async function removeCgroups(containerIds: string[]): Promise<void> {
  if (containerIds.length === 0) return;
  const hierarchies = ["", ...(await readdir(ROOT))];
  const candidates = hierarchies.flatMap((hierarchy) => containerIds.map((id) => join(ROOT, hierarchy, "k8s.io", id)));
  await Promise.allSettled(candidates.map((path) => rmdir(path)));
}
