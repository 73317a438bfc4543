import { callersOfWebhooks } from "../calls/caller.ts";
import {
  type AdmissionRequest,
  isMutating,
  isWebhookCaller,
  labelsFor,
  mayMatch,
  REQUEST_TIMEOUT_SECONDS,
  resourcesOf,
  timeoutSecondsOf,
  type WebhookCaller,
} from "../calls/matching.ts";
import { registeredCallers } from "../calls/registered-callers.ts";
import { type CallResult, callResultOf } from "../evidence/call-results.ts";
import type { ClusterView } from "../kube/resource.ts";
import type { Webhook } from "../kube/webhooks.ts";
import { listed } from "../util/text/phrases.ts";
import { problemsOfCalls } from "./calls.ts";
import { type Context, defineRule, type Problem } from "./rule.ts";
import type { Write } from "./write.ts";

/** A webhook that takes this share of its timeout fails as soon as it gets a little busier. */
const SLOW_SHARE = 0.6;

const MAX_NAMED_WEBHOOKS = 6;

/** The search for chains takes cubic time, and no real cluster has nearly so many. */
const MAX_CANDIDATES = 100;

const LOWER_TIMEOUTS = `Lower their timeoutSeconds until the sum is well under ${REQUEST_TIMEOUT_SECONDS}, or narrow what they match.`;

/** Reads the results of real calls, and every mutating configuration. */
export const webhookSlow = defineRule({
  id: "webhook-slow",
  action: "warn",
  since: 2,
  rank: 115,
  subjects: ["WebhookConfiguration"],
  about: {
    finds:
      `A webhook that takes ${SLOW_SHARE * 100}% or more of its timeoutSeconds to answer. Also fail-open mutating webhooks ` +
      `that match the same write, and whose timeouts add up to the ${REQUEST_TIMEOUT_SECONDS} s that the apiserver gives a request.`,
    why: "Mutating webhooks are called one after another. If together they outlast the request, it fails although each of them fails open.",
    passes:
      "Validating webhooks are called side by side, so their timeouts do not add up. Webhooks with matchConditions are left out of the sum. Both count once a dry run has timed out.",
    fix: "Make the webhook faster, or lower the timeouts.",
  },
  check: (write, context) => {
    const { cluster } = context;
    const chains = chainsOf(write, context);
    return problemsOfCalls(write, (call) => {
      if (!call.webhook) return undefined;
      const chain = chains.find(({ entries }) =>
        entries.some((entry) => isOf(entry, write) && entry.webhook === call.webhook),
      );
      const result = callResultOf(cluster, write.ref, call);
      const slow = nearTimeout(call.webhook, result);
      if (slow || call.failClosed) return slow;
      return chain ? summedTimeouts(chain, cluster) : outlastedRequest(call.webhook, result);
    });
  },
});

function nearTimeout(webhook: Webhook, result: CallResult | undefined): Problem | undefined {
  const timeout = timeoutSecondsOf(webhook);
  const seconds = (result?.latencyMs ?? 0) / 1000;
  if (!result || result.state === "failed" || seconds < timeout * SLOW_SHARE) return undefined;
  return {
    proof: "proven",
    impact: "none",
    message: `The webhook ${webhook.name} takes ${seconds.toFixed(1)} s to answer, and its timeout is ${timeout} s.`,
    evidence: [`measured on ${result.request}`],
    fix: "Find what the handler waits for, and check its pods' CPU limit. Until then, raise timeoutSeconds (30 at most).",
  };
}

/** What no chain foresees: a validating webhook, or one with matchConditions, uses up the rest of the request's time. */
function outlastedRequest(webhook: Webhook, result: CallResult | undefined): Problem | undefined {
  if (result?.state !== "failed" || !result.requestTimedOut) return undefined;
  // With these it answered at once, so the time went elsewhere.
  if (result.cause === "path-not-found" || result.cause === "handler-error") return undefined;
  return {
    proof: "proven",
    impact: "blocking",
    cause: result.cause ?? "unknown",
    message:
      `The webhook ${webhook.name} fails open, but writes time out: its ${timeoutSecondsOf(webhook)} s and other ` +
      `webhooks' timeouts add up to more than the ${REQUEST_TIMEOUT_SECONDS} s that the apiserver gives a request.`,
    evidence: [`${result.request} timed out`],
    fix: LOWER_TIMEOUTS,
  };
}

/** Fail-open mutating webhooks that one request goes through, and whose timeouts together outlast it. */
interface Chain {
  readonly request: AdmissionRequest;
  readonly entries: readonly WebhookCaller[];
}

function isOf({ owner }: WebhookCaller, { ref }: Write): boolean {
  return owner.kind === ref.kind && owner.name === ref.name;
}

/** A fail-closed webhook that times out ends the request with its own name in the error. */
function mayBeInChain(entry: WebhookCaller): boolean {
  return isMutating(entry) && !entry.failClosed && entry.webhook.matchConditions.length === 0;
}

function candidatesIn(cluster: ClusterView): WebhookCaller[] {
  return registeredCallers(cluster).filter(isWebhookCaller).filter(mayBeInChain);
}

function chainsOf(write: Write<"WebhookConfiguration">, { cluster, couldNotCheck }: Context): Chain[] {
  const own = callersOfWebhooks(write.object)
    .map((caller) => ({ ...caller, owner: write.ref }))
    .filter(isWebhookCaller)
    .filter(mayBeInChain);
  if (own.length === 0) return [];
  const registered = cluster.derive(candidatesIn);
  if (registered.length > MAX_CANDIDATES) {
    const reason = `more than ${MAX_CANDIDATES} mutating webhooks fail open`;
    couldNotCheck({ subject: "whether timeouts add up", reason });
    return [];
  }
  const entries = [...registered.filter((entry) => !isOf(entry, write)), ...own].sort((a, b) =>
    a.owner.name.localeCompare(b.owner.name),
  );
  if (!outlastsRequest(entries)) return [];
  return entries
    .flatMap(({ webhook }) => requestsOf(webhook))
    .flatMap((request) => {
      const called = entries.filter(({ webhook }) => mayMatch(webhook, request));
      // If those that do not answer are enough, leave the ones that work out of it.
      const silent = called.filter((entry) => !["passed", "denied"].includes(resultOf(entry, cluster)?.state ?? ""));
      const chain = [silent, called].find(outlastsRequest);
      return chain ? [{ request, entries: chain }] : [];
    });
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

function resultOf(entry: WebhookCaller, cluster: ClusterView): CallResult | undefined {
  return callResultOf(cluster, entry.owner, entry);
}

function summedTimeouts({ request, entries }: Chain, cluster: ClusterView): Problem {
  const timedOut = entries.map((entry) => resultOf(entry, cluster)).find((result) => result?.requestTimedOut);
  const each = entries.map(({ webhook }) => `${webhook.name} (${timeoutSecondsOf(webhook)} s)`);
  const writes = `${request.operation === "*" ? "write" : request.operation} of ${request.resource === "*" ? "any resource" : request.resource}`;
  const effect = timedOut ? "Such writes time out now" : "If they stop answering, such writes time out";
  return {
    proof: "proven",
    impact: timedOut ? "blocking" : "none",
    ...(timedOut && { cause: "handler-timeout" }),
    message:
      `The timeouts of ${entries.length} mutating webhooks add up to ${secondsOf(entries)} s for one ${writes}, and the apiserver ` +
      `gives a request ${REQUEST_TIMEOUT_SECONDS} s. ${effect}, although each webhook fails open.`,
    evidence: [
      `called one after another: ${listed(each, MAX_NAMED_WEBHOOKS)}`,
      ...(timedOut ? [`${timedOut.request} timed out`] : []),
    ],
    fix: LOWER_TIMEOUTS,
  };
}
