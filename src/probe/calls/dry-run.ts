import { REQUEST_TIMEOUT_SECONDS } from "../../calls/matching.ts";
import { type Api, type RequestOptions, TimeoutError } from "../../client/api.ts";
import type { Reply } from "../../health/diagnosis/call-outcome.ts";
import { GROUP } from "../../kube/names.ts";
import { anything, fields, isMapping, map } from "../../util/decode.ts";
import { settlesWithin } from "../../util/runtime/pacing.ts";
import { messageOf } from "../../util/text/printable.ts";

/** A write, as it would be sent. It only ever goes out as a dry run. */
export interface DryRunWrite extends Pick<RequestOptions, "body" | "patch"> {
  readonly method: "POST" | "PATCH";
  readonly path: string;
}

/** A little longer than the apiserver takes to give up, so that its own error arrives. */
const DRY_RUN_TIMEOUT_MS = (REQUEST_TIMEOUT_SECONDS + 6) * 1000;

/** A request that takes longer will probably time out, so what follows it starts without waiting for it. */
export const EARLY_ANSWER_MS = 1000;

export interface TimedReply extends Reply {
  /** Whether this client gave up waiting. */
  readonly gaveUp: boolean;
}

/** Sends one request, and times it. Never rejects. */
export async function timed(api: Api, method: string, path: string, options: RequestOptions): Promise<TimedReply> {
  const began = performance.now();
  const { status, message, gaveUp } = await api.send(method, path, options).then(
    (reply) => ({ ...reply, gaveUp: false }),
    (error) => ({
      status: 0,
      message: messageOf(error),
      gaveUp: error instanceof TimeoutError || options.signal?.aborted === true,
    }),
  );
  return { status, message, gaveUp, tookMs: performance.now() - began };
}

/** The only way in which real calls write. Nothing is stored. */
export function dryRun(api: Api, write: DryRunWrite, signal?: AbortSignal): Promise<TimedReply> {
  const { method, path, body, patch = "merge" } = write;
  const query = { dryRun: "All" };
  return timed(api, method, path, { body, patch, query, signal, metadataOnly: true, timeout: DRY_RUN_TIMEOUT_MS });
}

/** A new connection sends small TLS records at first, and only this much fills jumbo frames. Annotations may have 256 kB. */
export const PADDING_KB = 64;

/** The same write, with an annotation that makes its review large. */
export function padded(write: DryRunWrite): DryRunWrite {
  const padding = { [`${GROUP}/padding`]: "x".repeat(PADDING_KB * 1000) };
  const { metadata } = fields({ metadata: map(anything) })(write.body);
  const annotations = { ...(isMapping(metadata.annotations) && metadata.annotations), ...padding };
  return { ...write, body: { ...(write.body as object), metadata: { ...metadata, annotations } } };
}

/** One failure proves little, so sends a request twice. If the first is slow, two more go out beside it. */
export async function sendRepeatedly<T>(send: () => Promise<T>, onSlow: () => void): Promise<T[]> {
  const first = send();
  if (await settlesWithin(first, EARLY_ANSWER_MS)) return Promise.all([first, send()]);
  onSlow();
  return Promise.all([first, send(), send()]);
}
