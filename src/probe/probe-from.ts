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
  /** Set if someone waits for the result, and real calls are made meanwhile. */
  readonly realCalls?: RealCallsSoFar | undefined;
}

/** A real call that fails as well takes the place of a second attempt. */
export interface RealCallsSoFar {
  /** Aborts once one has failed. */
  readonly failed: AbortSignal;
  /** Whether one has failed, or has been waiting for its answer for a while. */
  areUnanswered(): boolean;
  /** Set by the probe if no packet comes back at all. There are then none to count or compare. */
  isPathDropped: boolean;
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
 * A healthy backend takes one connection. A failure takes 13 s at worst, and 5 s if short attempts `suffice`.
 */
export async function probeFrom(
  target: Target,
  endpoints: readonly ProbeEndpoint[],
  source: ProbeSource,
  { eachEndpoint, realCalls, suffice }: ProbeFromOptions & { readonly suffice: (short: Observation) => boolean },
): Promise<Observation> {
  const first = source.connect(callTo(target, LONG_TIMEOUT_SECONDS));
  const early = await earlyAnswer(first);
  if (early?.result === "unknown" || (speaksTls(early) && !(eachEndpoint && endpoints.length > 1)))
    return { source, calls: [await first], endpoints: [] };
  const callAgain = (): Promise<Outcome> => source.connect(callTo(target, SHORT_TIMEOUT_SECONDS));
  const observe = async (
    calls: readonly (Promise<Outcome | undefined> | undefined)[],
    observed: readonly Promise<EndpointObservation>[],
  ): Promise<Observation> => ({
    source,
    calls: (await Promise.all(calls)).filter((call) => call !== undefined),
    endpoints: await Promise.all(observed),
  });
  const probes = endpoints.map((endpoint) => new EndpointProbe(endpoint, source));
  const full = observe(
    [first, speaksTls(early) ? undefined : retry(first, callAgain, realCalls?.failed)],
    probes.map((probe) => probe.long()),
  );
  if (early || !realCalls) return full;
  const short = observe(
    [callAgain()],
    probes.map((probe) => probe.short()),
  );
  const seen = await Promise.race([full.then(() => undefined), short]);
  if (!seen || !realCalls.areUnanswered() || !suffice(seen)) return full;
  realCalls.isPathDropped = true;
  return seen;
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

type Surroundings = Pick<EndpointObservation, "otherPort" | "neighbours" | "node">;

/** Connects to one endpoint, and to the addresses around it that show why it does not answer. Those are tried only once. */
class EndpointProbe {
  readonly #endpoint: ProbeEndpoint;
  readonly #source: ProbeSource;
  #surroundings: Promise<Surroundings> | undefined;

  constructor(endpoint: ProbeEndpoint, source: ProbeSource) {
    this.#endpoint = endpoint;
    this.#source = source;
  }

  async long(): Promise<EndpointObservation> {
    const endpoint = this.#endpoint;
    const pending = this.#source.connect(attemptAt(endpoint.address, endpoint.port, LONG_TIMEOUT_SECONDS));
    const early = await earlyAnswer(pending);
    if (early && (isAlive(early) || early.result === "unknown")) return { endpoint, outcome: early };
    return this.#withSurroundings(pending);
  }

  short(): Promise<EndpointObservation> {
    return this.#withSurroundings(tryAddress(this.#source, this.#endpoint.address, this.#endpoint.port));
  }

  async #withSurroundings(outcome: Promise<Outcome>): Promise<EndpointObservation> {
    this.#surroundings ??= this.#trySurroundings();
    return { endpoint: this.#endpoint, outcome: await outcome, ...(await this.#surroundings) };
  }

  async #trySurroundings(): Promise<Surroundings> {
    const source = this.#source;
    const { address, port, node, hostNetwork, neighbours: others } = this.#endpoint;
    const [otherPort, neighbours, kubelet] = await Promise.all([
      hostNetwork ? undefined : tryAddress(source, address, unusedPort(port)),
      Promise.all((hostNetwork ? [] : others).map((other) => tryAddress(source, other, unusedPort()))),
      node && tryAddress(source, node.address, node.port),
    ]);
    return { otherPort, neighbours, node: kubelet };
  }
}
