import type { Cluster } from "../../test/cluster/index.ts";
import { MAIN } from "../../test/e2e/guard.ts";
import { type Figure, rounded } from "../figure.ts";
import { populatedCluster } from "../lab.ts";
import { FULL, shrunk } from "../population.ts";
import { interleaved, median, pairedRatio } from "../statistics.ts";
import { costOf } from "./commands.ts";

/** Each webhook has one pod, on a node of its own, so that every such drain is an outage to work out. */
export async function whatIf(): Promise<Figure[]> {
  const on = (cluster: Cluster) => async () =>
    (await costOf(() => cluster.run("node", [MAIN, "what-if", "upgrade"]), "runs the only ready pod")).seconds;
  const started: Cluster[] = [];
  try {
    for (const size of [FULL, shrunk(FULL, 10)]) started.push(await populatedCluster(size));
    const [whole, tenth] = started as [Cluster, Cluster];
    const { large, small } = await interleaved(3, { large: on(whole), small: on(tenth) });
    return [
      {
        what: "`what-if upgrade`",
        value: median(large),
        unit: "s",
        target: { atMost: 10 },
        from: `${rounded(FULL.nodes)} nodes, ${FULL.webhooks} webhooks`,
      },
      {
        what: "`what-if upgrade` at ten times the input",
        value: pairedRatio(large, small),
        unit: "×",
        target: { atMost: 10 },
        from: `${rounded(median(large))} s, ${rounded(median(small))} s`,
      },
    ];
  } finally {
    await Promise.all(started.map((cluster) => cluster.stop()));
  }
}
