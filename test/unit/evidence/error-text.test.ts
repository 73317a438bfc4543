import fc from "fast-check";
import { expect, test } from "vitest";
import { readError, readPastedText } from "../../../src/evidence/error-text.ts";
import { ANY_FAULT } from "../../../src/evidence/symptoms.ts";

const found = (text: string) => readPastedText(text).mentions.map(({ kind, name }) => `${kind} ${name}`);

const failed = (name: string) =>
  `Internal error occurred: failed calling webhook "${name}": failed to call webhook: Post "https://hook.shop.svc:443/validate?timeout=10s": context deadline exceeded`;
const UNAVAILABLE = "the server is currently unable to handle the request";

test.each([
  [
    "kubectl",
    `Error from server (InternalError): error when creating "a.yaml": ${failed("a.b.io")}`,
    ["webhook a.b.io"],
  ],
  [
    "Helm, with two errors",
    `Error: 2 errors occurred:\n\t* ${failed("a.b.io")}\n\t* ${failed("c.d.io")}\n`,
    ["webhook a.b.io", "webhook c.d.io"],
  ],
  ["the same error twice", `${failed("a.b.io")}\n${failed("a.b.io")}`, ["webhook a.b.io"]],
  ["words that a shell has unquoted", "failed calling webhook a.b.io: Post https://x: EOF", ["webhook a.b.io"]],
  ["an old apiserver", 'failed calling admission webhook "a.b.io": Post', ["webhook a.b.io"]],
  [
    "the apiserver's log",
    "W0105 dispatcher.go:210] Failed calling webhook, failing open a.b.io: EOF",
    ["webhook a.b.io"],
  ],
  [
    "YAML that continues a line",
    'message: "admission webhook \\"a.b.io\\" denied the\\\n    \\ request: no"',
    ["denial a.b.io"],
  ],
  ["a denial", 'Error from server: admission webhook "a.b.io" denied the request: no team label', ["denial a.b.io"]],
  [
    "a conversion",
    'conversion webhook for cert-manager.io/v1alpha2, Kind=Issuer failed: Post "https://a.b.svc:443/convert"',
    ["conversion cert-manager.io/Issuer"],
  ],
  [
    "discovery",
    `unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: ${UNAVAILABLE}, a.io/v1: ${UNAVAILABLE}`,
    ["api v1beta1.metrics.k8s.io", "api v1.a.io"],
  ],
  [
    "stale discovery",
    "server APIs: metrics.k8s.io/v1beta1: stale GroupVersion discovery: metrics.k8s.io/v1beta1",
    ["api v1beta1.metrics.k8s.io"],
  ],
  [
    "kubectl's cache",
    `memcache.go:287] couldn't get resource list for metrics.k8s.io/v1beta1: ${UNAVAILABLE}`,
    ["api v1beta1.metrics.k8s.io"],
  ],
  [
    "a read of an aggregated API",
    `Error from server (ServiceUnavailable): ${UNAVAILABLE} (get pods.metrics.k8s.io)`,
    ["api metrics.k8s.io"],
  ],
  [
    "an autoscaler's external metric",
    `unable to fetch metrics: ${UNAVAILABLE} (get queue.jobs_waiting.external.metrics.k8s.io)`,
    ["api external.metrics.k8s.io"],
  ],
  [
    "kubectl get apiservices",
    "v1.apps    Local     True    9d\nv1.b.io    b/api    True    9d\nv1.a.io    a/api    False (MissingEndpoints)   9d",
    ["api v1.a.io"],
  ],
  [
    "an APIService's condition",
    'failing or missing response from https://10.0.0.7:4443/apis/a.io/v1beta1: Get "https://10.0.0.7:4443": EOF',
    ["api v1beta1.a.io"],
  ],
  [
    "a dry run that is refused",
    'dry-run failed, reason: BadRequest, error: admission webhook "a.b.io" does not support dry run',
    ["webhook a.b.io"],
  ],
  ["a comment that is wrapped", '# Error creating: failed calling webhook\n# "a.b.io": EOF', ["webhook a.b.io"]],
  ["kubectl top", "error: Metrics API not available", ["api metrics.k8s.io"]],
  [
    "the aggregator's log",
    "available_controller.go:460] v1beta1.metrics.k8s.io failed with: failing or missing response",
    ["api v1beta1.metrics.k8s.io"],
  ],
  ["an error without its start", '...Post "https://hook.shop.svc:443/validate": EOF', ["service shop/hook"]],
  ["a name", " cert-manager-webhook\n", ["name cert-manager-webhook"]],
  ["another error", 'Error from server (NotFound): namespaces "shop" not found', []],
  ["nothing", " \n", []],
])("%s", (_what, text, mentions) => expect(found(text)).toEqual(mentions));

const wrapAt = (width: number, prefix: string) => (text: string) =>
  text.replace(new RegExp(`.{${width}}`, "g"), `$&\r\n${prefix}`);

/** What logs and tools do to an error before a person sees it. */
const encodings = fc.constantFrom<(text: string) => string>(
  (text) => JSON.stringify({ level: "error", msg: "Reconciler error", error: text }),
  (text) => `time="2027-01-05T09:30:00Z" level=error msg=${JSON.stringify(text)}`,
  (text) => `\x1b[31m${text.replace("webhook", "\x1b[1mwebhook\x1b[22m")}\x1b[0m`,
  (text) => `deployment.apps/web unchanged\n${text}\nmake: *** [deploy] Error 1`,
);

/** What a terminal, a chat or a web page then does. */
const displays = fc.oneof(
  fc
    .tuple(fc.integer({ min: 20, max: 120 }), fc.constantFrom("", "    ", "│ ", "> "))
    .map(([width, prefix]) => wrapAt(width, prefix)),
  fc.constantFrom<(text: string) => string>(
    (text) => text,
    (text) => text.replaceAll('"', "&quot;"),
    (text) => text.replaceAll('"', "\\u0022"),
    (text) => text.replaceAll('"', "”").replaceAll(" ", "\u00a0"),
  ),
);

test("the name and the symptom survive any way of pasting", () => {
  const label = fc.stringMatching(/^[a-z0-9]([a-z0-9-]{0,12}[a-z0-9])?$/);
  const names = fc.array(label, { minLength: 3, maxLength: 5 }).map((labels) => labels.join("."));
  const property = fc.property(names, fc.array(encodings, { maxLength: 3 }), displays, (name, encode, display) => {
    const shown = encode.reduce((text, each) => each(text), failed(name));
    // A terminal wraps what it shows, so never inside a colour code.
    const pasted = shown.includes("\x1b") ? shown : display(shown);
    expect(found(pasted)).toEqual([`webhook ${name}`]);
    expect(readError(pasted)[0].symptom).toBe("silent");
  });
  fc.assert(property, { seed: 15, numRuns: 1000 });
});

test("a mention holds nothing but the characters of a name", () => {
  const pieces = [
    'failed calling webhook "',
    '" denied the request',
    "admission webhook ",
    "a.b",
    '"',
    ":",
    "$(id)",
    "`",
    "<b>",
    "\x1b[2J",
    "\n",
    "';",
  ];
  const property = fc.property(fc.string({ unit: fc.constantFrom(...pieces) }), (text) => {
    for (const { name } of readPastedText(text).mentions) expect(name).toMatch(/^\w[\w.:/-]*$/);
  });
  fc.assert(property, { seed: 15, numRuns: 1000 });
});

test.each(["\\", "a", ":a", "v1.", "v1.a ", "\n ", "admission webhook a"])(
  "a megabyte of %j hides no error after it",
  (unit) => {
    expect(found(`${unit.repeat(1_000_000 / unit.length)} ${failed("a.b.io")}`)).toEqual(["webhook a.b.io"]);
  },
);

const CALL = 'failed calling webhook "a.b.io": failed to call webhook:';
const POST = `${CALL} Post "https://a.b.svc:443/x?timeout=10s":`;

test.each([
  [
    `${POST} EOF\nmake: *** [deploy] Error 1`,
    "closed",
    ["handler-error", "not-tls", "mesh-mtls", "tunnel", "proxy", "unknown"],
  ],
  [`${CALL} Post https://a.b.svc:443/x?timeout=30s: service "a" not found`, "service-missing", ["service-missing"]],
  [
    `${POST} tls: failed to ver\n│ ify certificate: x509: certificate is valid for c, not a`,
    "certificate-name",
    ["certificate-name"],
  ],
  [`${CALL} the server could not find the requested resource`, "not-found", ["path-not-found"]],
  [`${CALL} Post "https://a.b.sv...`, "unknown", [...ANY_FAULT, "unknown"]],
  [`Failed calling webhook, failing open a.b.io: ${POST} No agent available`, "tunnel", ["tunnel"]],
  ['...Post "https://a.b.svc:443/x": no endpoints available for service "a"', "no-endpoints", ["no-endpoints"]],
  [
    "v1.a.io failed with: failing or missing response from https://10.0.0.7:443/apis/a.io/v1: bad status from https://10.0.0.7:443/apis/a.io/v1: 404",
    "not-found",
    ["path-not-found"],
  ],
  ['admission webhook "a.b.io" does not support dry run', "no-dry-run", []],
  [
    "Error creating: Timeout: request did not complete within allowed duration",
    "request-timeout",
    expect.arrayContaining(["handler-timeout"]),
  ],
  [
    "ValidatingAdmissionPolicy 'kube-reachguard-deny' with binding 'kube-reachguard-deny' denied request: webhook-unreachable (pod-network): The apiserver cannot call a/b:443",
    "guard-denial",
    [],
  ],
])("%j is %s", (text, symptom, candidates) => expect(readError(text)).toMatchObject([{ symptom, candidates }]));

test("an error does not take the next one's symptom", () => {
  const text = `${POST} new words\n${POST.replace("a.b.io", "c.d.io")} No agent available`;
  expect(readError(text).map(({ symptom }) => symptom)).toEqual(["unknown", "tunnel"]);
});
