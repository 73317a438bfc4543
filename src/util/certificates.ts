import { X509Certificate } from "node:crypto";

/** The certificates in a PEM text, and nothing else of it. */
export function pemCertificatesIn(text: string): string[] {
  return text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

/** As Go does, this skips a block that does not parse. */
export function parseCertificates(text: string): X509Certificate[] {
  return pemCertificatesIn(text).flatMap((pem) => {
    try {
      return new X509Certificate(pem);
    } catch {
      return [];
    }
  });
}

export function fromBase64(encoded: string): string {
  return Buffer.from(encoded, "base64").toString();
}
