import { oneLine } from "../util/text/printable.ts";
import type { Cause } from "./causes.ts";
import { MAX_DETAIL_LENGTH, readTransportError } from "./error-text.ts";
import { CERTIFICATE_CAUSES, REPORTED_CAUSES, type Result } from "./outcome.ts";

/** How a real call failed. */
export interface CallFailure {
  readonly cause: Cause;
  /**
   * - `answer`: the backend sent an HTTP reply, so the path works and the cause is certain.
   * - `silence`: no reply came. The cause holds only if a probe shows that the path works.
   * - `connection`: the apiserver's error says why it could not connect.
   */
  readonly sign: "answer" | "silence" | "connection";
  /** For `handler-error`: "closes the connection". */
  readonly symptom?: string;
  /** The apiserver's words, without the URL, whose path may hold a token. */
  readonly error?: string;
}

export const TIMED_OUT: CallFailure = { cause: "handler-timeout", sign: "silence" };
export const NOT_FOUND: CallFailure = { cause: "path-not-found", sign: "answer" };
export const HTTP_ERROR: CallFailure = {
  cause: "handler-error",
  sign: "answer",
  symptom: "answers with an HTTP error",
};
const INVALID_REVIEW: CallFailure = { cause: "handler-error", sign: "answer", symptom: "sends no valid review" };
const CLOSED: CallFailure = { cause: "handler-error", sign: "answer", symptom: "closes the connection" };

const TIMEOUT = /^context deadline exceeded|^net\/http: request canceled|^net\/http: timeout awaiting/;
const CLOSED_CONNECTION = /^(unexpected )?EOF$|connection reset by peer$|broken pipe$|server closed idle connection/;
const INVALID =
  /^received invalid webhook response|couldn't get version\/kind|json parse error|^converting |cannot unmarshal|no kind .* is registered|serializer for .* doesn't exist|0-length response/;

/** Reads what follows `failed calling webhook "NAME": `, or `conversion webhook for KIND failed: `. */
export function readCallFailure(text: string): CallFailure {
  const [, transport] = /^(?:failed to call webhook: )?(?:Post|Get) "[^"]*": (.*)$/s.exec(text) ?? [];
  if (transport !== undefined) return readConnectionFailure(transport);
  const error = oneLine(text.replace(/^failed to call webhook: /, ""), MAX_DETAIL_LENGTH);
  if (error.includes("unable to load root certificates"))
    return { cause: "certificate-untrusted", sign: "connection", error };
  if (TIMEOUT.test(error)) return { ...TIMED_OUT, error };
  if (error.startsWith("the server could not find the requested resource")) return { ...NOT_FOUND, error };
  return { ...(INVALID.test(error) ? INVALID_REVIEW : HTTP_ERROR), error };
}

/** Reads an error of the apiserver's HTTP client. */
export function readConnectionFailure(text: string): CallFailure {
  const { result, detail: error } = readTransportError(text);
  if (TIMEOUT.test(error) || result === "silent") return { ...TIMED_OUT, error };
  // A server that is no TLS server closes the connection too, so the path has the last word.
  if (CLOSED_CONNECTION.test(error)) return { ...CLOSED, sign: "silence", error };
  return { cause: causeOf(result), sign: "connection", error };
}

function causeOf(result: Result): Cause {
  if (result === "refused") return "connection-refused";
  const named = [...REPORTED_CAUSES, ...CERTIFICATE_CAUSES, "not-tls", "tls-stall"] as const;
  return named.find((cause) => cause === result) ?? "unknown";
}

export const NO_REVIEW: CallFailure = {
  cause: "handler-error",
  sign: "silence",
  symptom: "closes the connection or sends no valid review",
};
