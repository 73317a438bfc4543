// The engine, given objects as a user would write them.
import { expect } from "vitest";
import { audit } from "../../src/engine/audit.ts";
import { combine, type Judgement, judge } from "../../src/engine/judge.ts";
import { SUBJECTS } from "../../src/engine/subjects.ts";
import { refTo } from "../../src/kube/metadata.ts";
import { parseCidrs } from "../../src/net/cidr.ts";
import { RangeSet } from "../../src/net/range-set.ts";
import { BASELINE } from "../../src/policy/bundles.ts";
import type { Policy } from "../../src/policy/policy.ts";
import type { Write } from "../../src/rules/write.ts";
import { restore, save } from "../../src/snapshot/saved.ts";
import { Snapshot } from "../../src/snapshot/snapshot.ts";
import { manifestsOf } from "../../src/sources/manifests.ts";

export function ranges(text: string): RangeSet {
  return new RangeSet(parseCidrs(text.split(",")));
}

export function policyWith(settings = {}, rules = {}): Policy {
  return { ...BASELINE, settings: { ...BASELINE.settings, ...settings }, rules: { ...BASELINE.rules, ...rules } };
}

function manifests(value: unknown) {
  return [...manifestsOf({ value, locate: () => ({ file: "test", line: 1 }) })];
}

export function put(cluster: Snapshot, objects: unknown, at = 0): Snapshot {
  for (const { feed, object } of manifests(objects)) cluster.put(feed, object, at);
  return cluster;
}

/** A later object replaces an earlier one of the same name. */
export function clusterOf(...objects: unknown[]): Snapshot {
  return put(new Snapshot(), objects);
}

export function savedAndRestored(cluster: Snapshot): Snapshot {
  const restored = new Snapshot();
  restore(JSON.parse(save(cluster, 0)), restored);
  return restored;
}

export interface How {
  old?: object;
  via?: Write["via"];
  operation?: Write["operation"];
  policy?: Policy;
  at?: number;
}

export function writeOf(raw: object, { old, via = "apply", operation = old ? "UPDATE" : "CREATE", at = 0 }: How = {}) {
  const [now, before] = [raw, old].map((each) => manifests(each).find(({ feed }) => SUBJECTS.has(feed)));
  const ref = refTo(now.feed.kind, now.object);
  return { subject: SUBJECTS.get(now.feed), operation, ref, object: now.object, old: before?.object, via, at } as Write;
}

function uncrashed(judgement: Judgement): Judgement {
  expect(judgement.crashes).toEqual([]);
  return judgement;
}

export function judged(raw: object, state: unknown[] | Snapshot, how: How = {}): Judgement {
  const cluster = state instanceof Snapshot ? state : clusterOf(state);
  return uncrashed(judge(writeOf(raw, how), cluster, how.policy ?? BASELINE));
}

export function audited(state: unknown[] | Snapshot, policy = BASELINE): Judgement {
  return uncrashed(combine(audit(state instanceof Snapshot ? state : clusterOf(state), policy, 0)));
}

/** Each finding as "deny service-ip-unrouted". */
export function actions({ findings }: Judgement, rule?: string): string[] {
  return findings
    .filter((finding) => !rule || finding.rule === rule)
    .map((finding) => `${finding.action} ${finding.rule}`);
}

/** All that one rule says, a sentence or fact to a line. */
export function said({ findings }: Judgement, rule: string): string[] {
  return findings
    .filter((finding) => finding.rule === rule)
    .flatMap(({ action, message, evidence, fix, lastingFix }) =>
      [`${action}: ${message}`, ...evidence, fix, lastingFix ?? []].flat(),
    );
}
