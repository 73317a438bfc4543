import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { condaEnvironment } from "./conda.ts";
import { envtestArchive, installEnvtest } from "./envtest.ts";
import { findOnPath, searchPath } from "./path.ts";
import { minorOf } from "./versions.ts";

/** Paths by program name. */
export type Programs = Record<string, string>;

const API = ["kube-apiserver", "etcd", "kubectl"];
const CONTROLLERS = ["kube-controller-manager", "kube-scheduler"];
const NODE = ["kubelet", "kube-proxy"];

/** etcd, kube-apiserver and kubectl: from this machine, else conda-forge, else the envtest archive. */
export function apiPrograms(version: string): Promise<Programs> {
  return firstOf(version, API, [() => serverPackages(version), async () => installEnvtest(envtestArchive(version))]);
}

export function controllerPrograms(version: string): Promise<Programs> {
  return firstOf(version, CONTROLLERS, [() => serverPackages(version)]);
}

export function nodePrograms(version: string): Promise<Programs> {
  return firstOf(version, NODE, [async () => join(await condaEnvironment([`kubernetes-node=${version}`]), "bin")]);
}

/** The folder of the reference CNI plugins. */
export async function cniPlugins(): Promise<string> {
  return join(await condaEnvironment(["cni-plugins"]), "lib", "cni");
}

async function serverPackages(version: string): Promise<string> {
  return join(await condaEnvironment([`kubernetes-server=${version}`, `kubernetes-client=${version}`, "etcd"]), "bin");
}

async function firstOf(version: string, names: string[], installers: (() => Promise<string>)[]): Promise<Programs> {
  for (const path of [process.env.KUBEBUILDER_ASSETS ?? "", searchPath()]) {
    const found = allOn(path, names);
    if (found && versionOf(found[names[0] ?? ""]) === minorOf(version)) return found;
  }
  const failures = [`KUBEBUILDER_ASSETS and PATH do not have them at version ${minorOf(version)}`];
  for (const install of installers) {
    try {
      const folder = await install();
      const found = allOn(folder, names);
      if (found) return found;
      failures.push(`${folder} does not have them all`);
    } catch (error) {
      failures.push((error as Error).message.trim());
    }
  }
  throw new Error([`cannot get ${names.join(", ")} for Kubernetes ${version}:`, ...failures].join("\n- "));
}

function allOn(path: string, names: string[]): Programs | undefined {
  const entries = names.map((name) => [name, findOnPath(name, path)]);
  return entries.every(([, found]) => found) ? Object.fromEntries(entries) : undefined;
}

function versionOf(program: string | undefined): string | undefined {
  return program && minorOf(spawnSync(program, ["--version"], { encoding: "utf8" }).stdout ?? "");
}
