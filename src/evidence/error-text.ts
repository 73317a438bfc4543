import { oneLine } from "../util/text/printable.ts";
import type { Result } from "./outcome.ts";

/** What the apiserver's error says about a webhook call. */
export interface WebhookError {
  /** The webhook entry that ended the request. */
  readonly entry: string;
  readonly result: Result;
  readonly detail: string;
}

export const MAX_DETAIL_LENGTH = 200;

/**
 * The transport's errors, as kube-apiserver 1.29 to 1.34 word them. The first match counts. Certificate errors come
 * before the network's, since they quote names that the backend chose.
 */
const TRANSPORT_ERRORS: readonly (readonly [RegExp, Result])[] = [
  [/^proxyconnect tcp|^socks connect/, "proxy"],
  [/^(tls: failed to verify certificate: )?x509: certificate has expired or is not yet valid/, "certificate-expired"],
  [
    /^(tls: failed to verify certificate: )?x509: (certificate (is valid for|is not valid for|relies on)|cannot validate)/,
    "certificate-name",
  ],
  [/^(tls: failed to verify certificate: )?x509: /, "certificate-untrusted"],
  [/^remote error: tls: (certificate required|bad certificate)/, "wants-client-certificate"],
  [/^service "[^"]*" not found/, "service-missing"],
  [/^no service port \S+ found for service/, "port-missing"],
  [/^cannot route to service with ClusterIP|^unsupported service type/, "service-type"],
  [/^no endpoints available for service/, "no-endpoints"],
  // An HTTP CONNECT tunnel gives only a status: 502 if the far end refused, and 504 if it did not answer.
  [/^proxy error from \S+ while dialing \S+ code 502/, "refused"],
  [/^proxy error from \S+ while dialing \S+ code 504/, "silent"],
  [/^proxy error from |^reading HTTP response from CONNECT |^dial unix |^dialing proxy /, "tunnel"],
  [/No agent available|^Address is not allowed|^(dial|tunnel) closed|^dial timeout, |^rpc error: /, "tunnel"],
  [/^net\/http: TLS handshake timeout/, "tls-stall"],
  [/server gave HTTP response to HTTPS client|does not look like a TLS handshake|oversized record/, "not-tls"],
  [/^EOF$|^read tcp \S+ read: connection reset by peer$/, "not-tls"],
  [/^dial tcp \S+ connect: connection refused$/, "refused"],
  [
    /^dial tcp \S+ connect: (network is unreachable|no route to host|invalid argument|permission denied|operation not permitted)$/,
    "silent",
  ],
  [/^context deadline exceeded|^dial tcp \S+ i\/o timeout|request canceled while waiting for connection/, "silent"],
  // When a proxy refuses to connect, the error is only its HTTP status text.
  [
    /^(Forbidden|Bad Gateway|Gateway Time-?out|Service Unavailable|Proxy Authentication Required|Not Found|Bad Request|Internal Server Error)$/,
    "proxy",
  ],
];

/** Reads what follows `Post "URL": ` in an error of the apiserver's HTTP client. */
export function readTransportError(text: string): Pick<WebhookError, "result" | "detail"> {
  const [, result = "unknown"] = TRANSPORT_ERRORS.find(([pattern]) => pattern.test(text)) ?? [];
  return { result, detail: oneLine(text, MAX_DETAIL_LENGTH) };
}

/** Reads the message of a refused request. Returns undefined if no webhook refused it. */
export function readErrorText(message: string): WebhookError | undefined {
  const [, denier] = /^admission webhook "([^"]+)" denied the request/.exec(message) ?? [];
  if (denier) return { entry: denier, result: "answered", detail: "it answered" };
  const [, entry, error = ""] =
    /^(?:Internal error occurred: )?failed calling webhook "([^"]+)": (.*)$/s.exec(message) ?? [];
  if (!entry) return undefined;
  const [, transport] = /^failed to call webhook: Post "[^"]*": (.*)$/s.exec(error) ?? [];
  if (transport !== undefined) return { entry, ...readTransportError(transport) };
  if (error.startsWith("could not get REST client")) {
    const unparsed = error.includes("unable to load root certificates");
    return {
      entry,
      result: unparsed ? "certificate-untrusted" : "unknown",
      detail: unparsed ? "the caBundle does not parse" : oneLine(error, MAX_DETAIL_LENGTH),
    };
  }
  // Any other error comes from the backend's reply, so it answered, unless the deadline cut the reply off.
  return {
    entry,
    result: /^failed to call webhook: context (deadline exceeded|canceled)$/.test(error) ? "unknown" : "answered",
    detail: "it answered",
  };
}
