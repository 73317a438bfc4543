import { type CallFailure, failureWith } from "./call-failure.ts";

/** What one apiserver has counted of the calls to one webhook, dry runs included. */
export interface Counts {
  readonly calls: number;
  /** Calls that got no valid answer, whatever the failure policy. A denial is an answer. */
  readonly failures: number;
  /** Of those failures, the ones with HTTP 404, and the ones with no HTTP status or no valid review. */
  readonly notFound: number;
  readonly unanswered: number;
  /** Calls that ended because their client gave up. They are neither failures nor answers. */
  readonly cancelled: number;
  readonly denials: number;
  /** The time that all the calls took together. */
  readonly seconds: number;
}

/** One reading of an apiserver's counters, which run from its start. */
export interface Counters {
  /** When it started, which also tells one apiserver from another behind a load balancer. */
  readonly started: number | undefined;
  /** Whether it has ever connected through a tunnel, such as Konnectivity. */
  readonly tunnelled: boolean;
  /** Each `address:port` that it has connected to by URL, and keeps metric series for. */
  readonly addresses: ReadonlySet<string>;
  /** By `counterKey`. */
  readonly webhooks: ReadonlyMap<string, Counts>;
}

const ZERO: Counts = { calls: 0, failures: 0, notFound: 0, unanswered: 0, cancelled: 0, denials: 0, seconds: 0 };
const COUNT_NAMES = Object.keys(ZERO) as (keyof Counts)[];

/** One failure may be a closed idle connection, or a moment's stall. */
const MIN_FAILURES = 2;
const MIN_FAILING_SHARE = 0.1;
/** No webhook's timeout is under a second, and hardly any client's. A call that ends sooner has not hung. */
const MIN_HANG_SECONDS = 0.9;
/** The time of all calls is one sum. So much of it is put down to each call that was answered. */
const ANSWER_SECONDS = 0.1;

const SAMPLE = /^apiserver_admission_webhook_(\w+)\{(.*)\} (\S+)$/;
const REQUESTS_BY_ADDRESS = /^rest_client_requests_total\{.*\bhost="((?:[\d.]+|\[[\da-f:.]+\]):\d+)"/;

/** The counters know a webhook only by its name and phase, which entries of several configurations may share. */
export function counterKey(configurationKind: string, webhookName: string): string {
  return `${configurationKind.startsWith("Mutating") ? "admit" : "validating"}/${webhookName}`;
}

/** Keeps what is needed of the lines of `/metrics`, which are several megabytes in all. */
export async function parseCounters(lines: AsyncIterable<string> | Iterable<string>): Promise<Counters> {
  const webhooks = new Map<string, Counts>();
  const addresses = new Set<string>();
  let started: number | undefined;
  let tunnelled = false;
  for await (const line of lines) {
    const address = REQUESTS_BY_ADDRESS.exec(line)?.[1];
    if (address) addresses.add(address);
    else if (line.startsWith("process_start_time_seconds ")) started = Number(line.split(" ")[1]);
    else if (line.startsWith("apiserver_egress_dialer_")) tunnelled = true;
    else addSample(webhooks, line);
  }
  return { started, tunnelled, addresses, webhooks };
}

function addSample(counters: Map<string, Counts>, line: string): void {
  const [, metric, labelText, value] = SAMPLE.exec(line) ?? [];
  if (!metric || !labelText || metric.endsWith("_bucket") || !Number.isFinite(Number(value))) return;
  const labels = Object.fromEntries([...labelText.matchAll(/(\w+)="([^"]*)"/g)].map(([, name, text]) => [name, text]));
  const key = `${labels.type}/${labels.name}`;
  const counts = { ...(counters.get(key) ?? ZERO) };
  const weights = weightsOf(metric, labels);
  for (const name of COUNT_NAMES) counts[name] += (weights[name] ?? 0) * Number(value);
  counters.set(key, counts);
}

/**
 * What one unit of a metric adds to each count. The apiserver has no counter of cancelled calls: they are the calls
 * with an error code that it counts neither as rejections nor as failing open.
 */
function weightsOf(metric: string, labels: Readonly<Record<string, string>>): Partial<Counts> {
  switch (metric) {
    case "request_total":
      return labels.code === "200" ? { calls: 1 } : { calls: 1, cancelled: 1, ...countOfCode(labels.code, 1) };
    case "fail_open_count":
      return { failures: 1, cancelled: -1 };
    case "rejection_count":
      if (labels.error_type === "calling_webhook_error") return { failures: 1, cancelled: -1 };
      if (labels.error_type === "no_error")
        return { denials: 1, cancelled: -1, ...countOfCode(labels.rejection_code, -1) };
      // The apiserver's own errors, such as "does not support dry run", say nothing of the backend.
      return { calls: -1, cancelled: -1 };
    case "admission_duration_seconds_sum":
      return { seconds: 1 };
    default:
      return {};
  }
}

function countOfCode(code: string | undefined, weight: number): Partial<Counts> {
  if (code === "404") return { notFound: weight };
  return code === "503" ? { unanswered: weight } : {};
}

/**
 * What happened between two readings of the same apiserver: only that shows a present fault. Undefined if the webhook
 * was not called, or if the readings come from different processes.
 */
export function riseBetween(before: Counters, after: Counters, key: string): Counts | undefined {
  if (before.started !== after.started) return undefined;
  const [from, to] = [before.webhooks.get(key) ?? ZERO, after.webhooks.get(key) ?? ZERO];
  if (to.calls <= from.calls || to.failures < from.failures || to.seconds < from.seconds) return undefined;
  const rise = { ...ZERO };
  // A reading may catch a call in one metric and not yet in the other, so a difference of two can fall.
  for (const name of COUNT_NAMES) rise[name] = Math.max(0, to[name] - from[name]);
  // A cancelled call has the code of one that got no answer.
  return { ...rise, unanswered: Math.max(0, rise.unanswered - rise.cancelled) };
}

export function sumOfCounts(a: Counts, b: Counts): Counts {
  const sum = { ...ZERO };
  for (const name of COUNT_NAMES) sum[name] = a[name] + b[name];
  return sum;
}

export function answersIn({ calls, failures, cancelled }: Counts): number {
  return Math.max(0, calls - failures - cancelled);
}

export interface CountsVerdict {
  readonly state: "answered" | "failing" | "unknown";
  /** The calls that failed, or hung until their client gave up. */
  readonly failed: number;
  /** Only if it is failing. */
  readonly failure?: CallFailure;
}

/** Whether so many failures among so many calls are a fault, a rarity among answers, or too few to tell. */
export function stateOfTally(failed: number, answered: number): CountsVerdict["state"] {
  if (failed < (failed + answered) * MIN_FAILING_SHARE) return "answered";
  return failed >= MIN_FAILURES ? "failing" : "unknown";
}

/** What a rise of the counters says of a webhook. They are the only sign of a fail-open webhook's failures. */
export function verdictOfCounts(counts: Counts, timeoutSeconds: number): CountsVerdict {
  const { failures, notFound, unanswered, cancelled, seconds } = counts;
  const answered = answersIn(counts);
  const waited = seconds - answered * ANSWER_SECONDS;
  const hung = waited - unanswered * timeoutSeconds >= cancelled * MIN_HANG_SECONDS ? cancelled : 0;
  const failed = failures + hung;
  const state = stateOfTally(failed, answered);
  if (state !== "failing") return { state, failed };
  if (notFound * 2 > failed) return { state, failed, failure: failureWith("not-found") };
  const silent = unanswered + hung;
  if (silent * 2 <= failed) return { state, failed, failure: failureWith("http-error") };
  return { state, failed, failure: failureWith(waited >= silent * MIN_HANG_SECONDS ? "silent" : "no-review") };
}

/** Of several apiservers' counts, the ones that speak for all. One that cannot call a webhook is an outage. */
export function worstOf(counts: readonly Counts[], timeoutSeconds: number): Counts | undefined {
  const withState = (state: CountsVerdict["state"]): Counts | undefined =>
    counts.find((each) => verdictOfCounts(each, timeoutSeconds).state === state);
  return withState("failing") ?? withState("answered") ?? counts[0];
}
