import type { Caller } from "../../calls/caller.ts";
import { intercepts, LEASES } from "../../calls/interception.ts";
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
import { SYMPTOMS } from "../../evidence/symptoms.ts";
import type { ClusterView } from "../../kube/resource.ts";
import type { Webhook } from "../../kube/webhooks.ts";
import { type Fact, known, unknown } from "../../util/fact.ts";
import { counted, listed } from "../../util/text/phrases.ts";
import { type Fault, failingCalls } from "../fault.ts";

// A webhook that fails open still makes a request wait. If that outlasts the request, it fails all the same.

const MAX_NAMED_WEBHOOKS = 6;

/** The search for chains takes cubic time, and no real cluster has nearly so many. */
const MAX_CANDIDATES = 100;

const LOWER_TIMEOUTS = `Lower their timeoutSeconds until the sum is well under ${REQUEST_TIMEOUT_SECONDS}, or narrow what they match.`;

/** Fail-open webhooks that one request goes through, and whose timeouts together outlast it. */
export interface Chain {
  readonly request: AdmissionRequest;
  readonly entries: readonly WebhookCaller[];
}

/** A fail-closed webhook that times out ends the request with its own name in the error. */
export function mayBeInChain(caller: RegisteredCaller): caller is WebhookCaller {
  return !caller.failClosed && caller.webhook?.matchConditions.length === 0;
}

export function registeredChains(cluster: ClusterView): Fact<Chain[]> {
  return chainsAmong(registeredCallers(cluster), cluster);
}

export function chainsAmong(callers: readonly RegisteredCaller[], cluster: ClusterView): Fact<Chain[]> {
  const entries = callers.filter(mayBeInChain).sort((a, b) => a.owner.name.localeCompare(b.owner.name));
  if (entries.length > MAX_CANDIDATES) return unknown(`more than ${MAX_CANDIDATES} webhooks fail open`);
  const requests = outlastsRequest(inSequence(entries)) ? entries.flatMap(({ webhook }) => requestsOf(webhook)) : [];
  const chainFor = (request: AdmissionRequest): Chain[] => {
    const called = entries.filter(({ webhook }) => mayMatch(webhook, request));
    // If those that do not answer are enough, leave the ones that work out of it.
    const silent = called.filter((entry) => !wasAnswered(callResultOf(cluster, entry)));
    const chain = [silent, called].map(inSequence).find(outlastsRequest);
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

/** Mutating webhooks are called one after another, and then the validating ones side by side. */
function inSequence(entries: readonly WebhookCaller[]): WebhookCaller[] {
  const validating = entries
    .filter((entry) => !isMutating(entry))
    .sort((a, b) => longestWaitFor(b) - longestWaitFor(a));
  return [...entries.filter(isMutating), ...validating.slice(0, 1)];
}

function isReinvoked({ webhook }: WebhookCaller): boolean {
  return webhook.reinvocationPolicy === "IfNeeded";
}

function longestWaitFor(entry: WebhookCaller): number {
  return timeoutSecondsOf(entry.webhook) * (isReinvoked(entry) ? 2 : 1);
}

function secondsOf(entries: readonly WebhookCaller[]): number {
  return entries.reduce((sum, entry) => sum + longestWaitFor(entry), 0);
}

function outlastsRequest(entries: readonly WebhookCaller[]): boolean {
  return secondsOf(entries) >= REQUEST_TIMEOUT_SECONDS;
}

/** `timedOut` is the request that showed it, if one did. */
export function describeChain(
  { request, entries }: Chain,
  timedOut?: string,
): Pick<Fault, "message" | "evidence" | "fix"> {
  const each = entries.map(
    (entry) =>
      `${entry.webhook.name} (${timeoutSecondsOf(entry.webhook)} s${isReinvoked(entry) ? ", twice if it is reinvoked" : ""})`,
  );
  const writes = `${request.operation === "*" ? "write" : request.operation} of ${request.resource === "*" ? "any resource" : request.resource}`;
  const effect = timedOut ? "Such writes time out now" : "If they stop answering, such writes time out";
  return {
    message:
      `The timeouts of ${counted(entries.length, entries.every(isMutating) ? "mutating webhook" : "webhook")} add up to ${secondsOf(entries)} s for one ${writes}, and the apiserver ` +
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
  // What no chain foresees: a fail-closed webhook, or one with matchConditions, uses up the rest of the request's time.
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

/** The scheduler and the controller manager give each renewal of their Lease this long, and end if none succeeds. */
const LEASE_RENEWAL_SECONDS = 5;

/** The words for a fail-open webhook whose timeout outlasts those renewals. Its matchConditions may leave them out. */
export function describeLeaseRisk(
  { webhook, failClosed }: Caller,
  cluster: ClusterView,
): Pick<Fault, "message" | "evidence" | "fix"> | undefined {
  if (!webhook || failClosed || webhook.matchConditions.length > 0 || timeoutSecondsOf(webhook) < LEASE_RENEWAL_SECONDS)
    return undefined;
  if (!intercepts(webhook, { ...LEASES, namespace: "kube-system", labels: {} }, cluster)) return undefined;
  return {
    message: `The webhook ${webhook.name} fails open, but while it hangs the scheduler and the controller manager lose their Leases in kube-system, and stop.`,
    evidence: [
      `it may wait ${timeoutSecondsOf(webhook)} s on UPDATE of leases, and they give a renewal ${LEASE_RENEWAL_SECONDS} s`,
    ],
    fix: "Leave kube-system out with a namespaceSelector, take leases out of its rules, or set timeoutSeconds to 3 or less.",
  };
}

/** A fault that makes calls wait is then an outage. One that ends them at once is not. */
export function leasesStalled(caller: Caller, fault: Fault, cluster: ClusterView): Fault | undefined {
  const waits = failingCalls(fault) === "all" && [...SYMPTOMS.silent.candidates, "tls-stall"].includes(fault.cause);
  const risk = waits ? describeLeaseRisk(caller, cluster) : undefined;
  return risk && { ...risk, proof: "proven", source: fault.source, kind: "timeouts", cause: fault.cause };
}
