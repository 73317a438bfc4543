import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { condaProgram, installPrograms, unmet, VERSIONS } from "../index.ts";

/** Installs the programs before any test's clock starts, and keeps the clusters' logs if the run fails. */
export async function setup(): Promise<(() => Promise<void>) | undefined> {
  for (const version of Object.values(VERSIONS)) await installPrograms({ version });
  if (!unmet(["nodes"])) await installPrograms({ nodes: true });
  if (!unmet(["conda"])) {
    for (const spec of ["kubernetes-helm=3", "kubernetes-helm=4"]) await condaProgram(spec, "helm");
  }

  if (process.env.TEST_CLUSTER_LOGS) return undefined;
  const logs = await mkdtemp(join(tmpdir(), "reachguard-"));
  process.env.TEST_CLUSTER_LOGS = logs;
  return async () => {
    if (process.exitCode && (await readdir(logs)).length > 0) console.error(`The clusters' logs are in ${logs}`);
    else await rm(logs, { recursive: true, force: true });
  };
}
