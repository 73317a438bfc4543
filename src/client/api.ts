import http from "node:http";
import https from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { isMapping } from "../util/decode.ts";
import { type RestConfig, withServerAddress } from "./kubeconfig.ts";

export interface RequestOptions {
  readonly body?: unknown;
  /** The kind of PATCH: a JSON merge patch (the default), a JSON Patch, or a server-side apply. */
  readonly patch?: keyof typeof PATCH_TYPES;
  readonly query?: Readonly<Record<string, string | number | undefined>>;
  /** Milliseconds. */
  readonly timeout?: number;
  /** Asks for only the metadata of the object, or of a list's items, which saves encoding and parsing large ones. */
  readonly metadataOnly?: boolean | "list";
  readonly signal?: AbortSignal | undefined;
  /** It removes what the command created, so it is sent even after the client's deadline. */
  readonly cleansUp?: boolean;
}

export interface ApiResponse {
  readonly status: number;
  readonly body: unknown;
  /** The apiserver's error message, or else the HTTP status line. */
  readonly message: string;
  readonly warnings: string;
  /** How long a busy server asks its client to wait, in its `Retry-After` header. */
  readonly retryAfterMs?: number | undefined;
}

export interface WatchEvent {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  readonly object: unknown;
}

interface Started {
  readonly response: http.IncomingMessage;
  stopTimer(): void;
}

export class ApiError extends Error {
  readonly status: number;
  readonly retryAfterMs: number | undefined;

  constructor({ status, message, retryAfterMs }: Pick<ApiResponse, "status" | "message" | "retryAfterMs">) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

/** The server did not answer in time. */
export class TimeoutError extends Error {}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  apply: "application/apply-patch+yaml",
} as const;

function acceptOf({ metadataOnly }: RequestOptions): string {
  const kind = metadataOnly === "list" ? "PartialObjectMetadataList" : "PartialObjectMetadata";
  return metadataOnly ? `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json` : "application/json";
}

const DEFAULT_TIMEOUT_MS = 10_000;
const MAX_RETRY_AFTER_MS = 60_000;

/** TCP keep-alive probes start after this much silence. They find a dead peer, and keep NAT entries from expiring. */
const TCP_KEEP_ALIVE_MS = 15_000;

/** The `Date` header has a resolution of one second and arrives late, so a smaller skew is noise. */
const CLOCK_TOLERANCE_MS = 3000;
/** The `Date` header of a slower reply is too old to set the clock by. */
const MAX_CLOCK_SAMPLE_MS = 1000;

/** One pool of connections to one apiserver. The Kubernetes client supplies credentials, trust and proxy. */
export class Api {
  readonly #config: RestConfig;
  readonly #beforeWrite: (() => Promise<void>) | undefined;
  readonly deadline: AbortSignal | undefined;
  #pool: { readonly identity: string; readonly agent: http.Agent } | undefined;
  #clockSkewMs = 0;

  constructor(config: RestConfig, beforeWrite?: () => Promise<void>, deadline?: AbortSignal) {
    this.deadline = deadline;
    this.#config = config;
    this.#beforeWrite = beforeWrite;
  }

  /** The name of the kubeconfig's context. */
  get context(): string {
    return this.#config.getCurrentContext();
  }

  /** The server's URL, without any user name or password. */
  get server(): string {
    return new URL(this.#config.getCurrentCluster()?.server ?? "").origin;
  }

  /** The time by the apiserver's clock, which is the one that the gate compares with. */
  now(): number {
    return Date.now() + this.#clockSkewMs;
  }

  /** A client with its own connection pool, for the same server or to the apiserver at `host:port`. */
  fork(address?: string): Api {
    return new Api(address ? withServerAddress(this.#config, address) : this.#config, this.#beforeWrite, this.deadline);
  }

  /** A fork that awaits `check` before every request but a GET, and sends nothing if it throws. So do its own forks. */
  withWriteCheck(check: () => Promise<void>): Api {
    const api = new Api(this.#config, check, this.deadline);
    api.#clockSkewMs = this.#clockSkewMs;
    return api;
  }

  /**
   * A fork that, once the signal is aborted, sends only what cleans up, and gives up its reads and dry runs. So do its own
   * forks. A real write is left to finish, or it could be stored after the request that should undo it.
   */
  until(deadline: AbortSignal): Api {
    const api = new Api(this.#config, this.#beforeWrite, deadline);
    api.#clockSkewMs = this.#clockSkewMs;
    return api;
  }

  /** Aborts every request in flight. Later requests reconnect. */
  closeConnections(): void {
    this.#pool?.agent.destroy();
    this.#pool = undefined;
  }

  /** Returns the body of a successful reply, and throws an `ApiError` for any other reply. */
  async call(method: string, path: string, request: RequestOptions = {}): Promise<unknown> {
    const reply = await this.send(method, path, request);
    if (reply.status >= 300) throw new ApiError(reply);
    return reply.body;
  }

  /** Returns the reply whatever its status, and throws only if there is none. */
  async send(method: string, path: string, request: RequestOptions = {}): Promise<ApiResponse> {
    const { response, stopTimer } = await this.#start(method, path, request, acceptOf(request));
    return replyOf(response).finally(stopTimer);
  }

  /** The lines of a plain-text reply, as they arrive. The timeout is for the whole reply. */
  async *lines(path: string, request: RequestOptions = {}): AsyncGenerator<string> {
    const { response, stopTimer } = await this.#start("GET", path, request, "text/plain, */*");
    try {
      if (response.statusCode !== 200) throw new ApiError(await replyOf(response));
      yield* createInterface({ input: response });
    } finally {
      stopTimer();
      response.destroy();
    }
  }

  /** Opens a watch, and returns its events. The timeout is only for opening it: end it with the signal. */
  async watch(path: string, request: RequestOptions): Promise<AsyncIterable<WatchEvent>> {
    const query = { ...request.query, watch: "true" };
    const { response, stopTimer } = await this.#start("GET", path, { ...request, query }, "application/json");
    try {
      if (response.statusCode !== 200) throw new ApiError(await replyOf(response));
    } finally {
      stopTimer();
    }
    return eventsOf(response);
  }

  /** Sends a request, and waits for the head of the reply. Its timeout runs on until the caller stops it. */
  async #start(method: string, path: string, request: RequestOptions, accept: string): Promise<Started> {
    const { body, patch = "merge", timeout = DEFAULT_TIMEOUT_MS } = request;
    const signal = this.#signalFor(method, request);
    const url = this.#url(method, path, request);
    const options: https.RequestOptions = { method, signal, headers: { accept, "user-agent": "reachguard" } };
    await this.#config.applyToHTTPSOptions(options);
    if (method !== "GET") await this.#beforeWrite?.();
    const agent = this.#pooledAgent(options);
    const outgoing = (url.protocol === "http:" ? http : https).request(url, { ...options, agent });
    if (body) outgoing.setHeader("content-type", method === "PATCH" ? PATCH_TYPES[patch] : "application/json");
    // Beside a body that is a string, Node.js would change the encoding of the headers.
    const payload = body === undefined ? undefined : Buffer.from(JSON.stringify(body));
    // Node.js sends no length with a DELETE, and the apiserver would then ignore its preconditions.
    if (payload) outgoing.setHeader("content-length", payload.length);
    const sent = Date.now();
    let response: http.IncomingMessage | undefined;
    const timer = setTimeout(() => {
      const error = new TimeoutError(`no answer within ${timeout / 1000} s`);
      (response ?? outgoing).destroy(error);
      // A request that still waits for its proxy has no socket to destroy, and would not fail by itself.
      if (!outgoing.socket) outgoing.emit("error", error);
      this.#closeIdleConnections();
    }, timeout);
    try {
      response = await responseTo(outgoing.end(payload));
    } catch (error) {
      clearTimeout(timer);
      // A load balancer may close an idle connection just as it is reused. A GET is safe to send again.
      const closedWhileIdle = outgoing.reusedSocket && isConnectionReset(error) && agent === this.#pool?.agent;
      if (method === "GET" && closedWhileIdle) return this.#start(method, path, request, accept);
      throw error;
    }
    response.socket.setKeepAlive(true, TCP_KEEP_ALIVE_MS);
    if (response.statusCode === 401) this.#config.credentials?.forget();
    this.#updateClockSkew(response.headers.date, sent);
    return { response, stopTimer: () => clearTimeout(timer) };
  }

  /** Throws if the deadline has passed. */
  #signalFor(method: string, { signal, query, cleansUp }: RequestOptions): AbortSignal | undefined {
    if (!this.deadline || cleansUp) return signal;
    this.deadline.throwIfAborted();
    if (method !== "GET" && !query?.dryRun) return signal;
    return signal ? AbortSignal.any([signal, this.deadline]) : this.deadline;
  }

  #url(method: string, path: string, { query, patch }: RequestOptions): URL {
    const url = new URL(`${this.#config.getCurrentCluster()?.server.replace(/\/$/, "")}${path}`);
    const applying = method === "PATCH" && patch === "apply" ? { fieldManager: "reachguard", force: "true" } : {};
    for (const [name, value] of Object.entries({ ...applying, ...query })) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    return url;
  }

  /** The library creates an agent for every request. Keep the first one for as long as the certificates stay the same. */
  #pooledAgent({ agent, ca, cert }: https.RequestOptions): http.Agent {
    const identity = `${ca}${cert}`;
    if (this.#pool?.identity !== identity) {
      this.#pool = { identity, agent: Object.assign(agent as http.Agent, { keepAlive: true, maxFreeSockets: 8 }) };
    }
    return this.#pool.agent;
  }

  /** After one connection times out, the idle ones are probably dead too, and each would cost another full timeout. */
  #closeIdleConnections(): void {
    for (const socket of Object.values(this.#pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  #updateClockSkew(date: string | undefined, sent: number): void {
    const received = Date.now();
    const skew = Date.parse(date ?? "") - received;
    if (received - sent < MAX_CLOCK_SAMPLE_MS && Math.abs(skew - this.#clockSkewMs) > CLOCK_TOLERANCE_MS)
      this.#clockSkewMs = skew;
  }
}

function responseTo(outgoing: http.ClientRequest): Promise<http.IncomingMessage> {
  return new Promise((resolve, reject) => outgoing.on("response", resolve).on("error", reject));
}

/** The parser's own error would quote the text, which may be a ConfigMap with a password in it. */
function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw new Error("the answer is not JSON");
  }
}

function isConnectionReset(error: unknown): boolean {
  return error instanceof Error && "code" in error && (error.code === "ECONNRESET" || error.code === "EPIPE");
}

/** Ends when the connection does, however it ends: the caller resumes from the last event that it got. */
async function* eventsOf(response: http.IncomingMessage): AsyncGenerator<WatchEvent> {
  try {
    for await (const line of createInterface({ input: response })) yield parseJson(line) as WatchEvent;
  } catch (error) {
    if (!response.errored) throw error;
  } finally {
    response.destroy();
  }
}

async function replyOf(response: http.IncomingMessage): Promise<ApiResponse> {
  const { statusCode = 0, statusMessage, headers } = response;
  const json = await text(response);
  const body: unknown = headers["content-type"]?.includes("json") ? parseJson(json) : undefined;
  const message = isMapping(body) && typeof body.message === "string" ? body.message : `${statusCode} ${statusMessage}`;
  const retryAfterMs = Math.min(Number(headers["retry-after"]) * 1000, MAX_RETRY_AFTER_MS) || undefined;
  return { status: statusCode, body, message, warnings: headers.warning ?? "", retryAfterMs };
}
