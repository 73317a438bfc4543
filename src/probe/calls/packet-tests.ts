import { setMaxListeners } from "node:events";
import type { Endpoint } from "../../calls/endpoints.ts";
import type { Api } from "../../client/api.ts";
import type { PacketFault } from "../../evidence/call-results.ts";
import type { Outcome } from "../../evidence/outcome.ts";
import { countRetransmitted, hasLateHandshake, MIN_RETRANSMITTED } from "../../health/diagnosis/packet-faults.ts";
import { hostPort } from "../../util/net/address.ts";
import { settlesWithin } from "../../util/runtime/pacing.ts";
import type { Canary } from "../canary/canary.ts";
import { callTo, SHORT_TIMEOUT_SECONDS } from "../probe-from.ts";
import type { Target } from "../target.ts";
import { type TimedReply, timed } from "./dry-run.ts";

/** With 30% loss, the chance that none of this many handshakes loses its first packet is 0.3%. */
const MIN_HANDSHAKES = 16;
const MAX_HANDSHAKES = 96;
/** The next handshake starts when one ends, or after this long. So a busy machine gets fewer of them. */
const MAX_HANDSHAKE_INTERVAL_MS = 150;
const LOSS_TEST_TIMEOUT_MS = 12_000;

const MAX_COMPARED_ENDPOINTS = 4;
const REQUESTS_PER_SIZE = 3;
const MAX_SIZE_TRIES = 2;
/** More than fits in one packet, and less than any load balancer allows in a URL. */
const PADDING = "x".repeat(4000);

/** Tests for the two network faults that look like a slow server. They run at most once, and only after a delay was seen. */
export class PacketTests {
  readonly #api: Api;
  readonly #canary: Canary;
  readonly #target: Target | undefined;
  readonly #stopped = new AbortController();
  readonly #abandoned = new AbortController();
  #result: Promise<PacketFault | undefined> | undefined;

  constructor(api: Api, canary: Canary, target: Target | undefined) {
    this.#api = api;
    this.#canary = canary;
    this.#target = target;
    // There is a listener for each request under way.
    setMaxListeners(0, this.#abandoned.signal);
  }

  start(): void {
    if (this.#target) this.#result ??= this.#run(this.#target);
  }

  /** Starts no more handshakes. */
  stop(): void {
    this.#stopped.abort();
  }

  /** Stops, and waits for nothing that is under way. */
  abandon(): void {
    this.stop();
    this.#abandoned.abort();
    this.#result = undefined;
  }

  /** Undefined if they were not started, or were abandoned. */
  result(): Promise<PacketFault | undefined> | undefined {
    return this.#result;
  }

  async #run(target: Target): Promise<PacketFault | undefined> {
    const [loss, sizes] = await Promise.all([
      this.#canary.withEntry(this.#api, callTo(target, SHORT_TIMEOUT_SECONDS), (connect) =>
        testLoss(connect, this.#stopped.signal),
      ),
      Promise.all(target.endpoints.slice(0, MAX_COMPARED_ENDPOINTS).map((endpoint) => this.#compareSizes(endpoint))),
    ]);
    return loss ?? sizes.find(Boolean);
  }

  /**
   * The apiserver's own handshake may need full-sized packets. Through `pods/proxy` it can send plain HTTP of any size,
   * which a TLS server rejects as soon as the first bytes arrive.
   */
  async #compareSizes(endpoint: Endpoint, tries = MAX_SIZE_TRIES): Promise<PacketFault | undefined> {
    if (!endpoint.pod) return undefined;
    const { namespace, name } = endpoint.pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/pods/http:${name}:${endpoint.port}/proxy/reachguard-probe`;
    const send = (padding?: string): Promise<TimedReply[]> =>
      Promise.all(
        Array.from({ length: REQUESTS_PER_SIZE }, () =>
          timed(this.#api, "GET", path, {
            query: { padding },
            timeout: SHORT_TIMEOUT_SECONDS * 1000,
            signal: this.#abandoned.signal,
          }),
        ),
      );
    // The large ones go first, so that a busy machine cannot delay them alone.
    const [large, small] = await Promise.all([send(PADDING), send()]);
    // On a busy machine a small request can time out too.
    if (!small.every(cameFromServer) && small.some(({ gaveUp }) => gaveUp) && tries > 1)
      return this.#compareSizes(endpoint, tries - 1);
    if (!small.every(cameFromServer) || !large.every(({ gaveUp }) => gaveUp)) return undefined;
    const evidence = `${hostPort(endpoint.address, endpoint.port)} reacts at once to a small request, and never to one of 4 kB`;
    return { cause: "mtu", evidence, endpoint };
  }
}

/** Each attempt ends at the certificate, so it is a new connection, and no handler adds to its time. */
async function testLoss(connect: () => Promise<Outcome>, stopped: AbortSignal): Promise<PacketFault | undefined> {
  const deadline = performance.now() + LOSS_TEST_TIMEOUT_MS;
  const outcomes: Outcome[] = [];
  const attempts: Promise<unknown>[] = [];
  const undecided = (): boolean => countRetransmitted(outcomes) < MIN_RETRANSMITTED;
  while (undecided() && attempts.length < MAX_HANDSHAKES && performance.now() < deadline && !stopped.aborted) {
    const attempt = connect().then((outcome) => outcomes.push(outcome));
    attempts.push(attempt);
    await settlesWithin(attempt, MAX_HANDSHAKE_INTERVAL_MS);
    if (attempts.length < MIN_HANDSHAKES || hasLateHandshake(outcomes)) continue;
    await Promise.all(attempts);
    if (!hasLateHandshake(outcomes)) return undefined;
  }
  await Promise.all(attempts);
  if (undecided()) return undefined;
  const share = `${countRetransmitted(outcomes)} of ${outcomes.length}`;
  const evidence = `${share} TLS handshakes waited a second or more for a lost packet, while later ones went through at once`;
  return { cause: "packet-loss", evidence };
}

/** Go's servers answer 400. Others close the connection, or send a TLS alert. */
function cameFromServer({ status, message }: TimedReply): boolean {
  return status === 400 || /EOF|connection reset|malformed HTTP/.test(message);
}
