import {
  isMutating,
  isWebhookCaller,
  mayMatch,
  REQUEST_TIMEOUT_SECONDS,
  timeoutSecondsOf,
  type WebhookCaller,
} from "../../calls/matching.ts";
import { registeredCallers } from "../../calls/registered-callers.ts";
import type { Api } from "../../client/api.ts";
import { failureWith } from "../../evidence/call-failure.ts";
import type { CallOutcome } from "../../evidence/call-results.ts";
import { type Counters, type Counts, counterKey, riseBetween } from "../../evidence/counters.ts";
import type { ProbeResult } from "../../evidence/probe-results.ts";
import { outcomeOfDryRuns, type Reply } from "../../health/diagnosis/call-outcome.ts";
import { namespaces } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { selectsAll } from "../../kube/selector.ts";
import { settlesWithin } from "../../util/runtime/pacing.ts";
import { CounterReader } from "../counters.ts";
import { type DryRunWrite, dryRun, EARLY_ANSWER_MS, PADDING_KB, padded, sendRepeatedly } from "./dry-run.ts";
import type { PacketTests } from "./packet-tests.ts";
import { Requests, type WebhookRequest } from "./requests.ts";

/** What the calls to one backend share. */
export interface BackendRun {
  /** The probe of the path, which runs meanwhile. */
  readonly path: Promise<ProbeResult | undefined>;
  readonly packetTests: PacketTests;
  /** Aborts once the path is known to be broken, and the calls have had a few seconds. */
  readonly hopeless: AbortSignal;
  /** Large reviews go to only one entry of a backend: the first that answers small ones. */
  readonly large: { sentTo?: WebhookCaller };
  /** To be called when a request is slow to be answered. */
  readonly onSlow: () => void;
}

const MAX_REQUESTS = 4;

/** Calls that go out together need several connections, and so reach several replicas. */
const CALLS_PER_ROUND = 4;
const MAX_ROUNDS = 4;

/** TCP waits at least this long before it sends a lost packet again. A quicker call lost none. */
const MIN_RETRANSMISSION_MS = 200;

/** Only a webhook with this latency can be near its timeout, which is a second at the least. */
const NOTABLE_LATENCY_MS = 500;

/** Two rounds of calls with this timeout still end within 20 s. */
const SHORT_WEBHOOK_TIMEOUT_SECONDS = 5;

const MAX_DELAY_BEFORE_LARGE_MS = 5000;

/** `PacketTests` find a path that drops smaller writes than this. */
const LARGE_WRITE_BYTES = 4000;

export const NO_REQUEST = "no dry run could be made that its rules and selectors match";

const ABANDONED: CallOutcome = {
  state: "failed",
  failure: failureWith("silent"),
  tally: "no real call was answered while the path was probed",
};

const hasAnswered = ({ state }: CallOutcome): boolean => state === "passed" || state === "denied";
const slowestOf = (replies: readonly Reply[]): number => Math.max(...replies.map(({ tookMs }) => tookMs));
const keyOf = ({ owner, webhook }: WebhookCaller): string => counterKey(owner.kind, webhook.name);

/** Makes one apiserver really call admission webhooks, by dry runs with the user's own RBAC permissions. */
export class WebhookCalls {
  readonly #api: Api;
  readonly #entries: readonly WebhookCaller[];
  readonly #namespacesKnown: boolean;
  readonly #requests: Requests;
  readonly #failingWrite: DryRunWrite | undefined;
  readonly #counters: CounterReader;
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(api: Api, cluster: ClusterView, failingWrite?: DryRunWrite) {
    this.#api = api;
    this.#entries = registeredCallers(cluster).filter(isWebhookCaller);
    this.#namespacesKnown = cluster.complete(namespaces);
    this.#requests = new Requests(api, cluster);
    this.#failingWrite = failingWrite;
    this.#counters = new CounterReader(api);
  }

  /** `thorough` adds the many calls that show lost packets. One entry of each backend needs them. */
  call(entry: WebhookCaller, run: BackendRun, thorough: boolean): Promise<CallOutcome> {
    const sharing = this.#sharingCounters(entry);
    if (sharing.length === 1 || sharing.every(({ failClosed }) => failClosed))
      return this.#callAndConfirm(entry, run, thorough, this.#counters.first());
    // Only the counters show a fail-open webhook's failures, so entries that share them take turns.
    const turn = Promise.resolve(this.#turns.get(keyOf(entry))).then(() =>
      this.#callAndConfirm(entry, run, thorough, this.#counters.read()),
    );
    this.#turns.set(keyOf(entry), turn);
    return turn;
  }

  /** A busy moment can use up a short timeout. If the path works, a late or missing answer must therefore repeat itself. */
  async #callAndConfirm(
    entry: WebhookCaller,
    run: BackendRun,
    thorough: boolean,
    reading: Promise<Counters | undefined>,
  ): Promise<CallOutcome> {
    const outcome = await this.#call(entry, run, thorough, reading);
    const { failure, packetFault, latencyMs = 0, requestTimedOut } = outcome;
    const late =
      failure?.cause === "handler-timeout" ||
      failure?.symptom === "dropped" ||
      packetFault ||
      latencyMs >= NOTABLE_LATENCY_MS;
    if (!late || requestTimedOut || timeoutSecondsOf(entry.webhook) > SHORT_WEBHOOK_TIMEOUT_SECONDS) return outcome;
    if ((await run.path)?.state !== "reachable") return outcome;
    return this.#call(entry, run, thorough, this.#counters.read());
  }

  async #call(
    entry: WebhookCaller,
    run: BackendRun,
    thorough: boolean,
    reading: Promise<Counters | undefined>,
  ): Promise<CallOutcome> {
    const inconclusive: CallOutcome[] = [];
    for await (const request of this.#requestsFor(entry)) {
      const series = { entry, request, before: await reading };
      const replies = await this.#sendFirst(series, run);
      const outcome = await this.#judge(series, replies);
      if (hasAnswered(outcome)) return this.#probeFurther({ ...series, replies, outcome }, run, thorough);
      if (outcome.state === "failed") return this.#unlessTooLarge(series, outcome, run);
      if (inconclusive.push(outcome) === MAX_REQUESTS || slowestOf(replies) > 2 * EARLY_ANSWER_MS) break;
    }
    const telling = inconclusive.find(({ state }) => state === "hidden") ?? inconclusive[0];
    return telling ?? this.#watchOthersCalls(entry, await reading, run);
  }

  /** The user's own write may time out only because it is large. Then a small one passes, and a padded one does not. */
  async #unlessTooLarge({ entry, request }: Series, failed: CallOutcome, run: BackendRun): Promise<CallOutcome> {
    const isLarge =
      request.write === this.#failingWrite && JSON.stringify(request.write.body).length > LARGE_WRITE_BYTES;
    if (!isLarge || failed.failure?.sign !== "silence" || (await run.path)?.state !== "reachable") return failed;
    for await (const small of this.#requests.for(entry.webhook)) {
      const series = { entry, request: small, before: await this.#counters.read() };
      const replies = [await dryRun(this.#api, small.write, AbortSignal.timeout(MAX_DELAY_BEFORE_LARGE_MS))];
      const outcome = await this.#judge(series, replies);
      return (await this.#sendLarge({ ...series, replies, outcome }, outcome, run)) ?? failed;
    }
    return failed;
  }

  /** Leaves out the calls that were abandoned because the path is broken. */
  async #sendFirst({ entry, request }: Series, run: BackendRun): Promise<Reply[]> {
    // Only the end of a request shows whether fail-open webhooks together outlast it.
    const signal = entry.failClosed || !this.#mayOutlastRequest(entry, request) ? run.hopeless : undefined;
    const replies = await sendRepeatedly(() => dryRun(this.#api, request.write, signal), run.onSlow);
    return signal?.aborted ? replies.filter(({ gaveUp }) => !gaveUp) : replies;
  }

  /** Mutating webhooks are called one after another, and then the validating ones side by side. */
  #mayOutlastRequest(entry: WebhookCaller, request: WebhookRequest): boolean {
    const failOpen = [entry, ...this.#othersCalledFor(entry, request).filter(({ failClosed }) => !failClosed)];
    const secondsOf = ({ webhook }: WebhookCaller): number => timeoutSecondsOf(webhook);
    const validating = Math.max(0, ...failOpen.filter((each) => !isMutating(each)).map(secondsOf));
    return (
      failOpen.filter(isMutating).reduce((sum, each) => sum + secondsOf(each), validating) >= REQUEST_TIMEOUT_SECONDS
    );
  }

  #othersCalledFor(entry: WebhookCaller, { admission }: WebhookRequest): WebhookCaller[] {
    return this.#entries.filter((other) => !isSame(other, entry) && (!admission || mayMatch(other.webhook, admission)));
  }

  async *#requestsFor({ webhook }: WebhookCaller): AsyncGenerator<WebhookRequest> {
    if (this.#failingWrite) yield { description: "a dry run of the given write", write: this.#failingWrite };
    yield* this.#requests.for(webhook);
  }

  /** With no dry run to be had, the counters still show what became of the cluster's own requests meanwhile. */
  async #watchOthersCalls(entry: WebhookCaller, before: Counters | undefined, run: BackendRun): Promise<CallOutcome> {
    await testPacketsIfSlow(run);
    await run.path;
    const riseOf = await this.#risesSince(before, 0);
    const outcome = outcomeOfDryRuns({ entry, replies: [], certain: false, others: [], riseOf });
    if (outcome.state === "unknown") return { state: "unknown", message: NO_REQUEST };
    return { ...outcome, request: "other clients' requests during the probe" };
  }

  /** Two calls that pass may have been lucky: in their replica, in their packets, or in their size. */
  async #probeFurther(series: AnsweredSeries, run: BackendRun, thorough: boolean): Promise<CallOutcome> {
    if (slowestOf(series.replies) >= MIN_RETRANSMISSION_MS) run.packetTests.start();
    const small = thorough ? await this.#sendMany(series, run) : series.outcome;
    return (await this.#sendLarge(series, small, run)) ?? small;
  }

  async #sendMany(series: AnsweredSeries, run: BackendRun): Promise<CallOutcome> {
    const { replies: first, outcome } = series;
    const replies = [...first];
    const send = (): Promise<Reply> => dryRun(this.#api, series.request.write);
    for (let round = 0; round < MAX_ROUNDS && slowestOf(replies) < NOTABLE_LATENCY_MS; round++) {
      const batch = Promise.all(Array.from({ length: CALLS_PER_ROUND }, send));
      if (!(await settlesWithin(batch, MIN_RETRANSMISSION_MS))) run.packetTests.start();
      replies.push(...(await batch));
    }
    return replies.length > first.length ? this.#judge(series, replies) : outcome;
  }

  /** Where full-sized packets are dropped, a large review costs the apiserver the connection that still works. So it comes last. */
  async #sendLarge(series: AnsweredSeries, small: CallOutcome, run: BackendRun): Promise<CallOutcome | undefined> {
    const { entry, request } = series;
    const timeoutMs = timeoutSecondsOf(entry.webhook) * 1000;
    // A handler that is slow already may run out of time on a large object. And behind another's delay, this would double it.
    const limitMs = Math.min(timeoutMs / 2, MAX_DELAY_BEFORE_LARGE_MS);
    const isQuick = hasAnswered(small) && series.replies.some(({ tookMs }) => tookMs < limitMs);
    if (!isQuick || request.admission?.subresource || (run.large.sentTo ?? entry) !== entry) return undefined;
    run.large.sentTo = entry;
    await testPacketsIfSlow(run);
    if (await run.packetTests.result()) return undefined;
    const before = this.#counters.latest;
    const large = padded(request.write);
    const replies = await sendRepeatedly(() => dryRun(this.#api, large), run.onSlow);
    // Where packets are lost at random, some get through.
    if (replies.some(({ tookMs }) => tookMs < timeoutMs)) return undefined;
    const outcome = await this.#judge({ ...series, before }, replies);
    if (outcome.failure?.sign !== "silence") return undefined;
    const evidence = `small reviews pass, but those of ${PADDING_KB} kB time out`;
    return { ...outcome, packetFault: { cause: "mtu", evidence } };
  }

  /** Reads the counters only if the replies leave a doubt. */
  async #judge({ entry, request, before }: Series, replies: readonly Reply[]): Promise<CallOutcome> {
    const { admission, description, madeUp } = request;
    if (replies.length === 0) return { ...ABANDONED, request: description };
    const { matchConditions, namespaceSelector } = entry.webhook;
    const namespaceKnown = this.#namespacesKnown || selectsAll(namespaceSelector);
    const certain = admission !== undefined && matchConditions.length === 0 && namespaceKnown;
    const others = this.#othersCalledFor(entry, request);
    // Only a valid object gets as far as a validating webhook, unless it is an eviction of a pod that does not exist.
    const validated = madeUp && !isMutating(entry) && !admission?.subresource;
    const runs = { entry, replies, certain, others, madeUp: validated ? ("valid" as const) : madeUp };
    let outcome = outcomeOfDryRuns({ ...runs, riseOf: () => undefined });
    const quick = replies.some(({ tookMs }) => tookMs < NOTABLE_LATENCY_MS);
    const settled = entry.failClosed && ((outcome.state === "failed" && !madeUp) || (hasAnswered(outcome) && quick));
    if (!settled) outcome = outcomeOfDryRuns({ ...runs, riseOf: await this.#risesSince(before, replies.length) });
    return { ...outcome, request: description };
  }

  /** Failures under a shared name count only if the calls were exactly the ones sent. */
  async #risesSince(before: Counters | undefined, sent: number): Promise<(entry: WebhookCaller) => Counts | undefined> {
    const after = before && (await this.#counters.read());
    return (entry) => {
      const rise = before && after && riseBetween(before, after, keyOf(entry));
      const own = this.#sharingCounters(entry).length === 1 || rise?.calls === sent;
      return own || (sent > 0 && rise?.failures === 0 && rise.cancelled === 0 && rise.calls > sent) ? rise : undefined;
    };
  }

  #sharingCounters(entry: WebhookCaller): WebhookCaller[] {
    return this.#entries.filter((other) => keyOf(other) === keyOf(entry));
  }
}

/** The dry runs of one request, and the counters as they were before them. */
interface Series {
  readonly entry: WebhookCaller;
  readonly request: WebhookRequest;
  readonly before: Counters | undefined;
}

interface AnsweredSeries extends Series {
  readonly replies: readonly Reply[];
  readonly outcome: CallOutcome;
}

async function testPacketsIfSlow({ path, packetTests }: BackendRun): Promise<void> {
  if (!(await settlesWithin(path, EARLY_ANSWER_MS))) packetTests.start();
}

function isSame(a: WebhookCaller, b: WebhookCaller): boolean {
  return a.owner.name === b.owner.name && keyOf(a) === keyOf(b);
}
