// `npm run bench [-- ROW...]`: see docs/performance.md.

import { cpus, loadavg } from "node:os";
import { resolve } from "node:path";
import { Argument, Command } from "commander";
import { upTo } from "../src/cli/serve-options.ts";
import { unmet } from "../test/cluster/index.ts";
import { type Figure, isMet, lineOf, TABLE_HEAD } from "./figure.ts";
import { type Lab, startLab } from "./lab.ts";
import { FULL } from "./population.ts";
import { beside } from "./rows/beside.ts";
import { check, doctor, operators } from "./rows/commands.ts";
import { dump } from "./rows/dump.ts";
import { fleet } from "./rows/fleet.ts";
import { idle } from "./rows/idle.ts";
import { latency } from "./rows/latency.ts";
import { memory, pods, soak } from "./rows/memory.ts";
import { rate } from "./rows/rate.ts";
import { scale } from "./rows/scale.ts";
import { start } from "./rows/start.ts";
import { whatIf } from "./rows/what-if.ts";
import { why } from "./rows/why.ts";
import { workloads } from "./rows/workloads.ts";

const WITHOUT_LAB: Record<string, () => Promise<Figure[]>> = { check, operators, dump, fleet, "what-if": whatIf };

/** In running order. Memory comes late, so that its peak includes the load of the earlier rows. */
const ON_A_CLUSTER: Record<string, (lab: Lab) => Promise<Figure[]>> = {
  idle,
  beside: (lab) => beside(lab, resolve(command.opts().other ?? command.error("the row beside needs --other"))),
  rate,
  latency,
  scale,
  start,
  doctor,
  memory,
  soak,
  workloads,
  why,
  pods,
};
const ROWS = Object.keys({ ...WITHOUT_LAB, ...ON_A_CLUSTER });
const DEFAULT_ROWS = ["rate", "latency", "memory"];

const command = new Command("npm run bench --")
  .addArgument(new Argument("[row...]", `what to measure (default: ${DEFAULT_ROWS.join(", ")})`).choices(ROWS))
  .option("--pods <n>", "how many pods the cluster has", upTo(150_000), FULL.pods)
  .option("--other <main.js>", "for the row beside: the built program of another release")
  .parse();
const chosen = command.args.length > 0 ? command.args : DEFAULT_ROWS;
const onCluster = Object.entries(ON_A_CLUSTER).filter(([name]) => chosen.includes(name));
const lacking = onCluster.length > 0 && unmet(["sealed", "conda", "program:wrk"]);
if (lacking) command.error(`this machine cannot run the benchmark: ${lacking}`, { exitCode: 2 });

// These would change every Node.js process that is measured.
delete process.env.NODE_EXTRA_CA_CERTS;
delete process.env.NODE_OPTIONS;

function report(figures: readonly Figure[]): void {
  for (const figure of figures) console.log(lineOf(figure));
  if (!figures.every(isMet)) process.exitCode = 1;
}

console.log(
  `Node.js ${process.version}, ${cpus().length} × ${cpus()[0]?.model}, load ${loadavg()[0]}\n\n${TABLE_HEAD}`,
);
for (const [name, row] of Object.entries(WITHOUT_LAB)) if (chosen.includes(name)) report(await row());
if (onCluster.length > 0) {
  console.error("(filling a cluster)");
  const lab = await startLab({ ...FULL, pods: command.opts().pods });
  try {
    for (const [, row] of onCluster) report(await row(lab));
  } finally {
    await lab.cluster.stop();
    lab.auditLog.remove();
  }
}
