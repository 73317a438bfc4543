import { generateKeyPair, randomBytes, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { promisify } from "node:util";
import { GUARD } from "../../kube/names.ts";
import type { KeyPair } from "./key-pair.ts";

export interface CertificateSpec {
  /** DNS names and addresses. */
  readonly names: readonly string[];
  /** In milliseconds. */
  readonly lifetime: number;
}

/** An apiserver whose clock is behind by this much still accepts a new certificate. */
const MAX_BACKDATING_MS = 60 * 60_000;

/** subjectAltName types, from RFC 5280. */
const DNS_NAME = 2;
const IP_ADDRESS = 7;

/** A serving certificate that is its own trust anchor. It is no CA, so its key cannot sign for any other name. */
export async function issue({ names, lifetime }: CertificateSpec, now: number): Promise<KeyPair> {
  // Most replicas never issue one, and need not hold the library in memory.
  const { default: forge } = await import("node-forge");
  // node-forge would search for primes on the event loop, while reviews wait.
  const { privateKey: key } = await promisify(generateKeyPair)("rsa", {
    modulusLength: 2048,
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  const signer = forge.pki.privateKeyFromPem(key);
  const certificate = forge.pki.createCertificate();
  certificate.publicKey = forge.pki.setRsaPublicKey(signer.n, signer.e);
  // The first byte keeps the number positive and its encoding minimal, as Go demands.
  certificate.serialNumber = `01${randomBytes(15).toString("hex")}`;
  certificate.validity.notBefore = new Date(now - Math.min(MAX_BACKDATING_MS, lifetime / 10));
  certificate.validity.notAfter = new Date(now + lifetime);
  // The subject must be unique: OpenSSL looks a trust anchor up by subject, and during a renewal the bundle holds two.
  const subject = [{ name: "commonName", value: `${GUARD}-${certificate.serialNumber.slice(-8)}` }];
  certificate.setSubject(subject);
  certificate.setIssuer(subject);
  const altNames = names.map((name) => (isIP(name) ? { type: IP_ADDRESS, ip: name } : { type: DNS_NAME, value: name }));
  certificate.setExtensions([
    { name: "basicConstraints", cA: false, critical: true },
    { name: "extKeyUsage", serverAuth: true },
    { name: "subjectAltName", altNames },
  ]);
  certificate.sign(signer, forge.md.sha256.create());
  return { cert: forge.pki.certificateToPem(certificate).replaceAll("\r", ""), key };
}

export function covers({ cert }: KeyPair, name: string): boolean {
  const certificate = new X509Certificate(cert);
  return Boolean(isIP(name) ? certificate.checkIP(name) : certificate.checkHost(name, { subject: "never" }));
}

export function namesOf({ cert }: KeyPair): string[] {
  const entries = new X509Certificate(cert).subjectAltName?.split(", ") ?? [];
  return entries.flatMap((entry) => /^(?:DNS|IP Address):([\w.:*-]+)$/.exec(entry)?.[1] ?? []);
}
