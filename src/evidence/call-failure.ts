import { oneLine } from "../util/text/printable.ts";
import type { Cause } from "./causes.ts";
import { MAX_DETAIL_LENGTH } from "./error-text.ts";
import type { Outcome } from "./outcome.ts";
import { SYMPTOMS, type Symptom, symptomIn } from "./symptoms.ts";

/** How a real call failed. */
export interface CallFailure {
  readonly cause: Cause;
  /**
   * - `answer`: the backend sent an HTTP reply, so the path works and the cause is certain.
   * - `silence`: no reply came. The cause holds only if a probe shows that the path works.
   * - `connection`: the apiserver's error says why it could not connect.
   */
  readonly sign: "answer" | "silence" | "connection";
  readonly symptom: Symptom;
  /** The causes that give this symptom, the likeliest first. Other evidence narrows them. */
  readonly candidates: readonly Cause[];
  /** The apiserver's words, without the URL, whose path may hold a token. */
  readonly error?: string;
}

export function failureWith(symptom: Symptom, error?: string): CallFailure {
  const { candidates, cause = candidates[0] ?? "unknown", sign = "connection" } = SYMPTOMS[symptom];
  return { cause, sign, symptom, candidates, ...(error && { error: oneLine(error, MAX_DETAIL_LENGTH) }) };
}

/** Reads the apiserver's own text of one failed call: in a reply, in an Event, or in an APIService's condition. */
export function readCallFailure(text: string): CallFailure {
  const { symptom, error } = symptomIn(text);
  return failureWith(symptom, error);
}

/** The webhook entry that ended a request, by failing, by denying it, or by not supporting dry runs. */
export interface Refusal {
  readonly entry: string;
  readonly failure: CallFailure;
}

/** The first match counts, since a webhook's own words may quote another's error. */
const REFUSAL =
  /failed calling webhook "(?<failed>[^"]+)": .*|admission webhook "(?<named>[^"]+)" (?:does not support dry run|denied the request:?(?<reason>.*))/s;

/** Reads the apiserver's reply to a write. Undefined if no webhook refused it. */
export function readRefusal(message: string): Refusal | undefined {
  const match = REFUSAL.exec(message);
  if (!match) return undefined;
  const { failed, named = "", reason } = match.groups ?? {};
  if (failed) return { entry: failed, failure: readCallFailure(match[0]) };
  return { entry: named, failure: failureWith(reason === undefined ? "no-dry-run" : "denied", reason) };
}

/** What the failure of the canary's call shows of the path. A backend's own words are not kept. */
export function outcomeOfFailure({ symptom, error = "" }: CallFailure): Pick<Outcome, "result" | "detail"> {
  const { result = "unknown" } = SYMPTOMS[symptom];
  if (error.includes("unable to load root certificates") && result === "certificate-untrusted")
    return { result, detail: "the caBundle does not parse" };
  return { result, detail: result === "answered" ? "it answered" : error };
}

/** A timeout may be the path's or the handler's, and only a probe tells which. */
export function causeWithoutProbe(failure: CallFailure | undefined): Cause {
  return !failure || failure.sign === "silence" ? "unknown" : failure.cause;
}
