import { expect, test } from "vitest";
import { registeredCallers } from "../../../src/calls/registered-callers.ts";
import { healthOf } from "../../../src/health/health.ts";
import { WebhookMonitor } from "../../../src/manager/webhook-monitor.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { configuration, webhook } from "../../manifests.ts";
import { put } from "../../ranges/world.ts";
import { CA_BUNDLE, endpoints, hook, NOW, pod, withProbe, working } from "../rules/webhooks-fixtures.ts";

const MINUTE = 60_000;
const BAD_CA = { state: "reachable", certificates: [{ cause: "certificate-untrusted" }] };
const counted = (calls, failures, more = {}) => ({
  counts: { calls, failures, notFound: 0, unanswered: failures, cancelled: 0, denials: 0, seconds: 0, ...more },
});
const HANGING = counted(3, 3, { seconds: 30 });
const changed = (...objects) => ({ objects });
const atPath = (path) =>
  hook({ clientConfig: { service: { namespace: "shop", name: "hook", path }, caBundle: CA_BUNDLE } });

/** The cause, or else the metric, after each step. Steps are half a minute apart, unless they give their time. */
async function history(steps) {
  const cluster = working();
  let step = steps[0];
  const counters = { readIfDue: async () => step.counts && (() => step.counts) };
  const monitor = new WebhookMonitor(cluster, counters, { post: async () => {} });
  const seen = [];
  for (step of steps) {
    withProbe(put(cluster, step.objects ?? []), step.probe ?? { state: "reachable" });
    const now = NOW + (step.at ?? (seen.length * MINUTE) / 2);
    await monitor.update({ cluster, policy: BASELINE, now }, []);
    const [up] = monitor.samples.map(([, value]) => value);
    const { faults } = healthOf(registeredCallers(cluster)[0], { cluster, settings: BASELINE.settings, now });
    seen.push(up === false ? faults[0].cause : up);
  }
  return seen;
}

test.each([
  ["nothing is known", [{ probe: { state: "unknown" } }], [undefined]],
  ["only real calls are known", [{ probe: { state: "unknown" }, ...counted(1, 0) }], [true]],
  ["a probe proves a fault", [{ probe: BAD_CA, ...counted(5, 0) }], ["certificate-untrusted"]],
  ["the path is wrong", [counted(2, 2, { notFound: 2, unanswered: 0 })], ["path-not-found"]],
  ["connections are closed at once", [counted(2, 2)], ["handler-error"]],
  ["one call in a thousand fails", [counted(1000, 1)], [true]],
  ["its seldom calls fail one after another", [counted(1, 1), {}, counted(1, 1)], [true, true, "handler-error"]],
  ["a handler hangs until a call succeeds", [HANGING, {}, counted(1, 0)], ["handler-timeout", "handler-timeout", true]],
  ["a handler hangs, and nobody calls it again", [HANGING, { at: 20 * MINUTE }], ["handler-timeout", undefined]],
  ["calls begin to fail, and then end", [counted(4, 2), {}, {}], ["handler-error", "handler-error", true]],
  ["calls begin to succeed, and then end", [HANGING, counted(4, 2), {}], ["handler-timeout", "handler-error", true]],
  [
    "its pod is replaced",
    [HANGING, changed(endpoints("shop/hook", 8443, pod({ podIP: "10.244.1.5" })))],
    ["handler-timeout", true],
  ],
  ["it gets a new path", [HANGING, changed(atPath("/new"))], ["handler-timeout", true]],
  ["it gets a longer timeout", [HANGING, changed(hook({ timeoutSeconds: 30 }))], ["handler-timeout", true]],
  ["it only fails open", [HANGING, changed(hook({ failurePolicy: "Ignore" }))], ["handler-timeout", "handler-timeout"]],
  [
    "another webhook has its name",
    [{ ...HANGING, ...changed(configuration("other", webhook("shop/hook", { caBundle: CA_BUNDLE }))) }],
    [undefined],
  ],
  [
    "the counters still hold failures from before a repair, and then new ones",
    [{ probe: BAD_CA }, {}, counted(2, 2), counted(2, 2)],
    ["certificate-untrusted", true, true, "handler-error"],
  ],
])("when %s", async (_, steps, expected) => {
  expect(await history(steps)).toEqual(expected);
});
