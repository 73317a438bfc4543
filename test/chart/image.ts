import { execFile } from "node:child_process";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Cluster, NODE_IMAGE } from "../cluster/index.ts";
import { baseImages } from "../cluster/nodes/images.ts";

export const IMAGE = { repository: "reachguard.test/guard", tag: "1" };

/** Builds the project's Dockerfile on the local Node.js image, and gives it to every node. */
export async function loadGuardImage(cluster: Cluster): Promise<void> {
  const store = join(cluster.dir, "buildah");
  const storage = ["--storage-driver=vfs", `--root=${store}/root`, `--runroot=${store}/run`];
  const buildah = (...args: string[]) => promisify(execFile)("buildah", [...storage, ...args]);
  const name = `${IMAGE.repository}:${IMAGE.tag}`;
  try {
    const [, base] = await baseImages();
    await buildah("pull", `docker-archive:${base}`);
    await buildah("bud", "--pull-never", "--isolation=chroot", `--build-arg=BASE=${NODE_IMAGE}`, `--tag=${name}`, ".");
    await buildah("push", name, `docker-archive:${store}/image.tar:${name}`);
    await cluster.loadImage(`${store}/image.tar`);
  } finally {
    await rm(store, { recursive: true, force: true });
  }
}
