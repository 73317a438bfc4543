import { type Figure, rounded } from "../figure.ts";
import type { Lab } from "../lab.ts";
import { doNothing, leader, opa, type Peer, stop } from "../peers.ts";
import { interleaved, median, pairedRatio } from "../statistics.ts";
import { warmUp, wrk } from "../wrk.ts";

/** Reviews a second, sent straight to each server. */
export async function rate(lab: Lab): Promise<Figure[]> {
  const [guard, engine, bare] = [await leader(lab), await opa(lab), await doNothing(lab)];
  await warmUp(lab, [guard, engine, bare]);
  const figures: Figure[] = [];
  for (const verdict of ["admitted", "denied"] as const) {
    const of = (peer: Peer) => async () => (await wrk(lab, peer, verdict, 2)).rate;
    const rates = await interleaved(5, { guard: of(guard), OPA: of(engine), "do-nothing": of(bare) });
    figures.push({
      what: `Reviews a second, ${verdict}`,
      value: pairedRatio(rates.guard, rates.OPA),
      unit: "× OPA",
      target: { atLeast: 1.1 },
      from: Object.entries(rates)
        .map(([name, each]) => `${name} ${rounded(median(each))}`)
        .join(", "),
    });
  }
  await stop(engine, bare);
  return figures;
}
