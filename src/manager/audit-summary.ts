import { audit } from "../engine/audit.ts";
import type { EvaluationContext } from "../engine/evaluation-context.ts";
import { derivingOnce } from "../kube/cache/views.ts";
import type { Resource } from "../kube/resource.ts";
import type { Finding } from "../policy/decide.ts";
import { labelOf, nameOf } from "../report/report.ts";
import { oneLine } from "../util/text/printable.ts";

const MAX_LISTED = 20;
const MAX_FOR_EVENTS = 1000;

/** What is kept of an audit, which may find a fault with every Service. */
export class AuditSummary {
  /** By `rule action`. */
  readonly counts = new Map<string, number>();
  /** The findings on webhook configurations, CRDs, APIServices and nodes, for which Events are raised. */
  readonly forEvents: Finding[] = [];
  readonly crashes = new Map<string, string>();
  /** The resources whose sync errors turned a denial into a warning. */
  readonly cappedBy = new Set<Resource>();
  readonly #others: Finding[] = [];
  readonly #unknown = new Set<string>();

  *take({ cluster, policy, now }: EvaluationContext): Generator<void, AuditSummary> {
    for (const { findings, unknown, crashes, cappedBy = [] } of audit(derivingOnce(cluster), policy, now)) {
      for (const finding of findings) this.#add(finding);
      for (const { subject, reason } of unknown) {
        if (this.#unknown.size < MAX_LISTED) this.#unknown.add(oneLine(`${subject}: ${reason}`, 300));
      }
      for (const { rule, error } of crashes) this.crashes.set(rule, error);
      for (const resource of cappedBy) this.cappedBy.add(resource);
      yield;
    }
    return this;
  }

  #add(finding: Finding): void {
    const key = `${finding.rule} ${finding.action}`;
    this.counts.set(key, (this.counts.get(key) ?? 0) + 1);
    if (finding.action === "audit") return;
    // WebhookDown announces calls that fail on a working path.
    const raisesEvent = /^(webhook|pod-network)-/.test(finding.rule) && finding.rule !== "webhook-failing";
    if (raisesEvent && this.forEvents.length < MAX_FOR_EVENTS) this.forEvents.push(finding);
    if (!raisesEvent && this.#others.length < MAX_LISTED) this.#others.push(finding);
  }

  get findings(): string[] {
    const first = [...this.forEvents, ...this.#others].slice(0, MAX_LISTED);
    return first.map((finding) => oneLine(`${nameOf(finding.object)}: ${labelOf(finding)}: ${finding.message}`, 400));
  }

  get unknown(): string[] {
    return [...this.#unknown];
  }
}
