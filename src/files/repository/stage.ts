// A renderer never sees the repository. It runs in a temporary folder that holds copies of the files that were vetted.
import { type ExecFileException, execFile } from "node:child_process";
import { copyFile, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { MAX_FILE_BYTES } from "../../util/yaml/limits.ts";
import { fileError } from "../read.ts";
import { type Folders, realPathOf, Unchecked } from "./folders.ts";

const TIME_LIMIT_MS = 30_000;

export type Content = { readonly copyOf: string } | { readonly text: string };

/** The files of the temporary folder, by their paths in it. */
export type Stage = Map<string, Content>;

/** A program's name, and its arguments. */
export type Command = readonly [string, ...string[]];

/** The standard output of the first of these commands that is installed. Throws Unchecked. */
export async function runIn(
  stage: Stage,
  commands: readonly Command[],
  folders: Folders,
  timeout = TIME_LIMIT_MS,
): Promise<string> {
  const cwd = await mkdtemp(join(tmpdir(), "reachguard-render-"));
  try {
    for (const [name, content] of stage) await place(join(cwd, name), content, folders);
    // No kubeconfig, plugin, proxy or token of the user's, and no program that the repository brings.
    const searched = (process.env.PATH ?? "").split(delimiter);
    const PATH = searched.filter((each) => isAbsolute(each) && !folders.holds(realPathOf(each) ?? each));
    const env = { PATH: PATH.join(delimiter), HOME: cwd };
    const options = { cwd, env, timeout, killSignal: "SIGKILL", maxBuffer: MAX_FILE_BYTES } as const;
    for (const [program, ...args] of PATH.length > 0 ? commands : []) {
      try {
        return (await promisify(execFile)(program, args, options)).stdout;
      } catch (error) {
        if ((error as ExecFileException).code !== "ENOENT")
          throw failureOf(program, error as ExecFileException, timeout);
      }
    }
    throw new Unchecked(`there is no ${commands.map(([program]) => program).join(" or ")} on PATH`);
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

/** The program's own error is not passed on, since it may quote a Secret. */
function failureOf(program: string, { code, killed }: ExecFileException, timeout: number): Unchecked {
  if (code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") return new Unchecked(`${program} printed too much`);
  return new Unchecked(killed ? `${program} did not finish in ${timeout / 1000} seconds` : `${program} failed on it`);
}

async function place(path: string, content: Content, folders: Folders): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  if ("text" in content) return writeFile(path, content.text);
  await copyFile(content.copyOf, path).catch((error) => {
    throw new Unchecked(fileError(error, folders.nameOf(content.copyOf)).message);
  });
}
