import { existsSync, realpathSync } from "node:fs";
import { posix } from "node:path";
import { BUNDLES } from "../policy/bundles.ts";
import { extend } from "../policy/extend.ts";
import type { Policy } from "../policy/policy.ts";
import { POLICY_SCHEMA, type PolicyFile } from "../policy/schema.ts";
import { validator } from "../policy/validate.ts";
import { InputError, type Location } from "../util/input-error.ts";
import { didYouMean } from "../util/text/nearest.ts";
import { documentsOf, type Locate, type TextFile } from "../util/yaml/documents.ts";
import { located } from "./located.ts";
import { beside, readText } from "./read.ts";

export interface Layer {
  readonly file: string;
  readonly written: PolicyFile;
  readonly locate: Locate;
}

export interface PolicyChain {
  readonly policy: Policy;
  /** The named file, then each that it extends. */
  readonly layers: readonly Layer[];
}

const validate = validator<PolicyFile>(POLICY_SCHEMA);

/** A bundle, or a policy file with all that it extends. A relative path is resolved against the file that names it. */
export function readPolicyChain(name: string, namedAt?: () => Location): Promise<PolicyChain> {
  return follow(name, namedAt, []);
}

/** The policy in the data of the guard's ConfigMap. It may extend a bundle or another key, and never a local file. */
export function readMountedPolicy(data: Readonly<Record<string, string>>, name = "policy.yaml"): Policy {
  const bundle = BUNDLES.get(name);
  if (bundle) return bundle;
  const file = posix.normalize(name);
  // Each key is used once, which ends a cycle.
  const { [file]: text, ...rest } = data;
  if (typeof text !== "string") throw new InputError(`it has no key ${JSON.stringify(file)}, or extends forms a cycle`);
  const { written, locate } = layerOf({ file, text });
  const base = readMountedPolicy(rest, written.extends ?? "baseline@1");
  return located(locate, () => extend(base, migrated(written, base)));
}

async function follow(
  name: string,
  namedAt: (() => Location) | undefined,
  descendants: string[],
): Promise<PolicyChain> {
  const bundle = BUNDLES.get(name);
  if (bundle) return { policy: bundle, layers: [] };
  const at = namedAt?.();
  const path = at ? beside(at.file, name) : name;
  if (path !== "-" && !existsSync(path)) throw new InputError(notFoundMessage(name, path), at);
  if (descendants.some((file) => realPathOf(file) === realPathOf(path))) {
    throw new InputError(`extends forms a cycle: ${[...descendants, path].join(" -> ")}`, at);
  }
  const layer = layerOf(await readText(path));
  const base = await follow(layer.written.extends ?? "baseline@1", () => layer.locate(["extends"]), [
    ...descendants,
    path,
  ]);
  return {
    policy: located(layer.locate, () => extend(base.policy, migrated(layer.written, base.policy))),
    layers: [layer, ...base.layers],
  };
}

/** Before `probe.required` existed, a file that began to deny unverified backends meant by that what strict@1 means. */
function migrated(file: PolicyFile, base: Policy): PolicyFile {
  const startsToDeny = file.rules?.["webhook-unverified"] === "deny" && base.rules["webhook-unverified"] !== "deny";
  return startsToDeny ? { ...file, probe: { required: true, ...file.probe } } : file;
}

function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}

function notFoundMessage(name: string, path: string): string {
  if (/[./\\]/.test(name)) return `${path}: no such file or folder`;
  return `"${name}" is neither a bundle nor a file; ${didYouMean(name, [...BUNDLES.keys()])}`;
}

function layerOf(source: TextFile): Layer {
  const [document, second] = documentsOf(source, { uniqueKeys: true });
  // A file read in the middle of a write may be empty, and must not switch the guard to the baseline policy.
  if (!document) throw new InputError("is empty; a policy needs at least `kind: GuardPolicy`", source);
  if (second) throw new InputError("a policy file holds one document, and this is a second", second.locate([]));
  const { value, locate } = document;
  return { file: source.file, written: located(locate, () => validate(value)), locate };
}
