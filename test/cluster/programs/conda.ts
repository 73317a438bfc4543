import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { cached } from "./cache.ts";
import { findOnPath } from "./path.ts";

/** The prefix of an environment that holds these conda-forge packages. */
export async function condaEnvironment(specs: string[]): Promise<string> {
  const folder = await cached(`conda-${specs.join("+")}`, async (target) => {
    const micromamba = findOnPath("micromamba");
    if (!micromamba) throw new Error(`install micromamba to get ${specs.join(", ")} from conda-forge`);
    console.error(`Installing ${specs.join(", ")} from conda-forge`);
    const flags = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"];
    await promisify(execFile)(micromamba, ["create", ...flags, "--prefix", join(target, "env"), ...specs]);
  });
  return join(folder, "env");
}

/** The path of a program from conda-forge, as in `condaProgram("kubernetes-helm=3", "helm")`. */
export async function condaProgram(spec: string, name: string): Promise<string> {
  const path = findOnPath(name, join(await condaEnvironment([spec]), "bin"));
  if (!path) throw new Error(`the conda-forge package ${spec} has no program ${name}`);
  return path;
}
