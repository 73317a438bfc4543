import type { Backend } from "../calls/caller.ts";
import type { Observer, SocketAddress } from "../evidence/observation.ts";
import type { Outcome } from "../evidence/outcome.ts";
import { hostPort } from "../util/net/address.ts";

/** One attempt to connect to a backend. */
export interface Attempt {
  readonly backend: Backend;
  /** The address of a Service, for a direct connection. The apiserver looks it up itself. */
  readonly destination?: SocketAddress | undefined;
  /** Absent when only the path is tested. The attempt then trusts no CA, and stops at the certificate. */
  readonly caBundle?: string | undefined;
  /** Set for an attempt at a pod's or node's address, made to learn where the real call stops. */
  readonly diagnostic?: true;
  readonly timeoutSeconds: number;
}

/** Never rejects. */
export type Connector = (attempt: Attempt) => Promise<Outcome>;

/** Somewhere to connect from: an apiserver, through the canary, or this process. */
export interface ProbeSource extends Observer {
  readonly connect: Connector;
}

export function unknownOutcome(detail: string): Outcome {
  return { result: "unknown", detail, began: performance.now() };
}

export function attemptAt(address: string, port: number, timeoutSeconds: number): Attempt {
  const url = `https://${hostPort(address, port)}`;
  return { backend: { key: url, url }, timeoutSeconds, diagnostic: true };
}
