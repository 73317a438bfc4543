// What a failed `helm template` or `kustomize build` leaves behind. It often parses as YAML, and would pass as a file
// with nothing to check.
import { isMapping } from "../util/decode.ts";
import { InputError } from "../util/input-error.ts";
import type { Document } from "../util/yaml/documents.ts";
import { objectsOf } from "./manifests.ts";
import { type FoundFile, isPipe, nameOfPath } from "./read.ts";

const HINT = "did the command that wrote it fail?";
const ERROR_TEXT = `this is an error's text, not a manifest; ${HINT}`;

/** How Helm, kubectl and their like begin an error. Settings are hardly ever named so. */
const ERROR_KEY = /^(Error|ERROR|FATAL)$|^(Error from server|Unable to connect|error (validating|parsing|loading))\b/;
/** These can also name a setting, so they count only if the document has no other key. */
const DIAGNOSTIC_KEY = /^(errors?|fatal|panic|warning|usage|[45]\d\d)$|^\S+ \S+ /i;

/** A folder holds other tools' files too, which are not parsed. */
export const STARTS_AS_ERROR = /^\s*(Error: |Error from server|error: .*\s*$)/;

function isErrorText({ value }: Document): boolean {
  if (typeof value === "string") return !value.startsWith("$ANSIBLE_VAULT");
  if (!isMapping(value)) return false;
  if (value.kind === "Status") return value.status === "Failure";
  const keys = Object.keys(value);
  const isLine = (key = ""): boolean => typeof value[key] === "string";
  // With `2>&1`, an error follows whatever was printed before it.
  if ([keys[0], keys.at(-1)].some((key = "") => ERROR_KEY.test(key) && isLine(key))) return true;
  return keys.length > 0 && keys.every((key) => DIAGNOSTIC_KEY.test(key) && isLine(key));
}

/** An empty list counts: `kubectl get` prints one when it succeeds and finds nothing. */
function isKubernetes(document: Document): boolean {
  return (isMapping(document.value) && Boolean(document.value.kind)) || !objectsOf(document).next().done;
}

/** Throws an InputError for a file that is empty or an error's text, and for a pipe that holds no Kubernetes object. */
export function rejectFailedOutput({ path, inFolder }: FoundFile, text: string, documents: readonly Document[]): void {
  const file = nameOfPath(path);
  if (inFolder) {
    if (STARTS_AS_ERROR.test(text)) throw new InputError(ERROR_TEXT, { file, line: 1 });
    return;
  }
  if (text.trim() === "") throw new InputError(`is empty; ${HINT}`, { file });
  const error = documents.find(isErrorText);
  if (error) throw new InputError(ERROR_TEXT, error.locate([]));
  if (isPipe(path) && !documents.some(isKubernetes))
    throw new InputError(`holds no Kubernetes object; ${HINT}`, { file });
}
