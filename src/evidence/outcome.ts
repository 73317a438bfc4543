/** Failures that the apiserver's error names outright, so that the result is already the cause. */
export const REPORTED_CAUSES = [
  "service-missing",
  "port-missing",
  "service-type",
  "no-endpoints",
  "proxy",
  "tunnel",
  "overlay-unreachable",
] as const;

export const CERTIFICATE_CAUSES = ["certificate-untrusted", "certificate-name", "certificate-expired"] as const;

/** How one attempt to connect ended. */
export type Result =
  | (typeof REPORTED_CAUSES)[number]
  | (typeof CERTIFICATE_CAUSES)[number]
  | "answered"
  | "wants-client-certificate"
  | "refused"
  | "not-tls"
  | "tls-stall"
  /** The packets were dropped, or there is no route. */
  | "silent"
  /** The attempt was not made, or its error was not understood. It says nothing about the backend. */
  | "unknown";

export interface Outcome {
  readonly result: Result;
  /** The error text, as the apiserver or the socket gave it. */
  readonly detail: string;
  /** When the attempt began, in milliseconds on a monotonic clock. */
  readonly began: number;
  /** When the apiserver's answer came, on the same clock. */
  readonly ended?: number;
  /** The served certificate. Only a direct connection sees it. */
  readonly served?: { readonly digest: string; readonly from: number; readonly until: number };
}

/** A certificate error counts: it proves that the path works, and that a TLS server is at its end. */
export function speaksTls(outcome: Outcome | undefined): boolean {
  return outcome !== undefined && (outcome.result === "answered" || outcome.result.includes("certificate"));
}

/** Whether any packets came back from the address, even a refusal. */
export function isAlive(outcome: Outcome | undefined): boolean {
  return speaksTls(outcome) || ["refused", "not-tls", "tls-stall"].includes(outcome?.result ?? "");
}
