import { expect, test } from "vitest";
import { serviceBackend } from "../../../src/calls/caller.ts";
import { CAUSE_NAMES, CAUSES, denialOf, describeFailure } from "../../../src/evidence/causes.ts";
import { failureOf } from "../../../src/evidence/failure.ts";

const backend = serviceBackend({ namespace: "shop", name: "checker", port: 443 });
const SENTENCES = /^[A-Z].*\.$/;

test.each(CAUSE_NAMES)("%s is worded in whole sentences, even when only the backend is known", (cause) => {
  const { why, evidence, fix } = describeFailure(cause, failureOf(backend));
  for (const text of [CAUSES[cause].meaning, CAUSES[cause].fix, fix]) expect(text).toMatch(SENTENCES);
  expect(why).toMatch(/^[a-z].*[^.]$/);
  expect([why, ...evidence, fix].join()).not.toContain("undefined");
});

test("a fix names the port, the node and the apiserver's address", () => {
  const source = { name: "cp", address: "192.168.1.10" };
  const failure = failureOf(backend, { endpoint: "10.244.2.7:9443", port: 9443, node: "w2", source });
  expect(describeFailure("port-filtered", failure)).toEqual({
    why: "packets to 10.244.2.7:9443 are dropped, while other ports on w2 answer",
    evidence: [],
    fix: "Allow TCP 9443 from 192.168.1.10 to w2 and its pods, in each firewall and security group on the way.",
  });
});

test.each([undefined, "unknown", "certificate-untrusted", "certificate-name", "certificate-expired"])(
  "a failure with the cause %s never denies",
  (cause) => expect(denialOf(cause)).toBe("never"),
);

test.each([
  [[8443], "The pod declares 8443: set the Service's targetPort to 8443."],
  [[8080, 8443], "The pod declares 8080 and 8443: set the Service's targetPort to the one that serves HTTPS."],
  [
    [9443],
    "Check which port the server listens on, and that it does not listen on localhost only: `kubectl logs -n shop checker-7d9f`.",
  ],
])("the fix for a closed port names the pod, which declares %j", (ports, advice) => {
  const failure = failureOf(backend, { port: 9443, pod: { namespace: "shop", name: "checker-7d9f", ports } });
  expect(describeFailure("connection-refused", failure).fix).toBe(
    `Nothing listens on port 9443 in pod shop/checker-7d9f. ${advice}`,
  );
});
