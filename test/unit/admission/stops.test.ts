import { pino } from "pino";
import { describe, expect, test, vi } from "vitest";
import { Metrics } from "../../../src/admission/metrics.ts";
import { Reviewer } from "../../../src/admission/reviewer.ts";
import { BackendReader } from "../../../src/client/backend-reader.ts";
import { LiveState } from "../../../src/client/live-state.ts";
import { judgeApply } from "../../../src/engine/apply.ts";
import { PolicyReloader } from "../../../src/files/policy-reloader.ts";
import { Cache } from "../../../src/kube/cache/cache.ts";
import { BUNDLES } from "../../../src/policy/bundles.ts";
import { namespace } from "../../manifests.ts";
import {
  deployment,
  endpoints,
  hook,
  hookService,
  manifestOf,
  NOW,
  object,
  pod,
  working,
} from "../rules/webhooks-fixtures.ts";

const HOOK = deployment({ app: "hook" }, [{ containerPort: 8443 }]);
const NO_REPLICAS = { ...HOOK, spec: { ...HOOK.spec, replicas: 0 } };
const SECOND = pod({ key: "shop/hook-2", podIP: "10.244.1.5" });
const PAIR = [SECOND, endpoints("shop/hook", 8443, pod(), SECOND)];
const terminating = (each) => ({ ...each, metadata: { ...each.metadata, deletionTimestamp: "2026-06-01T12:00:00Z" } });
const starting = (each) => ({ ...each, status: { phase: "Pending" } });

const named = { namespace: "shop", name: "hook" };
const scale = (replicas?) => ({
  ...named,
  kind: { group: "autoscaling", kind: "Scale" },
  resource: { resource: "deployments" },
  subResource: "scale",
  operation: "UPDATE",
  object: { spec: { replicas } },
});
const update = { ...named, kind: { group: "apps", kind: "Deployment" }, operation: "UPDATE", object: NO_REPLICAS };
const remove = ({ apiVersion, kind, metadata, ...rest }, fields = {}) => ({
  namespace: metadata.namespace,
  name: metadata.name,
  kind: { group: apiVersion === "v1" ? "" : "apps", kind },
  operation: "DELETE",
  oldObject: { metadata, ...rest },
  ...fields,
});
const evict = (name, object = {}) => ({
  namespace: "shop",
  name,
  kind: { group: "policy", kind: "Eviction" },
  subResource: "eviction",
  operation: "CREATE",
  object,
});
const ACTIONS = [
  ["a scale", scale()],
  ["an update", update],
  ["a deletion", remove(HOOK)],
  ["the deletion of a collection", remove(HOOK, { name: "" })],
  ["the deletion of the namespace", remove(namespace("shop"))],
  ["an eviction", evict("hook-1")],
];

function guard(objects = [], { bundle = "strict@3", call = undefined } = {}) {
  const cache = working(HOOK, objects);
  const clock = { now: NOW };
  const policies = new PolicyReloader(undefined, { policy: BUNDLES.get(bundle), files: [] });
  const state = new LiveState(cache, policies, pino({ enabled: false }), () => clock.now);
  const backendReader = call && new BackendReader(cache, { call });
  const reviewer = new Reviewer({ state, metrics: new Metrics(), isReady: () => true, backendReader });
  const verdictOn = async (request) => {
    const { status, warnings } = await reviewer.validate(request);
    if (status || warnings)
      expect(status?.message ?? warnings[0]).toMatch(/webhook-backend-.*(hook.example.com|checks)/);
    return status?.code ?? (warnings ? "warned" : "silent");
  };
  return { verdictOn, clock, state };
}

describe.each(ACTIONS)("%s", (name, request) => {
  test("is warned of, and refused by strict@3 alone", async () => {
    expect(await guard([], { bundle: "baseline@1" }).verdictOn(request)).toBe("warned");
    expect(await guard([], { bundle: "strict@2" }).verdictOn(request)).toBe("warned");
    expect(await guard().verdictOn(request)).toBe(name === "an eviction" ? 429 : 403);
  });

  test("is silent for a fail-open webhook, and for a backend that has no ready pod to lose", async () => {
    for (const each of [hook({ failurePolicy: "Ignore" }), starting(pod()), terminating(pod())]) {
      expect(await guard([each]).verdictOn(request)).toBe("silent");
    }
  });

  test("is not refused in a namespace that is being deleted, in a pause, or if the apiserver cannot confirm it", async () => {
    expect(await guard([terminating(namespace("shop"))]).verdictOn(request)).toBe("warned");
    expect(await guard([], { call: () => Promise.reject(new Error("down")) }).verdictOn(request)).toBe("warned");
    const paused = guard();
    paused.state.paused = true;
    expect(await paused.verdictOn(request)).toBe("warned");
  });
});

/** Lists of an apiserver that has the working webhook's objects, but for one kind. */
const lacking = (gone) => async (_method, path) => {
  const all = {
    pods: pod(),
    services: hookService(),
    namespaces: namespace("shop"),
    validatingwebhookconfigurations: hook(),
  };
  const plural = path.split("/").at(-1);
  return { items: plural === gone ? [] : [all[plural]] };
};

test.each([
  ["nothing", remove(HOOK), 403],
  ["services", remove(HOOK), "silent"],
  ["validatingwebhookconfigurations", remove(HOOK), "silent"],
  ["nothing", remove(hookService()), "warned"],
  ["validatingwebhookconfigurations", remove(hookService()), "silent"],
])(
  "an uninstall is judged by the apiserver, which lacks %s that the cache still has",
  async (gone, request, verdict) => {
    expect(await guard([], { call: lacking(gone) }).verdictOn(request)).toBe(verdict);
  },
);

test.each([
  ["a scale to one", [], scale(1), "silent"],
  ["an eviction with another pod ready", PAIR, evict("hook-1"), "silent"],
  ["an eviction with the other pod starting", [starting(SECOND)], evict("hook-1"), 429],
  ["an eviction with the other pod terminating", [...PAIR, terminating(SECOND)], evict("hook-1"), 429],
  ["the eviction of the pod that is starting", [starting(SECOND)], evict("hook-2"), "silent"],
  ["a scale with another workload's pod ready", [pod({ key: "shop/new-1", owner: "new-1a2b" })], scale(), "silent"],
  ["a deletion that orphans the pods", [], remove(HOOK, { options: { propagationPolicy: "Orphan" } }), "silent"],
  ["a repeated deletion", [], remove(terminating(HOOK)), "silent"],
  ["a deletion by an operator", [], remove(HOOK, { userInfo: { username: "system:serviceaccount:a:b" } }), "warned"],
  ["a deletion by k3s' administrator", [], remove(HOOK, { userInfo: { username: "system:admin" } }), 403],
  [
    "the deletion of a StatefulSet of the same name",
    [object("apps/v1", "StatefulSet", "shop/hook")],
    remove(object("apps/v1", "StatefulSet", "shop/hook")),
    "silent",
  ],
  [
    "the deletion of the only namespace that the webhook selects",
    [hook({ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "shop" } } })],
    remove(namespace("shop")),
    "warned",
  ],
])("%s", async (_name, objects, request, verdict) => {
  expect(await guard(objects).verdictOn(request)).toBe(verdict);
});

test("of two evictions at once the second waits, unless the first was a dry run or came to nothing", async () => {
  const { verdictOn, clock } = guard(PAIR);
  expect(await verdictOn(evict("hook-2", { deleteOptions: { dryRun: ["All"] } }))).toBe("silent");
  expect(await verdictOn(evict("hook-1"))).toBe("silent");
  expect(await verdictOn(evict("hook-2"))).toBe(429);
  clock.now += 5000;
  expect(await verdictOn(evict("hook-2"))).toBe("silent");
});

test("a drain of 100 pods that back no webhook makes no request", async () => {
  const call = vi.fn();
  const others = Array.from({ length: 100 }, (_, index) => pod({ key: `shop/web-${index}`, labels: { app: "web" } }));
  const { verdictOn } = guard(others, { call });
  for (const { metadata } of others) expect(await verdictOn(evict(metadata.name))).toBe("silent");
  expect(call).not.toHaveBeenCalled();
});

describe("check", () => {
  const checked = (cluster, objects, policy = BUNDLES.get("strict@3")) => {
    const { findings, outage, crashes } = judgeApply(objects.map(manifestOf), { cluster }, policy, NOW);
    expect(crashes).toEqual([]);
    return [findings.find(({ rule }) => rule === "webhook-backend-stopped")?.action, outage];
  };
  const successor = { ...HOOK, metadata: { ...HOOK.metadata, name: "next" } };

  test("finds no replicas behind a fail-closed webhook, also with no cluster to compare with", () => {
    expect(checked(working(HOOK), [NO_REPLICAS])).toEqual(["deny", true]);
    expect(checked(new Cache(), [NO_REPLICAS, hookService(), hook()])[0]).toBe("warn");
  });

  test("is silent if the same apply brings other pods or fails the webhook open", () => {
    expect(checked(working(HOOK), [NO_REPLICAS, successor])).toEqual([undefined, false]);
    expect(checked(working(HOOK), [NO_REPLICAS, hook({ failurePolicy: "Ignore" })])).toEqual([undefined, false]);
  });

  test("counts a write that cuts a webhook off as an outage, whatever the policy", () => {
    const { rules, ...rest } = BUNDLES.get("baseline@1");
    const off = { ...rest, rules: Object.fromEntries(Object.keys(rules).map((id) => [id, "off"])) };
    const mistyped = hookService({ selector: { app: "hok" } });
    for (const each of [NO_REPLICAS, mistyped, hookService({ ports: [{ port: 80 }] })]) {
      expect(checked(working(HOOK), [each], off)).toEqual([undefined, true]);
    }
    expect(checked(working(hook({ failurePolicy: "Ignore" })), [mistyped], off)).toEqual([undefined, false]);
  });
});
