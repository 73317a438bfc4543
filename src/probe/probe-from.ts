import { setTimeout as sleep } from "node:timers/promises";
import {
  type EndpointObservation,
  type Observation,
  PROOF_INTERVAL_MS,
  type ProbeEndpoint,
} from "../evidence/observation.ts";
import { isAlive, type Outcome, speaksTls } from "../evidence/outcome.ts";
import { type Attempt, attemptAt, type ProbeSource } from "./attempt.ts";
import { unusedPort } from "./endpoint.ts";
import type { Target } from "./target.ts";

/** Go gives up on a handshake after 10 s. Only then does its error tell a stalled handshake from dropped packets. */
const LONG_TIMEOUT_SECONDS = 12;
export const SHORT_TIMEOUT_SECONDS = 4;

/** An attempt that takes longer will probably time out, so the follow-up attempts start without waiting for it. */
const EARLY_ANSWER_MS = 1000;

/** A little over the interval that makes two failures proof. */
const RETRY_DELAY_MS = PROOF_INTERVAL_MS + 500;

export interface ProbeFromOptions {
  /** Connect to each endpoint even when the call gets through, to find a dead one among several. */
  readonly eachEndpoint: boolean;
  /** Aborts once a real call has failed too. A failure then needs no second attempt. */
  readonly confirmed?: AbortSignal | undefined;
}

export function callTo({ backend, destination }: Target, timeoutSeconds: number, caBundle?: string): Attempt {
  return { backend, destination, timeoutSeconds, caBundle };
}

/** Tests whether an address answers at all. */
export function tryAddress(source: ProbeSource, address: string, port: number): Promise<Outcome> {
  return source.connect(attemptAt(address, port, SHORT_TIMEOUT_SECONDS));
}

function earlyAnswer(outcome: Promise<Outcome>): Promise<Outcome | undefined> {
  return Promise.race([outcome, sleep(EARLY_ANSWER_MS, undefined, { ref: false })]);
}

/**
 * Connects to the backend. If that fails, or `eachEndpoint` is set, also connects to its endpoints.
 * A healthy backend takes one connection; the worst case takes about 13 s.
 */
export async function probeFrom(
  target: Target,
  endpoints: readonly ProbeEndpoint[],
  source: ProbeSource,
  { eachEndpoint, confirmed }: ProbeFromOptions,
): Promise<Observation> {
  const first = source.connect(callTo(target, LONG_TIMEOUT_SECONDS));
  const early = await earlyAnswer(first);
  if (early?.result === "unknown" || (speaksTls(early) && !(eachEndpoint && endpoints.length > 1)))
    return { source, calls: [await first], endpoints: [] };
  const observed = Promise.all(endpoints.map((endpoint) => probeEndpoint(endpoint, source)));
  const second = speaksTls(early)
    ? undefined
    : retry(first, () => source.connect(callTo(target, SHORT_TIMEOUT_SECONDS)), confirmed);
  const calls = await Promise.all([first, second]);
  return { source, calls: calls.filter((call) => call !== undefined), endpoints: await observed };
}

/** Connects again after a delay, unless the first attempt has succeeded by then, or could not be made. */
async function retry(
  first: Promise<Outcome>,
  connect: () => Promise<Outcome>,
  confirmed?: AbortSignal,
): Promise<Outcome | undefined> {
  const needless = new AbortController();
  void first.then((outcome) => (speaksTls(outcome) || outcome.result === "unknown") && needless.abort());
  const signal = confirmed ? AbortSignal.any([confirmed, needless.signal]) : needless.signal;
  return sleep(RETRY_DELAY_MS, undefined, { signal }).then(connect, () => undefined);
}

async function probeEndpoint(endpoint: ProbeEndpoint, source: ProbeSource): Promise<EndpointObservation> {
  const { address, port, node, hostNetwork } = endpoint;
  const pending = source.connect(attemptAt(address, port, LONG_TIMEOUT_SECONDS));
  const early = await earlyAnswer(pending);
  if (early && (isAlive(early) || early.result === "unknown")) return { endpoint, outcome: early };
  const [outcome, otherPort, neighbours, kubelet] = await Promise.all([
    pending,
    hostNetwork ? undefined : tryAddress(source, address, unusedPort(port)),
    Promise.all((hostNetwork ? [] : endpoint.neighbours).map((other) => tryAddress(source, other, unusedPort()))),
    node && tryAddress(source, node.address, node.port),
  ]);
  return { endpoint, outcome, otherPort, neighbours, node: kubelet };
}
