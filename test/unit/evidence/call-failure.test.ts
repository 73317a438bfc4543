import fc from "fast-check";
import { expect, test } from "vitest";
import { outcomeOfFailure, readCallFailure, readRefusal } from "../../../src/evidence/call-failure.ts";

/** As the canary reads a reply. */
function readErrorText(message) {
  const refusal = readRefusal(message);
  return refusal && { entry: refusal.entry, ...outcomeOfFailure(refusal.failure) };
}

const failed = (words) => `Internal error occurred: failed calling webhook "slot-1.canary.reachguard.dev": ${words}`;
const transport = (words) =>
  failed(`failed to call webhook: Post "https://a.b.svc:443/reachguard-probe?timeout=12s": ${words}`);
const X509 = "tls: failed to verify certificate: x509:";

test.each([
  ["context deadline exceeded", "silent"],
  ["dial tcp 10.96.0.9:443: i/o timeout", "silent"],
  [
    "net/http: request canceled while waiting for connection (Client.Timeout exceeded while awaiting headers)",
    "silent",
  ],
  ["dial tcp 10.96.0.9:443: connect: no route to host", "silent"],
  ["dial tcp [fd00::9]:443: connect: network is unreachable", "silent"],
  ["dial tcp 10.96.0.9:443: connect: connection refused", "refused"],
  ["net/http: TLS handshake timeout", "tls-stall"],
  ["http: server gave HTTP response to HTTPS client", "not-tls"],
  ["EOF", "not-tls"],
  ["read tcp 10.0.0.1:4->10.96.0.9:443: read: connection reset by peer", "not-tls"],
  [`${X509} certificate signed by unknown authority`, "certificate-untrusted"],
  [`${X509} certificate is valid for connect: connection refused, No agent available, not a.b.svc`, "certificate-name"],
  [`${X509} certificate relies on legacy Common Name field, use SANs instead`, "certificate-name"],
  [`${X509} cannot validate certificate for 10.244.1.4 because it doesn't contain any IP SANs`, "certificate-name"],
  [`${X509} certificate has expired or is not yet valid: current time is after`, "certificate-expired"],
  ["remote error: tls: certificate required", "wants-client-certificate"],
  ['service "a" not found', "service-missing"],
  ['no service port 8443 found for service "a"', "port-missing"],
  ['cannot route to service with ClusterIP "None"', "service-type"],
  ['unsupported service type "ExternalName"', "service-type"],
  ['no endpoints available for service "a"', "no-endpoints"],
  ["Forbidden", "proxy"],
  ["proxyconnect tcp: dial tcp 10.0.0.3:3128: connect: connection refused", "proxy"],
  ["No agent available", "tunnel"],
  ["proxy error from /run/tunnel.sock while dialing 10.244.1.4:8443, code 502: 502 Bad Gateway", "refused"],
  ["proxy error from 127.0.0.1:6443 while dialing 10.244.1.4:8443, code 504: 504 Gateway Timeout", "silent"],
  ["proxy error from /run/tunnel.sock while dialing 10.244.1.4:8443, code 500: 500 Internal Server Error", "tunnel"],
  ["dial unix /run/tunnel.sock: connect: no such file or directory", "tunnel"],
  ["dial unix /run/tunnel.sock: connect: connection refused", "tunnel"],
  ["dial timeout, context", "tunnel"],
  ["tunnel closed", "tunnel"],
  ["Address is not allowed", "overlay-unreachable"],
  ["dial tcp: lookup hooks.example: no such host", "unknown"],
  ["words of a later release", "unknown"],
])("the transport's %j is %s", (words, result) => {
  expect(readErrorText(transport(words))).toEqual({ entry: "slot-1.canary.reachguard.dev", result, detail: words });
});

test("a caBundle that does not parse is a fault of trust", () => {
  expect(
    readErrorText(
      failed("could not get REST client: unable to load root certificates: unable to parse bytes as PEM block"),
    )?.result,
  ).toBe("certificate-untrusted");
});

test("a backend's own words are an answer, whatever they say", () => {
  const words = fc.oneof(fc.string(), fc.constantFrom("connect: connection refused", `${X509} bad`, transport("EOF")));
  fc.assert(
    fc.property(words, (said) => {
      expect(
        readErrorText(failed(`failed to call webhook: an error on the server (${JSON.stringify(said)})`))?.result,
      ).toBe("answered");
      expect(readErrorText(`admission webhook "other" denied the request: ${said}`)).toMatchObject({
        entry: "other",
        result: "answered",
      });
    }),
    { seed: 1 },
  );
});

test("any text gives nothing, or one short printable line", () => {
  const pieces = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.constantFrom(failed(""), transport(""), '"', ": ", "\n", "\u001b[2J", "x".repeat(5000)),
  );
  fc.assert(
    fc.property(fc.array(pieces, { maxLength: 6 }), (parts) => {
      expect(readErrorText(parts.join(""))?.detail ?? "").toMatch(/^\P{Cc}{0,200}$/u);
    }),
    { seed: 2, numRuns: 2000 },
  );
  expect(readErrorText('reachabilities is forbidden: User "a" cannot create')).toBeUndefined();
});

const CHECK = "failing or missing response from https://10.0.0.7:4443/apis/a.io/v1:";

test.each([
  [transport("EOF"), "closed", ["handler-error", "not-tls", "mesh-mtls", "tunnel", "proxy"]],
  [transport("context canceled"), "cancelled", []],
  [transport("dial tcp: lookup a.b.svc on 10.0.0.2:53: no such host"), "unresolved", ["cluster-dns"]],
  [transport("remote error: tls: internal error"), "tls-alert", []],
  [
    'failed calling webhook "a": failed to call webhook: Post "": service "a" not found',
    "service-missing",
    ["service-missing"],
  ],
  [`${CHECK} bad status from https://10.0.0.7:4443/apis/a.io/v1: 404`, "not-found", ["path-not-found"]],
  [`${CHECK} bad status from https://10.0.0.7:4443/apis/a.io/v1: 403`, "http-error", ["handler-error"]],
  [`${CHECK} Get "https://10.0.0.7:4443/apis/a.io/v1": No agent available`, "tunnel", ["tunnel"]],
  ['endpoints for service/a in "b" have no addresses with port name "https"', "no-endpoints", ["no-endpoints"]],
  [
    "error trying to reach service: x509: certificate has expired or is not yet valid",
    "certificate-expired",
    ["certificate-expired"],
  ],
  ["conversion webhook for a.io/v1, Kind=A failed: the database is away", "http-error", ["handler-error"]],
  ["conversion webhook for a.io/v1, Kind=A returned 0 objects, expected 1", "invalid-review", ["handler-error"]],
  ["words of a later release", "unknown", []],
])("%j is %s", (text, symptom, candidates) => expect(readCallFailure(text)).toMatchObject({ symptom, candidates }));
