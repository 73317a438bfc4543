import { basename, dirname, posix, relative } from "node:path";
import { isMapping } from "../../util/decode.ts";
import { InputError } from "../../util/input-error.ts";
import { shellCommand } from "../../util/text/shell.ts";
import { type Document, documentsOf, type Locate } from "../../util/yaml/documents.ts";
import { objectsOf } from "../manifests.ts";
import { readText } from "../read.ts";
import { type Folders, Unchecked } from "./folders.ts";
import { KUSTOMIZATION_NAMES, type Kustomization, readKustomization } from "./kustomization.ts";
import type { Renderable } from "./renderable.ts";
import { runIn, type Stage } from "./stage.ts";

const ORIGIN = "config.kubernetes.io/origin";
const BUILD = [
  ["kustomize", "build", "root"],
  ["kubectl", "kustomize", "root"],
] as const;

/** A repository's kustomizations, and which files are theirs. */
export class Overlays {
  /** The kustomizations that could not be read, by their folders. */
  readonly unreadable = new Map<string, InputError | Unchecked>();
  readonly #byFolder = new Map<string, Kustomization>();
  readonly #found: readonly string[];
  readonly #folders: Folders;
  readonly #used = new Set<string>();
  readonly #resources = new Set<string>();

  private constructor(found: readonly string[], folders: Folders) {
    this.#found = found;
    this.#folders = folders;
  }

  static async among(files: readonly string[], folders: Folders): Promise<Overlays> {
    const found = files.filter((file) => KUSTOMIZATION_NAMES.includes(basename(file))).map((file) => dirname(file));
    const overlays = new Overlays([...new Set(found)], folders);
    // A base may be hidden or excluded, so the list grows as it is read.
    const ids = new Map<string, string>();
    const idOf = (folder: string): string => ids.get(folder) ?? (ids.set(folder, `k${ids.size}`).get(folder) as string);
    for (const folder of found) idOf(folder);
    for (const folder of ids.keys()) await overlays.#read(folder, idOf);
    return overlays;
  }

  async #read(folder: string, idOf: (folder: string) => string): Promise<void> {
    try {
      const kustomization = await readKustomization(folder, this.#folders, idOf);
      // Flux has a kind of the same name, which teams also save as kustomization.yaml.
      if (/^kustomize\.toolkit\.fluxcd\.io\//.test(kustomization.apiVersion)) return;
      this.#byFolder.set(folder, kustomization);
      this.#used.add(kustomization.file);
      for (const content of kustomization.files.values()) if ("copyOf" in content) this.#used.add(content.copyOf);
      for (const file of kustomization.resources) this.#resources.add(file);
    } catch (error) {
      if (!(error instanceof InputError || error instanceof Unchecked)) throw error;
      this.unreadable.set(folder, error);
    }
  }

  /** Whether a kustomization lists the file as whole objects. */
  isResource(file: string): boolean {
    return this.#resources.has(file);
  }

  /** Whether the file is a kustomization's, or may be: a patch that is not in use now is still no whole object. */
  owns(file: string): boolean {
    if (this.#used.has(file) || this.unreadable.has(dirname(file))) return true;
    for (let folder = dirname(file); folder !== dirname(folder); folder = dirname(folder)) {
      const text = this.unreadable.has(folder) ? "" : this.#byFolder.get(folder)?.text;
      if (text === undefined) continue;
      const path = relative(folder, file);
      if (/(^|[\W_])patch(es)?[\W_]/i.test(path) || text.split(/[\s"']+(?:\.\/)?/).includes(path)) return true;
    }
    return false;
  }

  /** Each kustomization that no other includes. */
  roots(): Renderable[] {
    const found = this.#found.flatMap((folder) => this.#byFolder.get(folder) ?? []);
    const included = new Set([...this.#byFolder.values()].flatMap(({ includes }) => includes));
    const tops = found.filter(({ folder }) => !included.has(folder));
    // Those that include each other in a circle are built too, so that the failure is listed.
    const reached = new Set(tops.flatMap((top) => this.#closureOf(top)));
    return [...tops, ...found.filter((each) => !reached.has(each))].map((root) => ({
      kind: "overlay",
      folder: root.folder,
      command: this.#commandFor(root),
      resources: this.#closureOf(root).flatMap(({ resources }) => resources),
      render: () => this.#build(root),
    }));
  }

  #closureOf(root: Kustomization): Kustomization[] {
    const all = new Set([root]);
    for (const { includes } of all) for (const each of includes) all.add(this.#byFolder.get(each) ?? root);
    return [...all];
  }

  #commandFor(root: Kustomization): string {
    const reasons = this.#closureOf(root)
      .flatMap(({ refusals }) => refusals)
      .join();
    const flags = `${/run Helm/.test(reasons) ? " --enable-helm" : ""}${/a plugin/.test(reasons) ? " --enable-alpha-plugins" : ""}`;
    return shellCommand`kubectl kustomize ${this.#folders.nameOf(root.folder)}` + flags;
  }

  #refuseIfUnsafe({ includes, refusals, file }: Kustomization, root: Kustomization): void {
    const broken = includes.find((folder) => !this.#byFolder.has(folder));
    const reason = refusals[0] ?? (broken && `${this.#folders.nameOf(broken)} has no valid kustomization`);
    if (reason) throw new Unchecked(file === root.file ? reason : `in ${this.#folders.nameOf(file)}, ${reason}`);
  }

  #stage(root: Kustomization): Stage {
    if (root.isComponent) throw new Unchecked("it is a component that no kustomization includes");
    const stage: Stage = new Map();
    for (const each of this.#closureOf(root)) {
      this.#refuseIfUnsafe(each, root);
      const [id, extra] = each === root ? ["root", { buildMetadata: ["originAnnotations"] }] : [each.id, {}];
      stage.set(`${id}/kustomization.yaml`, { text: JSON.stringify({ ...each.rewritten, ...extra }) });
      for (const [name, content] of each.files) stage.set(`${id}/${name}`, content);
    }
    return stage;
  }

  async #build(root: Kustomization): Promise<Document[]> {
    const stage = this.#stage(root);
    const file = this.#folders.nameOf(root.file);
    const built = [...documentsOf({ file, text: await runIn(stage, BUILD, this.#folders) })];
    const sources = new Map<string, Source[]>();
    const documents: Document[] = [];
    for (const { value } of built) {
      const origin = stage.get(posix.join("root", originOf(value)));
      const path = origin && "copyOf" in origin ? this.#folders.nameOf(origin.copyOf) : undefined;
      if (path && !sources.has(path)) sources.set(path, await sourcesIn(path));
      const locate = sourceOf(value, sources.get(path ?? "") ?? []);
      documents.push({ value, locate: locate ?? (() => ({ file: path ?? file, line: 1 })) });
    }
    return documents;
  }
}

interface Source {
  readonly kind: unknown;
  readonly name: string;
  readonly locate: Locate;
}

function metadataOf(value: unknown): Record<string, unknown> {
  return isMapping(value) && isMapping(value.metadata) ? value.metadata : {};
}

function originOf(value: unknown): string {
  const { annotations } = metadataOf(value);
  return /^path: (.*)/m.exec(String(isMapping(annotations) && annotations[ORIGIN]))?.[1] ?? "";
}

async function sourcesIn(path: string): Promise<Source[]> {
  try {
    return [...documentsOf(await readText(path))]
      .flatMap((document) => [...objectsOf(document)])
      .map(({ raw, locate }) => ({ kind: raw.kind, name: String(metadataOf(raw).name), locate }))
      .sort((a, b) => b.name.length - a.name.length);
  } catch (error) {
    // Kustomize has read it, so only the line is lost.
    if (error instanceof InputError) return [];
    throw error;
  }
}

/** The object that was built from. An overlay may have added a prefix or a suffix to its name. */
function sourceOf(built: unknown, sources: readonly Source[]): Locate | undefined {
  const name = String(metadataOf(built).name);
  return sources.find((source) => isMapping(built) && source.kind === built.kind && name.includes(source.name))?.locate;
}
