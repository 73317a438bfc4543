import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { registeredCallers } from "../../../src/calls/registered-callers.ts";
import { readCallFailure } from "../../../src/evidence/call-failure.ts";
import { callKey, callResults } from "../../../src/evidence/call-results.ts";
import { probeResults } from "../../../src/evidence/probe-results.ts";
import { outcomeOfDryRuns } from "../../../src/health/diagnosis/call-outcome.ts";
import { healthOf } from "../../../src/health/health.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { configuration, webhook } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

const entryOf = (name, fields = {}, backend = "default/hook") =>
  registeredCallers(listedCluster(configuration(name, webhook(backend, { name, ...fields }))))[0];
const [CLOSED, OPEN, OTHER] = [entryOf("a"), entryOf("a", { failurePolicy: "Ignore" }), entryOf("b")];

const post = (words, host = "hook.default.svc:443") =>
  `failed to call webhook: Post "https://${host}/x?timeout=10s": ${words}`;
const NOT_FOUND = "failed to call webhook: the server could not find the requested resource";

const reply = (status, message = "", tookMs = 5) => ({ status, message, tookMs });
const failure = (name, words) => reply(500, `Internal error occurred: failed calling webhook "${name}": ${words}`);
const CREATED = reply(201);
const twice = (each) => [each, each];
const counts = (fields) => ({
  calls: 2,
  failures: 0,
  notFound: 0,
  unanswered: 0,
  cancelled: 0,
  denials: 0,
  seconds: 0.01,
  ...fields,
});

const outcome = (entry, replies, { rises = {}, ...rest } = {}) =>
  outcomeOfDryRuns({ entry, replies, certain: true, others: [], riseOf: (each) => rises[each.webhook.name], ...rest });

describe("the error of a real call", () => {
  test.each([
    [NOT_FOUND, "path-not-found", "not-found"],
    [
      'failed to call webhook: an error on the server ("boom") has prevented the request from succeeding',
      "handler-error",
      "http-error",
    ],
    ["received invalid webhook response: webhook response was absent", "handler-error", "invalid-review"],
    [post("EOF"), "handler-error", "closed"],
    [post("context deadline exceeded"), "handler-timeout", "silent"],
    [post("dial tcp 10.96.0.9:443: connect: connection refused"), "connection-refused", "refused"],
    [
      post("tls: failed to verify certificate: x509: certificate signed by unknown authority"),
      "certificate-untrusted",
      "certificate-untrusted",
    ],
    [post("words of a later release"), "unknown", "unknown"],
  ])("%j is %s", (words, cause, symptom) => {
    const found = readCallFailure(words);
    expect([found.cause, found.symptom]).toEqual([cause, symptom]);
  });

  test("is one short line, without the URL's path", () => {
    const property = fc.property(fc.string({ unit: "binary", maxLength: 500 }), (words) => {
      const { error = "" } = readCallFailure(
        `failed to call webhook: Post "https://hooks.example/s3cret?timeout=1s": ${words}`,
      );
      expect(error).not.toMatch(/s3cret|\p{Cc}/u);
      expect(error.length).toBeLessThanOrEqual(200);
    });
    fc.assert(property, { seed: 1 });
  });
});

describe("dry runs", () => {
  const STRANGER = entryOf("b", {}, "other/hook");
  const BY_TURNS = [failure("a", NOT_FOUND), failure("b", NOT_FOUND)];
  const denial = (name) => reply(400, `admission webhook "${name}" denied the request: no`);
  const timeout = reply(504, "Timeout: request did not complete within requested timeout", 34_000);

  test.each([
    ["that are admitted", CLOSED, twice(CREATED), {}, { state: "passed" }],
    ["of a name that is taken", CLOSED, twice(reply(409)), {}, { state: "passed" }],
    ["that it denies", CLOSED, twice(denial("a")), {}, { state: "denied", error: "no" }],
    ["that another denies", CLOSED, twice(denial("b")), {}, { state: "unknown" }],
    ["that fail twice", CLOSED, twice(failure("a", NOT_FOUND)), {}, { state: "failed" }],
    ["that fail once", CLOSED, [failure("a", post("EOF")), CREATED], {}, { state: "unknown" }],
    [
      "that fail once in eleven",
      CLOSED,
      [failure("a", post("EOF")), ...Array(10).fill(CREATED)],
      {},
      { state: "passed" },
    ],
    ["that it and another on its backend fail by turns", CLOSED, BY_TURNS, { others: [OTHER] }, { state: "failed" }],
    [
      "that another on its backend fails in another way",
      CLOSED,
      [failure("a", post("EOF")), failure("b", NOT_FOUND)],
      { others: [OTHER] },
      { state: "unknown" },
    ],
    ["that it and a stranger fail by turns", CLOSED, BY_TURNS, { others: [STRANGER] }, { state: "unknown" }],
    [
      "that it and a stranger fail by turns, with counters",
      CLOSED,
      BY_TURNS,
      { others: [STRANGER], rises: { a: counts({ failures: 2, notFound: 2 }) } },
      { state: "failed", failure: { cause: "path-not-found" } },
    ],
    ["that are forbidden", CLOSED, twice(reply(403, "forbidden")), {}, { state: "unknown" }],
    ["that are invalid before it is called", CLOSED, twice(reply(422)), {}, { state: "unknown" }],
    ["that its matchConditions may skip", CLOSED, twice(CREATED), { certain: false }, { state: "unknown" }],
    ["that another fails", CLOSED, twice(failure("b", NOT_FOUND)), {}, { state: "hidden", hiddenBy: "b" }],
    [
      "that it answers before another fails",
      CLOSED,
      twice(failure("b", NOT_FOUND)),
      { rises: { a: counts() } },
      { state: "passed" },
    ],
    ["of a fail-open webhook, with no counters", OPEN, twice(CREATED), {}, { state: "unknown" }],
    [
      "that wait for its whole timeout",
      OPEN,
      twice(reply(201, "", 10_020)),
      {},
      { failure: { cause: "handler-timeout" } },
    ],
    [
      "that may have waited for another",
      OPEN,
      twice(reply(201, "", 10_020)),
      { others: [OTHER] },
      { state: "unknown" },
    ],
    [
      "that it fails open",
      OPEN,
      twice(CREATED),
      { rises: { a: counts({ failures: 2, notFound: 2 }) } },
      { failure: { cause: "path-not-found" } },
    ],
    [
      "among many calls, of which few fail",
      OPEN,
      twice(CREATED),
      { rises: { a: counts({ calls: 100, failures: 3 }) } },
      { state: "passed" },
    ],
    [
      "that another makes slow",
      CLOSED,
      twice(reply(201, "", 9000)),
      { others: [OTHER], rises: { a: counts() } },
      { latencyMs: 5 },
    ],
    [
      "whose time another has used up",
      OPEN,
      twice(timeout),
      {
        others: [OTHER],
        rises: { a: counts({ failures: 2, unanswered: 2 }), b: counts({ failures: 2, seconds: 60 }) },
      },
      { state: "hidden", hiddenBy: "b", requestTimedOut: true },
    ],
  ])("%s", (_what, entry, replies, rest, expected) => expect(outcome(entry, replies, rest)).toMatchObject(expected));

  test("a mutating webhook whose patch cannot be applied has not passed, though its counters show an answer", () => {
    const mutating = { ...OPEN, owner: { kind: "MutatingWebhookConfiguration", name: "a" } };
    const stateAfter = (each) => outcome(mutating, twice(each), { rises: { a: counts() } }).state;
    const unapplied = reply(500, "Internal error occurred: replace operation does not apply: doc is missing path");
    expect([stateAfter(unapplied), stateAfter(CREATED)]).toEqual(["unknown", "passed"]);
  });

  const MUTATING = { ...CLOSED, owner: { kind: "MutatingWebhookConfiguration", name: "a" } };

  test.each([
    ["an earlier webhook's 422", reply(422, 'admission webhook "b" denied the request: no')],
    ["an earlier webhook's 409", reply(409, 'admission webhook "b" denied the request: no')],
    ["a 422 that names nobody", reply(422, "The request is invalid")],
    ["a dry run that it does not support", reply(400, 'admission webhook "a" does not support dry run')],
    ["a call that was cancelled", failure("a", post("context canceled"))],
  ])("%s is no sign of a call", (_what, each) => expect(outcome(MUTATING, twice(each)).state).toBe("unknown"));

  test.each([
    ["that is valid", "valid", {}, "failed"],
    ["that is valid, while it answers others", "valid", { calls: 5 }, "unknown"],
    ["that may be invalid", "doubtful", {}, "unknown"],
    ["that may be invalid, while it fails others", "doubtful", { calls: 3, failures: 3 }, "failed"],
  ])("an error on a made-up object %s", (_what, madeUp, rise, state) => {
    const replies = twice(failure("a", 'failed to call webhook: an error on the server ("boom")'));
    expect(outcome(MUTATING, replies, { madeUp, rises: { a: counts({ failures: 2, ...rise }) } }).state).toBe(state);
  });

  test("the error of a namesake on another backend is not its own", () => {
    const others = [entryOf("a", {}, "default/other")];
    const stateOn = (host) => outcome(CLOSED, twice(failure("a", post("EOF", host))), { others }).state;
    expect([stateOn("hook.default.svc:443"), stateOn("other.default.svc:443")]).toEqual(["failed", "hidden"]);
  });
});

/** The root fault of a webhook on a URL, after these real calls and this probe. */
function faultAfter(called, probed?) {
  const backend = "https://hook.example";
  const cluster = listedCluster(configuration("a", webhook(backend)));
  const [caller] = registeredCallers(cluster);
  cluster.put(callResults, { ...called, metadata: { name: callKey(caller) }, backend, from: { name: "cp" } });
  if (probed) cluster.put(probeResults, probeResults.read({ ...probed, metadata: { name: backend } }));
  const { state, faults } = healthOf(caller, { cluster, settings: BASELINE.settings, now: 0 });
  return { state, ...faults[0] };
}

test.each([
  ["a path that works", { state: "reachable" }, undefined, "handler-timeout"],
  ["a path that was not probed", undefined, undefined, "unknown"],
  ["a broken path", { state: "unreachable", cause: "pod-network" }, undefined, "pod-network"],
  [
    "a path that drops large packets",
    { state: "unreachable", cause: "tls-stall" },
    { cause: "mtu", evidence: "e" },
    "mtu",
  ],
])("a timeout on %s", (_what, probed, packetFault, cause) => {
  const timedOut = outcome(CLOSED, twice(failure("a", post("context deadline exceeded"))));
  expect(faultAfter({ ...timedOut, packetFault }, probed)).toMatchObject({ state: "down", cause });
});

test.each([
  ["dial tcp: lookup hooks.example on 10.0.0.2:53: no such host", "the name of its host cannot be resolved"],
  ["remote error: tls: certificate required", "the server demands a client certificate"],
  ["remote error: tls: internal error", "the server refuses the TLS handshake"],
  ["words of a later release", "nothing shows where the call stops"],
])("%j, which has no cause of its own, is put in words", (error, words) => {
  const failed = outcome(CLOSED, twice(failure("a", post(error))));
  expect(faultAfter(failed)).toMatchObject({
    cause: "unknown",
    message: expect.stringContaining(words),
  });
});
