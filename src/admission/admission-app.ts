import type { ServerResponse } from "node:http";
import express, { type Express, type RequestHandler } from "express";
import type { Logger } from "pino";
import { SELF_TEST } from "../kube/names.ts";
import { DecodeError } from "../util/decode.ts";
import { rateLimitedLogger } from "../util/runtime/log.ts";
import { messageOf, oneLine } from "../util/text/printable.ts";
import { BodyReader, type Rejection } from "./body.ts";
import type { Metrics } from "./metrics.ts";
import { TOKEN_MISMATCH } from "./path-token.ts";
import { type AdmissionResponse, admissionReviewOf } from "./response.ts";
import { type AdmissionRequest, parseReview } from "./review.ts";
import type { Answer, Reviewer } from "./reviewer.ts";

export interface AdmissionAppOptions {
  readonly reviewer: Pick<Reviewer, "validate" | "mutate">;
  readonly metrics: Metrics;
  readonly log: Logger;
  /** While this is true, each answer closes its connection, so that the apiserver moves to another replica. */
  readonly isDraining: () => boolean;
  /** Whether a request for this URL is the apiserver's. By default every one is. */
  readonly isFromApiserver?: ((url: string) => boolean) | undefined;
}

type Handler = (request: AdmissionRequest) => Answer;

/** How long the apiserver waits for the answer, which it gives in whole seconds as `?timeout=3s`. */
function timeoutMsOf(url: string): number | undefined {
  const seconds = /[?&]timeout=([1-9]\d?)s/.exec(url)?.[1];
  return seconds ? Number(seconds) * 1000 : undefined;
}

const ADMITTED_UNCHECKED: AdmissionResponse = {
  allowed: true,
  warnings: ["kube-reachguard failed, so it did not check this write. Its log says why."],
};

/** Where the apiserver calls a Service until the guard has filled in the path. */
const UNFILLED_PATH = "/";

/** Anyone may ask, but a dry run changes nothing that others are told. The self-test learns that its review was one of these. */
function asDryRun(handle: Handler): Handler {
  return (request) =>
    request.dryRun && request.name === SELF_TEST
      ? { allowed: true, warnings: [TOKEN_MISMATCH] }
      : handle({ ...request, dryRun: true });
}

/** The HTTP side of `POST /validate` and `POST /mutate`. The reviewer decides the answers. */
export function admissionApp(options: AdmissionAppOptions): Express {
  const { reviewer, metrics, log, isDraining, isFromApiserver = () => true } = options;
  const bodies = new BodyReader();
  const logFailure = rateLimitedLogger(log, "a review failed, so the write was admitted");

  // Not express's `json()`: its content negotiation and ETag are of no use to the apiserver, and slow every review.
  function sendJson(response: ServerResponse, status: number, body: object): void {
    const json = JSON.stringify(body);
    if (isDraining()) response.shouldKeepAlive = false;
    response.writeHead(status, { "content-type": "application/json", "content-length": Buffer.byteLength(json) });
    response.end(json);
  }

  function reject(response: ServerResponse, { status, reason }: Rejection): void {
    metrics.countReview("other", "malformed");
    sendJson(response, status, { error: oneLine(reason, 300) });
  }

  /** A bug in the guard admits the write. A malformed object still throws, and becomes a 400. */
  function failOpen(handle: Handler, request: AdmissionRequest): Answer {
    try {
      const answer = handle(request);
      return answer instanceof Promise ? answer.catch(admitUnchecked) : answer;
    } catch (error) {
      if (error instanceof DecodeError) throw error;
      return admitUnchecked(error);
    }
  }

  function admitUnchecked(error: unknown): AdmissionResponse {
    logFailure(error);
    metrics.ruleErrors.inc({ rule: "none" });
    return ADMITTED_UNCHECKED;
  }

  function review(body: string, response: ServerResponse, handle: Handler): void {
    const started = performance.now();
    try {
      const request = parseReview(body);
      const reply = (result: AdmissionResponse): void => {
        sendJson(response, 200, admissionReviewOf(request.uid, result));
        metrics.duration.observe((performance.now() - started) / 1000);
      };
      const answer = failOpen(handle, request);
      if (answer instanceof Promise) void answer.then(reply);
      else reply(answer);
    } catch (error) {
      reject(response, { status: 400, reason: messageOf(error) });
    }
  }

  function route(handle: (request: AdmissionRequest, url: string) => Answer): RequestHandler {
    return (request, response) => {
      const handleAtUrl: Handler = (each) => handle(each, request.url);
      const handler = isFromApiserver(request.url) ? handleAtUrl : asDryRun(handleAtUrl);
      bodies.read(request, response, (body) =>
        typeof body === "string" ? review(body, response, handler) : reject(response, body),
      );
    };
  }

  const validate = route((request, url) => reviewer.validate(request, timeoutMsOf(url)));
  const mutate = route((request, url) => reviewer.mutate(request, timeoutMsOf(url)));
  return express()
    .disable("x-powered-by")
    .post(["/validate", /^\/validate\/[\w-]+$/], validate)
    .post(["/mutate", /^\/mutate\/[\w-]+$/], mutate)
    .post(UNFILLED_PATH, validate)
    .use((_request, response) => sendJson(response, 404, { error: "the routes are POST /validate and POST /mutate" }));
}
