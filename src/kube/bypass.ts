import { type Decoded, fields, list, number, text, textOrEmpty } from "../util/decode.ts";
import { GROUP } from "./names.ts";

// The marks that `reachguard bypass` leaves on a webhook configuration.

/** The annotation that holds the old values, as a JSON list of records. */
export const BYPASS_ANNOTATION = `${GROUP}/bypass`;

/** The least that the apiserver allows. The scheduler gives a Lease update 5 s, for all its webhooks together. */
export const BYPASS_TIMEOUT_SECONDS = 1;

/** What one entry had before. A field that the bypass did not change is absent. */
export const bypassRecord = fields({ webhook: textOrEmpty, since: text, failurePolicy: text, timeoutSeconds: number });
export type BypassRecord = Decoded<typeof bypassRecord>;

/** Undefined if someone has damaged the annotation. */
export function recordsIn(annotation = "[]"): readonly BypassRecord[] | undefined {
  try {
    return list(bypassRecord)(JSON.parse(annotation));
  } catch {
    return undefined;
  }
}

export interface MatchCondition {
  readonly name?: string | undefined;
  readonly expression?: string | undefined;
}

const CONDITION_PREFIX = `bypass.${GROUP}/`;

/** A request for a cluster-scoped object has no namespace, and a condition that fails to evaluate would refuse it. */
export function conditionFreeing(namespace: string): MatchCondition {
  return {
    name: `${CONDITION_PREFIX}${namespace}`,
    expression: `!has(request.namespace) || request.namespace != ${JSON.stringify(namespace)}`,
  };
}

/** Undefined for any condition that `conditionFreeing` did not make. */
export function namespaceFreedBy({ name = "", expression }: MatchCondition): string | undefined {
  const namespace = name.slice(CONDITION_PREFIX.length);
  return name.startsWith(CONDITION_PREFIX) && expression === conditionFreeing(namespace).expression
    ? namespace
    : undefined;
}
