import { ok } from "node:assert";
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dump } from "js-yaml";
import type { Cluster } from "../../test/cluster/index.ts";
import { MAIN } from "../../test/e2e/guard.ts";
import { configuration, MISMATCHED, service, webhook } from "../../test/manifests.ts";
import { type Figure, rounded } from "../figure.ts";
import { type Lab, populatedCluster } from "../lab.ts";
import { deploymentOf, FULL, populationOf, shrunk, times } from "../population.ts";
import { interleaved, median, pairedRatio } from "../statistics.ts";

export const PRINT_PEAK_MEMORY = `--import=data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))`;

interface Cost {
  readonly seconds: number;
  readonly megabytes: number;
}

type TrialOf = (objects: object[], nodeFlags?: string[]) => () => Promise<Cost>;

interface Output {
  readonly stdout: string;
  readonly stderr: string;
}

export function node(args: string[]): Output {
  return spawnSync(process.execPath, args, { encoding: "utf8", maxBuffer: 2 ** 28 });
}

/** Every input has a known finding. A run that misses it throws, so that a broken run is never timed. */
export async function costOf(run: () => Output | Promise<Output>, finding: string): Promise<Cost> {
  const started = performance.now();
  const { stdout, stderr } = await run();
  const seconds = (performance.now() - started) / 1000;
  ok(stdout.includes(finding), `no ${finding} in: ${stdout.slice(0, 500)}${stderr}`);
  return { seconds, megabytes: (Number(/^peak (\d+)/m.exec(stderr)?.[1]) * 1024) / 1e6 };
}

function growth(what: string, { large, small }: Record<"large" | "small", Cost[]>): Figure[] {
  const measures = [
    ["time", "seconds", "s"],
    ["memory", "megabytes", "MB"],
  ] as const;
  return measures.map(([name, field, unit]) => {
    const [more, less] = [large.map((cost) => cost[field]), small.map((cost) => cost[field])];
    return {
      what: `${what}, ${name}`,
      value: pairedRatio(more, less),
      unit: "×",
      target: { atMost: 10 },
      from: `${rounded(median(more))} ${unit}, ${rounded(median(less))} ${unit}`,
    };
  });
}

/** Runs `measure` with a function that writes objects to a file, and gives a trial of `check` on that file. */
async function withFiles(measure: (trialOf: TrialOf) => Promise<Figure[]>): Promise<Figure[]> {
  const folder = mkdtempSync(join(tmpdir(), "reachguard-bench-"));
  const trialOf: TrialOf = (objects, flags = [PRINT_PEAK_MEMORY]) => {
    const file = join(folder, `${randomUUID()}.yaml`);
    const all = [...objects, service("default/unrouted", { clusterIP: "10.108.0.9" })];
    writeFileSync(file, all.map((object) => dump(object, { noRefs: true })).join("---\n"));
    return () => costOf(() => node([...flags, MAIN, "check", file]), "service-ip-unrouted");
  };
  try {
    return await measure(trialOf);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export function check(): Promise<Figure[]> {
  return withFiles(async (trialOf) => {
    const quick = await interleaved(21, {
      check: trialOf(MISMATCHED, []),
      node: () => costOf(() => node(["-e", "0"]), ""),
    });
    const [ours, bare] = [quick.check.map(({ seconds }) => seconds), quick.node.map(({ seconds }) => seconds)];
    const costs = await interleaved(3, {
      large: trialOf(populationOf(FULL).flat()),
      small: trialOf(populationOf(shrunk(FULL, 10)).flat()),
    });
    return [
      {
        what: "`check` on one small file",
        value: pairedRatio(ours, bare),
        unit: "× `node -e 0`",
        from: `${rounded(median(ours) * 1000)} ms, ${rounded(median(bare) * 1000)} ms`,
      },
      ...growth("`check` at ten times the input", costs),
    ];
  });
}

const ON_PODS = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }];

/** An operator is a Service, a Deployment and a webhook on pods. All are in one namespace. */
export function operators(): Promise<Figure[]> {
  const operator = (n: number) => [
    service(`default/operator-${n}`),
    deploymentOf("default", `operator-${n}`),
    configuration(`operator-${n}`, webhook(`default/operator-${n}`, { rules: ON_PODS })),
  ];
  return withFiles(async (trialOf) => {
    const trial = (count: number) => trialOf([...MISMATCHED, ...times(count, operator).flat()]);
    return growth(
      "`check` on 9,000 operators against 900",
      await interleaved(3, { large: trial(9000), small: trial(900) }),
    );
  });
}

export async function doctor(lab: Lab): Promise<Figure[]> {
  const tenth = await populatedCluster(shrunk(lab.size, 10));
  const on = (cluster: Cluster) => () =>
    costOf(() => cluster.run("node", [PRINT_PEAK_MEMORY, MAIN, "doctor"]), "service-range-unrouted");
  try {
    return growth(
      "`doctor` at ten times the input",
      await interleaved(3, { large: on(lab.cluster), small: on(tenth) }),
    );
  } finally {
    await tenth.stop();
  }
}
