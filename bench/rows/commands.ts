import { ok, strictEqual } from "node:assert";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { dump } from "js-yaml";
import type { Cluster } from "../../test/cluster/index.ts";
import { MAIN } from "../../test/e2e/guard.ts";
import { MISMATCHED, service } from "../../test/manifests.ts";
import { type Figure, rounded } from "../figure.ts";
import { type Lab, populatedCluster } from "../lab.ts";
import { FULL, populationOf, shrunk } from "../population.ts";
import { interleaved, median, pairedRatio } from "../statistics.ts";

const TELL_PEAK = `--import=data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))`;

interface Cost {
  readonly seconds: number;
  readonly megabytes: number;
}

interface Ended {
  readonly stdout: string;
  readonly stderr: string;
}

function node(args: string[], env: object = {}): Ended {
  return spawnSync(process.execPath, args, { encoding: "utf8", maxBuffer: 2 ** 28, env: { ...process.env, ...env } });
}

/** Every input has a fault, and a run that does not find it does not count. */
async function costOf(run: () => Ended | Promise<Ended>, finding: string): Promise<Cost> {
  const started = performance.now();
  const { stdout, stderr } = await run();
  const seconds = (performance.now() - started) / 1000;
  ok(stdout.includes(finding), `no ${finding} in: ${stdout.slice(0, 500)}${stderr}`);
  return { seconds, megabytes: (Number(/^peak (\d+)/m.exec(stderr)?.[1]) * 1024) / 1e6 };
}

function growth(command: string, { large, small }: Record<"large" | "small", Cost[]>): Figure[] {
  const measures = [
    ["time", "seconds", "s"],
    ["memory", "megabytes", "MB"],
  ] as const;
  return measures.map(([name, field, unit]) => {
    const [more, less] = [large.map((cost) => cost[field]), small.map((cost) => cost[field])];
    return {
      what: `\`${command}\` at ten times the input, ${name}`,
      value: pairedRatio(more, less),
      unit: "×",
      target: { atMost: 10 },
      from: `${rounded(median(more))} ${unit}, ${rounded(median(less))} ${unit}`,
    };
  });
}

/** How many of the files that a command loads hold or call the Kubernetes client's `KubeConfig`. V8's coverage names them all. */
function clientFiles(args: string[], folder: string): number {
  const coverage = mkdtempSync(join(folder, "coverage-"));
  node([MAIN, ...args], { NODE_V8_COVERAGE: coverage });
  return readdirSync(coverage)
    .flatMap((file): { url: string }[] => JSON.parse(readFileSync(join(coverage, file), "utf8")).result)
    .filter(({ url }) => url.startsWith("file:"))
    .filter(({ url }) => readFileSync(fileURLToPath(url), "utf8").includes("loadFromCluster")).length;
}

export async function check(): Promise<Figure[]> {
  const folder = mkdtempSync(join(tmpdir(), "reachguard-bench-"));
  const fileOf = (name: string, objects: object[]): string => {
    const all = [...objects, service("default/unrouted", { clusterIP: "10.108.0.9" })];
    writeFileSync(join(folder, name), all.map((object) => dump(object, { noRefs: true })).join("---\n"));
    return join(folder, name);
  };
  const checking =
    (file: string, flags: string[] = []) =>
    () =>
      costOf(() => node([...flags, MAIN, "check", file]), "service-ip-unrouted");
  try {
    const one = fileOf("one.yaml", MISMATCHED);
    const quick = await interleaved(21, { check: checking(one), node: () => costOf(() => node(["-e", "0"]), "") });
    const [ours, bare] = [quick.check.map(({ seconds }) => seconds), quick.node.map(({ seconds }) => seconds)];
    const absent = join(folder, "no-kubeconfig");
    strictEqual(clientFiles(["doctor", "--kubeconfig", absent], folder) > 0, true, "the client cannot be recognised");
    const costs = await interleaved(3, {
      large: checking(fileOf("large.yaml", populationOf(FULL).flat()), [TELL_PEAK]),
      small: checking(fileOf("small.yaml", populationOf(shrunk(FULL, 10)).flat()), [TELL_PEAK]),
    });
    return [
      {
        what: "`check` on one small file",
        value: pairedRatio(ours, bare),
        unit: "× `node -e 0`",
        target: { atMost: 4 },
        from: `${rounded(median(ours) * 1000)} ms, ${rounded(median(bare) * 1000)} ms`,
      },
      {
        what: "Of the Kubernetes client, it loads",
        value: clientFiles(["check", one], folder),
        unit: "files",
        target: { atMost: 0 },
        from: "V8's list of loaded scripts",
      },
      ...growth("check", costs),
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export async function doctor(lab: Lab): Promise<Figure[]> {
  const tenth = await populatedCluster(shrunk(lab.size, 10));
  const on = (cluster: Cluster) => () =>
    costOf(() => cluster.run("node", [TELL_PEAK, MAIN, "doctor"]), "service-range-unrouted");
  try {
    return growth("doctor", await interleaved(3, { large: on(lab.cluster), small: on(tenth) }));
  } finally {
    await tenth.stop();
  }
}
