import { rm } from "node:fs/promises";
import { createServer, type ListenOptions, Server } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { rateLimitedLogger } from "../util/runtime/log.ts";
import { AddressInUseError, listen } from "./listen.ts";

/** A connection that finds nobody listening is a write admitted unchecked, so the webhook's port is tried very often. */
const WEBHOOK_RETRY_MS = 2;
const HEALTH_RETRY_MS = 100;

/** Takes a node's ports over from the guard that holds them, which is told to stop only once this one is ready. */
export class Handover {
  readonly #readySocket: string;
  readonly #log: Logger;
  readonly #signal: AbortSignal;

  constructor(readySocket: string, log: Logger, signal: AbortSignal) {
    this.#readySocket = readySocket;
    this.#log = log;
    this.#signal = signal;
  }

  /** Does not wait for a port that is in use: it becomes free only after this guard has become ready. */
  async takeHealthPort(server: Server, address: ListenOptions): Promise<void> {
    await listen(server, address).catch((error) => {
      if (!(error instanceof AddressInUseError)) throw error;
      this.#listenWhenFree(server, address, HEALTH_RETRY_MS).catch((cause) => {
        if (!this.#signal.aborted) rateLimitedLogger(this.#log, "cannot take over the health port")(cause);
      });
    });
  }

  /** Tells the startup probe that this guard is ready, and waits for the port. */
  async takeWebhookPort(server: Server, address: ListenOptions): Promise<void> {
    // A socket, since a file would outlive a crash and vouch for the next process.
    await rm(this.#readySocket, { force: true });
    const ready = createServer((connection) => connection.on("error", () => {}).end()).unref();
    await listen(ready, { path: this.#readySocket });
    // From Node.js 22.12 both guards listen at once, which leaves no instant with neither. Earlier ones ignore the option.
    await this.#listenWhenFree(server, { ...address, reusePort: true } as ListenOptions, WEBHOOK_RETRY_MS);
  }

  /** Frees the port, and keeps open connections for a while, so that none is opened before the successor listens. */
  async release(server: Server, keepMs: number): Promise<void> {
    // An HTTP server's own `close` would also cut idle connections, on which a review may be on its way.
    Server.prototype.close.call(server);
    await sleep(keepMs);
  }

  async #listenWhenFree(server: Server, address: ListenOptions, retryMs: number): Promise<void> {
    const logWait = rateLimitedLogger(this.#log, "waiting for a port that another process holds");
    for (;;) {
      try {
        return await listen(server, address);
      } catch (error) {
        if (!(error instanceof AddressInUseError)) throw error;
        logWait(error);
      }
      await sleep(retryMs, undefined, { signal: this.#signal });
    }
  }
}
