import type { ObjectRef } from "../kube/metadata.ts";
import { shellCommand } from "../util/text/shell.ts";

/** Appends, so that a second run cannot empty the first one's copy. kubectl reads such a file of JSON objects. */
export function saveCommand(what: string, name: string): string {
  return `kubectl get ${what} -o json >> ${shellCommand`saved-${name.replace(/[^\w.-]/g, "_")}.json`}`;
}

/** For a webhook configuration or an APIService. It deletes only what it has saved. */
export function saveAndDeleteCommand({ kind, name }: ObjectRef): string {
  const object = shellCommand`${kind.toLowerCase()} ${name}`;
  return `${saveCommand(object, `${kind.toLowerCase()}-${name}`)} && kubectl delete ${object}`;
}
