import { isAlive, type Outcome, speaksTls } from "../evidence/outcome.ts";
import type { ProbeResult } from "../evidence/probe-results.ts";
import { attemptAt, type Connector } from "./attempt.ts";
import { callTo } from "./probe-from.ts";
import type { Target } from "./target.ts";

/** A quick check by direct connections. It decides nothing, and only shows when to send the canary again. */
export interface DirectProbe {
  /** Differs from the last one's when the path or the certificate has changed. */
  readonly signature: string;
  readonly callFails: boolean;
  readonly endpointFails: boolean;
  /** The backend is reached, but completes no TLS handshake. That looks the same from anywhere. */
  readonly backendRejects: boolean;
  readonly served: ProbeResult["served"];
}

const DIRECT_PROBE_TIMEOUT_SECONDS = 3;
const MAX_ENDPOINTS = 8;

/** The call to a Service with one endpoint is a call to that endpoint. */
function directlyProbedEndpoints({ endpoints }: Target): Target["endpoints"] {
  return endpoints.length > 1 ? endpoints.slice(0, MAX_ENDPOINTS) : [];
}

export function directConnectionsOf(targets: readonly Target[]): number {
  return targets.reduce((count, target) => count + 1 + directlyProbedEndpoints(target).length, 0);
}

export async function probeDirectly(target: Target, connect: Connector): Promise<DirectProbe> {
  const [call, endpoints] = await Promise.all([
    connect(callTo(target, DIRECT_PROBE_TIMEOUT_SECONDS)),
    Promise.all(
      directlyProbedEndpoints(target).map(({ address, port }) =>
        connect(attemptAt(address, port, DIRECT_PROBE_TIMEOUT_SECONDS)),
      ),
    ),
  ]);
  const fails = (outcome: Outcome): boolean => !speaksTls(outcome) && outcome.result !== "unknown";
  const endpointFails = endpoints.some(fails);
  const own = endpoints.length > 0 ? endpoints : [call];
  // A call goes to a random endpoint, so its result is left out while any endpoint fails.
  const parts = [endpointFails || speaksTls(call), ...own.map(({ result, served }) => `${result} ${served?.digest}`)];
  const [firstToExpire] = own.flatMap(({ served }) => served ?? []).sort((a, b) => a.until - b.until);
  return {
    signature: parts.join(),
    callFails: fails(call),
    endpointFails,
    backendRejects: fails(call) && isAlive(call),
    served: firstToExpire && { from: firstToExpire.from, until: firstToExpire.until },
  };
}
