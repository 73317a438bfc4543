import type { Endpoint } from "../calls/endpoints.ts";
import type { Observation } from "../evidence/observation.ts";
import { speaksTls } from "../evidence/outcome.ts";
import { type ProbeResult, probeResults } from "../evidence/probe-results.ts";
import { type Diagnosis, diagnose } from "../health/diagnosis/diagnose.ts";
import { showsDroppedPath } from "../health/diagnosis/dropped-path.ts";
import { certificateFaultsOf, explanationOf, hopsOf } from "../health/diagnosis/explain.ts";
import type { ClusterView } from "../kube/resource.ts";
import { digest } from "../util/digest.ts";
import type { ProbeSource } from "./attempt.ts";
import { probeEndpointOf } from "./endpoint.ts";
import { callTo, type ProbeFromOptions, probeFrom } from "./probe-from.ts";
import type { Target } from "./target.ts";

export type ProbeSources = readonly [ProbeSource, ...ProbeSource[]];

export interface ProbeBackendOptions extends ProbeFromOptions {
  /** Tried in turn until one set gives a result: the apiservers, then this host. */
  readonly sources: readonly ProbeSources[];
}

const MAX_ENDPOINTS = 8;

/** The apiserver's default for a webhook. */
const WEBHOOK_TIMEOUT_SECONDS = 10;

/** One endpoint from each node before a second from any. */
export function sampleOfEndpoints(endpoints: readonly Endpoint[]): Endpoint[] {
  const spread = new Map(endpoints.map((endpoint) => [endpoint.node ?? endpoint.address, endpoint]));
  return [...new Set([...spread.values(), ...endpoints])].slice(0, MAX_ENDPOINTS);
}

/** Finds out whether the apiservers can call a backend, and if not, why. The caller sets the result's times. */
export async function probeBackend(
  cluster: ClusterView,
  target: Target,
  { sources, ...options }: ProbeBackendOptions,
): Promise<ProbeResult> {
  const { backend, uid, fingerprint, basis } = target;
  const identity = { metadata: { name: backend.key }, uid, fingerprint, basis };
  let message: string | undefined;
  for (const set of sources) {
    const observations = await Promise.all(
      set.map((source) => {
        const endpoints = sampleOfEndpoints(target.endpoints).map((endpoint) =>
          probeEndpointOf(cluster, endpoint, source.address),
        );
        const suffice = (short: Observation): boolean => showsDroppedPath(cluster, target, short);
        return probeFrom(target, endpoints, source, { ...options, suffice });
      }),
    );
    const diagnosis = diagnose(target, observations as [Observation, ...Observation[]]);
    message ??= diagnosis.observation.calls[0]?.detail;
    if (diagnosis.state === "unknown") continue;
    const connected = observations.findIndex(({ calls }) => calls.some(speaksTls));
    const certificates = await certificatesOf(target, set[connected], observations[connected]);
    const despiteRoute = target.unrouted && connected >= 0 ? true : undefined;
    return probeResults.read({
      ...identity,
      ...resultFieldsOf(cluster, target, diagnosis),
      certificates,
      despiteRoute,
    });
  }
  return probeResults.read({ ...identity, state: "unknown", message });
}

function resultFieldsOf(cluster: ClusterView, target: Target, diagnosis: Diagnosis): Partial<ProbeResult> {
  const { state, cause, proven, repeated, observation } = diagnosis;
  if (state !== "reachable")
    return { state, cause, proven, repeated: repeated || undefined, ...explanationOf(cluster, target, diagnosis) };
  return { state, from: observation.source.name, hops: hopsOf(target, observation, undefined) };
}

/** Any connection shows a wrong date or name. Trust needs one more for each `caBundle`; only those send a request. */
async function certificatesOf(
  target: Target,
  source?: ProbeSource,
  observation?: Observation,
): Promise<ProbeResult["certificates"]> {
  const call = observation?.calls.find(speaksTls);
  if (!source || !call) return [];
  const dateOrName = certificateFaultsOf(target, call);
  if (dateOrName.length > 0) return dateOrName;
  const tried = target.caBundles.map(async (caBundle) => {
    const outcome = await source.connect(callTo(target, WEBHOOK_TIMEOUT_SECONDS, caBundle));
    // With a dead endpoint among several, a timeout may only mean that the call went there.
    return outcome.result === "silent" && target.endpoints.length > 1
      ? []
      : certificateFaultsOf(target, outcome, digest(caBundle));
  });
  return (await Promise.all(tried)).flat();
}
