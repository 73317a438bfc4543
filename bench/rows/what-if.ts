import { MAIN } from "../../test/e2e/guard.ts";
import { type Figure, rounded } from "../figure.ts";
import { populatedCluster } from "../lab.ts";
import { FULL, type Size, shrunk } from "../population.ts";
import { median } from "../statistics.ts";
import { costOf } from "./commands.ts";

const RUNS = 3;

/** Each webhook has one pod, on a node of its own, so that every such drain is an outage to work out. */
async function secondsOn(size: Size): Promise<number> {
  const cluster = await populatedCluster(size);
  try {
    const upgrade = () => cluster.run("node", [MAIN, "what-if", "upgrade"], { timeout: 300_000 });
    const seconds: number[] = [];
    for (let run = 0; run < RUNS; run++) seconds.push((await costOf(upgrade, "runs the only ready pod")).seconds);
    return median(seconds);
  } finally {
    await cluster.stop();
  }
}

export async function whatIf(): Promise<Figure[]> {
  const [small, large] = [await secondsOn(shrunk(FULL, 10)), await secondsOn(FULL)];
  return [
    {
      what: "`what-if upgrade`",
      value: large,
      unit: "s",
      target: { atMost: 10 },
      from: `${rounded(FULL.nodes)} nodes, ${FULL.webhooks} webhooks`,
    },
    {
      what: "`what-if upgrade` at ten times the input",
      value: large / small,
      unit: "×",
      target: { atMost: 10 },
      from: `${rounded(large)} s, ${rounded(small)} s`,
    },
  ];
}
