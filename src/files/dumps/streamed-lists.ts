import { JSONParser, type ParsedElementInfo, type ParsedTokenInfo, TokenType } from "@streamparser/json";
import { nodes } from "../../network/shared-resources.ts";
import { isMapping } from "../../util/decode.ts";
import { InputError, type Location } from "../../util/input-error.ts";
import type { Locate } from "../../util/yaml/documents.ts";
import { CUT_OFF } from "../../util/yaml/json-stream.ts";
import {
  MAX_DEPTH,
  MAX_KEPT_BYTES,
  MAX_STRING_BYTES,
  STRING_TOO_LONG,
  TOO_DEEP,
  TOO_MUCH_KEPT,
} from "../../util/yaml/limits.ts";
import { type InputDocument, manifestsOf } from "../manifests.ts";
import type { Piece } from "./logs.ts";
import { REDACTED, REDACTOR_MARK } from "./redaction.ts";

/** About what a token, and a character of a reduced object's JSON, take in memory once parsed. */
const BYTES_PER_TOKEN = 16;
const BYTES_PER_CHARACTER = 2;

/** An item is inside its list's object and the array `items`. */
const ITEM_DEPTH = 2;
const LINE_FEED = 0x0a;

/**
 * Reads a stream of JSON lists that is too large to hold. Each item is reduced to what rules read as soon as it ends, and
 * its text is dropped, so a finding points at the line where its object starts.
 */
export class StreamedLists {
  readonly #file: string;
  readonly #parser = new JSONParser({ paths: ["$", "$.items.*"], separator: "" });
  readonly #documents: InputDocument[] = [];
  #line = 1;
  #depth = 0;
  #keptBytes = 0;
  #bytesSinceToken = 0;
  #list = { line: 1, itemLines: [] as number[], redacted: false };
  #item = { line: 1, keptBefore: 0 };

  constructor(file: string) {
    this.#file = file;
    this.#parser.onToken = (token) => this.#onToken(token);
    this.#parser.onValue = (element) => (element.parent ? this.#onItem(element) : this.#onList(element));
    this.#parser.onError = (error) => {
      // The parser's own error would quote the text, which may hold a secret.
      throw error instanceof InputError ? error : new InputError("not valid JSON", this.#at(this.#line));
    };
  }

  /** Line by line, since the parser counts none. */
  write({ text, resumesAtLine }: Piece): void {
    this.#line = resumesAtLine ?? this.#line;
    const bytes = new TextEncoder().encode(text);
    for (let start = 0; start < bytes.length; ) {
      const lineEnd = bytes.indexOf(LINE_FEED, start) + 1;
      const end = lineEnd || bytes.length;
      this.#bytesSinceToken += end - start;
      if (this.#bytesSinceToken > MAX_STRING_BYTES) throw new InputError(STRING_TOO_LONG, this.#at(this.#line));
      this.#parser.write(bytes.subarray(start, end));
      if (lineEnd) this.#line++;
      start = end;
    }
  }

  end(): InputDocument[] {
    if (this.#depth > 0) throw new InputError(CUT_OFF, this.#at(this.#list.line));
    this.#parser.end();
    return this.#documents;
  }

  #at(line: number): Location {
    return { file: this.#file, line };
  }

  #onToken({ token, value }: ParsedTokenInfo): void {
    if (this.#depth === 0) this.#list = { line: this.#line, itemLines: [], redacted: false };
    if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) this.#depth--;
    else if (this.#depth <= ITEM_DEPTH) this.#item = { line: this.#line, keptBefore: this.#keptBytes };
    if (token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) this.#depth++;
    const text = token === TokenType.STRING ? String(value) : "";
    this.#list.redacted ||= text.includes(REDACTOR_MARK);
    this.#keptBytes += BYTES_PER_TOKEN + text.length;
    this.#bytesSinceToken = 0;
    if (this.#depth > MAX_DEPTH) throw new InputError(TOO_DEEP, this.#at(this.#line));
    if (this.#keptBytes > MAX_KEPT_BYTES) throw new InputError(TOO_MUCH_KEPT, this.#at(this.#line));
  }

  #onItem({ value, key, parent, stack }: ParsedElementInfo): void {
    if (!Array.isArray(parent) || !isMapping(value)) return;
    const { line, keptBefore } = this.#item;
    const { redacted, itemLines } = this.#list;
    itemLines[Number(key)] = line;
    const item = redacted ? withMarksReplaced(value) : value;
    const kept = reduced({ ...impliedBy(stack.at(-1)?.value), ...item }, { redacted, locate: () => this.#at(line) });
    if (!kept) return;
    (parent as unknown[])[Number(key)] = kept;
    this.#keptBytes = keptBefore + JSON.stringify(kept).length * BYTES_PER_CHARACTER;
  }

  #onList({ value }: ParsedElementInfo): void {
    const { line, itemLines, redacted } = this.#list;
    const locate: Locate = ([key, index]) => this.#at((key === "items" && itemLines[Number(index)]) || line);
    this.#documents.push({ value: redacted ? withMarksReplaced(value) : value, file: this.#file, locate, redacted });
  }
}

function withMarksReplaced<T>(value: T): T {
  return JSON.parse(JSON.stringify(value).replaceAll(REDACTOR_MARK, REDACTED));
}

/** The items of a typed list, such as a PodList, omit their kind. */
function impliedBy(list: unknown): object {
  if (!isMapping(list) || typeof list.kind !== "string") return {};
  return { apiVersion: list.apiVersion, kind: list.kind.replace(/List$/, "") };
}

/** An object from a cluster with only the fields that rules read, or undefined if it must stay whole. */
function reduced(item: Record<string, unknown>, document: Omit<InputDocument, "value">): object | undefined {
  const { apiVersion, kind, metadata } = item;
  if (!kind || !isMapping(metadata) || !metadata.uid) return undefined;
  const { name, namespace, uid, creationTimestamp } = metadata;
  const [only, second] = manifestsOf({ ...document, value: item });
  if (!only) return { apiVersion, kind, metadata: { name, namespace, uid, creationTimestamp } };
  const { resource, object, redacted } = only;
  // Decoding drops a Node's heartbeats, which date the dump, and the labels that select an object.
  if (second || redacted || resource === nodes || resource.labels || resource.kind !== kind) return undefined;
  return { ...object, apiVersion, kind, metadata: { ...object.metadata, uid, creationTimestamp } };
}
