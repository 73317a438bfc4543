import { once } from "node:events";
import http, { IncomingMessage, ServerResponse } from "node:http";
import https from "node:https";
import type { ListenOptions, Server } from "node:net";
import type { Express } from "express";
import { InputError } from "../util/input-error.ts";
import { hostPort } from "../util/net/address.ts";
import type { Certificates } from "./certificates/key-pair.ts";

/** How long shutdown waits for reviews in flight: the default timeout of the webhook. */
const SHUTDOWN_TIMEOUT_MS = 3000;

const TIMEOUTS_MS = {
  // Longer than the apiserver's 90 s idle timeout: a call on a connection that we have just closed would fail open.
  keepAliveTimeout: 120_000,
  // These cut off slow senders. By default the apiserver itself gives up after 3 s.
  headersTimeout: 10_000,
  requestTimeout: 10_000,
  connectionsCheckingInterval: 2000,
};

/**
 * Express replaces the prototype of every request and response, which is slow. If the server creates them with
 * express's prototypes to begin with, there is nothing to replace, and it answers twice as many reviews.
 */
function expressClasses(app: Express): Pick<http.ServerOptions, "IncomingMessage" | "ServerResponse"> {
  class Request extends IncomingMessage {}
  class Response<R extends IncomingMessage> extends ServerResponse<R> {}
  app.request = Object.setPrototypeOf(Request.prototype, app.request);
  app.response = Object.setPrototypeOf(Response.prototype, app.response);
  return { IncomingMessage: Request, ServerResponse: Response };
}

export function secureServer(app: Express, certificates: Certificates): https.Server {
  const options = {
    ...TIMEOUTS_MS,
    ...expressClasses(app),
    ...certificates.current(),
    handshakeTimeout: TIMEOUTS_MS.headersTimeout,
  };
  const server = https.createServer(options, app);
  certificates.onChange((pair) => server.setSecureContext(pair));
  return server;
}

export function plainServer(app: Express): http.Server {
  return http.createServer(TIMEOUTS_MS, app);
}

export class AddressInUseError extends InputError {}

export async function listen(server: Server, address: ListenOptions): Promise<void> {
  try {
    await once(server.listen(address), "listening");
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const message = `cannot listen on ${address.path ?? hostPort(address.host ?? "*", address.port ?? 0)}: ${code}`;
    throw code === "EADDRINUSE" ? new AddressInUseError(message) : new InputError(message);
  }
}

/** Stops listening, and lets the reviews in flight finish. */
export async function close(server: http.Server): Promise<void> {
  const deadline = setTimeout(() => server.closeAllConnections(), SHUTDOWN_TIMEOUT_MS);
  await new Promise((resolve) => server.close(resolve));
  clearTimeout(deadline);
}
