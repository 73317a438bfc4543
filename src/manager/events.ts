import { randomUUID } from "node:crypto";
import type { Api } from "../client/api.ts";
import type { EvaluationContext } from "../engine/evaluation-context.ts";
import { SUBJECTS } from "../engine/subjects.ts";
import { type ObjectRef, timestampOf } from "../kube/metadata.ts";
import { GUARD } from "../kube/names.ts";
import type { ClusterView } from "../kube/resource.ts";
import type { Finding } from "../policy/decide.ts";
import { admissionMessageOf } from "../report/report.ts";

/** Events live for an hour, so a fault that lasts gets a new Event before the old one expires. */
const REPEAT_AFTER_MS = 30 * 60_000;
const MAX_EVENTS_PER_AUDIT = 20;

/** What an Event says of a cluster-scoped object. */
export interface Notice {
  readonly object: ObjectRef;
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
}

export class Events {
  readonly #api: Api;
  /** When each current fault was last raised. Zero for one that only one audit has seen: installs show brief faults. */
  #raised = new Map<string, number>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** Raises an Event for each fault of a configuration or a node that two audits in a row have seen. */
  async raise(findings: readonly Finding[], cluster: ClusterView, now: number): Promise<void> {
    const keyed = findings.map((finding): [string, Finding] => [
      JSON.stringify([finding.object, finding.rule, finding.cause, finding.field]),
      finding,
    ]);
    const before = this.#raised;
    this.#raised = new Map(keyed.map(([key]) => [key, before.get(key) ?? 0]));
    const due = keyed.filter(([key]) => now - (before.get(key) ?? now) > REPEAT_AFTER_MS);
    for (const [key, finding] of due.slice(0, MAX_EVENTS_PER_AUDIT)) {
      const reason = finding.rule.replace(/(?:^|-)(\w)/g, (_dash, letter: string) => letter.toUpperCase());
      await this.post(
        { object: finding.object, type: "Warning", reason, message: admissionMessageOf(finding) },
        { cluster, now },
      );
      this.#raised.set(key, now);
    }
  }

  async post(notice: Notice, { cluster, now }: Omit<EvaluationContext, "policy">): Promise<void> {
    // Events of cluster-scoped objects live in `default`.
    await this.#api.call("POST", "/api/v1/namespaces/default/events", { body: eventOf(notice, cluster, now) });
  }
}

function eventOf({ object: { kind, name }, ...said }: Notice, cluster: ClusterView, now: number): object {
  const resource = [...SUBJECTS.keys()].find((each) => each.kind === kind);
  // `kubectl describe` finds Events by UID, and a node's by its name.
  const metadata: { name: string; uid?: string } | undefined = resource && cluster.get(resource, name)?.metadata;
  return {
    metadata: { name: `${name.slice(0, 200).replace(/[^a-z0-9]+$/, "")}.${randomUUID().slice(0, 8)}` },
    involvedObject: { apiVersion: resource?.apiVersion ?? "v1", kind, name, uid: metadata?.uid ?? name },
    ...said,
    source: { component: GUARD },
    firstTimestamp: timestampOf(now),
    lastTimestamp: timestampOf(now),
    count: 1,
  };
}
