import type { State } from "../engine/apply.ts";
import type { Feed } from "../kube/feed.ts";
import { isSaved, restore } from "../snapshot/saved.ts";
import { Snapshot } from "../snapshot/snapshot.ts";
import type { Document } from "../text/documents.ts";
import { InputError } from "../text/input-error.ts";
import { located } from "./located.ts";
import { manifestsOf, readDocuments } from "./manifests.ts";

/** The cluster that a file or folder describes: manifests, dumps, a saved snapshot, or manifests on top of one. */
export async function readState(path: string): Promise<Snapshot> {
  return (await readDatedState(path)).cluster;
}

export async function readDatedState(path: string): Promise<State> {
  return stateOf(await readDocuments([path]));
}

export function stateOf(documents: readonly Document[]): State {
  const snapshot = new Snapshot();
  const [saved, second] = documents.filter(({ value }) => isSaved(value));
  if (second) throw new InputError("a state can hold only one saved snapshot, and this is a second", second.locate([]));
  const takenAt = saved && located(saved.locate, () => restore(saved.value as Record<string, unknown>, snapshot));
  // A dump with no Services at all may just not have asked for them, so it proves nothing about them.
  const held = new Set<Feed>();
  for (const document of documents) {
    for (const { feed, object } of manifestsOf(document)) {
      snapshot.put(feed, object);
      held.add(feed);
    }
  }
  if (!saved) for (const feed of held) snapshot.markComplete(feed);
  return { cluster: snapshot, takenAt };
}
