import { expect, test } from "vitest";
import { audit } from "../../../src/engine/audit.ts";
import { combine } from "../../../src/engine/judge.ts";
import { BYPASS_ANNOTATION } from "../../../src/kube/bypass.ts";
import { readWebhookConfiguration } from "../../../src/kube/webhooks.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { edited, failOpen, freeNamespace, undoAll } from "../../../src/repair/bypass-edits.ts";
import { configuration, webhook } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

const OWN = { name: "own", expression: "object.data.password != 'hunter2'" };
const before = configuration("checker", webhook("shop/checker", { timeoutSeconds: 8, matchConditions: [OWN] }));
const edit = (object, ...edits) => edits.reduce((each, next) => edited(each, ["hook.example.com"], next), object);
const withValues = (object, values) => ({ ...object, webhooks: [{ ...object.webhooks[0], ...values }] });
const bypassed = edit(before, failOpen("2027-01-05T09:30:00Z"));

test("an undo restores the entry after any number of bypasses", () => {
  const again = edit(bypassed, freeNamespace("shop"), failOpen("later"), freeNamespace("shop"));
  expect(again.webhooks[0].matchConditions).toHaveLength(2);
  expect(edit(again, undoAll)).toEqual({ ...before, metadata: { ...before.metadata, annotations: {} } });
});

test("a second bypass, after Fail was put back, does not take the short timeout for the old one", () => {
  const undone = edit(withValues(bypassed, { failurePolicy: "Fail" }), failOpen("later"), undoAll);
  expect(undone.webhooks).toEqual(before.webhooks);
});

test("a damaged record stops an edit, but not the reading of the configuration", () => {
  const damaged = { ...before, metadata: { name: "checker", annotations: { [BYPASS_ANNOTATION]: "{" } } };
  expect(() => edit(damaged, undoAll)).toThrow("the annotation reachguard.dev/bypass of checker is damaged");
  expect(readWebhookConfiguration(damaged).webhooks).toHaveLength(1);
});

test("a snapshot keeps the bypass, and no other condition's expression", () => {
  const read = readWebhookConfiguration(edit(bypassed, freeNamespace("shop")));
  expect(read.webhooks[0]).toMatchObject({ freedNamespace: "shop", bypass: { timeoutSeconds: 8 } });
  expect(readWebhookConfiguration(JSON.parse(JSON.stringify(read)))).toEqual(read);
  expect(JSON.stringify(read)).not.toContain("hunter2");
});

test.each([
  [{}, ["writes pass unchecked whenever a call fails or takes over 1 s."]],
  [{ failurePolicy: "Fail" }, ["Fail is back but the timeout is not, so writes fail whenever a call takes over 1 s."]],
  [{ failurePolicy: "Fail", timeoutSeconds: 8 }, []],
])("webhook-bypassed reports what is left after %j", (values, effects) => {
  const { findings } = combine(audit(listedCluster(withValues(bypassed, values)), BASELINE, 0));
  expect(findings.filter(({ rule }) => rule === "webhook-bypassed").map(({ message }) => message)).toEqual(
    effects.map((effect) => `A bypass of shop/checker:443 is still in place: ${effect}`),
  );
});
