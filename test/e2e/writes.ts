import type { Cluster } from "../cluster/index.ts";
import { collectionOf } from "../manifests.ts";

type Manifest = Parameters<typeof collectionOf>[0];

export interface Outcome {
  admitted: boolean;
  /** The denial, or else the warnings. */
  said: string;
}

/** Writes through the apiserver, each giving whether it was admitted and what the user was told. */
export function writer(cluster: Cluster) {
  async function send(method: string, path: string, body?: unknown, contentType?: string): Promise<Outcome> {
    const { status, body: answer, warnings } = await cluster.api(method, path, body, { contentType });
    return { admitted: status < 300, said: status < 300 ? warnings.join("\n") : answer.message };
  }
  const pathOf = (object: Manifest) => `${collectionOf(object)}/${object.metadata.name}`;
  return {
    create: (object: Manifest) => send("POST", collectionOf(object), object),
    dryRun: (object: Manifest) => send("POST", `${collectionOf(object)}?dryRun=All`, object),
    /** A merge patch; by default with the object itself. */
    update: (object: Manifest, patch: object = object) => send("PATCH", pathOf(object), patch),
    dryUpdate: (object: Manifest) => send("PATCH", `${pathOf(object)}?dryRun=All`, object),
    remove: (object: Manifest) => send("DELETE", pathOf(object)),
  };
}

export type Writer = ReturnType<typeof writer>;

export const QUIET: Outcome = { admitted: true, said: "" };
