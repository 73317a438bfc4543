import { mkdir, mkdtemp, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openChannel } from "./channel.ts";
import { Sandbox } from "./sandbox.ts";
import { seal } from "./seal.ts";

/** Makes the cluster's folder and its namespaces. `programs` (name to path) come first on the PATH inside. */
export async function openSandbox(programs: Record<string, string>): Promise<Sandbox> {
  const parent = process.env.TEST_CLUSTER_LOGS || tmpdir();
  await mkdir(parent, { recursive: true });
  const dir = await mkdtemp(join(parent, "cluster-"));
  for (const folder of ["bin", "logs", "state", "tmp"]) await mkdir(join(dir, folder));
  for (const [name, path] of Object.entries({ ...programs, node: process.execPath })) {
    await symlink(path, join(dir, "bin", name));
  }
  const sealing = seal();
  return new Sandbox(await openChannel(dir, sealing.possible ? sealing.wrapper : []), dir, sealing.possible);
}
