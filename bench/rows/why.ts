import { ok } from "node:assert";
import type { Cluster } from "../../test/cluster/index.ts";
import { hook, slice } from "../../test/e2e/backends.ts";
import { MAIN } from "../../test/e2e/guard.ts";
import { service } from "../../test/manifests.ts";
import { type Figure, rounded } from "../figure.ts";
import { call, type Lab } from "../lab.ts";
import { median } from "../statistics.ts";

/** Nothing listens on it. */
const PORT = 8444;
/** The most that a webhook may have. */
const TIMEOUT_SECONDS = 30;

/** Its kubelet's port refuses connections, which shows that the node answers. */
const NODE = {
  metadata: { name: "cut-off" },
  status: { addresses: [{ type: "InternalIP", address: "127.0.0.2" }] },
};

interface Outage {
  readonly name: string;
  readonly clusterIP: string;
  readonly podIP: string;
  /** What the answer must say, so that a wrong one is never timed. */
  readonly expected: string;
}

const REFUSED: Outage = {
  name: "refused",
  clusterIP: "10.96.250.1",
  podIP: "10.128.0.251",
  expected: "connection-refused",
};
const SILENT: Outage = {
  name: "silent",
  clusterIP: "10.96.250.2",
  podIP: "10.128.0.252",
  expected: "pod-network",
};

/** Stages the outage, and returns the median seconds that `why` takes on it. */
async function secondsFor(
  cluster: Cluster,
  { name, clusterIP, podIP, expected }: Outage,
  runs: number,
): Promise<number> {
  await cluster.apply([
    hook(name, `default/${name}:${PORT}`, { timeoutSeconds: TIMEOUT_SECONDS }),
    service(`default/${name}`, { clusterIP, ports: [{ name: "https", port: PORT }] }),
    { ...slice(name, [], PORT), endpoints: [{ addresses: [podIP], nodeName: NODE.metadata.name }] },
  ]);
  const seconds: number[] = [];
  for (let run = 0; run < runs; run++) {
    const started = performance.now();
    const { code, stdout, stderr } = await cluster.run("node", [MAIN, "why", name, "-o", "json"]);
    seconds.push((performance.now() - started) / 1000);
    ok(code === 1 && stdout.includes(expected), `no ${expected} in: ${stdout}${stderr}`);
  }
  return median(seconds);
}

export async function why({ cluster, size }: Lab): Promise<Figure[]> {
  await call(cluster, "POST", "/api/v1/nodes", NODE);
  const restore = await cluster.drop("cp", "input", `ip daddr { ${SILENT.clusterIP}, ${SILENT.podIP} }`);
  try {
    return [
      {
        what: "`why`, when the call fails at once",
        value: await secondsFor(cluster, REFUSED, 3),
        unit: "s",
        target: { atMost: 3 },
        from: `with ${rounded(size.services)} Services`,
      },
      {
        what: "`why`, when the packets are dropped",
        value: await secondsFor(cluster, SILENT, 1),
        unit: "s",
        target: { atMost: 8 },
        from: `the same, and a timeout of ${TIMEOUT_SECONDS} s`,
      },
    ];
  } finally {
    await restore();
    await call(cluster, "DELETE", `/api/v1/nodes/${NODE.metadata.name}`);
  }
}
