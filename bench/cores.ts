// Keeps the cluster off the core that reviews are timed on.
import { ok } from "node:assert";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import type { Lab } from "./lab.ts";
import type { Peer } from "./peers.ts";

/** The cores that this process may use. */
function allowedCores(): number[] {
  const list = /^Cpus_allowed_list:\s*(\S+)/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1] ?? "";
  return list.split(",").flatMap((span) => {
    const [first = 0, last = first] = span.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, n) => first + n);
  });
}

async function pin({ cluster }: Lab, pid: string | number | undefined, cores: readonly number[]): Promise<void> {
  const { code, stderr } = await cluster.run("taskset", ["-apc", cores.join(), String(pid)]);
  ok(code === 0 || stderr.includes("No such process"), stderr);
}

/** This process, and all in the cluster. Its seal hides every other. */
async function pinAll(lab: Lab, cores: readonly number[]): Promise<void> {
  ok(lab.cluster.sealed);
  execFileSync("taskset", ["-apc", cores.join(), String(process.pid)]);
  const { stdout } = await lab.cluster.run("ls", ["/proc"]);
  for (const pid of stdout.match(/^\d+$/gm) ?? []) await pin(lab, pid, cores);
}

/** While the work lasts, the peers have one core, which the work is told of, and all else has the others. */
export async function withOwnCore<T>(lab: Lab, peers: readonly Peer[], work: (core: number) => Promise<T>): Promise<T> {
  const all = allowedCores();
  const [own, ...others] = all;
  ok(own !== undefined && others.length > 0, "this row needs two cores");
  try {
    await pinAll(lab, others);
    for (const peer of peers) await pin(lab, await peer.process.pid, [own]);
    return await work(own);
  } finally {
    await pinAll(lab, all);
  }
}
