import { RESOURCES } from "../engine/resources.ts";
import { isSaved } from "../engine/snapshot.ts";
import { namespaces } from "../kube/pods.ts";
import { isMapping } from "../util/decode.ts";
import { InputError } from "../util/input-error.ts";
import { withLineFeeds } from "../util/text/encoding.ts";
import { type Document, documentsOf, type TextFile } from "../util/yaml/documents.ts";
import { DUMP_TOO_LARGE, MAX_DUMP_BYTES, MAX_FILE_BYTES, TOO_LARGE } from "../util/yaml/limits.ts";
import { marksBundle, resourceNamedBy } from "./dumps/layout.ts";
import { type Piece, withoutLogs } from "./dumps/logs.ts";
import { REDACTED, REDACTOR_MARK } from "./dumps/redaction.ts";
import type { StreamedLists } from "./dumps/streamed-lists.ts";
import type { rejectFailedOutput } from "./failed-output.ts";
import { type InputDocument, manifestsOf } from "./manifests.ts";
import { type FoundFile, findFiles, nameOfPath, sizeOf, streamText } from "./read.ts";

export interface Input {
  readonly documents: InputDocument[];
  /** The files of a support bundle or must-gather folder that hold nothing for the rules. */
  readonly skipped: string[];
}

type Inspect = typeof rejectFailedOutput;

/** How much text the files that were read so far keep in memory, to find the line of any field. */
interface Held {
  characters: number;
}

/** Past this, JSON lists are streamed. It is for all files together, as a dump may have one for each namespace. */
const MAX_HELD_CHARACTERS = 8 * 2 ** 20;

const HEAD_LENGTH = 1024;
const STARTS_AS_JSON_LIST = /^\s*\{\s*(?=").*"items"\s*:\s*(\[|null)/s;
const USE_JSON = "only a dump in JSON may be larger";

/** The documents in these files and folders. */
export async function readDocuments(paths: readonly string[]): Promise<Input> {
  const files = findFiles(paths);
  const bundles = new Set(
    files.filter(({ path, inFolder }) => inFolder && marksBundle(path)).map(({ named }) => named),
  );
  const byFile: InputDocument[][] = [];
  const skipped: string[] = [];
  const held = { characters: 0 };
  for (const file of files) {
    const isBundled = bundles.has(file.named);
    const documents = isBundled ? await readBundledFile(file.path, held) : await readFile(file, held);
    if (isBundled && documents.length === 0) skipped.push(file.path);
    byFile.push(documents);
  }
  return { documents: byFile.flat(), skipped };
}

export async function readFile(file: FoundFile, held: Held, inspect?: Inspect): Promise<InputDocument[]> {
  const { path, inFolder } = file;
  if (/\.(tar|t?[gx]z|bz2|zip)$/i.test(path))
    throw new InputError("is an archive; unpack it, and name what it holds", { file: path });
  const { parts, streamed, cutOff } = await readParts(path, held);
  if (streamed) return streamed.map((document) => ({ ...document, partial: cutOff }));
  const documents = parts
    .filter(({ text }) => !inFolder || mayHoldObjects(text))
    .flatMap((part) => {
      const redacted = part.text.includes(REDACTOR_MARK);
      const text = withLineFeeds(redacted ? part.text.replaceAll(REDACTOR_MARK, REDACTED) : part.text);
      return [...documentsOf({ ...part, text })].map((document) => ({ ...document, redacted, partial: cutOff }));
    });
  inspect?.(file, parts[0]?.text ?? "", documents);
  return documents;
}

/** The keys by which the files of Talos, talhelper, k3s and kubespray are known. They have no kind. */
export const INSTALLER_KEY =
  /^(machine|cluster|(service|cluster)-cidr|talosVersion|cluster(Pod|Svc)Nets| *kube_(service_addresses|pods_subnet)) *:/m;

/** A folder may also hold other tools' files, which need not even be valid YAML. */
function mayHoldObjects(text: string): boolean {
  return /\b(kind|apiVersion)["']?\s*:/.test(text) || INSTALLER_KEY.test(text) || text.includes("\0");
}

interface Contents {
  /** The file's text: one part, or for `kubectl cluster-info dump` each part between the pods' logs. */
  readonly parts: readonly TextFile[];
  /** In place of the text, where that is too large to hold. */
  readonly streamed?: readonly InputDocument[] | undefined;
  readonly cutOff: boolean;
}

async function readParts(path: string, held: Held): Promise<Contents> {
  const file = nameOfPath(path);
  const pieces: Piece[] = [];
  let lists: StreamedLists | undefined;
  let [head, size, cutOff] = ["", 0, false];
  for await (const piece of withoutLogs(limitedToDumpSize(path))) {
    cutOff ||= piece.cutOff === true;
    pieces.push(piece);
    head += piece.text.slice(0, HEAD_LENGTH - head.length);
    size += piece.text.length;
    if (!lists && held.characters + size > MAX_HELD_CHARACTERS && STARTS_AS_JSON_LIST.test(head))
      lists = new (await import("./dumps/streamed-lists.ts")).StreamedLists(file);
    if (lists) for (const each of pieces.splice(0)) lists.write(each);
    else if (size > MAX_FILE_BYTES) throw new InputError(`${TOO_LARGE}; ${USE_JSON}`, { file });
  }
  if (!lists) held.characters += size;
  return { parts: partsOf(pieces, file), streamed: lists?.end(), cutOff };
}

function partsOf(pieces: readonly Piece[], file: string): TextFile[] {
  let part = { file, text: "", firstLine: 1 };
  const parts = [part];
  for (const { text, resumesAtLine } of pieces) {
    if (resumesAtLine) {
      part = { file, text: "", firstLine: resumesAtLine };
      parts.push(part);
    }
    part.text += text;
  }
  return parts;
}

async function* limitedToDumpSize(path: string): AsyncGenerator<string> {
  // A pipe's size is known only as it is read.
  const stated = sizeOf(path);
  let size = 0;
  for await (const chunk of streamText(path)) {
    size += chunk.length;
    if (Math.max(stated, size) > MAX_DUMP_BYTES) throw new InputError(DUMP_TOO_LARGE, { file: nameOfPath(path) });
    yield chunk;
  }
}

/** A bundle holds all sorts of files. One that cannot be read is an error only if it is named for a kind that rules read. */
export async function readBundledFile(path: string, held: Held): Promise<InputDocument[]> {
  const resource = resourceNamedBy(path);
  try {
    const documents = await readFile({ path, named: path, inFolder: !resource }, held);
    return documents
      .map((document) => (resource === namespaces ? { ...document, partial: namesSomeNamespaces(document) } : document))
      .map((document) => (resource ? asListOf(resource, document) : document))
      .filter(
        (document) => isSaved(document.value) || isListOfReadKind(document) || [...manifestsOf(document)].length > 0,
      );
  } catch (error) {
    if (error instanceof InputError && !resource) return [];
    throw error;
  }
}

/** Troubleshoot writes the namespaces that it was told to collect as an array. Old versions did so for all of them too. */
function namesSomeNamespaces({ value }: Document): boolean {
  if (isMapping(value) && "items" in value) return false;
  return ![value]
    .flat()
    .some((each) => isMapping(each) && isMapping(each.metadata) && each.metadata.name === "kube-public");
}

/** Such a list shows that the kind was collected, even if it holds nothing for the rules. */
function isListOfReadKind({ value }: Document): boolean {
  return isMapping(value) && RESOURCES.some(({ kind }) => value.kind === `${kind}List`);
}

/** Troubleshoot writes some lists with no kind: as a bare array, or as a mapping with `items`. */
function asListOf({ apiVersion, kind }: { apiVersion: string; kind: string }, document: InputDocument): InputDocument {
  const { value, locate } = document;
  const head = { apiVersion, kind: `${kind}List` };
  if (Array.isArray(value))
    return { ...document, value: { ...head, items: value }, locate: (path) => locate(path.slice(1)) };
  return isMapping(value) && !value.kind && "items" in value ? { ...document, value: { ...value, ...head } } : document;
}
