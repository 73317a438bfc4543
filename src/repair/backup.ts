import { closeSync, existsSync, fsyncSync, linkSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { located } from "../files/located.ts";
import { fileError, readText } from "../files/read.ts";
import { API_VERSION } from "../kube/names.ts";
import {
  DecodeError,
  type Decoder,
  fields,
  flag,
  isMapping,
  list,
  optional,
  refined,
  text,
  textOrEmpty,
  texts,
} from "../util/decode.ts";
import { InputError } from "../util/input-error.ts";
import { documentsOf } from "../util/yaml/documents.ts";
import type { MovingService, OwnerReference, SavedService, WholeObject, WholeService } from "./saved-service.ts";

const KIND = "Backup";
const STATES = ["started", "finished", "undone"] as const;

/** One entry of a Validating- or MutatingWebhookConfiguration. */
export interface WebhookEntry {
  readonly kind: string;
  readonly configuration: string;
  readonly webhook: string;
  /** Whether its old values are recorded on the configuration. Release 0.2 only replaced Fail, and recorded nothing. */
  readonly isRecorded?: boolean | undefined;
}

/** Everything that one repair changes, as it was before. */
export interface Backup {
  /** The UID of the namespace kube-system, which tells clusters apart. */
  readonly cluster: string;
  readonly services: readonly SavedService[];
  /** The entries whose failurePolicy was Fail. */
  readonly webhooks: readonly WebhookEntry[];
  /** Absent if release 0.2 wrote it, which did not record how far it came. */
  readonly state?: (typeof STATES)[number] | undefined;
  /** The one Service that a run or an undo has begun to move, and has not yet made whole again. */
  readonly moving?: MovingService | undefined;
}

/** Checks the fields that the decoder names, and keeps all the others too. */
function whole<T>(decoder: Decoder<unknown>): Decoder<T> {
  return (value) => {
    decoder(value);
    return value as T;
  };
}

/** Names become parts of API paths, so nothing else may pass for one. */
const name = refined(textOrEmpty, (value) => {
  if (/^[a-z0-9][\w.:-]*$/i.test(value)) return value;
  throw new DecodeError("must be the name of a Kubernetes object");
});

const metadata = fields({ name, namespace: name });
const wholeObject = whole<WholeObject>(fields({ metadata }));

const savedService = {
  service: whole<WholeService>(fields({ metadata, spec: fields({ clusterIPs: texts }) })),
  endpoints: optional(wholeObject),
  endpointSlices: list(wholeObject),
};

const dependent = fields({
  apiVersion: refined(textOrEmpty, (value) => value.split("/").map(name).join("/")),
  resource: name,
  name: textOrEmpty,
  uid: textOrEmpty,
  reference: whole<OwnerReference>(fields({ uid: name })),
});

const state = refined(text, (value) => {
  const known = STATES.find((each) => each === value);
  if (known === value) return known;
  throw new DecodeError(`must be one of ${STATES.join(", ")}`);
});

const decodeBackup = fields({
  cluster: textOrEmpty,
  services: list(fields(savedService)),
  webhooks: list(fields({ kind: name, configuration: name, webhook: textOrEmpty, isRecorded: flag })),
  state,
  moving: optional(fields({ ...savedService, dependents: list(dependent) })),
});

export async function readBackup(file: string, cluster: string): Promise<Backup> {
  const source = await readText(file);
  const [document] = source.text.includes(KIND) ? documentsOf(source) : [];
  if (
    !document ||
    !isMapping(document.value) ||
    document.value.kind !== KIND ||
    document.value.apiVersion !== API_VERSION
  ) {
    throw new InputError("is not a backup that `reachguard fix` wrote, and is left as it is", { file });
  }
  const backup = located(document.locate, () => decodeBackup(document.value));
  if (backup.cluster !== cluster) throw new InputError("is the backup of another cluster", { file });
  return backup;
}

export function readBackupIfExists(file: string, cluster: string): Promise<Backup> | undefined {
  return existsSync(file) ? readBackup(file, cluster) : undefined;
}

/** Returns once the backup is on disk. The file is whole or absent, and an existing one is replaced only if asked. */
export function writeBackup(file: string, backup: Backup, { replace = false } = {}): void {
  const json = `${JSON.stringify({ apiVersion: API_VERSION, kind: KIND, ...backup }, null, 2)}\n`;
  const draft = `${file}.${process.pid}.tmp`;
  try {
    // Annotations can hold anything, so only the owner may read it.
    writeFileSync(draft, json, { mode: 0o600, flush: true });
    // Unlike a rename, a link fails if the file exists.
    (replace ? renameSync : linkSync)(draft, file);
    syncFolder(dirname(file));
  } catch (error) {
    throw fileError(error, file);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Makes a new file's name survive a power cut. Windows cannot open a folder, and does not need to. */
function syncFolder(folder: string): void {
  if (process.platform === "win32") return;
  const descriptor = openSync(folder, "r");
  fsyncSync(descriptor);
  closeSync(descriptor);
}
