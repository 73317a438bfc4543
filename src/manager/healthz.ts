import express, { type Express } from "express";
import type { Metrics } from "../admission/metrics.ts";

/** `/healthz` never depends on the apiserver: restarting a guard that waits for it would fix nothing. */
export function healthApp(metrics: Metrics, whyNotReady: () => string | undefined): Express {
  return express()
    .disable("x-powered-by")
    .disable("etag")
    .get("/healthz", (_request, response) => response.type("text").send("ok\n"))
    .get("/readyz", (_request, response) => {
      const why = whyNotReady();
      response
        .status(why ? 503 : 200)
        .type("text")
        .send(`${why ?? "ok"}\n`);
    })
    .get("/metrics", async (_request, response) => {
      response.type(metrics.registry.contentType).send(await metrics.registry.metrics());
    });
}
