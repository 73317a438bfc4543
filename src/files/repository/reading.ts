import { basename, dirname, join } from "node:path";
import type { Manifest } from "../../engine/apply.ts";
import type { Unknown } from "../../util/fact.ts";
import { InputError } from "../../util/input-error.ts";
import type { Document } from "../../util/yaml/documents.ts";
import { TEMPLATE } from "../../util/yaml/parse.ts";
import { INSTALLER_KEY, readBundledFile, readFile } from "../documents.ts";
import { rejectFailedOutput, STARTS_AS_ERROR } from "../failed-output.ts";
import { type InputDocument, manifestsOf, objectsOf } from "../manifests.ts";
import { type FoundFile, readText } from "../read.ts";
import { cniSettingsOf } from "./cni-values.ts";
import { type Folders, isWithin, Unchecked } from "./folders.ts";
import type { FileRead } from "./inventory.ts";
import { KUSTOMIZATION_NAMES } from "./kustomization.ts";
import { type Located, releasesAmong, targetNamespacesAmong } from "./releases.ts";
import type { Placed } from "./variants.ts";

/** What Go, Jinja, ERB, envsubst and Flux would replace, and which can keep a line from parsing. */
const ACTION = /\{\{|\{%|<%|\$\{/;
/** The same in a value that does parse. */
const PLACEHOLDER = /\{\{|\{%|<%|\$[{(A-Z]/;
/** In the first column it cannot be text inside a value, as a Prometheus rule's `{{ $labels }}` is. */
const TEMPLATE_LINE = /^(\{\{|\{%|<%|%\{|#@|\$\{)/m;
/** Other tools' files mention a kind too, but not at the top. */
const TOP_LEVEL_KEY = /^(\{? *"(apiVersion|kind)"|apiVersion|kind)\s*:|\0/m;

/** Reads and decodes files, and keeps what went wrong, so that no file stops the others. */
export class Reading {
  readonly folders: Folders;
  readonly skipped: string[] = [];
  readonly #unknown = new Map<string, Unknown>();
  readonly #errors = new Map<string, InputError>();
  readonly #namespace: string | undefined;
  readonly #held = { characters: 0 };
  #objects: readonly Located[] = [];
  #targets: readonly { readonly folder: string; readonly namespace: string }[] = [];

  constructor(folders: Folders, namespace: string | undefined) {
    this.folders = folders;
    this.#namespace = namespace;
  }

  get unknown(): Unknown[] {
    return [...this.#unknown.values()];
  }

  get errors(): InputError[] {
    return [...this.#errors.values()];
  }

  get hasObjects(): boolean {
    return this.#objects.length > 0;
  }

  couldNotCheck(subject: string, reason: string): void {
    this.#unknown.set(`${subject} ${reason}`, { subject, reason });
  }

  noteTemplate(subject: string): void {
    this.couldNotCheck(subject, "a template. Render it, and pipe the result to `reachguard check -`");
  }

  /** The documents of a file that the user named. Throws if it is the output of a command that failed. */
  async documentsOf(file: FoundFile): Promise<InputDocument[]> {
    let isParsed = false;
    try {
      return await readFile(file, this.#held, (...read) => {
        isParsed = true;
        rejectFailedOutput(...read);
      });
    } catch (error) {
      if (isParsed || !(error instanceof InputError)) throw error;
      this.#errors.set(error.message, error);
      return [];
    }
  }

  /** The documents of a file that was found in a folder. */
  async documentsAt(real: string): Promise<InputDocument[]> {
    const path = this.folders.nameOf(real);
    try {
      return await readFile({ path, named: path, inFolder: true }, this.#held, rejectFailedOutput);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      await this.#noteUnparsed(path, error);
      return [];
    }
  }

  /** The documents of a file in a support bundle or a must-gather folder. */
  async documentsInBundle(real: string): Promise<InputDocument[]> {
    const path = this.folders.nameOf(real);
    const documents = await readBundledFile(path, this.#held);
    if (documents.length === 0) this.skipped.push(path);
    return documents;
  }

  async noteUnreadable(folder: string, error: Error, files: readonly string[]): Promise<void> {
    const file = files.find((each) => dirname(each) === folder && KUSTOMIZATION_NAMES.includes(basename(each)));
    // If it is no file of ours, the overlay that includes it is listed.
    if (file && error instanceof InputError) await this.#noteUnparsed(this.folders.nameOf(file), error);
  }

  async #noteUnparsed(path: string, error: InputError): Promise<void> {
    const { text } = await readText(path).catch(() => ({ text: undefined }));
    if (text === undefined || STARTS_AS_ERROR.test(text)) this.#errors.set(error.message, error);
    else if (isTemplate(text, error.message.slice(path.length))) this.noteTemplate(path);
    else if (TOP_LEVEL_KEY.test(text) || INSTALLER_KEY.test(text) || KUSTOMIZATION_NAMES.includes(basename(path)))
      this.#errors.set(error.message, error);
    else this.couldNotCheck(path, `it seems to be another tool's file, and does not parse: ${error.message}`);
  }

  /** Tells it all that was read, in which a release may find its chart's repository, and a folder its namespace. */
  expect(files: readonly FileRead[]): void {
    this.#objects = files.flatMap(({ documents }) => documents.flatMap(locatedIn));
    this.#targets = targetNamespacesAmong(this.#objects).flatMap(({ path, namespace }) =>
      this.folders.roots.map(({ real }) => ({ folder: join(real, path), namespace })),
    );
  }

  /** The namespace of the objects that name none, at this path. The nearest folder that has one decides. */
  #namespaceAt(path: string): string | undefined {
    const around = this.#targets.filter(({ folder }) => path !== "" && isWithin(folder, path));
    return around.sort((a, b) => b.folder.length - a.folder.length)[0]?.namespace ?? this.#namespace;
  }

  /** The manifests of files that are applied together. */
  decode(files: readonly FileRead[], kind?: "overlay" | "chart"): Placed[] {
    const objects = files.map(({ documents }) => documents.flatMap(locatedIn));
    const together = objects.flat();
    return files.map(({ path, documents }, index) => {
      const all = [...documents, ...this.#cniSettingsAmong(objects[index] ?? [], together)];
      // A file that the user named is meant as a manifest. What a chart's defaults give may never be applied.
      const isExcused = (document: Document): boolean =>
        kind === "chart" || (path !== "" && failsByPlaceholder(document));
      const namespace = kind === "chart" ? this.#namespace : this.#namespaceAt(path);
      return { path, manifests: all.flatMap((document) => this.#manifestsOf(document, namespace, isExcused)) };
    });
  }

  #manifestsOf(
    document: InputDocument,
    namespace: string | undefined,
    isExcused: (document: Document) => boolean,
  ): Manifest[] {
    try {
      return [...manifestsOf(document, namespace)];
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      if (isExcused(document)) this.couldNotCheck("an object that is not filled in", error.message);
      else this.#errors.set(error.message, error);
      return [];
    }
  }

  #cniSettingsAmong(objects: readonly Located[], together: readonly Located[]): Document[] {
    return releasesAmong(objects, together, this.#objects).flatMap((release) => {
      const subject = `${release.subject} (${release.locate([]).file})`;
      if (release.command)
        this.couldNotCheck(subject, `its chart is remote. Render it, with its values: ${release.command}`);
      try {
        return cniSettingsOf(release) ?? [];
      } catch (error) {
        if (!(error instanceof Unchecked)) throw error;
        this.couldNotCheck(`the ranges of ${subject}`, error.message);
        return [];
      }
    });
  }
}

/** A document that is malformed is reported when it is decoded. */
function locatedIn(document: Document): Located[] {
  try {
    return [...objectsOf(document)];
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

/** `failure` is an error's message after the file's name. The parser may notice a fault only in the next line. */
function isTemplate(text: string, failure: string): boolean {
  const line = Number(/^:(\d+):/.exec(failure)?.[1] ?? 0);
  const near = text.split("\n").slice(Math.max(0, line - 2), line);
  return failure.includes(TEMPLATE) || TEMPLATE_LINE.test(text) || near.some((each) => ACTION.test(each));
}

/** Whether it can be decoded once something stands in for its placeholders: nothing, or where text is needed, a word. */
function failsByPlaceholder({ value, locate }: Document): boolean {
  const filled = JSON.stringify(value, (key, each) => {
    if (typeof each !== "string" || !PLACEHOLDER.test(each)) return each;
    return key === "name" || key === "kind" ? "name" : null;
  });
  try {
    Array.from(manifestsOf({ value: JSON.parse(filled), locate }));
    return true;
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}
