import { type Feed, groupOf } from "../../src/kube/feed.ts";

/** The RBAC rules, as YAML, that let the guard list and watch the feeds that it follows, and nothing more. */
export function readRules(feeds: readonly Feed[]): string {
  const watched = feeds.filter(({ unwatched, external }) => !unwatched && !external);
  const whole = watched.filter(({ name }) => !name);
  const sameResource = (a: Feed, b: Feed): boolean =>
    a.resource === b.resource && groupOf(a.apiVersion) === groupOf(b.apiVersion);
  const named = watched.filter((feed) => !whole.some((other) => sameResource(feed, other)));

  const rule = (members: Feed[]): string => {
    const all = (key: string, pick: (feed: Feed) => string | undefined): string[] => {
      const values = [...new Set(members.flatMap((feed) => pick(feed) ?? []))].sort();
      return values.length > 0 ? [`${key}: [${values.map((value) => value || '""').join(", ")}]`] : [];
    };
    const lines = [
      ...all("apiGroups", (feed) => groupOf(feed.apiVersion)),
      ...all("resources", (feed) => feed.resource),
      ...all("resourceNames", (feed) => feed.name),
      "verbs: [list, watch]",
    ];
    return `- ${lines.join("\n  ")}\n`;
  };
  const rules = [
    ...whole.map((feed) => rule(whole.filter((other) => groupOf(other.apiVersion) === groupOf(feed.apiVersion)))),
    ...named.map((feed) => rule(named.filter((other) => sameResource(feed, other)))),
  ];
  return [...new Set(rules)].sort().join("");
}
