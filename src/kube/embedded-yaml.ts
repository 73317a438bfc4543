import { parseAllDocuments, type Tags } from "yaml";

/** Go's YAML 1.1 has no base-60 numbers, and Kubernetes reads a time stamp as text. */
function asGoReads(tags: Tags): Tags {
  return tags.filter(
    (tag) => typeof tag === "string" || !(tag.tag.endsWith(":timestamp") || ("format" in tag && tag.format === "TIME")),
  );
}

/**
 * The first document of a ConfigMap's value, as Kubernetes' programs read it: the last of two equal keys wins.
 * A fault never quotes the text, which may hold a secret.
 */
export function readEmbeddedYaml(text: string): { readonly value: unknown } | { readonly fault: string } {
  try {
    const [document] = parseAllDocuments(text, {
      version: "1.1",
      uniqueKeys: false,
      customTags: asGoReads,
      logLevel: "silent",
    });
    const [error] = document?.errors ?? [];
    if (!error) return { value: document?.toJS({ maxAliasCount: 10_000 }) };
    return { fault: `is not valid YAML at its line ${error.linePos?.[0].line ?? 1}` };
  } catch {
    return { fault: "is not valid YAML" };
  }
}
