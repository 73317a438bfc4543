import {
  createReadStream,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { InputError } from "../util/input-error.ts";
import { decodeStream, withLineFeeds } from "../util/text/encoding.ts";
import { messageOf } from "../util/text/printable.ts";
import type { TextFile } from "../util/yaml/documents.ts";
import { MAX_FILE_BYTES, TOO_LARGE } from "../util/yaml/limits.ts";

export const STANDARD_INPUT = "<stdin>";

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: "no such file or folder",
  ENOTDIR: "no such file or folder",
  EACCES: "permission denied",
  EISDIR: "is a folder, not a file",
  ELOOP: "is a loop of symbolic links",
};

/** Turns a failed file operation into an error for the user. */
export function fileError(error: unknown, file: string): InputError {
  if (error instanceof InputError) return error;
  return new InputError(REASONS[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error), { file });
}

/** Resolves a path written in a file against that file's folder. */
export function beside(file: string, path: string): string {
  if (isAbsolute(path)) return path;
  const joined = join(dirname(file), path);
  return joined === "-" ? "./-" : joined;
}

/** The name by which messages call a path. */
export function nameOfPath(path: string): string {
  return path === "-" ? STANDARD_INPUT : path;
}

/** Standard input, or a path such as the shell's `<(...)`. */
export function isPipe(path: string): boolean {
  return path === "-" || !statsOf(path)?.isFile();
}

/** In bytes. Zero for a pipe. */
export function sizeOf(path: string): number {
  return path === "-" ? 0 : (statsOf(path)?.size ?? 0);
}

/** The text of a file, a pipe, or standard input for `-`, piece by piece. */
export async function* streamText(path: string): AsyncGenerator<string> {
  try {
    yield* decodeStream(path === "-" ? process.stdin : createReadStream(path));
  } catch (error) {
    throw fileError(error, nameOfPath(path));
  }
}

/** The same text, whole. */
export async function readText(path: string): Promise<TextFile> {
  const file = nameOfPath(path);
  let text = "";
  for await (const chunk of streamText(path)) {
    text += chunk;
    if (text.length > MAX_FILE_BYTES) throw new InputError(TOO_LARGE, { file });
  }
  return { file, text: withLineFeeds(text) };
}

export interface FoundFile {
  readonly path: string;
  /** It was found by searching a folder, not named by the user, so it may belong to another tool. */
  readonly inFolder: boolean;
  /** The path that the user gave: the file itself, or a folder above it. */
  readonly named: string;
}

/** Each named file, and the YAML and JSON files under each named folder. No file comes twice. */
export function findFiles(paths: readonly string[]): FoundFile[] {
  const seen = new Set<string>();
  return [...new Set(paths)].flatMap((named) =>
    (named === "-" ? [named] : [...filesAt(named, seen)]).map((path) => ({ path, named, inFolder: path !== named })),
  );
}

function* filesAt(path: string, seen: Set<string>): Generator<string> {
  try {
    const stats = statSync(path);
    // A pipe, such as the shell's `<(...)`, has no real path.
    const real = stats.isFile() || stats.isDirectory() ? realpathSync.native(path) : path;
    if (seen.has(real)) return;
    seen.add(real);
    if (stats.isDirectory()) for (const entry of entriesOf(path)) yield* filesAt(entry, seen);
    else yield path;
  } catch (error) {
    throw fileError(error, path);
  }
}

function entriesOf(folder: string): string[] {
  return readdirSync(folder)
    .filter((name) => !name.startsWith(".") && name !== "node_modules")
    .sort()
    .map((name) => join(folder, name))
    .filter((path) => {
      const stats = statsOf(path);
      // A broken link with a manifest's name is kept, so that it is reported.
      return stats?.isDirectory() || (/\.(ya?ml|json)$/i.test(path) && (!stats || stats.isFile()));
    });
}

function statsOf(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

/** Writes a file atomically, so that a failure leaves the old contents intact. */
export function replaceFile(path: string, text: string): void {
  const stats = statsOf(path);
  // A device or a pipe cannot be replaced, only written to.
  const target = stats?.isFile() ? realpathSync(path) : path;
  const temporary = stats && !stats.isFile() ? target : `${target}.${process.pid}.tmp`;
  try {
    writeFileSync(temporary, text, { mode: stats?.mode });
    if (temporary !== target) renameSync(temporary, target);
  } catch (error) {
    if (temporary !== target && statsOf(temporary)) rmSync(temporary);
    throw fileError(error, path);
  }
}
