import { Counter, Gauge, Histogram, Registry } from "prom-client";

export type Sample = readonly [labels: Readonly<Record<string, string>>, value: number | boolean];

/** No label holds the name of a namespaced object, so a tenant cannot create new series. */
export class Metrics {
  readonly registry = new Registry();
  readonly #reviews = new Counter({
    name: "reachguard_reviews_total",
    help: "Admission reviews, by what was written and whether it was admitted, warned, denied or malformed.",
    labelNames: ["subject", "verdict"],
    registers: [this.registry],
  });
  readonly duration = new Histogram({
    name: "reachguard_review_duration_seconds",
    help: "Time from a review's last byte to its answer.",
    buckets: [0.0001, 0.00025, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2],
    registers: [this.registry],
  });
  readonly ruleErrors = new Counter({
    name: "reachguard_rule_errors_total",
    help: "Reviews in which a rule threw an error. Each was admitted with a warning.",
    labelNames: ["rule"],
    registers: [this.registry],
  });

  countReview(subject: string, verdict: string): void {
    this.#reviews.inc({ subject, verdict });
  }

  /** Registers `reachguard_<name>`, whose samples are read at each scrape. */
  gauge(name: string, help: string, read: () => readonly Sample[], labelNames: readonly string[] = []): void {
    const gauge: Gauge = new Gauge({
      name: `reachguard_${name}`,
      help,
      labelNames,
      registers: [this.registry],
      collect() {
        gauge.reset();
        // `reset` leaves a zero in a gauge without labels, but no samples must mean no series.
        gauge.remove({});
        for (const [labels, value] of read()) gauge.set(labels, Number(value));
      },
    });
  }
}
