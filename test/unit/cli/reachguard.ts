import { spawnSync } from "node:child_process";
import { resolve } from "node:path";

export const MAIN = resolve("dist/main.js");

/** An environment in which no cluster can be found, and nothing asks for colour. */
export const OFFLINE = { PATH: process.env.PATH, KUBECONFIG: "/nonexistent" };

/** Runs the built command. */
export function reachguard(args: string[], { cwd = ".", input = "", env = {} } = {}) {
  const options = { cwd, input, env: { ...OFFLINE, ...env }, encoding: "utf8", maxBuffer: 2 ** 28 } as const;
  const { status, stdout, stderr } = spawnSync(process.execPath, [MAIN, ...args], options);
  return { status, stdout, stderr };
}
