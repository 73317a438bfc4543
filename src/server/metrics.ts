import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { Guard } from "../controller/guard.ts";
import { type Replica, WATCHED } from "../controller/replica.ts";
import { verdicts } from "../snapshot/evidence.ts";

type Sample = readonly [labels: Readonly<Record<string, string>>, value: number | boolean];

/** Every label comes from a fixed list: no name from the cluster becomes a series. */
export class Metrics {
  readonly registry = new Registry();
  /** By subject, then verdict, since the last scrape. A counter checks and joins its labels at each step. */
  readonly #counted: Record<string, Record<string, number>> = {};
  readonly #reviews: Counter = new Counter({
    name: "reachguard_reviews_total",
    help: "Admission reviews, by what was written and whether it was admitted, warned, denied or malformed.",
    labelNames: ["subject", "verdict"],
    registers: [this.registry],
    collect: () => {
      for (const [subject, counts] of Object.entries(this.#counted)) {
        for (const [verdict, count] of Object.entries(counts)) {
          this.#reviews.inc({ subject, verdict }, count);
          counts[verdict] = 0;
        }
      }
    },
  });
  readonly duration = new Histogram({
    name: "reachguard_review_duration_seconds",
    help: "Time from a review's last byte to its answer.",
    buckets: [0.0001, 0.00025, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2],
    registers: [this.registry],
  });
  readonly ruleErrors = new Counter({
    name: "reachguard_rule_errors_total",
    help: "Reviews that a rule failed to judge. Each was admitted with a warning.",
    labelNames: ["rule"],
    registers: [this.registry],
  });

  countReview(subject: string, verdict: string): void {
    this.#counted[subject] ??= {};
    const counts = this.#counted[subject];
    counts[verdict] = (counts[verdict] ?? 0) + 1;
  }

  /** Adds gauges that are read when scraped. */
  describe(guard: Guard, replica: Replica | undefined): void {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
    this.gauge("paused", "Whether the pause annotation is set.", () => [[{}, guard.paused]]);
    this.gauge("policy_valid", "Whether the policy file as it stands is in force.", () => [
      [{}, !guard.policies.fault],
    ]);
    if (replica) this.#describeReplica(guard, replica);
  }

  gauge(name: string, help: string, read: () => readonly Sample[], labelNames: readonly string[] = []): void {
    const gauge: Gauge = new Gauge({
      name: `reachguard_${name}`,
      help,
      labelNames,
      registers: [this.registry],
      collect() {
        gauge.reset();
        gauge.remove({});
        for (const [labels, value] of read()) gauge.set(labels, Number(value));
      },
    });
  }

  #describeReplica({ snapshot }: Guard, replica: Replica): void {
    const ofLeader = (read: (leader: NonNullable<Replica["leader"]>) => Sample[]) => (): Sample[] =>
      replica.leader ? read(replica.leader) : [];
    const canaryRequests: Counter = new Counter({
      name: "reachguard_canary_requests_total",
      help: "Dry runs that had an apiserver dial, in this term as leader. The apiserver counts each as an HTTP 500.",
      registers: [this.registry],
      collect() {
        canaryRequests.reset();
        canaryRequests.inc(replica.leader?.canary.requests ?? 0);
      },
    });
    this.gauge("leader", "Whether this replica probes and publishes.", () => [[{}, replica.leader !== undefined]]);
    this.gauge(
      "feed_known",
      "Whether these objects are being read. While they are not, they deny nothing.",
      () => WATCHED.map((feed) => [{ feed: feed.id }, !snapshot.gap(feed)]),
      ["feed"],
    );
    this.gauge(
      "enforcing",
      "The condition Enforcing, from the leader only.",
      ofLeader(({ enforcing }) => [[{}, enforcing.status === "True"]]),
    );
    this.gauge(
      "gate_omitted",
      "Backends that did not fit into the gate's maps, from the leader only.",
      ofLeader(({ publisher }) => [[{}, publisher.omitted]]),
    );
    this.gauge(
      "findings",
      "Findings of the last audit, from the leader only.",
      ofLeader(({ tally }) =>
        [...tally.counts].map(([key, count]) => {
          const [rule = "", action = ""] = key.split(" ");
          return [{ rule, action }, count];
        }),
      ),
      ["rule", "action"],
    );
    this.gauge(
      "backends",
      "Probed backends by their verdict, from the leader only.",
      ofLeader(() =>
        ["reachable", "degraded", "unreachable", "unknown"].map((state) => [
          { state },
          snapshot.list(verdicts).filter((verdict) => verdict.state === state).length,
        ]),
      ),
      ["state"],
    );
  }
}
