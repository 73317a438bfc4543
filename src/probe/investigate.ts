import type { Objects } from "../kube/feed.ts";
import { digest } from "../snapshot/callers.ts";
import type { Endpoint } from "../snapshot/endpoints.ts";
import { type Verdict, verdicts } from "../snapshot/evidence.ts";
import { accountOf, certificateAccountOf, hopsOf } from "./account.ts";
import { type Diagnosis, diagnose } from "./diagnose.ts";
import { speaksTls, type Vantage } from "./dial.ts";
import { placeOf } from "./places.ts";
import { callTo, type Sighting, sight } from "./sighting.ts";
import type { Target } from "./target.ts";

export type Vantages = readonly [Vantage, ...Vantage[]];

export interface Inquiry {
  /** Tried in turn until one set can say something: the apiservers, then this host. */
  readonly vantages: readonly Vantages[];
  /** Dial each endpoint even when the call gets through, to find a dead one among several. */
  readonly eachEndpoint: boolean;
}

const MOST_ENDPOINTS = 8;

/** The apiserver's default for a webhook. */
const CALL_SECONDS = 10;

/** One endpoint from each node before a second from any. */
function sample(endpoints: readonly Endpoint[]): Endpoint[] {
  const spread = new Map(endpoints.map((endpoint) => [endpoint.node ?? endpoint.address, endpoint]));
  return [...new Set([...spread.values(), ...endpoints])].slice(0, MOST_ENDPOINTS);
}

/** Finds out whether the apiservers can call a backend, and if not, why. The verdict's times are left to the caller. */
export async function investigate(
  objects: Objects,
  target: Target,
  { vantages, eachEndpoint }: Inquiry,
): Promise<Verdict> {
  const { backend, uid, fingerprint, basis } = target;
  const identity = { metadata: { name: backend.key }, uid, fingerprint, basis };
  let message: string | undefined;
  for (const set of vantages) {
    const sightings = await Promise.all(
      set.map((vantage) => {
        const places = sample(target.endpoints).map((endpoint) => placeOf(objects, endpoint, vantage.address));
        return sight(target, places, vantage, eachEndpoint && places.length > 1);
      }),
    );
    const diagnosis = diagnose(target, sightings as [Sighting, ...Sighting[]]);
    message ??= diagnosis.sighting.calls[0]?.detail;
    if (diagnosis.state === "unknown") continue;
    const witness = sightings.findIndex(({ calls }) => calls.some(speaksTls));
    const certificates = await certificatesOf(target, set[witness], sightings[witness]);
    const despiteRoute = target.unrouted && witness >= 0 ? true : undefined;
    return verdicts.read({ ...identity, ...wordsFor(objects, target, diagnosis), certificates, despiteRoute });
  }
  return verdicts.read({ ...identity, state: "unknown", message });
}

function wordsFor(objects: Objects, target: Target, diagnosis: Diagnosis): Partial<Verdict> {
  const { state, cause, proven, sighting } = diagnosis;
  if (state !== "reachable") return { state, cause, proven, ...accountOf(objects, target, diagnosis) };
  return { state, from: sighting.vantage.name, hops: hopsOf(target, sighting, undefined) };
}

/** Dates and name show in any dial. Trust takes one with each `caBundle`, and these alone send the backend a request. */
async function certificatesOf(
  target: Target,
  vantage?: Vantage,
  sighting?: Sighting,
): Promise<Verdict["certificates"]> {
  const call = sighting?.calls.find(speaksTls);
  if (!vantage || !call) return [];
  const plain = certificateAccountOf(target, call);
  if (plain.length > 0) return plain;
  const tried = target.trusts.map(async (caBundle) => {
    const outcome = await vantage.dial(callTo(target, CALL_SECONDS, caBundle));
    // With a dead endpoint among several, silence may be that endpoint's.
    return outcome.result === "silent" && target.endpoints.length > 1
      ? []
      : certificateAccountOf(target, outcome, digest(caBundle));
  });
  return (await Promise.all(tried)).flat();
}
