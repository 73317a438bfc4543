import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { cached } from "./cache.ts";
import { ENVTEST_SUMS } from "./envtest-sums.ts";
import { minorOf } from "./versions.ts";

export interface Archive {
  url: string;
  sha512: string;
}

const RELEASES = "https://github.com/kubernetes-sigs/controller-tools/releases/download";
const DOWNLOAD_TIMEOUT = 600_000;

/** Go's name for this processor, which archives and images use. */
export const GO_ARCH = process.arch === "x64" ? "amd64" : process.arch;

/** The pinned archive of the same minor version: not every patch release has one. */
export function envtestArchive(version: string, platform = `${process.platform}-${GO_ARCH}`): Archive {
  const [pinned, sums] = Object.entries(ENVTEST_SUMS).find(([other]) => minorOf(other) === minorOf(version)) ?? [];
  const sha512 = sums?.[platform];
  if (!sha512) throw new Error(`no envtest archive is pinned for Kubernetes ${minorOf(version)} on ${platform}`);
  return { url: `${RELEASES}/envtest-v${pinned}/envtest-v${pinned}-${platform}.tar.gz`, sha512 };
}

/** The folder with the archive's etcd, kube-apiserver and kubectl. Nothing is unpacked unless the sum is right. */
export async function installEnvtest(archive: Archive): Promise<string> {
  const folder = await cached(`envtest-${archive.sha512.slice(0, 16)}`, async (target) => {
    const file = join(target, "archive.tar.gz");
    await writeFile(file, await download(archive));
    await promisify(execFile)("tar", ["-xzf", file, "-C", target, "--no-same-owner"]);
    await rm(file);
  });
  return join(folder, "controller-tools", "envtest");
}

async function download({ url, sha512 }: Archive): Promise<Buffer> {
  console.error(`Downloading ${url}`);
  const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT) }).catch((error: Error) => {
    throw new Error(`cannot download ${url}: ${((error.cause ?? error) as Error).message}`);
  });
  if (!response.ok) throw new Error(`cannot download ${url}: HTTP ${response.status}`);
  const bytes = Buffer.from(await response.arrayBuffer());
  const actual = createHash("sha512").update(bytes).digest("hex");
  if (actual !== sha512) throw new Error(`${url} has the SHA-512 ${actual}, not the pinned ${sha512}`);
  return bytes;
}
