import { type Figure, rounded } from "../figure.ts";
import type { Lab } from "../lab.ts";
import { idleGuard, type Peer, stop } from "../peers.ts";
import { shrunk } from "../population.ts";
import { interleaved, median, pairedRatio } from "../statistics.ts";
import { warmUp, wrk } from "../wrk.ts";

/** Whether a review takes longer when a hundred times as much is known. */
export async function scale(lab: Lab): Promise<Figure[]> {
  const [large, small] = [await idleGuard(lab, lab.size), await idleGuard(lab, shrunk(lab.size, 100))];
  await warmUp(lab, [large, small]);
  const figures: Figure[] = [];
  for (const verdict of ["admitted", "denied"] as const) {
    const of = (peer: Peer) => async () => (await wrk(lab, peer, verdict, 2)).p99;
    const p99 = await interleaved(5, { large: of(large), small: of(small) });
    figures.push({
      what: `p99 of a review, ${verdict}`,
      value: pairedRatio(p99.large, p99.small),
      unit: "× that with 100 Services",
      target: { atMost: 2 },
      from: `${rounded(median(p99.large))} ms, ${rounded(median(p99.small))} ms`,
    });
  }
  await stop(large, small);
  return figures;
}
