import { execFile } from "node:child_process";
import { chmod, copyFile, mkdir, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { cached } from "../programs/cache.ts";

/** A root filesystem with this Node.js, laid out as in the official image, and with nothing else: not even a shell. */
export function nodeRootfs(): Promise<string> {
  return cached(`node-rootfs-${process.version}`, async (root) => {
    await copyProgram(process.execPath, root);
    for (const folder of ["bin", "etc", "tmp"]) await mkdir(join(root, folder), { recursive: true });
    await chmod(join(root, "tmp"), 0o1777);
    await symlink("../usr/local/bin/node", join(root, "bin/node"));
    await writeFile(join(root, "etc/passwd"), "root:x:0:0::/:\nnode:x:1000:1000::/tmp:\n");
    await writeFile(join(root, "etc/group"), "root:x:0:\nnode:x:1000:\n");
  });
}

/** Copies a program to /usr/local/bin under `root`, with the libraries that it loads. */
export async function copyProgram(program: string, root: string): Promise<void> {
  const copy = async (from: string, to: string) => {
    await mkdir(dirname(join(root, to)), { recursive: true });
    await copyFile(from, join(root, to));
  };
  await copy(program, `/usr/local/bin/${basename(program)}`);
  const { stdout } = await promisify(execFile)("ldd", [program]);
  for (const library of stdout.match(/\/\S+(?= \(0x)/g) ?? []) {
    // What the program finds relative to itself, as conda's do, has to move with it.
    await copy(library, library.includes("/../") ? `/usr/local/lib/${basename(library)}` : library);
  }
}
