import type { Endpoint } from "../../calls/endpoints.ts";
import { timeoutSecondsOf } from "../../calls/matching.ts";
import type { RegisteredCaller } from "../../calls/registered-callers.ts";
import type { CallFailure } from "../../evidence/call-failure.ts";
import { type CallResult, callKey, callResults } from "../../evidence/call-results.ts";
import { type Cause, describeFailure } from "../../evidence/causes.ts";
import { failureOf } from "../../evidence/failure.ts";
import type { ProbeResult } from "../../evidence/probe-results.ts";
import { symptomOfTransport } from "../../evidence/symptoms.ts";
import type { Origin } from "../../network/encapsulation.ts";
import { digest } from "../../util/digest.ts";
import type { CallOutcome } from "./call-outcome.ts";
import { factsOfEndpoint, whereItRuns } from "./explain.ts";
import type { PacketFault } from "./packet-faults.ts";

/** What is known of the way to a backend. */
export interface PathFacts {
  readonly source: Origin;
  readonly endpoints: readonly Endpoint[];
  readonly probeResult: ProbeResult | undefined;
  readonly packetFault: PacketFault | undefined;
}

const MAX_NAMED_PODS = 3;

/** Puts a caller's real calls and the probes of its backend together, and words a failure. */
export function callResultFrom(caller: RegisteredCaller, outcome: CallOutcome, path: PathFacts): CallResult {
  const { failure, tally, request } = outcome;
  const { packetFault = outcome.packetFault, source } = path;
  const metadata = { name: callKey(caller.owner, caller) };
  const cause = packetFault?.cause ?? (failure && causeOf(caller, failure, path.probeResult));
  if (!cause) return callResults.read({ ...outcome, metadata });

  const endpoints = packetFault?.endpoint ? [packetFault.endpoint] : path.endpoints;
  const [first] = endpoints;
  const facts = failureOf(caller.backend, {
    ...(first && factsOfEndpoint(first)),
    ...(endpoints.some(({ node }) => node !== first?.node) && { node: "its nodes" }),
    source,
    path: pathOf(caller),
    timeoutSeconds: caller.webhook && timeoutSecondsOf(caller.webhook),
    symptom:
      cause === "unknown" && !failure?.error ? symptomOfTransport(path.probeResult?.message ?? "") : failure?.symptom,
  });
  const { why, evidence, fix } = describeFailure(cause, facts);
  const calls = tally && [tally, request && ` (${request})`, failure?.error && `: ${failure.error}`].join("");
  return callResults.read({
    ...outcome,
    metadata,
    state: "failed",
    cause,
    error: failure?.error,
    message: `The apiserver's calls to ${caller.backend.key} fail: ${why}.`,
    evidence: [
      ...[calls, packetFault?.evidence].filter(Boolean),
      ...evidence,
      ...endpoints.slice(0, MAX_NAMED_PODS).flatMap(whereItRuns),
    ],
    fix,
  });
}

/** A URL's path is not known, as it may hold a token. */
function pathOf({ backend, owner, path = "/" }: RegisteredCaller): string | undefined {
  if (owner.kind === "APIService") return aggregatedPath(owner.name);
  return backend.service && path;
}

/** Where an aggregated API is served, from its APIService's name: `v1.example.com` gives `/apis/example.com/v1`. */
export function aggregatedPath(name: string): string {
  const [version = "", ...group] = name.split(".");
  return `/apis/${group.join(".")}/${version}`;
}

/** A call that got no answer blames the handler only if a probe shows that the path works. */
function causeOf({ caBundle }: RegisteredCaller, failure: CallFailure, probeResult: ProbeResult | undefined): Cause {
  const own = caBundle === undefined ? [] : (probeResult?.certificates ?? []);
  const certificate = own.find(
    ({ cause, trust }) => cause !== "unknown" && (!trust || trust === digest(caBundle ?? "")),
  );
  // The counters give a caBundle that does not parse an HTTP status, as if the backend had answered.
  if (failure.sign === "answer" && (failure.error || !certificate)) return failure.cause;
  const ofPath = certificate?.cause ?? probeResult?.cause;
  if (ofPath) return ofPath;
  if (failure.sign === "connection" || probeResult?.state === "reachable") return failure.cause;
  return failure.cause === "handler-error" && failure.error ? failure.cause : "unknown";
}

/** The probe's result, without the faults that real calls or the packet tests have explained better. */
export function withoutExplained(
  probeResult: ProbeResult,
  results: readonly CallResult[],
  packetFault: PacketFault | undefined,
): ProbeResult {
  const called = results.some(({ state }) => state !== "unknown" && state !== "hidden");
  // A server may never answer the probe's own path. What it does with a real call is what counts.
  const certificates = probeResult.certificates.filter(({ cause }) => !called || cause !== "unknown");
  const explained = packetFault && (probeResult.state === "unreachable" || probeResult.cause === "tls-stall");
  if (!explained) return { ...probeResult, certificates };
  const blank = { cause: undefined, proven: undefined, message: "", evidence: [], fix: "", hops: [] };
  return { ...probeResult, ...blank, state: "reachable", certificates };
}
