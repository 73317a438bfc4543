import { describe, expect, test } from "vitest";
import { failureWith } from "../../../src/evidence/call-failure.ts";
import { callResults } from "../../../src/evidence/call-results.ts";
import { Cache } from "../../../src/kube/cache/cache.ts";
import { definitionOf, service } from "../../manifests.ts";
import { judged } from "../../ranges/world.ts";
import { listedCluster } from "../state.ts";
import {
  audited,
  CA_BUNDLE,
  CONTROL_PLANE,
  checked,
  created,
  deployment,
  endpoints,
  hook,
  hookService,
  node,
  object,
  pod,
  TO_ENDPOINTS,
  targeting,
  withProbe,
  working,
} from "./webhooks-fixtures.ts";

const found = (...objects) => audited(working(...objects)).findings;
const saying = (words) => expect.stringContaining(words);
const DAY = 24 * 60;

test.each([
  [["v1", "v2"], { action: "deny", impact: "blocking" }],
  [["v1"], { action: "warn", impact: "none", evidence: expect.arrayContaining([saying("a second version")]) }],
])("a conversion webhook with no Service, of a CRD with the versions %j", (names, expected) => {
  const clientConfig = { service: { namespace: "shop", name: "gone" }, caBundle: CA_BUNDLE };
  const spec = {
    conversion: { strategy: "Webhook", webhook: { clientConfig } },
    versions: names.map((name) => ({ name })),
  };
  expect(found(created(definitionOf("example.com", "Widget", spec), DAY))).toMatchObject([
    { cause: "service-missing", ...expected },
  ]);
});

describe("a caBundle", () => {
  test.each([
    ["left out", undefined, "empty"],
    ["a newline", "Cg==", "a placeholder"],
    ["a word", btoa("changeme"), "a placeholder"],
  ])("that is %s long after the install is suspected", (_what, caBundle, words) => {
    expect(found(created(hook({ caBundle }), DAY))).toMatchObject([
      { cause: "certificate-untrusted", proof: "suspected", message: saying(words) },
    ]);
  });

  test("of a conversion names the injector that has not acted", () => {
    const conversion = {
      strategy: "Webhook",
      webhook: { clientConfig: { service: { namespace: "shop", name: "hook" } } },
    };
    const definition = created(definitionOf("example.com", "Widget", { conversion }), DAY);
    definition.metadata.annotations = { "cert-manager.io/inject-ca-from": "shop/serving" };
    expect(found(definition)).toMatchObject([{ fix: saying("inject-ca-from: shop/serving") }]);
  });

  test("is quiet when it is set, new, or left to the system's CAs for a URL", () => {
    expect(found(created(hook(), DAY))).toEqual([]);
    expect(found(created(hook({ caBundle: undefined }), 2))).toEqual([]);
    expect(found(created(hook({ caBundle: undefined }, "https://hook.example.com"), DAY))).toEqual([]);
  });

  test("is quiet in a manifest that leaves it to the injector, or that brings it", () => {
    expect(checked(working(created(hook(), DAY)), [hook({ caBundle: undefined })]).findings).toEqual([]);
    expect(checked(working(created(hook({ caBundle: "" }), DAY)), [hook({ caBundle: CA_BUNDLE })]).findings).toEqual(
      [],
    );
  });
});

describe("a targetPort", () => {
  test("that the pods do not declare is suspected, until a probe gets through", () => {
    const objects = [targeting(443), endpoints("shop/hook", 443, pod())];
    expect(found(objects)).toMatchObject([{ proof: "suspected", fix: saying("targetPort to 8443") }]);
    expect(audited(withProbe(working(objects), { state: "reachable" })).findings).toEqual([]);
    expect(
      audited(withProbe(working(objects), { state: "unreachable", proven: true, cause: "connection-refused" }))
        .findings,
    ).toMatchObject([{ proof: "proven", evidence: expect.arrayContaining([saying("declares 8443")]) }]);
  });

  test.each([[[]], [[{ name: "metrics", containerPort: 8080 }]], [[{ name: "linkerd-proxy", containerPort: 4143 }]]])(
    "is quiet if the pods declare only %j",
    (ports) => {
      expect(found(pod({ ports }))).toEqual([]);
    },
  );

  test("is quiet if the only port that they declare is another Service's, as kube-rbac-proxy's is", () => {
    const metrics = service("shop/metrics", {
      selector: { app: "hook" },
      ports: [{ port: 8443, targetPort: "https" }],
    });
    const objects = [targeting(9443), endpoints("shop/hook", 9443, pod())];
    expect(found(objects)).toMatchObject([{ cause: "connection-refused" }]);
    expect(found(objects, metrics)).toEqual([]);
  });

  test("whose name no pod has leaves the Service with no endpoints", () => {
    expect(found(targeting("webhook"), endpoints("shop/hook", 8443))).toMatchObject([
      {
        cause: "no-endpoints",
        action: "warn",
        message: saying("port named webhook"),
        evidence: expect.arrayContaining([saying("8443 (https)")]),
      },
    ]);
  });

  test.each([
    [{ state: "passed" }, []],
    [{ state: "failed", failure: failureWith("refused") }, [{ proof: "proven", fix: saying("targetPort to 8443") }]],
    [
      { state: "failed", failure: failureWith("dropped") },
      [{ cause: "unknown", evidence: expect.arrayContaining([saying("also suspected")]) }],
    ],
  ])("is blamed only if a real call fails as it would: %j", (result, findings) => {
    const cluster = working(targeting(443), endpoints("shop/hook", 443, pod()));
    const metadata = { name: "ValidatingWebhookConfiguration/checks/hook.example.com" };
    cluster.put(callResults, callResults.read({ metadata, ...result }));
    expect(audited(cluster).findings).toMatchObject(findings);
  });

  test("is quiet in the file that repairs it, in the Service or in the workload", () => {
    const broken = () => working(targeting(443), endpoints("shop/hook", 443, pod()));
    expect(checked(broken(), [targeting(8443), hook()]).findings).toEqual([]);
    expect(checked(broken(), [deployment({ app: "hook" }, [{ containerPort: 443 }]), hook()]).findings).toEqual([]);
  });

  test("is judged on the pod template in a first install", () => {
    const install = (targetPort) =>
      checked(listedCluster(...CONTROL_PLANE), [
        targeting(targetPort),
        deployment({ app: "hook" }, [{ name: "https", containerPort: 8443 }]),
        hook(),
      ]).findings.map(({ action, cause }) => `${action} ${cause}`);
    expect([9443, "webhook", 8443, "https"].map(install)).toEqual([
      ["warn connection-refused"],
      ["warn no-endpoints"],
      [],
      [],
    ]);
  });
});

describe("a selector that also takes", () => {
  const beside = (fields) => {
    const other = pod({ key: "shop/other-1", podIP: "10.244.1.5", ...fields });
    return found(other, endpoints("shop/hook", 8443, pod(), other));
  };

  test("another workload's pods degrades the webhook", () => {
    expect(beside({ owner: "worker-77c9", ports: [] })).toMatchObject([
      { rule: "webhook-degraded", proof: "suspected", message: saying("the pods of worker,") },
    ]);
  });

  test("a second workload with the same port, or an older revision, is quiet", () => {
    expect(beside({ owner: "canary-77c9" })).toEqual([]);
    expect(beside({ owner: "hook-77c9", ports: [] })).toEqual([]);
  });
});

test.each([
  ["hook.shop.svc", true],
  ["gone.shop.svc.cluster.local:8443", true],
  ["hook.shop.svc.corp.internal", true],
  ["hook.shop", true],
  ["hook:443", true],
  ["hook-0.hook.shop.svc.cluster.local", true],
  ["10-244-1-4.shop.pod.cluster.local", true],
  ["devbox:8443", false],
  ["localhost", false],
  ["hook.example.com", false],
  ["example.com", false],
  ["hook.eu.svc.example.com", false],
  ["192.168.1.11:8443", false],
])("whether only the cluster's DNS knows the url %s", (host, suspected) => {
  expect(found(hook({}, `https://${host}/check`)).map(({ cause }) => cause)).toEqual(suspected ? ["cluster-dns"] : []);
});

test("a url with a bare name is fixed with the Service of that name, unless a node has it too", () => {
  expect(found(hook({}, "https://hook"))).toMatchObject([{ fix: saying("{namespace: shop, name: hook, port: 443}") }]);
  expect(found(hook({}, "https://hook"), node("hook", "192.168.1.12"))).toEqual([]);
});

test.each([
  ["my-svc:443", ["cluster-dns"]],
  ["localhost:8443", []],
  ["[fd00::1]", []],
])("with no cluster to look in, the url %s draws %j", (host, causes) => {
  const { findings } = checked(new Cache(), [hook({}, `https://${host}`)]);
  expect(findings.map(({ cause }) => cause)).toEqual(causes);
});

test("a missing Service is looked for in the other namespaces", () => {
  expect(found(hook({}, "web/hook"))).toMatchObject([{ cause: "service-missing", fix: saying("the Service in shop") }]);
  expect(found(hook({}, "web/gone"))).toMatchObject([
    { cause: "service-missing", fix: saying("Create the Service web/gone") },
  ]);
});

describe("no fix offers to delete a CRD, which would delete its objects", () => {
  const converting = (namespace: string) => {
    const webhook = { clientConfig: { service: { namespace, name: "hook", port: 443 }, caBundle: CA_BUNDLE } };
    const versions = [
      { name: "v1", served: true, storage: true },
      { name: "v2", served: true },
    ];
    return definitionOf("example.com", "Widget", { versions, conversion: { strategy: "Webhook", webhook } });
  };

  test("when its conversion's Service is gone", () => {
    for (const others of [[service("default/other")], [hookService()]]) {
      const [{ cause, fix }] = audited(listedCluster(...CONTROL_PLANE, converting("web"), ...others)).findings;
      expect([cause, fix]).toEqual(["service-missing", saying("Keep the CRD widgets.example.com")]);
      expect(fix).not.toMatch(/delete/i);
    }
    expect(found(hook({}, "web/gone"))).toMatchObject([{ fix: saying("save and delete this configuration") }]);
  });

  test("when that Service is about to go", () => {
    const { findings } = judged(hookService(), listedCluster(hookService(), converting("shop")), {
      operation: "DELETE",
    });
    expect(findings).toMatchObject([
      { fix: "Keep it, or first point CustomResourceDefinition widgets.example.com elsewhere." },
    ]);
  });
});

describe("an APIService's own condition", () => {
  const apiService = (conditions, name = "hook") =>
    object("apiregistration.k8s.io/v1", "APIService", "v1.example.com", {
      spec: { service: { namespace: "shop", name }, insecureSkipTLSVerify: true },
      status: { conditions },
    });
  const failing = (error) =>
    apiService([
      {
        type: "Available",
        status: "False",
        message: `failing or missing response from https://10.96.0.9:443/apis: ${error}`,
      },
    ]);

  test.each([
    ['Get "https://10.96.0.9:443/apis": No agent available', "tunnel", "No agent available"],
    ["bad status from https://10.96.0.9:443/apis: 403", "apiservice-unavailable", "403"],
  ])("reports %s", (error, cause, words) => {
    expect(found(failing(error))).toMatchObject([{ cause, action: "warn", message: saying(words) }]);
  });

  test("is quiet when it is True, or about the Service that a write replaces", () => {
    expect(found(apiService([{ type: "Available", status: "True" }]))).toEqual([]);
    expect(checked(working(failing("EOF"), service("shop/new")), [apiService([], "new")]).findings).toEqual([]);
  });
});

test("a headless Service with no pods fails for its type, unless the apiserver connects to endpoints", () => {
  const cluster = (...more) => listedCluster(...CONTROL_PLANE, hookService({ clusterIP: "None" }), hook(), ...more);
  const causes = (each) => audited(each).findings.map(({ cause }) => cause);
  expect(causes(cluster())).toEqual(["service-type"]);
  expect(causes(withProbe(cluster(), { state: "unreachable", proven: true, cause: "service-type" }))).toEqual([
    "service-type",
  ]);
  expect(causes(cluster(TO_ENDPOINTS))).toEqual(["no-endpoints"]);
});
