// Every state, kind of caller and policy, against every surface that says whether a webhook works.
import { describe, expect, test } from "vitest";
import { registeredCallers } from "../../../src/calls/registered-callers.ts";
import { callKey, callResults } from "../../../src/evidence/call-results.ts";
import { judgeBackend } from "../../../src/gate/entries.ts";
import { WebhookMonitor } from "../../../src/manager/webhook-monitor.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { exitStatusOfAnswers } from "../../../src/report/answers.ts";
import { exitStatus } from "../../../src/report/report.ts";
import { certificate } from "../../e2e/backends.ts";
import { configuration, webhook } from "../../manifests.ts";
import { put } from "../../ranges/world.ts";
import { doctorOn, NOW, rendered, whyOn } from "../report/clusters.ts";
import {
  CA_BUNDLE,
  CONTROL_PLANE,
  endpoints,
  hookService,
  object,
  pod,
  targeting,
  withProbe,
} from "../rules/webhooks-fixtures.ts";
import { listedCluster } from "../state.ts";

const SERVICE = { namespace: "shop", name: "hook", port: 443 };

/** Each registers one caller of shop/hook:443. */
const CALLERS = {
  "fail-closed": (caBundle) => configuration("checks", webhook("shop/hook", { caBundle })),
  "fail-open": (caBundle) => ({
    ...configuration("checks", webhook("shop/hook", { caBundle, failurePolicy: "Ignore" })),
    kind: "MutatingWebhookConfiguration",
  }),
  conversion: (caBundle) =>
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", {
      spec: {
        versions: [{ name: "v1" }, { name: "v2" }],
        conversion: { strategy: "Webhook", webhook: { clientConfig: { service: SERVICE, caBundle } } },
      },
    }),
  APIService: (caBundle, status = {}) =>
    object("apiregistration.k8s.io/v1", "APIService", "v1.example.com", {
      spec: { service: SERVICE, caBundle },
      status,
    }),
};
const WEBHOOKS = ["fail-closed", "fail-open"];

const WEBHOOK_RULES = Object.keys(BASELINE.rules).filter((id) => id.startsWith("webhook-"));
const POLICIES = {
  enforce: BASELINE,
  audit: { ...BASELINE, mode: "audit" },
  exempt: { ...BASELINE, exemptions: [{ rules: WEBHOOK_RULES, namespaces: ["*"], names: ["*"], reason: "known" }] },
  off: { ...BASELINE, rules: { ...BASELINE.rules, ...Object.fromEntries(WEBHOOK_RULES.map((id) => [id, "off"])) } },
};

const REACHABLE = { state: "reachable" };
const failure = (fields) => ({
  state: "unreachable",
  cause: "pod-network",
  message: "It fails.",
  since: NOW,
  ...fields,
});
const counts = (fields) => ({
  calls: 4,
  failures: 0,
  notFound: 0,
  unanswered: 0,
  cancelled: 0,
  denials: 0,
  seconds: 0,
  ...fields,
});
const daysAgo = (NOW - Date.now()) / 86_400_000;
const EXPIRED_CA = certificate(["hook.shop.svc"], [daysAgo - 100, daysAgo - 1]).caBundle;
const unavailable = (message) => ({ conditions: [{ type: "Available", status: "False", message }] });
const NOT_FOUND =
  "failing or missing response from https://10.96.0.9:443/apis/example.com/v1: bad status from https://10.96.0.9:443/apis/example.com/v1: 404";
const BAD_CERTIFICATE = { ...REACHABLE, certificates: [{ cause: "certificate-name", message: "Another name." }] };
const failedCreate = (minutesAgo) =>
  object("v1", "Event", "shop/web.1", {
    involvedObject: { kind: "ReplicaSet", name: "web-7d9f" },
    reason: "FailedCreate",
    lastTimestamp: new Date(NOW - minutesAgo * 60_000).toISOString(),
    message:
      'failed calling webhook "hook.example.com": failed to call webhook: Post "https://h": context deadline exceeded',
  });

/** `gate` is the map that holds the backend while the policy is enforced. It knows only objects and probes. */
const SITUATIONS = [
  { what: "a real call passed", probe: REACHABLE, call: { state: "passed" }, state: "up", gate: "verified" },
  { what: "others' calls are answered", only: WEBHOOKS, counts: counts({}), state: "up" },
  { what: "only the path was tested", probe: REACHABLE, state: "reachable", gate: "verified" },
  { what: "nothing was tested", state: "unknown" },
  {
    what: "one replica is dead",
    probe: failure({ state: "degraded" }),
    state: "degraded",
    cause: "pod-network",
    gate: "warn",
  },
  { what: "probes prove a fault", probe: failure({ proven: true }), state: "down", cause: "pod-network", gate: "deny" },
  {
    what: "calls fail for no known cause",
    probe: failure({ cause: "unknown", repeated: true }),
    state: "down",
    gate: "warn",
  },
  { what: "one probe failed", probe: failure({}), state: "suspected", cause: "pod-network", gate: "warn" },
  {
    what: "the objects suggest a wrong port",
    objects: [targeting(9443)],
    state: "suspected",
    cause: "connection-refused",
    gate: "warn",
  },
  {
    what: "the Service lacks the port",
    objects: [hookService({ ports: [{ port: 80 }] })],
    state: "down",
    cause: "port-missing",
  },
  { what: "the certificate is wrong", probe: BAD_CERTIFICATE, state: "down", cause: "certificate-name", gate: "warn" },
  {
    what: "the CA has expired",
    caBundle: EXPIRED_CA,
    probe: REACHABLE,
    state: "down",
    cause: "certificate-expired",
    gate: "verified",
  },
  {
    what: "the backend answers 404",
    only: ["APIService"],
    status: unavailable(NOT_FOUND),
    probe: REACHABLE,
    state: "down",
    cause: "path-not-found",
    gate: "verified",
  },
  {
    what: "it is not Available, and checks no certificate",
    only: ["APIService"],
    spec: { insecureSkipTLSVerify: true },
    status: unavailable("words of a later release"),
    probe: BAD_CERTIFICATE,
    state: "down",
    cause: "apiservice-unavailable",
    gate: "warn",
  },
  ...[
    {
      what: "it hangs until its callers give up",
      counts: counts({ cancelled: 4, seconds: 8 }),
      state: "down",
      cause: "handler-timeout",
    },
    { what: "it answers 500", counts: counts({ failures: 4 }), state: "down", cause: "handler-error" },
    {
      what: "3 calls in 20 fail",
      counts: counts({ calls: 20, failures: 3 }),
      state: "degraded",
      cause: "handler-error",
    },
    { what: "one call in a thousand fails", counts: counts({ calls: 1000, failures: 1 }), state: "up" },
    { what: "its only call failed", counts: counts({ calls: 1, failures: 1 }), state: "reachable" },
  ].map((each) => ({ ...each, only: WEBHOOKS, probe: REACHABLE, gate: "verified" })),
  {
    what: "an outage ended 13 minutes ago",
    only: WEBHOOKS,
    objects: [failedCreate(13)],
    probe: REACHABLE,
    state: "reachable",
    gate: "verified",
  },
  { what: "a controller was just refused", only: ["fail-closed"], objects: [failedCreate(1)], state: "suspected" },
];

const EXPECTED = {
  up: { metric: [true], why: 0 },
  reachable: { metric: [true], why: 2 },
  degraded: { metric: [false], why: 1 },
  down: { metric: [false], why: 1 },
  suspected: { metric: [], why: 2 },
  unknown: { metric: [], why: 2 },
};

function stage({ caBundle = CA_BUNDLE, status, spec, objects = [], probe, call }, kind) {
  const owner = CALLERS[kind](caBundle, status);
  const cluster = listedCluster(...CONTROL_PLANE, pod(), hookService(), endpoints("shop/hook", 8443, pod()));
  put(cluster, [spec ? { ...owner, spec: { ...owner.spec, ...spec } } : owner, ...objects]);
  if (probe) withProbe(cluster, probe);
  const [caller] = registeredCallers(cluster);
  if (call) cluster.put(callResults, { metadata: { name: callKey(caller) }, backend: caller.backend.key, ...call });
  return { cluster, caller };
}

describe.each(SITUATIONS)("when $what", (situation) => {
  const { only = Object.keys(CALLERS), state, cause, gate } = situation;
  const cases = only.flatMap((kind) => Object.keys(POLICIES).map((policy) => [kind, policy]));

  test.each(cases)(`a %s caller is ${state} everywhere, under the policy %s`, async (kind, policyName) => {
    const policy = POLICIES[policyName];
    const { cluster, caller } = stage(situation, kind);
    const context = { cluster, policy, now: NOW };
    const readings = [() => situation.counts];
    const posted = [];
    const events = { post: async ({ reason }) => void posted.push(reason) };
    const monitor = new WebhookMonitor(cluster, { readIfDue: async () => readings.shift() }, events);
    await monitor.update(context, []);
    await monitor.update(context, []);
    const [doctor, why] = [doctorOn(cluster, policy), whyOn(cluster, caller.owner.name, { policy })];
    const healthIn = (report) => JSON.parse(rendered(report, "json")).health;

    const fails = EXPECTED[state].why === 1;
    const blocks = fails && kind !== "fail-open";
    const { kind: ownerKind, name } = caller.owner;
    const entry = {
      kind: ownerKind,
      configuration: name,
      name: caller.webhook?.name ?? name,
      backend: "shop/hook:443",
    };
    expect({
      json: [healthIn(doctor), healthIn(why)],
      why: exitStatusOfAnswers(why.answers),
      doctor: [exitStatus(doctor), exitStatus(doctor, "outage")],
      saysFailing: /(Writes|Requests) fail now/.test(rendered(doctor)),
      saysSkipped: rendered(doctor).includes("Writes go unchecked"),
      metric: monitor.samples.map(([, up]) => up),
      failing: monitor.failing,
      posted,
    }).toEqual({
      json: Array(2).fill([{ ...entry, state, cause }]),
      why: EXPECTED[state].why,
      doctor: Array(2).fill(Number(blocks)),
      saysFailing: blocks,
      saysSkipped: fails && !blocks,
      metric: EXPECTED[state].metric,
      failing: Number(fails),
      posted: fails ? ["WebhookDown"] : [],
    });

    const map = judgeBackend(SERVICE, context).entry?.map;
    if (policyName === "enforce") expect(map).toBe(gate);
    else expect(["verified", undefined]).toContain(map);
  });
});
