import { existsSync } from "node:fs";
import { chmod, mkdir, mkdtemp, realpath, rm, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";

export function cacheFolder(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kube-reachguard");
}

/**
 * The folder cached under `key`, which `fill` makes on first use.
 *
 * Each run fills a folder of its own, and publishes it by a symbolic link, which only one can create. So there is no
 * lock for a killed run to leave, nobody sees half a folder, and a conda environment never moves from its prefix.
 */
export async function cached(key: string, fill: (folder: string) => Promise<unknown>): Promise<string> {
  const link = join(cacheFolder(), key.replace(/[^\w.+-]+/g, "_"));
  if (existsSync(link)) return realpath(link);
  await mkdir(cacheFolder(), { recursive: true });
  const folder = await mkdtemp(`${link}.`);
  try {
    await chmod(folder, 0o755);
    await fill(folder);
    await symlink(basename(folder), link);
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    if (!existsSync(link)) throw error;
  }
  return realpath(link);
}
