import type { Feed } from "../kube/feed.ts";
import { isSaved, restore } from "../snapshot/saved.ts";
import { Snapshot } from "../snapshot/snapshot.ts";
import type { Document } from "../text/documents.ts";
import { InputError } from "../text/input-error.ts";
import { located } from "./located.ts";
import { manifestsOf, readDocuments } from "./manifests.ts";

/** The cluster that a file or folder describes: manifests, dumps, a saved snapshot, or manifests on top of one. */
export async function readState(path: string): Promise<Snapshot> {
  const documents: Document[] = [];
  for await (const document of readDocuments([path])) documents.push(document);
  return stateOf(documents);
}

export function stateOf(documents: readonly Document[]): Snapshot {
  const snapshot = new Snapshot();
  const [saved, second] = documents.filter(({ value }) => isSaved(value));
  if (second) throw new InputError("a state can hold only one saved snapshot, and this is a second", second.locate([]));
  if (saved) located(saved.locate, () => restore(saved.value as Record<string, unknown>, snapshot));
  // A dump with no Services at all may just not have asked for them, so it proves nothing about them.
  const held = new Set<Feed>();
  for (const document of documents) {
    for (const { feed, object } of manifestsOf(document)) {
      snapshot.put(feed, object);
      held.add(feed);
    }
  }
  if (!saved) for (const feed of held) snapshot.markComplete(feed);
  return snapshot;
}
