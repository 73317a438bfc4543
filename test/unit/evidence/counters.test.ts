import fc from "fast-check";
import { expect, test } from "vitest";
import { counterKey, parseCounters, riseBetween, verdictOfCounts } from "../../../src/evidence/counters.ts";

const KEY = counterKey("ValidatingWebhookConfiguration", "a.example.com");
const NOTHING = { calls: 0, failures: 0, notFound: 0, unanswered: 0, cancelled: 0, denials: 0, seconds: 0 };

const sample = (metric, labels, value) =>
  `apiserver_admission_webhook_${metric}{${[labels, 'name="a.example.com",type="validating"'].filter(Boolean)}} ${value}`;
const reading = (lines, started = 1) => parseCounters([`process_start_time_seconds ${started}`, ...lines]);
const passed = (count) => sample("request_total", 'code="200",rejected="false"', count);

test.each([
  ["calls that pass", [passed(3), sample("admission_duration_seconds_sum", "", 0.5)], { calls: 3, seconds: 0.5 }],
  [
    "a fail-closed webhook's wrong path",
    [
      sample("request_total", 'code="404",rejected="true"', 2),
      sample("rejection_count", 'error_type="calling_webhook_error",rejection_code="404"', 2),
    ],
    { calls: 2, failures: 2, notFound: 2 },
  ],
  [
    "a fail-open webhook's timeouts",
    [sample("request_total", 'code="503",rejected="false"', 2), sample("fail_open_count", "", 2)],
    { calls: 2, failures: 2, unanswered: 2 },
  ],
  [
    "denials, even with the code 404",
    [
      sample("request_total", 'code="404",rejected="true"', 2),
      sample("rejection_count", 'error_type="no_error",rejection_code="404"', 2),
    ],
    { calls: 2, denials: 2 },
  ],
  [
    "a fail-open webhook's cancelled calls",
    [sample("request_total", 'code="503",rejected="false"', 2)],
    { calls: 2, cancelled: 2 },
  ],
  [
    "a fail-closed webhook's cancelled calls",
    [sample("request_total", 'code="503",rejected="true"', 2)],
    { calls: 2, cancelled: 2 },
  ],
  [
    "no call for a dry run that it does not support",
    [
      passed(1),
      sample("request_total", 'code="0",rejected="true"', 2),
      sample("rejection_count", 'error_type="apiserver_internal_error",rejection_code="0"', 2),
    ],
    { calls: 1 },
  ],
])("it counts %s", async (_what, lines, counts) => {
  expect(riseBetween(await reading([]), await reading(lines), KEY)).toEqual({ ...NOTHING, ...counts });
});

test("old failures are no rise, and neither is another apiserver's count", async () => {
  const old = [passed(5), sample("fail_open_count", "", 5)];
  expect(riseBetween(await reading(old), await reading(old), KEY)).toBeUndefined();
  expect(riseBetween(await reading([]), await reading(old, 2), KEY)).toBeUndefined();
});

test("a mutating webhook of the same name has its own counters", async () => {
  const key = counterKey("MutatingWebhookConfiguration", "a.example.com");
  expect(riseBetween(await reading([]), await reading([passed(1)]), key)).toBeUndefined();
});

test("the egress dialer's metrics show a tunnel", async () => {
  const dialled = 'apiserver_egress_dialer_dial_start_total{protocol="grpc",transport="uds"} 1';
  expect([(await reading([dialled])).tunnelled, (await reading([passed(1)])).tunnelled]).toEqual([true, false]);
});

test("the rise is the difference, whatever other lines lie around it", async () => {
  const property = fc.asyncProperty(
    fc.nat(),
    fc.integer({ min: 1 }),
    fc.array(fc.string()),
    async (from, rise, noise) => {
      const after = await reading([...noise, passed(from + rise), ...noise]);
      expect(riseBetween(await reading([passed(from)]), after, KEY)).toEqual({ ...NOTHING, calls: rise });
    },
  );
  await fc.assert(property, { seed: 1 });
});

test.each([
  ["answers", { calls: 2 }, "answered", 0, undefined],
  ["denials", { calls: 2, denials: 2 }, "answered", 0, undefined],
  ["one failure alone", { calls: 1, failures: 1 }, "unknown", 1, undefined],
  ["3 failures in 20", { calls: 20, failures: 3 }, "failing", 3, "handler-error"],
  ["3 failures in 40", { calls: 40, failures: 3 }, "answered", 3, undefined],
  ["a wrong path", { calls: 2, failures: 2, notFound: 2 }, "failing", 2, "path-not-found"],
  ["timeouts", { calls: 2, failures: 2, unanswered: 2, seconds: 20 }, "failing", 2, "handler-timeout"],
  [
    "calls cut off by the request's deadline",
    { calls: 2, failures: 2, unanswered: 2, seconds: 4 },
    "failing",
    2,
    "handler-timeout",
  ],
  ["closed connections", { calls: 2, failures: 2, unanswered: 2, seconds: 0.1 }, "failing", 2, "handler-error"],
  [
    "calls that hung until their client gave up",
    { calls: 3, cancelled: 3, seconds: 3 },
    "failing",
    3,
    "handler-timeout",
  ],
  ["one replica that hangs", { calls: 20, cancelled: 10, seconds: 50 }, "failing", 10, "handler-timeout"],
  ["calls cancelled at once", { calls: 5, cancelled: 5, seconds: 0.1 }, "unknown", 0, undefined],
  [
    "calls cancelled at once among many answers",
    { calls: 1000, cancelled: 100, seconds: 95 },
    "answered",
    0,
    undefined,
  ],
  ["failures among calls cancelled at once", { calls: 50, cancelled: 48, failures: 2 }, "failing", 2, "handler-error"],
  [
    "one timeout beside calls cancelled at once",
    { calls: 4, cancelled: 3, failures: 1, unanswered: 1, seconds: 10 },
    "unknown",
    1,
    undefined,
  ],
])("the verdict on %s", (_what, counts, ...expected) => {
  const { state, failed, failure } = verdictOfCounts({ ...NOTHING, ...counts }, 10);
  expect([state, failed, failure?.cause]).toEqual(expected);
});
