import type { IncomingMessage, ServerResponse } from "node:http";
import { type Readable, Transform } from "node:stream";
import getRawBody from "raw-body";

/** A review holds the old and the new object, each of up to 3 MB, and an envelope. */
export const MAX_BODY_BYTES = 7 * 1024 * 1024;

/** The most that all unfinished large requests may hold together, so that slow senders cannot exhaust the memory. */
const MAX_BUFFERED_BYTES = 6 * MAX_BODY_BYTES;

/** An ordinary review is smaller than this, and is read however many large ones are in flight. */
const SMALL_BODY_BYTES = 64 * 1024;

/** Why a request gets a 4xx. */
export interface Rejection {
  readonly status: number;
  readonly reason: string;
}

const TOO_LARGE: Rejection = { status: 413, reason: "a review may not exceed 7 MiB" };
const TOO_BUSY: Rejection = { status: 429, reason: "too many large reviews at once" };

class BufferFullError extends Error {}

/** Reads request bodies with raw-body, which limits each one, and adds a limit on all of them together. */
export class BodyReader {
  #bufferedBytes = 0;

  /** Calls `done` once, unless the sender disconnects first. */
  read(request: IncomingMessage, response: ServerResponse, done: (body: string | Rejection) => void): void {
    const length = request.headers["content-length"];
    const stream = Number(length) <= SMALL_BODY_BYTES ? request : this.#metered(request, response);
    getRawBody(stream, { length, limit: MAX_BODY_BYTES }, (error, body) => {
      if (!error) return done(body.toString());
      // Discard the rest, or a sender that is still writing would never read the answer.
      request.unpipe().resume();
      if (error instanceof BufferFullError) done(TOO_BUSY);
      else if (error.type === "entity.too.large") done(TOO_LARGE);
    });
  }

  /** Counts the body's bytes against the shared limit, until the request is answered or its connection closes. */
  #metered(request: IncomingMessage, response: ServerResponse): Readable {
    let bytes = 0;
    const meter = new Transform({
      transform: (chunk: Buffer, _encoding, next) => {
        bytes += chunk.length;
        this.#bufferedBytes += chunk.length;
        if (bytes > SMALL_BODY_BYTES && this.#bufferedBytes > MAX_BUFFERED_BYTES) next(new BufferFullError());
        else next(null, chunk);
      },
    });
    // raw-body stops listening once it has refused a body, and an error with no listener would end the process.
    meter.on("error", () => {});
    response.once("close", () => {
      meter.destroy();
      this.#bufferedBytes -= bytes;
    });
    return request.pipe(meter);
  }
}
