import type { Feed, Objects } from "../kube/feed.ts";
import { timeOf } from "../kube/metadata.ts";
import { API_VERSION } from "../kube/names.ts";
import { fields, flag, isMapping, list, ShapeError, text, withDefault, withoutBlanks } from "../kube/shape.ts";
import { FEEDS } from "./feeds.ts";
import type { Snapshot } from "./snapshot.ts";

const KIND = "Snapshot";

/** The cluster as a JSON document with one object to a line, which suits both `grep` and `diff`. */
export function save(cluster: Objects, takenAt: number): string {
  const head = JSON.stringify({ apiVersion: API_VERSION, kind: KIND, takenAt: new Date(takenAt).toISOString() });
  const feeds = FEEDS.map((feed) => `${JSON.stringify(feed.id)}:${saveFeed(cluster, feed)}`);
  return `${head.slice(0, -1)},"feeds":{\n${feeds.join(",\n")}\n}}\n`;
}

function saveFeed(cluster: Objects, feed: Feed): string {
  const gap = cluster.gap(feed);
  if (gap !== undefined) return JSON.stringify({ gap });
  const redact = feed.redact ?? ((object) => object);
  const lines = (values: readonly unknown[]): string =>
    `[${values.map((value) => `\n  ${JSON.stringify(value, withoutBlanks)}`).join(",")}]`;
  return `{"complete":${cluster.complete(feed)},"items":${lines(cluster.list(feed).map(redact))}}`;
}

export function isSaved(value: unknown): value is Record<string, unknown> {
  return isMapping(value) && value.kind === KIND && String(value.apiVersion).startsWith("reachguard.dev/");
}

/**
 * Fills the snapshot from a saved one, and gives the time at which that was taken. Feeds that this version does not
 * know are passed over. Throws a ShapeError.
 */
export function restore(saved: Record<string, unknown>, snapshot: Snapshot): number | undefined {
  if (saved.apiVersion !== API_VERSION) {
    throw new ShapeError(`must be ${API_VERSION}; a newer reachguard wrote this snapshot`, ["apiVersion"]);
  }
  if (!isMapping(saved.feeds)) throw new ShapeError("must be a mapping", ["feeds"]);
  for (const feed of FEEDS) {
    if (!Object.hasOwn(saved.feeds, feed.id)) {
      if (!feed.external) snapshot.markGap(feed, `the saved snapshot does not hold ${feed.id}`);
      continue;
    }
    const entry = fields({ gap: text, complete: withDefault(flag, false), items: list(feed.read) });
    const { gap, complete, items = [] } = fields({ feeds: fields({ [feed.id]: entry }) })(saved).feeds[feed.id] ?? {};
    for (const object of items) snapshot.put(feed, object);
    if (gap !== undefined) snapshot.markGap(feed, gap);
    else if (complete) snapshot.markComplete(feed);
  }
  return timeOf(fields({ takenAt: text })(saved).takenAt);
}
