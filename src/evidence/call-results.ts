import type { Endpoint } from "../calls/endpoints.ts";
import type { RegisteredCaller } from "../calls/registered-callers.ts";
import { clusterScoped } from "../kube/metadata.ts";
import { API_VERSION } from "../kube/names.ts";
import { type ClusterView, defineResource } from "../kube/resource.ts";
import type { Origin } from "../network/encapsulation.ts";
import { fields, number, textOrEmpty, withDefault } from "../util/decode.ts";
import type { CallFailure } from "./call-failure.ts";

/** A fault that lets some packets through, so that it looks like a slow or hanging server. */
export interface PacketFault {
  readonly cause: "mtu" | "packet-loss";
  readonly evidence: string;
  /** The endpoint that shows it, if one was tested alone. */
  readonly endpoint?: Endpoint;
}

/** What a command's real calls showed of one caller. Health works out the cause. */
export interface CallOutcome {
  /**
   * - `passed`: it was called, and answered.
   * - `denied`: it was called, and refused the request. That is a webhook at work, not an outage.
   * - `failed`: calls fail, as `failure` says.
   * - `hidden`: another webhook, named in `hiddenBy`, ended the request before this one's result could show.
   * - `unknown`: no real call could be made, for the reason in `message`.
   */
  readonly state: "passed" | "denied" | "failed" | "hidden" | "unknown";
  /** What was sent: "a dry-run UPDATE of configmaps shop/settings". */
  readonly request?: string | undefined;
  readonly failure?: CallFailure;
  /** "2 of 2 real calls failed". */
  readonly tally?: string;
  readonly packetFault?: PacketFault | undefined;
  /** The reason that the webhook gave for a denial, on one line. */
  readonly error?: string;
  readonly hiddenBy?: string;
  /** How long the webhook took to answer, by the apiserver's counters. They are read only if the dry runs were slow. */
  readonly latencyMs?: number | undefined;
  /** The whole request ran out of time, whichever webhooks used that up. */
  readonly requestTimedOut?: boolean | undefined;
  readonly message?: string;
}

export interface CallResult extends CallOutcome {
  /** Named by `callKey`. */
  readonly metadata: { readonly name: string };
  readonly backend: string;
  /** The apiserver that made the calls. */
  readonly from: Origin;
}

/** One for each caller that was tried, indexed by its backend's key. They are never saved or read from outside. */
export const callResults = defineResource({
  apiVersion: API_VERSION,
  kind: "CallResult",
  plural: "callresults",
  external: true,
  read: (result) => result as CallResult,
  index: ({ backend }) => [backend],
});

const count = withDefault(number, 0);

/** What the leader last read of each webhook in the apiservers' counters, named by `callKey`. */
export const callCounts = defineResource({
  apiVersion: API_VERSION,
  kind: "CallCount",
  plural: "callcounts",
  external: true,
  read: fields({
    metadata: fields(clusterScoped),
    /** The counts hold only while this digest of the webhook and its backend does, and until this time. */
    basis: textOrEmpty,
    until: count,
    counts: fields({
      calls: count,
      failures: count,
      notFound: count,
      unanswered: count,
      denials: count,
      cancelled: count,
      seconds: count,
    }),
  }),
});

export function callKey({ owner, webhook }: RegisteredCaller): string {
  return [owner.kind, owner.name, webhook?.name].filter(Boolean).join("/");
}

/** Absent if no real call was tried, as in the guard and in a run without `--probe`. */
export function callResultOf(cluster: ClusterView, caller: RegisteredCaller): CallResult | undefined {
  return cluster.get(callResults, callKey(caller));
}

/** A webhook that denies a request has answered it. */
export function wasAnswered(outcome: CallOutcome | undefined): boolean {
  return outcome?.state === "passed" || outcome?.state === "denied";
}
