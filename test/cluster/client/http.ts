import { once } from "node:events";
import { Agent, type ClientRequestArgs, type IncomingMessage, request } from "node:http";
import { isIP } from "node:net";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { type ConnectionOptions, connect as startTls } from "node:tls";
import type { Sandbox } from "../sandbox/sandbox.ts";

export interface HttpRequest {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  /** Milliseconds; a little over the apiserver's own minute by default. */
  timeout?: number;
}

export type Trust = Pick<ConnectionOptions, "ca" | "servername" | "rejectUnauthorized">;

/** Speaks HTTP to one origin inside the cluster, from the calling process, over connections that it keeps. */
export class InsideAgent extends Agent {
  readonly #sandbox: Sandbox;
  readonly #origin: URL;
  readonly #trust: Trust;

  constructor(sandbox: Sandbox, origin: string, trust: Trust) {
    super({ keepAlive: true });
    this.#sandbox = sandbox;
    this.#origin = new URL(origin);
    this.#trust = trust;
  }

  override createConnection(_: ClientRequestArgs, done?: (error: Error | null, socket: Duplex) => void): undefined {
    this.#open().then(
      (socket) => done?.(null, socket),
      (error) => done?.(error, undefined as never),
    );
  }

  async send(path: string, options: HttpRequest): Promise<{ response: IncomingMessage; body: string }> {
    const { method, headers, body, timeout = 70_000 } = options;
    const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
    const outgoing = request({
      agent: this,
      path,
      method,
      headers: { host: this.#origin.host, ...length, ...headers },
      signal: AbortSignal.timeout(timeout),
    });
    // An error after the response has begun surfaces when its body is read.
    outgoing.on("error", () => {}).end(body);
    const [response] = (await once(outgoing, "response")) as [IncomingMessage];
    return { response, body: await text(response) };
  }

  async #open(): Promise<Duplex> {
    const secure = this.#origin.protocol === "https:";
    const host = this.#origin.hostname.replace(/^\[|\]$/g, "");
    const socket = await this.#sandbox.connect(host, Number(this.#origin.port || (secure ? 443 : 80)));
    return secure ? startTls({ socket, host, servername: isIP(host) ? undefined : host, ...this.#trust }) : socket;
  }
}

/** One request over a connection of its own, answered as by the global `fetch`. */
export async function fetchInside(sandbox: Sandbox, url: string, options: HttpRequest & Trust): Promise<Response> {
  const { origin, pathname, search } = new URL(url);
  const { method, headers, body, timeout, ...trust } = options;
  const agent = new InsideAgent(sandbox, origin, trust);
  try {
    const answer = await agent.send(pathname + search, { method, headers, body, timeout });
    const fields = Object.entries(answer.response.headers).map(([name, value]) => [name, String(value)]);
    return new Response(answer.body || null, {
      status: answer.response.statusCode,
      headers: Object.fromEntries(fields),
    });
  } finally {
    agent.destroy();
  }
}
