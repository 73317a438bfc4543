import { randomUUID } from "node:crypto";
import { wordsOf } from "../admission/words.ts";
import { SUBJECTS } from "../engine/subjects.ts";
import type { Objects } from "../kube/feed.ts";
import { GUARD } from "../kube/names.ts";
import type { Finding } from "../policy/decide.ts";
import type { Api } from "../sources/api.ts";
import { stampOf } from "./conditions.ts";

/** Events live for an hour, so a fault that lasts is said again before its Event goes. */
const REPEAT = 30 * 60_000;
const MOST_AT_ONCE = 20;

/** Raises an Event for each fault of a configuration or a node that two audits in a row have seen. */
export class Events {
  readonly #api: Api;
  /** When each standing fault was last raised. Zero for one that only one audit has seen: installs show brief faults. */
  #raised = new Map<string, number>();

  constructor(api: Api) {
    this.#api = api;
  }

  async raise(findings: readonly Finding[], cluster: Objects, now: number): Promise<void> {
    const keyed = findings.map((finding): [string, Finding] => [
      JSON.stringify([finding.object, finding.rule, finding.cause, finding.field]),
      finding,
    ]);
    const before = this.#raised;
    this.#raised = new Map(keyed.map(([key]) => [key, before.get(key) ?? 0]));
    const due = keyed.filter(([key]) => now - (before.get(key) ?? now) > REPEAT);
    for (const [key, finding] of due.slice(0, MOST_AT_ONCE)) {
      // Events of cluster-scoped objects live in `default`.
      await this.#api.call("POST", "/api/v1/namespaces/default/events", { body: eventOf(finding, cluster, now) });
      this.#raised.set(key, now);
    }
  }
}

function eventOf(finding: Finding, cluster: Objects, now: number): object {
  const { kind, name } = finding.object;
  const feed = [...SUBJECTS.keys()].find((each) => each.kind === kind);
  // `kubectl describe` finds Events by UID, and a node's by its name.
  const metadata: { name: string; uid?: string } | undefined = feed && cluster.get(feed, name)?.metadata;
  return {
    metadata: { name: `${name.slice(0, 200).replace(/[^a-z0-9]+$/, "")}.${randomUUID().slice(0, 8)}` },
    involvedObject: { apiVersion: feed?.apiVersion ?? "v1", kind, name, uid: metadata?.uid ?? name },
    type: "Warning",
    reason: finding.rule.replace(/(?:^|-)(\w)/g, (_dash, letter: string) => letter.toUpperCase()),
    message: wordsOf(finding),
    source: { component: GUARD },
    firstTimestamp: stampOf(now),
    lastTimestamp: stampOf(now),
    count: 1,
  };
}
