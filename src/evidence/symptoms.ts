import type { Cause } from "./causes.ts";
import type { Result } from "./outcome.ts";

export interface SymptomEntry {
  /** The error of the apiserver's HTTP client, after `Post "URL": `. */
  readonly transport?: RegExp;
  /** Any other error. It may quote the backend, whose words must never pass for the transport's. */
  readonly reply?: RegExp;
  /** The causes that give this symptom, the likeliest first. Empty if it is no failed call, or if nothing is known. */
  readonly candidates: readonly Cause[];
  /** The cause to name if nothing else is known, where that is not the first candidate. */
  readonly cause?: Cause;
  /** See `CallFailure`. `connection` if absent. */
  readonly sign?: "answer" | "silence";
  /** What it shows of the path, when the canary's call ends so. `unknown` if absent. */
  readonly result?: Result;
}

const PATH_FAULTS = ["port-filtered", "pod-network", "network-policy", "service-ip-unrouted"] as const;
/** Rarer than `PATH_FAULTS`, and as silent. */
const OTHER_PATH_FAULTS = ["service-route", "overlay-unreachable", "tunnel", "no-endpoints", "packet-loss"] as const;
const SILENCES = [
  "handler-timeout",
  ...PATH_FAULTS,
  ...OTHER_PATH_FAULTS,
  "proxy",
  "mtu",
  "tls-stall",
  "mesh-mtls",
] as const;
const CERTIFICATE_FAULTS = ["certificate-untrusted", "certificate-expired", "certificate-name"] as const;
/** What fails a call once the Service has a ready endpoint. */
const BACKEND_FAULTS = [
  ...new Set([...PATH_FAULTS, "connection-refused", ...CERTIFICATE_FAULTS, "handler-error", ...SILENCES] as const),
  ...(["path-not-found", "not-tls", "kubelet-port"] as const),
].filter((cause) => cause !== "no-endpoints");
export const ANY_FAULT: readonly Cause[] = [
  "no-endpoints",
  "service-missing",
  ...BACKEND_FAULTS,
  "port-missing",
  "service-type",
];

const ANSWERED = { sign: "answer", result: "answered" } as const;

/** A symptom that only one cause gives. */
function sure(cause: Cause & Result, transport: RegExp, reply?: RegExp): SymptomEntry {
  return { transport, ...(reply && { reply }), candidates: [cause], result: cause };
}

/**
 * What can happen to a call, as kube-apiserver 1.29 to 1.34 word it. The first match counts. Certificate errors come
 * before the network's, since they quote names that the backend chose. A space also matches none, as in pasted text.
 */
const TABLE = {
  "certificate-expired": sure("certificate-expired", /^x509: certificate has expired or is not yet valid/),
  "certificate-name": sure("certificate-name", /^x509: (certificate (is (not )?valid for|relies on)|cannot validate)/),
  "certificate-untrusted": sure("certificate-untrusted", /^x509: /, /^unable to load root certificates/),
  "client-certificate": {
    transport: /^remote error: tls: (certificate required|bad certificate|unknown certificate authority)/,
    candidates: ["mesh-mtls"],
    cause: "unknown",
    result: "wants-client-certificate",
  },
  "tls-alert": { transport: /^remote error: tls: /, candidates: [] },
  unresolved: { transport: /^dial tcp: lookup /, candidates: ["cluster-dns"], cause: "unknown" },
  "service-missing": sure("service-missing", /^service "[^"]*" not found/, /^service\/\S+ in \S+ is not present/),
  "port-missing": sure("port-missing", /^no service port \d+ found/, /^service\/\S+ in \S+ is not listening on/),
  "service-type": sure("service-type", /^cannot route to service with ClusterIP|^unsupported service type/),
  "no-endpoints": sure("no-endpoints", /^no endpoints available/, /^(cannot find )?endpoint(slice)?s for service\//),
  // An HTTP CONNECT tunnel gives only a status: 502 if the far end refused, and 504 if it did not answer.
  refused: {
    transport:
      /^dial tcp \S+ connect: connection refused|^proxy error from \S+ while dialing \S+ code 502|^ssh: rejected: connect failed \(Connection refused/,
    candidates: ["connection-refused", "no-endpoints", "network-policy", "service-route"],
    result: "refused",
  },
  dropped: {
    transport:
      /^dial tcp \S+ (i\/o timeout|connect: (connection timed out|network is unreachable|no route to host|invalid argument|permission denied|operation not permitted))|^proxy error from \S+ while dialing \S+ code 504|^ssh: rejected: connect failed/,
    candidates: [...PATH_FAULTS, ...OTHER_PATH_FAULTS],
    cause: "unknown",
    sign: "silence",
    result: "silent",
  },
  // When a proxy refuses to connect, the error is only its HTTP status text, which some proxies word themselves.
  proxy: sure(
    "proxy",
    /^(proxyconnect tcp|socks connect|Forbidden|Bad Gateway|Gateway Time-?out|Service Unavailable|Proxy Authentication Required|Not Found|Bad Request|Internal Server Error|Method Not Allowed|Unauthorized|Request Timeout|Unable to connect|cannotconnect|notresolvable|authenticationrequired|URLBlocked|Tunnel or SSL Forbidden|unknown status code)/,
  ),
  /** EKS' control plane refuses to connect to an address outside the VPC. */
  "address-not-allowed": sure("overlay-unreachable", /^Address is not allowed/),
  tunnel: sure(
    "tunnel",
    /^(proxy error from|reading HTTP response from CONNECT|dial unix|dialing proxy|No SSH tunnels|ssh: |(dial|tunnel) closed|dial timeout,|rpc error:)|No agent available/,
  ),
  "tls-stall": {
    transport: /^net\/http: TLS handshake timeout/,
    candidates: ["tls-stall", "mtu", "packet-loss", "proxy", "tunnel", "mesh-mtls"],
    result: "tls-stall",
  },
  "not-tls": sure("not-tls", /gave HTTP response to HTTPS client|does not look like a TLS handshake|oversized record/),
  silent: {
    transport: /^context deadline exceeded|request canceled while waiting for connection/,
    candidates: SILENCES,
    sign: "silence",
    result: "silent",
  },
  /** It had connected, but the reply did not come, or not all of it. */
  late: {
    transport: /^net\/http: (request canceled|timeout awaiting)/,
    reply: /^context deadline exceeded|^net\/http: (request canceled|timeout awaiting)/,
    candidates: ["handler-timeout", "mtu"],
    sign: "silence",
  },
  /** A handler that crashes closes the connection, and so does a server that speaks no TLS. */
  closed: {
    transport: /^EOF|^read tcp \S+ read: connection reset by peer/,
    candidates: ["handler-error", "not-tls", "mesh-mtls", "tunnel", "proxy"],
    sign: "silence",
    result: "not-tls",
  },
  /** A connection that had worked was closed. */
  interrupted: {
    transport:
      /^unexpected EOF|^http2: (client connection lost|server sent GOAWAY)|^stream error|connection reset by peer|broken pipe|server closed idle connection/,
    candidates: ["handler-error"],
    sign: "silence",
  },
  cancelled: { transport: /^context canceled/, reply: /^context canceled/, candidates: [] },
  "not-found": {
    transport: /^bad status from \S+?: 404/,
    reply: /^the server could not find the requested resource|^bad status from \S+?: 404/,
    candidates: ["path-not-found"],
    ...ANSWERED,
  },
  "http-error": {
    transport: /^bad status from/,
    reply:
      /^an error on the server|^bad status from|^the server (is currently unable|rejected|has asked|does not allow|responded)/,
    candidates: ["handler-error"],
    ...ANSWERED,
  },
  "invalid-review": {
    reply:
      /^(received (invalid|undecodable)|unsupported patch type|converting|returned|expected (webhook )?response|[Ww]ebhook response)|couldn.t get version\/kind|json parse error|cannot unmarshal|no kind .* is registered|serializer for .* doesn.t exist|0-length response/,
    candidates: ["handler-error"],
    ...ANSWERED,
  },
  /** The counters cannot tell `closed` from `invalid-review`. */
  "no-review": { candidates: ["handler-error"], sign: "silence" },
  unavailable: { candidates: ["apiservice-unavailable", ...ANY_FAULT] },
  /** An APIService's FailedDiscoveryCheck. The apiserver makes that check only once it has found a ready endpoint. */
  "check-failed": { candidates: ["apiservice-unavailable", ...BACKEND_FAULTS] },
  /** The apiserver gave up on the whole request, as it does when the timeouts of several webhooks add up. */
  "request-timeout": { candidates: SILENCES, sign: "silence" },
  denied: { candidates: [], ...ANSWERED },
  /** The apiserver did not call the webhook, because it declares side effects. */
  "no-dry-run": { candidates: [] },
  /** The guard refused a write, through its webhook or its gate. */
  "guard-denial": { candidates: [] },
  unknown: { candidates: [] },
} as const satisfies Record<string, SymptomEntry>;

export type Symptom = keyof typeof TABLE;
export const SYMPTOMS: Readonly<Record<Symptom, SymptomEntry>> = TABLE;

const loosened = (source: string): RegExp => new RegExp(source.replaceAll(" ", " ?"), "s");

const patternsOf = (part: "transport" | "reply"): (readonly [Symptom, RegExp])[] =>
  Object.entries(SYMPTOMS).flatMap(([symptom, { [part]: pattern }]) =>
    pattern ? [[symptom as Symptom, loosened(pattern.source)] as const] : [],
  );
const [TRANSPORT, REPLY] = [patternsOf("transport"), patternsOf("reply")];

/** Go quotes a URL since 1.14, a shell takes the quotes off again, and a chat puts brackets around it. */
const ADDRESS = '(?:"{1,8}[^"]*"{1,8}|[<[]?https?://.{1,600}?):(?![\\d/]) ';

/** What comes before the error itself. `called` and `sent` mark how far the call got. */
const PREAMBLE = loosened(
  '^(?:Internal error occurred: )?(?:[Ff]ailed calling (?:admission )?webhook "*[^":]+"*: )?' +
    "(?<called>failed to call webhook: |conversion webhook for .*?, Kind=\\w+? (?:failed: |(?=returned)))?" +
    `(?<sent>(?:error trying to reach service: |(?:failing or )?(?:missing|no) response from ${ADDRESS})?(?:(?:Post|Get) ${ADDRESS})?)`,
);
const WRAPPER = loosened("^(?:tls: failed to verify certificate: |could not get REST client: )");
const CUT_OFF = /^$|^(Post|Get) ?("|http)/;

/** A symptom shows in the first words. The limit keeps matching quick. */
const MAX_READ_LENGTH = 500;

/** The symptom of an error of the apiserver's HTTP client that has lost its URL, as a probe's detail has. */
export function symptomOfTransport(error: string): Symptom {
  return symptomIn(`Post "": ${error}`).symptom;
}

/** Finds the symptom of one failed call. `error` is the text without its URL, whose path may hold a token. */
export function symptomIn(text: string): { readonly symptom: Symptom; readonly error: string } {
  const preamble = PREAMBLE.exec(text);
  const { called, sent } = preamble?.groups ?? {};
  const error = text.slice(preamble?.[0].length);
  if (CUT_OFF.test(error)) return { symptom: "unknown", error: "" };
  const words = error.replace(WRAPPER, "").slice(0, MAX_READ_LENGTH);
  const [symptom] = (sent ? TRANSPORT : REPLY).find(([, pattern]) => pattern.test(words)) ?? [];
  // Words that are not the apiserver's are those of the backend's error reply.
  return { symptom: symptom ?? (called && !sent ? "http-error" : "unknown"), error };
}
