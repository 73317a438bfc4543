import { once } from "node:events";
import http from "node:http";
import { Readable } from "node:stream";
import { pino } from "pino";
import request from "supertest";
import { describe, expect, test } from "vitest";
import { admissionApp } from "../../../src/admission/admission-app.ts";
import { MAX_BODY_BYTES } from "../../../src/admission/body.ts";
import { Metrics } from "../../../src/admission/metrics.ts";
import { Reviewer } from "../../../src/admission/reviewer.ts";
import { LiveState } from "../../../src/client/live-state.ts";
import { RESOURCES } from "../../../src/engine/resources.ts";
import { PolicyReloader } from "../../../src/files/policy-reloader.ts";
import { services } from "../../../src/kube/services.ts";
import { healthApp } from "../../../src/manager/healthz.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { RULES } from "../../../src/rules/index.ts";
import { eventually } from "../../cluster/eventually.ts";
import { configuration, MISMATCHED, service, webhook } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

const unrouted = service("kubevirt/virt-api", { clusterIP: "10.108.245.218" });

function serverWith({ rules = RULES, mode = "enforce", draining = false, reviewer = undefined } = {}) {
  const lines = [];
  const log = pino({}, { write: (line) => lines.push(JSON.parse(line)) });
  const cluster = listedCluster(...MISMATCHED, service("shop/old", { clusterIP: "10.100.0.1" }));
  const state = new LiveState(
    cluster,
    new PolicyReloader(undefined, { policy: { ...BASELINE, mode }, files: [] }),
    log,
    Date.now,
  );
  const metrics = new Metrics();
  const parts = { reviewer: reviewer ?? new Reviewer({ state, metrics, isReady: () => true, rules }), metrics, log };
  const app = admissionApp({ ...parts, isDraining: () => draining });
  const post = (body, route = "/validate") => request(app).post(`${route}?timeout=3s`).type("json").send(body);
  const scrape = async () => (await request(healthApp(metrics, () => undefined)).get("/metrics")).text;
  return { app, cluster, lines, post, scrape };
}

function review(object, fields = {}) {
  const [version, group = ""] = object.apiVersion.split("/").reverse();
  const asked = { uid: "7", kind: { group, version, kind: object.kind }, operation: "CREATE", object, ...fields };
  return { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request: asked };
}

describe("POST /validate", () => {
  test("admits a routed Service, echoing the UID", async () => {
    const reply = await serverWith()
      .post(review(service("shop/web", { clusterIP: "10.96.7.7" })))
      .expect("content-type", "application/json")
      .expect(200);
    expect(reply.body).toEqual({
      apiVersion: "admission.k8s.io/v1",
      kind: "AdmissionReview",
      response: { uid: "7", allowed: true },
    });
  });

  test("refuses an unrouted one, logs it and counts it", async () => {
    const { post, scrape, lines } = serverWith();
    const { response } = (await post(review(unrouted))).body;
    expect(response).toMatchObject({
      allowed: false,
      status: { code: 403, message: expect.stringMatching(/^service-ip-unrouted: ClusterIP 10\.108\.245\.218/) },
    });
    expect(lines).toMatchObject([
      { msg: "denied", object: { kind: "Service", namespace: "kubevirt", name: "virt-api" } },
    ]);
    expect(await scrape()).toContain('reachguard_reviews_total{subject="Service",verdict="denied"} 1');
  });

  test("counts each review once, however often it is scraped", async () => {
    const { post, scrape } = serverWith();
    const denied = async () => /verdict="denied"} (\d+)/.exec(await scrape())?.[1];
    await post(review(unrouted));
    expect([await denied(), await denied()]).toEqual(["1", "1"]);
    await Promise.all([post(review(unrouted)), post(review(unrouted))]);
    expect(await denied()).toBe("3");
  });

  test("echoes a UID of any text", async () => {
    const uid = '","allowed":false,"x":"\\\n';
    const { body } = await serverWith().post(review(service("shop/web", { clusterIP: "10.96.7.7" }), { uid }));
    expect(body.response).toEqual({ uid, allowed: true });
  });

  test("says the same words as a warning in warn mode, and as an audit annotation in audit mode", async () => {
    const [enforced, warned, audited] = await Promise.all(
      ["enforce", "warn", "audit"].map(
        async (mode) => (await serverWith({ mode }).post(review(unrouted))).body.response,
      ),
    );
    expect(warned).toEqual({ uid: "7", allowed: true, warnings: [enforced.status.message] });
    expect(audited).toEqual({ uid: "7", allowed: true, auditAnnotations: { findings: enforced.status.message } });
  });

  test("judges a webhook configuration, which an apiserver sends only to webhooks on its own disk", async () => {
    const { body } = await serverWith().post(review(configuration("old", webhook("shop/old"))));
    expect(body.response.status.message).toMatch(/^webhook-unreachable \(service-ip-unrouted\)/);
  });

  test.each([
    ["an unknown kind", review({ apiVersion: "example.com/v1", kind: "Service", spec: unrouted.spec })],
    [
      "another ConfigMap",
      review(
        {
          apiVersion: "v1",
          kind: "ConfigMap",
          metadata: { name: "kubeadm-config" },
          data: { ClusterConfiguration: "[" },
        },
        { namespace: "shop" },
      ),
    ],
    ["a subresource", review(unrouted, { subResource: "status" })],
    ["a deletion", review(unrouted, { operation: "DELETE", object: null, oldObject: unrouted })],
  ])("admits %s", async (_what, body) => {
    expect((await serverWith().post(body)).body.response).toEqual({ uid: "7", allowed: true });
  });

  test("denies nothing when a resource is stale or forbidden", async () => {
    const { post, cluster } = serverWith();
    for (const resource of RESOURCES.filter(({ name }) => name === "ovn-config"))
      cluster.markUnsynced(resource, "its watch stalled");
    expect((await post(review(unrouted))).body.response.allowed).toBe(true);
    const other = serverWith();
    other.cluster.markUnsynced(services, "reading services is forbidden");
    expect((await other.post(review(configuration("old", webhook("shop/old"))))).body.response.allowed).toBe(true);
  });

  test("keeps others' text on one line", async () => {
    const { body } = await serverWith().post(review(configuration("x", webhook("shop/a\r\n\u001b[2Jb"))));
    expect(body.response.warnings).toEqual([expect.stringContaining("shop/a [2Jb:443")]);
  });
});

describe("a bug", () => {
  const crash = () => {
    throw new Error("oops");
  };

  test("inside a rule admits with a warning, is counted, and silences no other rule", async () => {
    const broken = { ...RULES[0], id: "range-overlap", subjects: ["Service"], check: crash };
    const { post, scrape, lines } = serverWith({ rules: [broken, ...RULES] });
    const { body } = await post(review(service("shop/web", { clusterIP: "10.96.7.7" })));
    expect(body.response).toEqual({
      uid: "7",
      allowed: true,
      warnings: [expect.stringMatching(/^range-overlap: this rule failed/)],
    });
    expect(await scrape()).toContain('reachguard_rule_errors_total{rule="range-overlap"} 1');
    expect(lines[0]).toMatchObject({ rule: "range-overlap", error: "oops" });
    expect((await post(review(unrouted))).body.response.allowed).toBe(false);
  });

  test("outside the rules admits with a warning too", async () => {
    const { body } = await serverWith({ reviewer: { validate: crash, mutate: crash } }).post(review(unrouted));
    expect(body.response).toMatchObject({
      allowed: true,
      warnings: [expect.stringContaining("did not check this write")],
    });
  });
});

describe("a bad request gets a 4xx, and the server lives on", () => {
  const { post, app } = serverWith();
  const lives = async () => expect((await post(review(unrouted))).body.response.allowed).toBe(false);

  test.each([
    ["", "the body is empty"],
    ['{"token": "hunter2', "the body is not JSON"],
    ["null", "not an admission.k8s.io/v1 AdmissionReview: the body must be object"],
    ["[".repeat(100_000), "the body is not JSON"],
    [
      { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview" },
      "not an admission.k8s.io/v1 AdmissionReview: the body must have required property 'request'",
    ],
    [review(unrouted, { uid: 7 }), "not an admission.k8s.io/v1 AdmissionReview: /request/uid must be string"],
    [review(unrouted, { object: null }), "the request has no object to create"],
    [review({ ...unrouted, spec: { ports: "443" } }), "spec.ports must be a list, not a string"],
  ])("case %#", async (body, error) => {
    await post(body).expect(400, { error });
    await lives();
  });

  test("over 7 MB, whether or not its length is declared", async () => {
    await post(" ".repeat(MAX_BODY_BYTES + 1)).expect(413);
    const chunked = request(app).post("/validate");
    for await (const chunk of Readable.from(Array(8).fill(" ".repeat(2 ** 20)))) chunked.write(chunk);
    await chunked.expect(413);
    await post(JSON.stringify(review(unrouted)).padEnd(MAX_BODY_BYTES)).expect(200);
  });

  test("a large review while slow senders hold too much memory, but never a small one", async () => {
    const server = app.listen(0, "127.0.0.1");
    const sockets = [];
    server.on("connection", (socket) => sockets.push(socket));
    await once(server, "listening");
    const target = { host: "127.0.0.1", port: server.address().port, method: "POST", path: "/validate" };
    const unfinished = Buffer.alloc(MAX_BODY_BYTES - 1, " ");
    const senders = Array.from({ length: 6 }, () => http.request(target).on("error", () => {}));
    const large = JSON.stringify(review(unrouted)).padEnd(100_000);
    try {
      for (const sender of senders) await new Promise((resolve) => sender.write(unfinished, resolve));
      await eventually(() => sockets.length === 6 && sockets.every(({ bytesRead }) => bytesRead > MAX_BODY_BYTES));
      await post(large).expect(429, { error: "too many large reviews at once" });
      await lives();
    } finally {
      for (const sender of senders) sender.destroy();
      await once(server.close(), "close");
    }
    await post(large).expect(200);
  });

  test("at another route or by another method", async () => {
    await post(review(unrouted), "/other").expect(404);
    await request(app).get("/validate").expect(404);
    await lives();
  });
});

test("while it drains, each answer closes its connection", async () => {
  const ask = (draining) => serverWith({ draining }).post(review(unrouted)).set("connection", "keep-alive");
  await ask(false).expect("connection", "keep-alive");
  await ask(true).expect("connection", "close");
});

test("/readyz says why it is not ready, while /healthz stays up", async () => {
  const starting = healthApp(new Metrics(), () => "starting");
  await request(starting).get("/readyz").expect(503, "starting\n");
  await request(starting).get("/healthz").expect(200);
  await request(healthApp(new Metrics(), () => undefined))
    .get("/readyz")
    .expect(200);
});
