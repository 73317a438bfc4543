import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import { hostOf } from "../../calls/egress.ts";
import { isWebhookCaller } from "../../calls/matching.ts";
import type { RegisteredCaller } from "../../calls/registered-callers.ts";
import type { Api } from "../../client/api.ts";
import { type CallOutcome, type CallResult, callKey } from "../../evidence/call-results.ts";
import type { ProbeResult } from "../../evidence/probe-results.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { apiServices, customResourceDefinitions } from "../../kube/webhooks.ts";
import type { Origin } from "../../network/encapsulation.ts";
import { isLinkLocal } from "../../util/net/link-local.ts";
import type { Canary } from "../canary/canary.ts";
import { SHORT_TIMEOUT_SECONDS } from "../probe-from.ts";
import type { Target } from "../target.ts";
import type { CallsUnderWay } from "./calls-under-way.ts";
import type { DryRunWrite } from "./dry-run.ts";
import { PacketTests } from "./packet-tests.ts";
import { callAPIService, callConversion } from "./read-calls.ts";
import { type BackendRun, NO_REQUEST, WebhookCalls } from "./webhook-calls.ts";

/** One backend, and the callers of it that are to be tried. */
export interface CalledBackend {
  readonly callers: readonly RegisteredCaller[];
  /** Absent if the objects already show that it cannot be reached. */
  readonly target: Target | undefined;
  /** The probe of its path, which runs meanwhile. */
  readonly path: Promise<ProbeResult | undefined>;
  readonly soFar: CallsUnderWay;
}

/** An operator may register dozens of entries on one backend. */
const MAX_CONCURRENT_CALLERS = 16;

/** A call that is refused on a broken path has ended by then, with the apiserver's own error. */
const MIN_WAIT_MS = SHORT_TIMEOUT_SECONDS * 1000 + 500;

/** Makes one apiserver really call webhooks, conversion webhooks and aggregated APIs. Only commands do so, never the guard. */
export class RealCalls {
  readonly #apiserver: Origin & { readonly api: Api };
  readonly #cluster: ClusterView;
  readonly #canary: Canary;
  readonly #webhooks: WebhookCalls;

  constructor(
    apiserver: Origin & { readonly api: Api },
    cluster: ClusterView,
    canary: Canary,
    failingWrite?: DryRunWrite,
  ) {
    this.#apiserver = apiserver;
    this.#cluster = cluster;
    this.#canary = canary;
    this.#webhooks = new WebhookCalls(apiserver.api, cluster, failingWrite);
  }

  /** Gives a result for each caller. */
  async make({ callers, target, path, soFar }: CalledBackend): Promise<CallResult[]> {
    const packetTests = new PacketTests(this.#apiserver.api, this.#canary, target);
    const shared = { path, packetTests, hopeless: abortedIfBroken(path), large: {} };
    const call = async (caller: RegisteredCaller, index: number): Promise<[RegisteredCaller, CallOutcome]> => {
      const onSlow = (): void => {
        soFar.noteSlow(caller);
        packetTests.start();
      };
      const outcome = await this.#call(caller, { ...shared, onSlow }, index === 0);
      soFar.noteOutcome(caller, outcome);
      return [caller, outcome];
    };
    const [outcomes, probed] = await Promise.all([pMap(callers, call, { concurrency: MAX_CONCURRENT_CALLERS }), path]);
    if (probed?.cause === "tls-stall") packetTests.start();
    else if (probed?.state === "unreachable" && soFar.isPathDropped) packetTests.abandon();
    // An HTTP error needs no other explanation.
    else if (outcomes.every(([, { failure }]) => failure?.sign === "answer")) packetTests.stop();
    // Large reviews are sent to one entry, but the path is that of all.
    const packetFault =
      (await packetTests.result()) ?? outcomes.map(([, outcome]) => outcome.packetFault).find(Boolean);
    const { name, address } = this.#apiserver;
    return outcomes.map(([caller, outcome]) => ({
      ...orOfTwin(caller, outcome, outcomes),
      ...(packetFault && { packetFault }),
      metadata: { name: callKey(caller) },
      backend: caller.backend.key,
      from: { name, address },
    }));
  }

  async #call(caller: RegisteredCaller, run: BackendRun, thorough: boolean): Promise<CallOutcome> {
    if (isLinkLocal(hostOf(caller.backend).host))
      return { state: "unknown", message: "link-local addresses are never probed" };
    if (isWebhookCaller(caller)) return this.#webhooks.call(caller, run, thorough);
    const { kind, name } = caller.owner;
    const definition = kind === customResourceDefinitions.kind && this.#cluster.get(customResourceDefinitions, name);
    if (definition) return callConversion(this.#apiserver.api, definition, run);
    const apiService = this.#cluster.get(apiServices, name);
    return apiService
      ? callAPIService(this.#apiserver.api, apiService, run)
      : { state: "unknown", message: "it is gone" };
  }
}

/** On a broken path, waiting out a timeout of up to 30 s would show nothing more. */
function abortedIfBroken(path: Promise<ProbeResult | undefined>): AbortSignal {
  const broken = new AbortController();
  // There is a listener for each call under way.
  setMaxListeners(0, broken.signal);
  void Promise.all([path, sleep(MIN_WAIT_MS, undefined, { ref: false })]).then(
    ([probed]) => probed?.state === "unreachable" && broken.abort(),
    () => {},
  );
  return broken.signal;
}

/**
 * Entries that differ only in their selectors, as Istio's do, make the same call. So an entry that no dry run reaches
 * works if such a twin has answered.
 */
function orOfTwin(
  caller: RegisteredCaller,
  outcome: CallOutcome,
  all: readonly (readonly [RegisteredCaller, CallOutcome])[],
): CallOutcome {
  // A URL's path is not known.
  if (outcome.message !== NO_REQUEST || !caller.backend.service) return outcome;
  const callOf = ({ owner, webhook }: RegisteredCaller): unknown => [
    owner,
    webhook?.clientConfig,
    webhook?.rules,
    webhook?.timeoutSeconds,
  ];
  const [twin, passed] =
    all.find(([other, { state }]) => state === "passed" && isDeepStrictEqual(callOf(other), callOf(caller))) ?? [];
  return twin && passed
    ? {
        state: "passed",
        request: `${passed.request}, through ${twin.webhook?.name}, which has the same rules and path`,
      }
    : outcome;
}
