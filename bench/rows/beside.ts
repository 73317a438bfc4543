import { eventually } from "../../test/cluster/index.ts";
import { MAIN } from "../../test/e2e/guard.ts";
import { type Figure, rounded } from "../figure.ts";
import { type Lab, residentMemory } from "../lab.ts";
import { doNothing, leader, stop } from "../peers.ts";
import { interleaved, median, pairedRatio } from "../statistics.ts";
import { wrk } from "../wrk.ts";

/** Only one build can lead at a time, so each rate is taken as a share of a do-nothing webhook's in the same seconds. */
async function asLeader(lab: Lab, main: string) {
  const { guard, size } = lab;
  await guard.stop();
  await guard.launch(main);
  const probed = async () => ((await guard.metric('reachguard_backends{state="reachable"}')) ?? 0) >= size.webhooks;
  await eventually(probed, { timeout: 300_000, interval: 1000 });
  const peers = [await leader(lab), await doNothing(lab)] as const;
  // A new leader is busy with its first audit, and may not finish 16 handshakes in a second.
  for (const peer of peers) for (const verdict of ["admitted", "denied"] as const) await wrk(lab, peer, verdict, 4);
  const rateOf = async (verdict: "admitted" | "denied") => {
    const [own, bare] = peers.map((peer) => async () => (await wrk(lab, peer, verdict, 2)).rate);
    const rates = await interleaved(5, { own, bare });
    return { share: pairedRatio(rates.own, rates.bare), rate: median(rates.own) };
  };
  const rates = { admitted: await rateOf("admitted"), denied: await rateOf("denied") };
  await stop(peers[1]);
  return { ...rates, peak: (await residentMemory(lab.cluster, guard.process)).peak };
}

/** This build's rate and memory, as multiples of another build's on the same cluster. */
export async function beside(lab: Lab, otherMain: string): Promise<Figure[]> {
  const [other, own] = [await asLeader(lab, otherMain), await asLeader(lab, MAIN)];
  const unit = "× the other build";
  return [
    ...(["admitted", "denied"] as const).map((verdict) => ({
      what: `Reviews a second, ${verdict}`,
      value: own[verdict].share / other[verdict].share,
      unit,
      target: { atLeast: 0.95 },
      from: `${rounded(own[verdict].rate)} and ${rounded(other[verdict].rate)}`,
    })),
    {
      what: "Resident memory of the leader",
      value: own.peak / other.peak,
      unit,
      target: { atMost: 1.05 },
      from: `peaks of ${rounded(own.peak)} and ${rounded(other.peak)} MB`,
    },
  ];
}
