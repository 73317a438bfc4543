import { createPrivateKey, X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";

/** A certificate and its key, in PEM, as `https.createServer` and `setSecureContext` take them. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

/** Where the server's certificate comes from. */
export interface Certificates {
  current(): KeyPair;
  /** When the current certificate expires, in milliseconds since the epoch. */
  expiry(): number;
  onChange(listener: (pair: KeyPair) => void): void;
  stop(): void;
}

export function validityOf({ cert }: KeyPair): { readonly from: number; readonly to: number } {
  const { validFrom, validTo } = new X509Certificate(cert);
  return { from: Date.parse(validFrom), to: Date.parse(validTo) };
}

function tryOrUndefined<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Why a server could not use the pair, and whether the certificate or the key is to blame. Quotes neither. */
export function problemWith(pair: KeyPair): { readonly part: keyof KeyPair; readonly cause: string } | undefined {
  const certificate = tryOrUndefined(() => new X509Certificate(pair.cert));
  if (!certificate) return { part: "cert", cause: "is not a certificate in PEM" };
  const key = tryOrUndefined(() => createPrivateKey(pair.key));
  if (!key) return { part: "key", cause: "is not an unencrypted private key in PEM" };
  if (!certificate.checkPrivateKey(key)) return { part: "key", cause: "is not the certificate's key" };
  if (tryOrUndefined(() => createSecureContext(pair))) return undefined;
  return { part: "cert", cause: "has a broken chain, or a key too weak for TLS" };
}

/** Holds the pair being served, and tells listeners when it is replaced. */
export class ServedPair implements Certificates {
  readonly stop: () => void;
  readonly #listeners: ((pair: KeyPair) => void)[] = [];
  #pair: KeyPair;

  constructor(first: KeyPair, stop: () => void) {
    this.#pair = first;
    this.stop = stop;
  }

  current(): KeyPair {
    return this.#pair;
  }

  expiry(): number {
    return validityOf(this.#pair).to;
  }

  onChange(listener: (pair: KeyPair) => void): void {
    this.#listeners.push(listener);
  }

  /** Returns false, and does nothing, if this pair is already being served. */
  replace(pair: KeyPair): boolean {
    if (pair.cert === this.#pair.cert && pair.key === this.#pair.key) return false;
    this.#pair = pair;
    for (const listener of this.#listeners) listener(pair);
    return true;
  }
}
