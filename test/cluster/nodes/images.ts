import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { cached } from "../programs/cache.ts";
import { GO_ARCH } from "../programs/envtest.ts";
import { copyProgram, nodeRootfs } from "./rootfs.ts";

/** Bare Node.js, on every node. Its entry point is `node`, so a Pod needs only `args: ["-e", script]`. */
export const NODE_IMAGE = "reachguard.test/node:1";
/** Sleeps for ever. It holds each Pod's namespaces, and makes the cheapest Pod. */
export const PAUSE_IMAGE = "reachguard.test/pause:1";

export interface Image {
  name: string;
  rootfs: string;
  entrypoint: string[];
}

/** The archives of the images that every node starts with. They are cached by name, so a change needs a new tag. */
export async function baseImages(): Promise<string[]> {
  const folders = await Promise.all([
    cached(PAUSE_IMAGE, async (folder) => {
      const rootfs = join(folder, "rootfs");
      for (const program of ["/bin/sh", "/bin/sleep"]) await copyProgram(program, rootfs);
      // Process 1 ignores a signal that it does not handle, and a deleted Pod would linger for its grace period.
      const entrypoint = ["sh", "-c", "trap 'exit 0' TERM INT; sleep infinity & wait"];
      await packImage({ name: PAUSE_IMAGE, rootfs, entrypoint }, join(folder, "image.tar"));
    }),
    cached(`${NODE_IMAGE}-${process.version}`, async (folder) => {
      await packImage(
        { name: NODE_IMAGE, rootfs: await nodeRootfs(), entrypoint: ["node"] },
        join(folder, "image.tar"),
      );
    }),
  ]);
  return folders.map((folder) => join(folder, "image.tar"));
}

/** Writes a one-layer image to `archive`, in the format of `docker save`. */
export async function packImage({ name, rootfs, entrypoint }: Image, archive: string): Promise<void> {
  const parts = await mkdtemp(join(tmpdir(), "image-"));
  const tar = (folder: string, file: string) => promisify(execFile)("tar", ["-cf", file, "-C", folder, "."]);
  try {
    const layer = join(parts, "layer.tar");
    await tar(rootfs, layer);
    const digest = createHash("sha256").update(await readFile(layer));
    const config = {
      os: "linux",
      architecture: GO_ARCH,
      config: { Entrypoint: entrypoint, Env: ["PATH=/usr/local/bin:/bin"] },
      rootfs: { type: "layers", diff_ids: [`sha256:${digest.digest("hex")}`] },
    };
    await writeFile(join(parts, "config.json"), JSON.stringify(config));
    const manifest = [{ RepoTags: [name], Config: "config.json", Layers: ["layer.tar"] }];
    await writeFile(join(parts, "manifest.json"), JSON.stringify(manifest));
    await tar(parts, archive);
  } finally {
    await rm(parts, { recursive: true, force: true });
  }
}
