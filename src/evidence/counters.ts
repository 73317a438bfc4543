/** What one apiserver has counted of the calls to one webhook, dry runs included. */
export interface Counts {
  readonly calls: number;
  /** Calls that got no valid answer, whatever the failure policy. A denial is an answer. */
  readonly failures: number;
  /** Of those failures, the ones with HTTP 404, and the ones with no HTTP status or no valid review. */
  readonly notFound: number;
  readonly unanswered: number;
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

const ZERO: Counts = { calls: 0, failures: 0, notFound: 0, unanswered: 0, denials: 0, seconds: 0 };
const COUNT_NAMES = Object.keys(ZERO) as (keyof Counts)[];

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
  for (const name of countsRaisedBy(metric, labels)) counts[name] += Number(value);
  counters.set(key, counts);
}

function countsRaisedBy(metric: string, labels: Readonly<Record<string, string>>): (keyof Counts)[] {
  switch (metric) {
    case "request_total":
      // A fail-open webhook's failures have their code only here.
      return ["calls", ...(labels.rejected === "false" ? kindOfFailure(labels.code) : [])];
    case "fail_open_count":
      return ["failures"];
    case "rejection_count":
      if (labels.error_type === "no_error") return ["denials"];
      return labels.error_type === "calling_webhook_error" ? ["failures", ...kindOfFailure(labels.rejection_code)] : [];
    case "admission_duration_seconds_sum":
      return ["seconds"];
    default:
      return [];
  }
}

function kindOfFailure(code: string | undefined): (keyof Counts)[] {
  if (code === "404") return ["notFound"];
  return code === "503" ? ["unanswered"] : [];
}

/**
 * What happened between two readings of the same apiserver: only that shows a present fault. Undefined if the webhook
 * was not called, or if the readings come from different processes.
 */
export function riseBetween(before: Counters, after: Counters, key: string): Counts | undefined {
  if (before.started !== after.started) return undefined;
  const [from, to] = [before.webhooks.get(key) ?? ZERO, after.webhooks.get(key) ?? ZERO];
  const rise = { ...ZERO };
  for (const name of COUNT_NAMES) rise[name] = to[name] - from[name];
  return rise.calls > 0 && COUNT_NAMES.every((name) => rise[name] >= 0) ? rise : undefined;
}
