import type { Caller } from "../calls/caller.ts";
import { clusterScoped, type ObjectRef } from "../kube/metadata.ts";
import { API_VERSION } from "../kube/names.ts";
import { type ClusterView, defineResource } from "../kube/resource.ts";
import { fields, flag, number, optional, text } from "../util/decode.ts";
import { CAUSE_NAMES, type Cause } from "./causes.ts";
import { explanation, oneOf } from "./probe-results.ts";

const readCallResult = fields({
  /** See `callKey`. */
  metadata: fields(clusterScoped),
  /**
   * - `passed`: it was called, and answered.
   * - `denied`: it was called, and refused the request. That is a webhook at work, not an outage.
   * - `failed`: calls fail, for the reason in `cause`.
   * - `hidden`: another webhook, named in `hiddenBy`, ended the request before this one's result could show.
   * - `unknown`: no real call could be made, for the reason in `message`.
   */
  state: oneOf(["passed", "denied", "failed", "hidden"]),
  cause: optional(oneOf(CAUSE_NAMES)),
  /** What was sent: "a dry-run UPDATE of configmaps shop/settings". */
  request: text,
  /** What the apiserver said of a call that failed or was denied, on one line. */
  error: text,
  hiddenBy: text,
  /** How long the webhook took to answer, by the apiserver's counters. They are read only if the dry runs were slow. */
  latencyMs: number,
  /** The whole request ran out of time, whichever webhooks used that up. */
  requestTimedOut: flag,
  /** `message` is a sentence for a failure, and otherwise the reason why there is no result. */
  ...explanation,
});
export type CallResult = ReturnType<typeof readCallResult>;

/** What real calls found: one object for each webhook entry, conversion webhook and APIService that was tried. */
export const callResults = defineResource({
  apiVersion: API_VERSION,
  kind: "CallResult",
  plural: "callresults",
  external: true,
  read: readCallResult,
});

const CAUSES_OF_REAL_CALLS: readonly Cause[] = [
  "path-not-found",
  "handler-error",
  "handler-timeout",
  "mtu",
  "packet-loss",
];

/** Whether the cause is one with which the apiserver still reaches the backend. */
export function onlyRealCallsShow(cause: Cause | undefined): boolean {
  return cause !== undefined && CAUSES_OF_REAL_CALLS.includes(cause);
}

/** `owner` is the configuration, CRD or APIService that registers the caller. */
export function callKey(owner: ObjectRef, { webhook }: Caller): string {
  return [owner.kind, owner.name, webhook?.name].filter(Boolean).join("/");
}

/** Absent if no real call was tried, as in admission and in a run without `--probe`. */
export function callResultOf(cluster: ClusterView, owner: ObjectRef, caller: Caller): CallResult | undefined {
  return cluster.get(callResults, callKey(owner, caller));
}
