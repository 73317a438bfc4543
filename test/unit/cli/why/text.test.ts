// `why` with nothing but the error's text, or with a saved cluster.
import fc from "fast-check";
import { expect, test } from "vitest";
import { answersToErrors } from "../../../../src/cli/why/error-answers.ts";
import { answersToDenials } from "../../../../src/cli/why/question.ts";
import { candidatesAmong } from "../../../../src/evidence/candidates.ts";
import { readError } from "../../../../src/evidence/error-text.ts";
import { render } from "../../../../src/report/render.ts";
import { reachguard } from "../reachguard.ts";

const CALL = 'failed calling webhook "a.b.io": failed to call webhook:';
const post = (words: string) => `${CALL} Post "https://hook.shop.svc:443/hunter2?timeout=10s": ${words}`;
const causesOf = (text: string) => candidatesAmong(readError(text));
const draw = (answers) => render("text", { findings: [], unknown: [], answers }, { colour: false, width: Infinity });
const say = (text: string) => draw(answersToErrors(readError(text)));
const VALIDITY = "x509: certificate has expired or is not yet valid: current time 2027-03-01T10:00:00Z is";

test.each([
  [post("Address is not allowed"), "overlay-unreachable"],
  [post("No agent available").replace("Post", "\n[deploy 12:00:01] Post"), "tunnel"],
  [`${CALL} x509: certificate signed by unknown authority`, "certificate-untrusted"],
  [`${CALL} an error on the server ("dial tcp 10.0.0.1:5432: i/o timeout")`, "handler-error"],
  ["conversion webhook for a.io/v1, Kind=A failed: no database: dial tcp 10.0.0.1:5432: i/o timeout", "handler-error"],
  [post("Tunnel or SSL Forbidden"), "proxy"],
  [`${CALL} Post <https://hook.shop.svc:443/x>: No agent available`, "tunnel"],
  [`${CALL} Post ...: x509: certificate signed by unknown authority`, "certificate-untrusted"],
  ['failed calling webhook "a.b.io": ... no endpoints available for service "hook"', "no-endpoints"],
  [
    'failed calling webhook "NAME": failed to call webhook: the server could not find the requested resource',
    "path-not-found",
  ],
  ['failed calling webhook "a.b.io": the server rejected our request for an unknown reason', "handler-error"],
  ["x509: certificate relies on legacy Common Name field, use SANs instead", "certificate-name"],
  ["v1.a.io   shop/api   False (MissingEndpoints)   3h", "no-endpoints"],
  ['message: service/api in "shop" is not present', "service-missing"],
  [
    `"v1.a.io" failed with: failed to retrieve openAPI spec, Body: error trying to reach service: ${VALIDITY}`,
    "certificate-expired",
  ],
])("%s settles %s", (text, cause) => expect(causesOf(text)).toEqual([cause]));

test.each([
  [post("dial tcp 10.96.0.9:443: connect: connection refused"), "no-endpoints", "certificate-name"],
  [post("dial tcp 10.244.0.9:9443: connect: connection refused"), "connection-refused", "no-endpoints"],
  [post("dial tcp [fd00::9]:9443: i/o timeout"), "port-filtered", "service-ip-unrouted"],
  [post("net/http: request canceled while waiting for connection"), "port-filtered", "handler-timeout"],
  [post("net/http: request canceled (Client.Timeout exceeded)"), "handler-timeout", "connection-refused"],
  [post("x509: certificate is valid for ip-10-0-1-2.ec2.internal, not hook.shop.svc"), "kubelet-port", "pod-network"],
  ["v1.a.io   shop/api   False (FailedDiscoveryCheck)   3h", "apiservice-unavailable", "no-endpoints"],
])("%s points to %s, and rules out %s", (text, likeliest, ruledOut) => {
  expect(causesOf(text)[0]).toBe(likeliest);
  expect(causesOf(text).length).toBeGreaterThan(1);
  expect(causesOf(text)).not.toContain(ruledOut);
});

test.each([
  "Unable to connect to the server: x509: certificate has expired or is not yet valid",
  'Error from server: Get "https://10.0.0.4:10250/containerLogs/a/b/c": No agent available',
  'Get "https://kubernetes.default.svc:443/api?timeout=32s": dial tcp 10.96.0.1:443: i/o timeout',
  'Post "https://loki.logs.svc:443/push": context deadline exceeded',
  'admission webhook "a.b.io" denied the request: Post "https://x.y.svc:443/?timeout=5s": dial tcp 10.0.0.1:443: i/o timeout',
  "the server was unable to return a response in the time allotted, but may still be processing the request (get pods)",
])("%s gets no diagnosis", (text) => expect(causesOf(text)).toEqual([]));

test("several causes give the likeliest three, each with a command made from the text", () => {
  const text = say(post("dial tcp 10.244.0.9:9443: i/o timeout"));
  expect(text).toContain("10.244.0.9 is a pod's address");
  expect(text.match(/^ {2}\d\. [a-z-]+/gm)).toEqual(["  1. port-filtered", "  2. pod-network", "  3. network-policy"]);
  expect(text).toMatch(/drops port 9443.*\n +kubectl get endpointslices -n shop -l kubernetes.io\/service-name=hook\n/);
});

test("a log's prefix in the middle of an error costs no detail", () => {
  const text = post("x509: certificate is valid for a.shop.svc, not hook.shop.svc");
  expect(say(text.replace("Post", "\n[deploy] Post"))).toBe(say(text));
});

test("a certificate's dates tell an expiry from a clock that is behind", () => {
  expect(say(post(`${VALIDITY} after 2027-02-26T09:00:00Z`))).toMatch(
    /expired at 2027-02-26T09:00:00Z, 3 days before.*Fix: Renew/s,
  );
  expect(say(post(`${VALIDITY} before 2027-03-01T13:00:00+01:00`))).toMatch(
    /points to a clock.* 2 hours behind.*Fix: Synchronize/s,
  );
});

test("nothing of the text is printed but what was parsed out of it", () => {
  const errors = [
    "context deadline exceeded",
    "x509: certificate is valid for a.shop.svc, not hook.shop.svc",
    "dial tcp: lookup hook.shop.svc: no such host",
    "dial tcp 10.0.0.1:8443: i/o timeout",
    `${VALIDITY} after 2027-02-26T09:00:00Z`,
    "",
  ].map(post);
  const noise = fc.string({
    unit: fc.constantFrom("hunter2", ", not ", ": ", "\n", '"', "\x1b]0;", "$(id)", "https://u:hunter2@", "/"),
  });
  const property = fc.property(noise, fc.constantFrom(...errors), noise, (before, error, after) => {
    expect(say(`${before}\x07\n${error}${after}`)).not.toMatch(/hunter2|\$\(|[^\P{Cc}\n]/u);
  });
  fc.assert(property, { seed: 23, numRuns: 500 });
});

test.each([
  [
    'admission webhook "services.reachguard.dev" denied the request: service-ip-unrouted: hunter2',
    /rule service-ip-unrouted\..*explain service-ip-unrouted/s,
  ],
  [
    "ValidatingAdmissionPolicy 'kube-reachguard-deny' with binding 'b' denied request: webhook-unreachable (pod-network): hunter2",
    /rule webhook-unreachable\..*The cause is pod-network/s,
  ],
  ['admission webhook "services.reachguard.dev" denied the request: hunter-two: x', /refused the write\.\n/],
])("the guard's own denial names its rule: %s", (text, expected) => {
  const shown = draw(answersToDenials(readError(text)));
  expect(shown).toMatch(expected);
  expect(shown).not.toContain("hunter");
  expect(causesOf(text)).toEqual([]);
});

test.each([[[]], [["--offline"]], [["--kubeconfig", "missing.yaml"]]])("with no cluster it exits 2: %j", (flags) => {
  const input = post('no endpoints available for service "hook"');
  const { status, stdout, stderr } = reachguard(["why", "-", "-o", "json", ...flags], { input });
  expect({ status, stderr }).toEqual({ status: 2, stderr: "" });
  expect(JSON.parse(stdout)).toMatchObject({
    candidates: ["no-endpoints"],
    unknown: [{ subject: "whether it fails now" }],
  });
});

test("printed commands go to the cluster that was asked for", () => {
  const { stdout } = reachguard(["why", post("context deadline exceeded"), "--context", "prod"]);
  expect(stdout).toContain("kubectl --context=prod get endpointslices");
  expect(stdout).toContain("reachguard doctor --context=prod --probe");
});

test("a saved cluster settles what the text leaves open, and the text answers for a webhook that it lacks", () => {
  const text = post("context deadline exceeded");
  const why = (input: string) => reachguard(["why", "-", "--state", "examples/outage.yaml"], { input });
  expect(why(text.replace("a.b.io", "validate.kubevirt.io"))).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^✗ .*ClusterIP 10\.108\.245\.218 is outside/),
  });
  expect(why(text)).toMatchObject({
    status: 2,
    stdout: expect.stringMatching(
      /^\? The call to webhook a\.b\.io failed: no answer came within 10 s.*calls no webhook named/s,
    ),
  });
});
