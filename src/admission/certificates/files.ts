import { type FSWatcher, readFileSync, watch } from "node:fs";
import { dirname } from "node:path";
import type { Logger } from "pino";
import { InputError } from "../../util/input-error.ts";
import { messageOf } from "../../util/text/printable.ts";
import { type Certificates, type KeyPair, problemWith, ServedPair } from "./key-pair.ts";

export interface CertificateFiles {
  readonly cert: string;
  readonly key: string;
  /** Milliseconds between polls, for file systems that send no events. */
  readonly pollInterval?: number;
}

/** Long enough for a writer to finish both files, so that an ordinary renewal logs no mismatch. */
const DEBOUNCE_MS = 100;
const POLL_INTERVAL_MS = 10_000;

function readText(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    throw new InputError(`cannot be read (${(error as NodeJS.ErrnoException).code})`, { file });
  }
}

function readPair(files: CertificateFiles): KeyPair {
  const pair = { cert: readText(files.cert), key: readText(files.key) };
  const problem = problemWith(pair);
  if (problem) throw new InputError(problem.cause, { file: files[problem.part] });
  return pair;
}

/** Watches the folder, because the kubelet updates a file by swapping a symlink. If this fails, polling still works. */
function watchFolder(folder: string, changed: () => void): FSWatcher[] {
  try {
    return [watch(folder, { persistent: false }, changed).on("error", changed)];
  } catch {
    return [];
  }
}

/** Loads the files, and reloads them when they change. A bad pair throws at startup; later, the last good one stays. */
export function watchCertificateFiles(files: CertificateFiles, log: Logger): Certificates {
  const served = new ServedPair(readPair(files), () => {
    clearInterval(poll);
    clearTimeout(debounce);
    for (const watcher of watchers) watcher.close();
  });
  let lastError: string | undefined;
  const reload = (): void => {
    try {
      if (served.replace(readPair(files))) log.info({ expires: new Date(served.expiry()) }, "certificate reloaded");
      lastError = undefined;
    } catch (error) {
      if (lastError !== messageOf(error)) log.warn({ error: messageOf(error) }, "keeping the last good certificate");
      lastError = messageOf(error);
    }
  };
  const poll = setInterval(reload, files.pollInterval ?? POLL_INTERVAL_MS).unref();
  const debounce = setTimeout(reload, DEBOUNCE_MS).unref();
  const folders = new Set([dirname(files.cert), dirname(files.key)]);
  const watchers = [...folders].flatMap((folder) => watchFolder(folder, () => debounce.refresh()));
  return served;
}
