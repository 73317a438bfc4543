import type { Access } from "../control-plane/kubeconfig.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { InsideAgent } from "./http.ts";

export interface ApiOptions {
  /** JSON by default, and a merge patch for PATCH. */
  contentType?: string;
  /** A user to impersonate. */
  as?: string;
  /** A bearer token in place of the administrator's. */
  token?: string;
  timeout?: number;
}

export interface ApiResponse {
  status: number;
  /** Parsed when it is JSON, else text. */
  // biome-ignore lint/suspicious/noExplicitAny: tests read whichever fields they assert on.
  body: any;
  /** The words that kubectl would print after "Warning: ". */
  warnings: string[];
}

/** Plain HTTP to one apiserver, without the tenth of a second that kubectl takes to start. */
export class ApiClient {
  readonly #agent: InsideAgent;
  readonly #token: string;

  constructor(sandbox: Sandbox, { server, ca, token }: Access) {
    this.#agent = new InsideAgent(sandbox, server, { ca });
    this.#token = token;
  }

  async request(method: string, path: string, body?: unknown, options: ApiOptions = {}): Promise<ApiResponse> {
    const usualType = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const { contentType = usualType, as, token = this.#token, timeout } = options;
    const { response, body: text } = await this.#agent.send(path, {
      method,
      timeout,
      headers: { authorization: `Bearer ${token}`, "content-type": contentType, ...(as && { "impersonate-user": as }) },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    return {
      status: response.statusCode ?? 0,
      body: text && response.headers["content-type"]?.startsWith("application/json") ? JSON.parse(text) : text,
      warnings: (response.headersDistinct.warning ?? []).map(warningText),
    };
  }

  /** The body of a request that must succeed. */
  async expect(method: string, path: string, body?: unknown): Promise<ApiResponse["body"]> {
    const answer = await this.request(method, path, body);
    if (answer.status >= 300)
      throw new Error(`${method} ${path}: ${answer.status} ${answer.body.message ?? answer.body}`);
    return answer.body;
  }

  close(): void {
    this.#agent.destroy();
  }
}

/** The header is `299 - "text"`, in UTF-8, which Node.js reads as Latin-1. */
function warningText(header: string): string {
  const quoted = header.slice(header.indexOf('"') + 1, header.lastIndexOf('"'));
  return Buffer.from(quoted.replace(/\\(.)/g, "$1"), "latin1").toString();
}
