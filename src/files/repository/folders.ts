import { type Dirent, readdirSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import ignore from "ignore";
import { fileError } from "../read.ts";

/** Why something cannot be rendered or read. It is listed under "could not check", and stops nothing else. */
export class Unchecked extends Error {}

export function isWithin(folder: string, path: string): boolean {
  const rest = relative(folder, path);
  return !isAbsolute(rest) && rest.split(sep)[0] !== "..";
}

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

export function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

/** Hidden files and installed packages are no part of what a team applies. */
export function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  } catch (error) {
    throw fileError(error, folder);
  }
}

/** The folders that the user named. Nothing that a file in them refers to is read unless it lies in one of them. */
export class Folders {
  readonly roots: readonly { readonly named: string; readonly real: string }[];
  readonly #excluded: ignore.Ignore;

  constructor(named: readonly string[], exclude: readonly string[]) {
    this.roots = named.map((path) => ({ named: path, real: realpathSync.native(path) }));
    this.#excluded = ignore({ ignorecase: false }).add(exclude.map((pattern) => pattern.replace(/^\.\//, "/")));
  }

  holds(path: string): boolean {
    return this.roots.some(({ real }) => isWithin(real, path));
  }

  /** An absolute path as reports give it: below the name that the user typed. */
  nameOf(path: string): string {
    const root = this.roots.find(({ real }) => isWithin(real, path));
    const name = root ? join(root.named, relative(root.real, path)) : path;
    // By itself, a dash is standard input.
    return name === "-" ? "./-" : name;
  }

  /** A pattern may be written from the current folder, or from a named one. */
  excludes(path: string): boolean {
    return [process.cwd(), ...this.roots.map(({ real }) => real)]
      .filter((base) => base !== path && isWithin(base, path))
      .some((base) => this.#excluded.ignores(relative(base, path) + (isFolder(path) ? "/" : "")));
  }

  /** The real path of a file or folder that is referred to from `folder`. Throws Unchecked. */
  follow(folder: string, reference: string): string {
    const path = resolve(folder, reference);
    const real = realPathOf(path);
    if (!this.#mayRead(real ?? path)) throw new Unchecked(`${reference} lies outside the checked folder`);
    if (!real) throw new Unchecked(`${reference} does not exist`);
    if (!isFolder(real) && !statSync(real).isFile()) throw new Unchecked(`${reference} is not a regular file`);
    return real;
  }

  /** Every file, by its real folder and its own name, and the symbolic links that lead outside. */
  walk(): { files: string[]; linksOutside: string[] } {
    const [files, linksOutside, seen] = [[] as string[], [] as string[], new Set<string>()];
    const visit = (folder: string): void => {
      if (seen.has(folder)) return;
      seen.add(folder);
      for (const { name } of entriesOf(folder)) sort(join(folder, name));
    };
    const sort = (path: string): void => {
      const real = realPathOf(path);
      if (this.excludes(path) || (real && real !== path && this.excludes(real))) return;
      // A broken link is kept, so that it is reported if it has a manifest's name.
      if (!real) files.push(path);
      else if (!this.#mayRead(real)) linksOutside.push(path);
      else if (isFolder(real)) visit(real);
      else if (statSync(real).isFile()) files.push(path);
    };
    for (const { real } of this.roots) visit(real);
    return { files, linksOutside };
  }

  /** The checkout of a CI job keeps its token in .git. */
  #mayRead(path: string): boolean {
    return this.holds(path) && !path.split(sep).includes(".git");
  }
}
