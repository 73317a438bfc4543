// Kustomize fetches any path that looks like a URL, and has no flag to stop that. So it gets a rewritten kustomization,
// in which each path is replaced by the made-up name of a copy. What is not known to be harmless is refused.
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { isMapping } from "../../util/decode.ts";
import { InputError } from "../../util/input-error.ts";
import { type Document, documentsOf } from "../../util/yaml/documents.ts";
import { readText } from "../read.ts";
import { type Folders, isFolder, Unchecked } from "./folders.ts";
import type { Content } from "./stage.ts";

export const KUSTOMIZATION_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

export interface Kustomization {
  readonly folder: string;
  readonly file: string;
  readonly text: string;
  /** Names its folder in the stage. */
  readonly id: string;
  readonly apiVersion: string;
  readonly isComponent: boolean;
  readonly rewritten: Record<string, unknown>;
  /** What its staged folder holds beside the kustomization. */
  readonly files: ReadonlyMap<string, Content>;
  /** The files that hold whole objects. */
  readonly resources: readonly string[];
  /** The folders of the kustomizations that it includes. */
  readonly includes: readonly string[];
  /** Why it must not be built. */
  readonly refusals: readonly string[];
}

type Rewrite = (value: unknown) => unknown;

/** The fields that name no file. */
const PLAIN_FIELDS = new Set(
  `apiversion kind metadata namespace nameprefix namesuffix commonlabels labels commonannotations images imagetags
  replicas vars generatoroptions sortoptions buildmetadata`.split(/\s+/),
);

/** The built-in transformers that read no file, but for a `path`. */
const TRANSFORMERS =
  /^(Annotations|ImageTag|Label|Namespace|Patch|PatchJson6902|Prefix|Suffix|PrefixSuffix|ReplicaCount)Transformer$/;
const REMOTE = /^[\w+.-]+(::|:\/\/|@)|^(github\.com|gitlab\.com|bitbucket\.org)[/:]/i;

/** Go's JSON reader takes a key in any letter case, and takes the Kelvin sign for a k. */
function folded(key: string): string {
  return key.normalize("NFKC").toLowerCase();
}

function each(rewrite: Rewrite): Rewrite {
  return (value) => (Array.isArray(value) ? value.map(rewrite) : rewrite(value));
}

/** Drops any key that is not a word, such as `<<`, with which YAML could bring in a path that was not rewritten. */
function members(rewrites: Record<string, Rewrite>): Rewrite {
  const byKey = new Map(Object.entries(rewrites));
  return (value) => {
    if (!isMapping(value)) return value;
    const entries = Object.entries(value).filter(([key]) => /^[a-z]+$/.test(folded(key)));
    return Object.fromEntries(entries.map(([key, item]) => [key, byKey.get(folded(key))?.(item) ?? item]));
  };
}

/** A patch or a transformer may be written in place of its path. */
function isInline(value: unknown): value is string {
  return typeof value === "string" && /\n|^\s*\{/.test(value);
}

/** Reads the kustomization in a real folder. `idOf` names any such folder in the stage. Throws an InputError or Unchecked. */
export async function readKustomization(
  folder: string,
  folders: Folders,
  idOf: (folder: string) => string,
): Promise<Kustomization> {
  const name = KUSTOMIZATION_NAMES.find((each) => existsSync(join(folder, each)));
  if (!name) throw new Unchecked(`${folders.nameOf(folder)} has no kustomization`);
  const source = await readText(folders.nameOf(folders.follow(folder, name)));
  const [document] = documentsOf(source);
  const written = isMapping(document?.value) ? document.value : {};
  const paths = new PathRewriter(folder, folders, idOf);
  const path = each(members({ path: paths.file }));
  const generators = each(members({ files: each(paths.keyedFile), envs: each(paths.file), env: paths.file }));
  const rewrites = new Map<string, Rewrite>([
    ...["resources", "bases", "components"].map((key) => [key, each(paths.resource)] as const),
    ...["crds", "configurations"].map((key) => [key, each(paths.file)] as const),
    // Before Kustomize 5, `patches` could also be a list of paths.
    ["patches", each((item) => (isMapping(item) ? path(item) : paths.file(item)))],
    ...["patchesjson6902", "replacements", "openapi"].map((key) => [key, path] as const),
    ["patchesstrategicmerge", each((value) => (isInline(value) ? paths.add({ text: value }) : paths.file(value)))],
    ["configmapgenerator", generators],
    ["secretgenerator", generators],
  ]);
  const rewritten: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(written)) {
    const field = folded(key);
    const rewrite = rewrites.get(field);
    if (value === null || (Array.isArray(value) && value.length === 0)) continue;
    if (rewrite) rewritten[key] = rewrite(value);
    else if (field === "transformers") rewritten[key] = await paths.transformers([value].flat());
    else if (PLAIN_FIELDS.has(field)) rewritten[key] = value;
    else paths.refusals.push(whyRefused(key));
  }
  const { files, resources, includes, refusals } = paths;
  const about = {
    folder,
    file: join(folder, name),
    text: source.text,
    id: idOf(folder),
    apiVersion: String(written.apiVersion),
  };
  return { ...about, isComponent: written.kind === "Component", rewritten, files, resources, includes, refusals };
}

function whyRefused(key: string): string {
  if (/^helm/i.test(key)) return `its ${key} would run Helm, and may fetch a chart`;
  return /^(generators|validators)$/i.test(key) ? `its ${key} may run a plugin` : `its field ${key} is not known`;
}

/** Goes on after a refusal, so that every file of the kustomization is known, and none is taken for a plain manifest. */
class PathRewriter {
  readonly files = new Map<string, Content>();
  readonly resources: string[] = [];
  readonly includes: string[] = [];
  readonly refusals: string[] = [];
  readonly #folder: string;
  readonly #folders: Folders;
  readonly #idOf: (folder: string) => string;

  constructor(folder: string, folders: Folders, idOf: (folder: string) => string) {
    this.#folder = folder;
    this.#folders = folders;
    this.#idOf = idOf;
  }

  add(content: Content): string {
    const name = `f${this.files.size}.yaml`;
    this.files.set(name, content);
    return name;
  }

  readonly file = (reference: unknown): string => {
    const real = reference === "" || reference === null ? undefined : this.#follow(reference);
    if (real && isFolder(real)) return this.#refuse(`${reference} is a folder, where a file is needed`);
    return real ? this.add({ copyOf: real }) : "";
  };

  /** A generator's `KEY=PATH`, where the key defaults to the file's name. */
  readonly keyedFile = (reference: unknown): string => {
    const [, key, path = ""] = /^(?:([^=]*)=)?(.*)$/s.exec(String(reference)) ?? [];
    return `${key ?? basename(path)}=${this.file(path)}`;
  };

  readonly resource = (reference: unknown): string => {
    const real = this.#follow(reference);
    if (!real) return "";
    (isFolder(real) ? this.includes : this.resources).push(real);
    return isFolder(real) ? `../${this.#idOf(real)}` : this.add({ copyOf: real });
  };

  async transformers(references: readonly unknown[]): Promise<string[]> {
    const names: string[] = [];
    for (const reference of references) {
      const configs = (await this.#configsOf(reference)).map(({ value }) => {
        const isBuiltIn = isMapping(value) && value.apiVersion === "builtin" && TRANSFORMERS.test(String(value.kind));
        if (!isBuiltIn) return this.#refuse("its transformers may run a plugin");
        return JSON.stringify(members({ path: this.file })(value));
      });
      names.push(this.add({ text: configs.map((config) => `---\n${config}\n`).join("") }));
    }
    return names;
  }

  async #configsOf(reference: unknown): Promise<Document[]> {
    try {
      if (isInline(reference)) return [...documentsOf({ file: "transformers", text: reference })];
      const copy = this.files.get(this.file(reference));
      return copy && "copyOf" in copy ? [...documentsOf(await readText(this.#folders.nameOf(copy.copyOf)))] : [];
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.#refuse(error.message);
      return [];
    }
  }

  #follow(reference: unknown): string | undefined {
    try {
      if (typeof reference !== "string" || isInline(reference)) throw new Unchecked("one of its paths is not a path");
      // The URL is not repeated, since it may hold a token.
      if (REMOTE.test(reference) && !existsSync(resolve(this.#folder, reference)))
        throw new Unchecked("it needs a remote base or file");
      return this.#folders.follow(this.#folder, reference);
    } catch (error) {
      if (!(error instanceof Unchecked)) throw error;
      this.#refuse(error.message);
      return undefined;
    }
  }

  #refuse(reason: string): "" {
    this.refusals.push(reason);
    return "";
  }
}
