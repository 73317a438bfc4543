import { Counter, collectDefaultMetrics } from "prom-client";
import type { Metrics, Sample } from "../admission/metrics.ts";
import type { LiveState } from "../client/live-state.ts";
import { probeResults } from "../evidence/probe-results.ts";
import { type Replica, WATCHED } from "./replica.ts";
import { MAX_WEBHOOK_SERIES } from "./webhook-monitor.ts";

/** Adds gauges that are read when scraped. */
export function addStateMetrics(metrics: Metrics, state: LiveState, replica: Replica | undefined): void {
  collectDefaultMetrics({ register: metrics.registry, eventLoopMonitoringPrecision: 100 });
  metrics.gauge("paused", "Whether the pause annotation is set.", () => [[{}, state.paused]]);
  metrics.gauge("policy_valid", "Whether the current policy file loaded.", () => [[{}, !state.policies.loadError]]);
  metrics.gauge("mode", "1 for the policy's mode.", () => [[{ mode: state.policies.policy.mode }, 1]], ["mode"]);
  if (replica) addReplicaMetrics(metrics, state, replica);
}

function addReplicaMetrics(metrics: Metrics, { cache }: LiveState, replica: Replica): void {
  const leaderOnly = (read: (leader: NonNullable<Replica["leader"]>) => Sample[]) => (): Sample[] =>
    replica.leader ? read(replica.leader) : [];
  const canaryRequests: Counter = new Counter({
    name: "reachguard_canary_requests_total",
    help: "Dry runs that made an apiserver connect to a backend, in this term as leader. The apiserver counts each as an HTTP 500.",
    registers: [metrics.registry],
    collect() {
      canaryRequests.reset();
      canaryRequests.inc(replica.leader?.canary.requests ?? 0);
    },
  });
  metrics.gauge("leader", "Whether this replica probes and writes the status.", () => [
    [{}, replica.leader !== undefined],
  ]);
  metrics.gauge(
    "feed_known",
    "Whether this resource is synced. While it is not, the rules that need it deny nothing.",
    () => WATCHED.map((resource) => [{ feed: resource.id }, !cache.syncError(resource)]),
    ["feed"],
  );
  metrics.gauge(
    "enforcing",
    "The condition Enforcing, from the leader only.",
    leaderOnly(({ enforcing }) => [[{}, enforcing.status === "True"]]),
  );
  metrics.gauge(
    "self_test_passed",
    "Whether the last self-test passed, whatever the mode, from the leader only.",
    leaderOnly(({ selfTest }) => (selfTest ? [[{}, selfTest.passed]] : [])),
  );
  metrics.gauge(
    "webhook_up",
    `Whether the apiserver's calls to this webhook work, from the leader only. Absent while unknown. ${MAX_WEBHOOK_SERIES} series at most.`,
    leaderOnly(({ webhooks }) => webhooks.samples),
    ["kind", "configuration", "webhook", "failure_policy"],
  );
  metrics.gauge(
    "gate_omitted",
    "Backends that did not fit into the gate's maps, from the leader only.",
    leaderOnly(({ reconciler }) => [[{}, reconciler.omitted]]),
  );
  metrics.gauge(
    "probe_limit_reached",
    "Whether an apiserver's limit of probed addresses has held a probe back lately, from the leader only.",
    leaderOnly(({ canary }) => [[{}, canary.addresses.shortage !== undefined]]),
  );
  metrics.gauge(
    "findings",
    "Findings of the last audit, from the leader only.",
    leaderOnly(({ auditSummary }) =>
      [...auditSummary.counts].map(([key, count]) => {
        const [rule = "", action = ""] = key.split(" ");
        return [{ rule, action }, count];
      }),
    ),
    ["rule", "action"],
  );
  metrics.gauge(
    "backends",
    "Probed backends by probe result, from the leader only.",
    leaderOnly(() =>
      ["reachable", "degraded", "unreachable", "unknown"].map((state) => [
        { state },
        cache.list(probeResults).filter((result) => result.state === state).length,
      ]),
    ),
    ["state"],
  );
}
