import {
  type AdmissionRequest,
  isMutating,
  labelsFor,
  mayMatch,
  REQUEST_TIMEOUT_SECONDS,
  resourcesOf,
  timeoutSecondsOf,
  type WebhookCaller,
} from "../../calls/matching.ts";
import { type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import { callKey, callResultOf, callResults, wasAnswered } from "../../evidence/call-results.ts";
import type { ClusterView } from "../../kube/resource.ts";
import type { Webhook } from "../../kube/webhooks.ts";
import { type Fact, known, unknown } from "../../util/fact.ts";
import { listed } from "../../util/text/phrases.ts";
import type { Fault } from "../fault.ts";

// Mutating webhooks are called one after another. If together they outlast a request, it fails although each fails open.

const MAX_NAMED_WEBHOOKS = 6;

/** The search for chains takes cubic time, and no real cluster has nearly so many. */
const MAX_CANDIDATES = 100;

const LOWER_TIMEOUTS = `Lower their timeoutSeconds until the sum is well under ${REQUEST_TIMEOUT_SECONDS}, or narrow what they match.`;

/** Fail-open mutating webhooks that one request goes through, and whose timeouts together outlast it. */
export interface Chain {
  readonly request: AdmissionRequest;
  readonly entries: readonly WebhookCaller[];
}

/** A fail-closed webhook that times out ends the request with its own name in the error. */
export function mayBeInChain(caller: RegisteredCaller): caller is WebhookCaller {
  return isMutating(caller) && !caller.failClosed && caller.webhook?.matchConditions.length === 0;
}

export function registeredChains(cluster: ClusterView): Fact<Chain[]> {
  return chainsAmong(registeredCallers(cluster), cluster);
}

export function chainsAmong(callers: readonly RegisteredCaller[], cluster: ClusterView): Fact<Chain[]> {
  const entries = callers.filter(mayBeInChain).sort((a, b) => a.owner.name.localeCompare(b.owner.name));
  if (entries.length > MAX_CANDIDATES) return unknown(`more than ${MAX_CANDIDATES} mutating webhooks fail open`);
  const requests = outlastsRequest(entries) ? entries.flatMap(({ webhook }) => requestsOf(webhook)) : [];
  const chainFor = (request: AdmissionRequest): Chain[] => {
    const called = entries.filter(({ webhook }) => mayMatch(webhook, request));
    // If those that do not answer are enough, leave the ones that work out of it.
    const silent = called.filter((entry) => !wasAnswered(callResultOf(cluster, entry)));
    const chain = [silent, called].find(outlastsRequest);
    return chain ? [{ request, entries: chain }] : [];
  };
  return known(requests.flatMap(chainFor));
}

export function chainWith(caller: RegisteredCaller, chains: Fact<Chain[]>): Chain | undefined {
  const key = callKey(caller);
  return chains.known ? chains.value.find(({ entries }) => entries.some((each) => callKey(each) === key)) : undefined;
}

/** For each resource, a write with only the labels that the webhook needs. Whatever else matches it is sure to be called too. */
function requestsOf({ rules, objectSelector, namespaceSelector }: Webhook): AdmissionRequest[] {
  const labels = { labels: labelsFor(objectSelector), namespaceLabels: labelsFor(namespaceSelector) };
  return rules.flatMap((rule) => {
    const apiVersions = rule.apiGroups.map((group) => [group, rule.apiVersions[0] ?? "*"].filter(Boolean).join("/"));
    const common = { namespaced: rule.scope !== "Cluster", ...labels };
    return rule.operations.flatMap((operation) =>
      apiVersions.flatMap((apiVersion) =>
        resourcesOf(rule).map((resource) => ({ operation, apiVersion, resource, ...common })),
      ),
    );
  });
}

function secondsOf(entries: readonly WebhookCaller[]): number {
  return entries.reduce((sum, { webhook }) => sum + timeoutSecondsOf(webhook), 0);
}

function outlastsRequest(entries: readonly WebhookCaller[]): boolean {
  return secondsOf(entries) >= REQUEST_TIMEOUT_SECONDS;
}

/** `timedOut` is the request that showed it, if one did. */
export function describeChain(
  { request, entries }: Chain,
  timedOut?: string,
): Pick<Fault, "message" | "evidence" | "fix"> {
  const each = entries.map(({ webhook }) => `${webhook.name} (${timeoutSecondsOf(webhook)} s)`);
  const writes = `${request.operation === "*" ? "write" : request.operation} of ${request.resource === "*" ? "any resource" : request.resource}`;
  const effect = timedOut ? "Such writes time out now" : "If they stop answering, such writes time out";
  return {
    message:
      `The timeouts of ${entries.length} mutating webhooks add up to ${secondsOf(entries)} s for one ${writes}, and the apiserver ` +
      `gives a request ${REQUEST_TIMEOUT_SECONDS} s. ${effect}, although each webhook fails open.`,
    evidence: [
      `called one after another: ${listed(each, MAX_NAMED_WEBHOOKS)}`,
      ...(timedOut ? [`${timedOut} timed out`] : []),
    ],
    fix: LOWER_TIMEOUTS,
  };
}

function anyRequestTimedOut(cluster: ClusterView): boolean {
  return cluster.list(callResults).some(({ requestTimedOut }) => requestTimedOut);
}

/** Only real calls show that requests run out of time now. */
export function requestOutlasted(caller: RegisteredCaller, cluster: ClusterView): Fault | undefined {
  if (!caller.webhook || caller.failClosed || !cluster.derive(anyRequestTimedOut)) return undefined;
  const common = { proof: "proven", source: "call", kind: "timeouts", cause: "handler-timeout" } as const;
  const chain = chainWith(caller, cluster.derive(registeredChains));
  const timedOut = chain?.entries.map((entry) => callResultOf(cluster, entry)).find((each) => each?.requestTimedOut);
  if (chain) return timedOut && { ...common, ...describeChain(chain, timedOut.request) };
  // What no chain foresees: a validating webhook, or one with matchConditions, uses up the rest of the request's time.
  const result = callResultOf(cluster, caller);
  if (!result?.requestTimedOut || result.failure?.sign !== "silence") return undefined;
  return {
    ...common,
    message:
      `The webhook ${caller.webhook.name} fails open, but writes time out: its ${timeoutSecondsOf(caller.webhook)} s and other ` +
      `webhooks' timeouts add up to more than the ${REQUEST_TIMEOUT_SECONDS} s that the apiserver gives a request.`,
    evidence: [`${result.request} timed out`],
    fix: LOWER_TIMEOUTS,
  };
}
