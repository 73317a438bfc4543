import { randomInt, randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type Api, type ApiResponse, hasStatus } from "../../client/api.ts";
import { outcomeOfFailure, readRefusal } from "../../evidence/call-failure.ts";
import type { Outcome } from "../../evidence/outcome.ts";
import { digest } from "../../util/digest.ts";
import { messageOf, oneLine } from "../../util/text/printable.ts";
import { type Attempt, unknownOutcome } from "../attempt.ts";
import { AddressBudget } from "./address-budget.ts";
import {
  type CanaryAttempt,
  type CanarySetup,
  CONFIGURATIONS,
  clientConfigOf,
  entriesOf,
  PASSED,
  STALE,
  slotName,
} from "./entries.ts";

/** Each attempt under way takes one slot, which is one entry of the configuration. */
const MAX_SLOTS = 64;

/** A successful handshake leaves a pooled connection for 90 s. Rotating the URL path forces a new connection. */
const PATH_COUNT = 4;
const MAX_REMEMBERED_PATHS = 1000;

/** The wait before each dry run. A new entry usually takes effect within 10 ms, but a busy apiserver can lag. */
const DRY_RUN_DELAYS_MS = [25, 100, 400, 1500, 3000];

/** The apiserver's own timeout should end a probe, even on a busy machine. Ours would leave it with no result. */
const REPLY_MARGIN_MS = 15_000;

/** Attempts that start within this time share one write of the configuration. */
const BATCH_DELAY_MS = 10;
/** Finished entries are removed once no attempt has ended for this long. */
const CLEANUP_DELAY_MS = 1000;
const CREATION_DELAY_MS = 200;

/** Makes an apiserver connect to a backend, by giving it a webhook to call and a dry run that only this webhook matches. */
export class Canary {
  /** Requests sent. Each is an HTTP 500 in the apiserver's metrics, even for a healthy backend. */
  requests = 0;
  /** Why the last attempt could not be made, if it could not. */
  trouble: string | undefined;
  readonly addresses = new AddressBudget();
  readonly #api: Api;
  readonly #setup: CanarySetup;
  readonly #slots = new Map<number, CanaryAttempt>();
  readonly #waiting: (() => void)[] = [];
  readonly #lastPaths = new Map<string, number>();
  readonly #removed = new AbortController();
  #written: Promise<unknown> = Promise.resolve();
  #next: Promise<void> | undefined;
  #cleanupTimer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(api: Api, setup: CanarySetup) {
    this.#api = api;
    this.#setup = setup;
    // There is a listener for each attempt under way.
    setMaxListeners(0, this.#removed.signal);
  }

  /** Never rejects: what goes wrong on this side is an unknown outcome. */
  connect(apiserver: Api, attempt: Attempt): Promise<Outcome> {
    return this.withEntry(apiserver, attempt, (connect) => connect());
  }

  /** Keeps the attempt's entry in the configuration while `use` connects, as often as it needs to. */
  async withEntry<T>(
    apiserver: Api,
    attempt: Attempt,
    use: (connect: () => Promise<Outcome>) => Promise<T>,
  ): Promise<T> {
    const giveUp = (reason: string): Promise<T> => use(async () => unknownOutcome(reason));
    while (this.#slots.size >= MAX_SLOTS) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    const entry = { ...attempt, token: randomUUID(), path: this.#pathFor(attempt) };
    const slot = this.#slotFor(entry);
    this.#slots.set(slot, entry);
    try {
      const connect = (): Promise<Outcome> =>
        this.#ask(apiserver, slot, entry).then(
          (outcome) => {
            this.trouble = undefined;
            return outcome;
          },
          (error) => unknownOutcome(this.#noteTrouble(error)),
        );
      return await this.#write().then(
        () => use(connect),
        (error) => giveUp(this.#noteTrouble(error)),
      );
    } finally {
      this.#slots.delete(slot);
      this.#waiting.shift()?.();
      clearTimeout(this.#cleanupTimer);
      this.#cleanupTimer = setTimeout(() => this.#write().catch(() => {}), CLEANUP_DELAY_MS).unref();
    }
  }

  /** Writes nothing more. Resolves when the write under way, if any, has ended. */
  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#written;
  }

  /** Stops, ends the attempts under way, and deletes the configuration. */
  async remove(): Promise<void> {
    this.#removed.abort();
    await this.stop();
    await this.#api.call("DELETE", `${CONFIGURATIONS}/${this.#setup.name}`, { cleansUp: true }).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }

  #noteTrouble(error: unknown): string {
    this.trouble = hasStatus(error, 403)
      ? `these credentials may not write the canary: ${oneLine(error.message, 300)}`
      : `the apiserver cannot be made to connect: ${oneLine(messageOf(error), 300)}`;
    return this.trouble;
  }

  #pathFor({ backend, caBundle }: Attempt): string {
    if (caBundle === undefined) return "/reachguard-probe";
    if (this.#lastPaths.size > MAX_REMEMBERED_PATHS) this.#lastPaths.clear();
    const index = ((this.#lastPaths.get(backend.key) ?? randomInt(PATH_COUNT)) + 1) % PATH_COUNT;
    this.#lastPaths.set(backend.key, index);
    return `/reachguard-probe-${index}`;
  }

  /** The apiserver keeps a client for each pair of name and target, so a target gets the same slot whenever it is free. */
  #slotFor(attempt: CanaryAttempt): number {
    let slot = Number.parseInt(digest(JSON.stringify(clientConfigOf(attempt))), 16) % MAX_SLOTS;
    while (this.#slots.has(slot)) slot = (slot + 1) % MAX_SLOTS;
    return slot;
  }

  /** Resolves once the slots as they are now have been written. */
  #write(): Promise<void> {
    this.#next ??= this.#written.then(async () => {
      await sleep(BATCH_DELAY_MS);
      this.#next = undefined;
      if (this.#stopped) throw new Error("the canary has been stopped");
      await this.#store(entriesOf(this.#setup, this.#slots));
    });
    this.#written = this.#next.catch(() => {});
    return this.#next;
  }

  async #store(webhooks: readonly object[]): Promise<void> {
    const path = `${CONFIGURATIONS}/${this.#setup.name}`;
    try {
      // A merge patch replaces the list, and so keeps its order.
      await this.#api.call("PATCH", path, { body: { webhooks }, metadataOnly: true });
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      const head = { apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration" };
      await this.#api.call("PATCH", path, {
        patch: "apply",
        body: { ...head, metadata: { name: this.#setup.name }, webhooks },
      });
      // Until the new configuration takes effect, a dry run would reach other parties' webhooks.
      await sleep(CREATION_DELAY_MS);
    }
  }

  /** Sends the dry run until its error names the probed entry, or the marker after it. */
  async #ask(apiserver: Api, slot: number, attempt: CanaryAttempt): Promise<Outcome> {
    for (const wait of DRY_RUN_DELAYS_MS) {
      await sleep(wait);
      const began = performance.now();
      const reply = await this.#send(apiserver, attempt);
      const times = { began, ended: performance.now() };
      const error = readRefusal(reply.message);
      if (error?.entry === slotName(slot)) return { ...outcomeOfFailure(error.failure), ...times };
      if (error?.entry === PASSED) return { result: "answered", detail: "it answered", ...times };
      const notInForce = error ? error.entry === STALE : [201, 409, 422].includes(reply.status);
      if (!notInForce) throw new Error(error ? `the webhook ${error.entry} stands in the canary's way` : reply.message);
    }
    throw new Error("it has not loaded the canary's configuration");
  }

  #send(apiserver: Api, { token, timeoutSeconds }: CanaryAttempt): Promise<ApiResponse> {
    if (this.#stopped) throw new Error("the canary has been stopped");
    const {
      label,
      kind: { apiVersion, kind, resource },
    } = this.#setup;
    const body = { apiVersion, kind, metadata: { name: "reachguard-probe", labels: { [label]: token } } };
    this.requests++;
    return apiserver.send("POST", `/apis/${apiVersion}/${resource}`, {
      body,
      query: { dryRun: "All" },
      timeout: timeoutSeconds * 1000 + REPLY_MARGIN_MS,
      signal: this.#removed.signal,
    });
  }
}
