import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { type Api, hasStatus } from "../../client/api.ts";
import { messageOf } from "../../util/text/printable.ts";
import {
  type OwnConfiguration,
  patchOwnConfiguration,
  readOwnConfigurations,
  setInEveryEntry,
} from "../own-configurations.ts";
import type { CertificateSpec } from "./issue.ts";
import { type Certificates, type KeyPair, ServedPair } from "./key-pair.ts";
import { advance, bundleOf, firstKeyring, type Keyring } from "./renewal.ts";
import { readKeyring, type SecretName } from "./secret.ts";

export interface SelfSignedOptions extends CertificateSpec {
  readonly secret: SecretName;
  readonly log: Logger;
  /** Aborts the wait for the first certificate, and stops renewals. */
  readonly signal?: AbortSignal;
}

/** The wait between the steps of a renewal. Every replica syncs at least four times in it. */
const MAX_OVERLAP_MS = 60_000;
const MAX_SYNC_INTERVAL_MS = 5000;
/** A conflict means that another replica has just written, so read its result soon. */
const CONFLICT_RETRY_MS = 100;

/** Keeps the Secret and `caBundle` up to date. Every replica runs one; resourceVersion conflicts replace a leader. */
class CertificateSyncer {
  readonly overlapMs: number;
  readonly #api: Api;
  readonly #options: SelfSignedOptions;
  #served: KeyPair | undefined;
  /** The keyring that `caBundle` last matched, and since when (`performance.now()`). */
  #inSync: { readonly state: string; readonly since: number } | undefined;

  constructor(api: Api, options: SelfSignedOptions) {
    this.#api = api;
    this.#options = options;
    this.overlapMs = Math.min(MAX_OVERLAP_MS, options.lifetime / 10);
  }

  /** Takes at most one step of a renewal, and passes the pair to use to `serve`. */
  async sync(serve: (pair: KeyPair) => void): Promise<void> {
    // Read in this order, so that a stale keyring can never overwrite a newer caBundle.
    const configurations = await readOwnConfigurations(this.#api);
    const stored = await readKeyring(this.#api, this.#options.secret);
    const now = this.#api.now();
    const keyring = stored.keyring
      ? await advance(stored.keyring, this.#options, { now, settled: this.#isSettled(stateOf(stored.keyring)) })
      : await firstKeyring(this.#served, this.#options, now);
    if (keyring !== stored.keyring) await stored.replace(keyring);
    // Other replicas may have advanced the renewal, so switch to the current pair even if the patch below fails.
    if (this.#served) this.#serve(keyring.current, serve);

    const inSync = this.#inSync;
    this.#inSync = undefined;
    const patched = await patchCaBundle(this.#api, configurations, bundleOf(keyring));
    if (patched) this.#options.log.info("caBundle updated");
    const state = stateOf(keyring);
    this.#inSync = !patched && inSync?.state === state ? inSync : { state, since: performance.now() };
    this.#serve(keyring.current, serve);
  }

  #serve(pair: KeyPair, serve: (pair: KeyPair) => void): void {
    this.#served = pair;
    serve(pair);
  }

  #isSettled(state: string): boolean {
    return this.#inSync?.state === state && performance.now() - this.#inSync.since >= this.overlapMs;
  }
}

/** Identifies a step of a renewal. The bundle alone cannot: it stays the same when `next` becomes `current`. */
function stateOf(keyring: Keyring): string {
  return keyring.current.cert + bundleOf(keyring);
}

async function syncUntilAborted(
  syncer: CertificateSyncer,
  serve: (pair: KeyPair) => void,
  log: Logger,
  signal: AbortSignal,
): Promise<never> {
  const interval = Math.min(MAX_SYNC_INTERVAL_MS, syncer.overlapMs / 4);
  let lastProblem: string | undefined;
  for (;;) {
    const error = await syncer.sync(serve).catch((cause: unknown) => cause);
    const conflict = hasStatus(error, 409);
    const problem = error && !conflict ? messageOf(error) : undefined;
    if (problem && problem !== lastProblem) log.warn({ error: problem }, "cannot sync the self-signed certificate");
    lastProblem = problem;
    await sleep(conflict ? CONFLICT_RETRY_MS : interval, undefined, { signal });
  }
}

/**
 * Creates or adopts the certificate in the Secret, renews it, and keeps `caBundle` in step. The promise stays pending
 * while the apiserver is unreachable, so start `/healthz` before awaiting it.
 */
export function keepSelfSigned(api: Api, options: SelfSignedOptions): Promise<Certificates> {
  const { log, signal } = options;
  const stopped = new AbortController();
  const stop = (): void => stopped.abort();
  signal?.addEventListener("abort", stop, { once: true });
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    let served: ServedPair | undefined;
    const serve = (pair: KeyPair): void => {
      served ??= new ServedPair(pair, stop);
      if (served.replace(pair)) log.info({ expires: new Date(served.expiry()) }, "certificate renewed");
      resolve(served);
    };
    syncUntilAborted(new CertificateSyncer(api, options), serve, log, stopped.signal).catch(reject);
  });
}

/** Sets `caBundle`, and returns whether it changed. Fails with 409 if a configuration changed since it was read. */
async function patchCaBundle(api: Api, configurations: readonly OwnConfiguration[], bundle: string): Promise<boolean> {
  const value = Buffer.from(bundle).toString("base64");
  const stale = configurations.filter(({ webhooks }) => webhooks.some((hook) => hook.clientConfig.caBundle !== value));
  for (const each of stale) await patchOwnConfiguration(api, each, setInEveryEntry(each, "caBundle", value));
  return stale.length > 0;
}
