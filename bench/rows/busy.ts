import { ok } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { duringChurn } from "../churn.ts";
import { withOwnCore } from "../cores.ts";
import { type Figure, rounded } from "../figure.ts";
import type { Lab } from "../lab.ts";
import { idleGuard, leader, type Peer, stop } from "../peers.ts";
import { interleaved, median, pairedRatio } from "../statistics.ts";
import { warmUp, wrk } from "../wrk.ts";

async function compare(lab: Lab, leading: Peer, idle: Peer, core?: number): Promise<Figure[]> {
  const probes = async () => (await lab.guard.metric("reachguard_canary_requests_total")) ?? 0;
  const published = async () => JSON.stringify((await lab.guard.status()).verdicts);
  const [probesBefore, publishedBefore] = [await probes(), await published()];
  const reviews = (peer: Peer) => wrk(lab, peer, "admitted", 4, core);
  const loads = await interleaved(9, {
    // The pause lets the work that the last changes caused come to an end.
    idle: () => sleep(2000).then(async () => ({ ...(await reviews(idle)), changes: 0 })),
    busy: () => duringChurn(lab, () => reviews(leading)),
    bystander: () => duringChurn(lab, () => reviews(idle)),
  });
  ok(
    (await probes()) > probesBefore && (await published()) !== publishedBefore,
    "the leader did not probe and publish",
  );

  const p99 = (name: keyof typeof loads): number[] => loads[name].map((load) => load.p99);
  const changes = rounded(median(loads.busy.map((load) => load.changes)));
  const where = core === undefined ? "on the apiserver's cores" : "on a core apart from the apiserver";
  return [
    {
      what: `p99 of a review while the leader probes, publishes and takes changes, ${where}`,
      value: pairedRatio(p99("busy"), p99("idle")),
      unit: "× idle",
      target: { atMost: 3 },
      from: `${rounded(median(p99("busy")))} ms at ${changes} changes a second, ${rounded(median(p99("idle")))} ms`,
    },
    {
      what: "The same for a guard that does none of that, and only shares the machine",
      value: pairedRatio(p99("bystander"), p99("idle")),
      unit: "× idle",
      from: `${rounded(median(p99("bystander")))} ms`,
    },
  ];
}

/** What the leader's background work does to reviews. Where cores are few, so does the apiserver's: hence both ways. */
export async function busy(lab: Lab): Promise<Figure[]> {
  const [leading, idle] = [await leader(lab), await idleGuard(lab, lab.size)];
  await warmUp(lab, [leading, idle]);
  const shared = await compare(lab, leading, idle);
  const apart = await withOwnCore(lab, [leading, idle], (core) => compare(lab, leading, idle, core));
  await stop(idle);
  return [...shared, ...apart];
}
