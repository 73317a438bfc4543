import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { type ConnectionOptions, connect, createSecureContext, type SecureContext, type TLSSocket } from "node:tls";
import { hostOf } from "../calls/egress.ts";
import type { Outcome, Result } from "../evidence/outcome.ts";
import { isLinkLocal } from "../util/net/link-local.ts";
import { messageOf } from "../util/text/printable.ts";
import { type Attempt, unknownOutcome } from "./attempt.ts";

type HandshakeOutcome = Omit<Outcome, "began">;

const RESULT_BY_ERROR_CODE: Readonly<Record<string, Result>> = {
  ECONNREFUSED: "refused",
  ECONNRESET: "not-tls",
  ERR_SSL_WRONG_VERSION_NUMBER: "not-tls",
  ERR_SSL_PACKET_LENGTH_TOO_LONG: "not-tls",
  ENETUNREACH: "silent",
  EHOSTUNREACH: "silent",
  ETIMEDOUT: "silent",
  EINVAL: "silent",
  EACCES: "silent",
  EPERM: "silent",
};

let emptyTrustStore: SecureContext | undefined;

/** Connects from this process: TCP, then a TLS handshake, and no request. Never rejects. */
export async function connectDirectly(attempt: Attempt): Promise<Outcome> {
  const { host, port } = hostOf(attempt.backend);
  const began = performance.now();
  try {
    if (attempt.backend.service && !attempt.destination)
      return unknownOutcome("the Service has no address to connect to");
    const address = attempt.destination?.address ?? (isIP(host) ? host : (await lookup(host)).address);
    if (isLinkLocal(address)) return unknownOutcome("link-local addresses are never probed");
    return { ...(await handshake({ host: address, port: attempt.destination?.port ?? port }, host, attempt)), began };
  } catch (error) {
    return unknownOutcome(messageOf(error));
  }
}

function trustOf(caBundle: string | undefined): ConnectionOptions {
  emptyTrustStore ??= createSecureContext({ ca: [] });
  if (caBundle === undefined) return { secureContext: emptyTrustStore };
  // As in Go, any certificate in the bundle is a trust anchor.
  return caBundle ? { ca: Buffer.from(caBundle, "base64"), allowPartialTrustChain: true } : {};
}

function handshake(
  to: ConnectionOptions,
  name: string,
  { caBundle, timeoutSeconds }: Attempt,
): Promise<HandshakeOutcome> {
  return new Promise((resolve) => {
    // checkCertificate verifies it afterwards, as Go would. No data is sent.
    const lenient = { rejectUnauthorized: false, checkServerIdentity: () => undefined };
    const socket = connect({ ...to, ...trustOf(caBundle), ...lenient, servername: isIP(name) ? undefined : name });
    let onTimeout: HandshakeOutcome = { result: "silent", detail: `no answer within ${timeoutSeconds} s` };
    const timer = setTimeout(() => {
      resolve(onTimeout);
      socket.destroy();
    }, timeoutSeconds * 1000);
    socket.on("close", () => clearTimeout(timer));
    socket.on("connect", () => {
      onTimeout = { result: "tls-stall", detail: `no TLS handshake within ${timeoutSeconds} s` };
    });
    socket.on("error", ({ code = "unknown error" }: NodeJS.ErrnoException) =>
      resolve({ result: RESULT_BY_ERROR_CODE[code] ?? "unknown", detail: code }),
    );
    socket.on("secureConnect", () => {
      resolve(checkCertificate(socket, name, caBundle !== undefined));
      // Close the connection cleanly, or the backend logs an error.
      socket.resume().end();
    });
  });
}

/** In Go's order: dates, then name, then trust. */
function checkCertificate(socket: TLSSocket, name: string, checkTrust: boolean): HandshakeOutcome {
  const certificate = socket.getPeerX509Certificate();
  if (!certificate) return { result: "unknown", detail: "it showed no certificate" };
  const served = {
    digest: certificate.fingerprint,
    from: Date.parse(certificate.validFrom),
    until: Date.parse(certificate.validTo),
  };
  if (Date.now() < served.from || Date.now() > served.until) {
    return {
      result: "certificate-expired",
      detail: `it is valid from ${certificate.validFrom} to ${certificate.validTo}`,
      served,
    };
  }
  if (!(isIP(name) ? certificate.checkIP(name) : certificate.checkHost(name, { subject: "never" }))) {
    return {
      result: "certificate-name",
      detail: `it is valid for ${certificate.subjectAltName ?? "no name"}, not ${name}`.slice(0, 200),
      served,
    };
  }
  return checkTrust && !socket.authorized
    ? { result: "certificate-untrusted", detail: String(socket.authorizationError), served }
    : { result: "answered", detail: "it answered", served };
}
