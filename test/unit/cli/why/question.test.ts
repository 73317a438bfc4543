import { expect, test } from "vitest";
import { withErrors } from "../../../../src/cli/why/error-answers.ts";
import { questionOfAttempts, questionOfText } from "../../../../src/cli/why/question.ts";
import { readPastedText } from "../../../../src/evidence/error-text.ts";
import { configuration, definitionOf, webhook } from "../../../manifests.ts";
import { listedCluster } from "../../state.ts";

const conversion = {
  strategy: "Webhook",
  webhook: { clientConfig: { service: { namespace: "shop", name: "converter" } } },
};
const open = (name: string, fields = {}) =>
  configuration(
    name,
    webhook("shop/slow", { name: `${name}.example.com`, failurePolicy: "Ignore", ...fields }),
    "Mutating",
  );
const cluster = listedCluster(
  configuration("checker", webhook("shop/checker")),
  open("selecting"),
  open("elsewhere", { objectSelector: { matchLabels: { team: "other" } } }),
  definitionOf("example.com", "Widget", { conversion }),
  definitionOf("example.com", "Gadget", { conversion }),
  {
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: "v1beta1.metrics.k8s.io" },
    spec: { service: { namespace: "kube-system", name: "metrics-server" } },
  },
);
const ownersIn = ({ callers }) => callers.map(({ owner }) => owner.name);
const ask = (text: string) => questionOfText(cluster, readPastedText(text));

test.each([
  ['failed calling webhook "hook.example.com": EOF', ["checker"]],
  ["validatingwebhookconfiguration.admissionregistration.k8s.io/checker", ["checker"]],
  ["conversion webhook for example.com/v1, Kind=WidgetList failed: EOF", ["widgets.example.com"]],
  ["error: Metrics API not available", ["v1beta1.metrics.k8s.io"]],
  ["the server is currently unable to handle the request (get pods.metrics.k8s.io web)", ["v1beta1.metrics.k8s.io"]],
  ["the server is currently unable to handle the request (get pods.custom.metrics.k8s.io *)", []],
  ["shop/converter", ["gadgets.example.com", "widgets.example.com"]],
  // An error's name is a webhook's, never a configuration's.
  ['failed calling webhook "checker": EOF', []],
])("%s", (text, owners) => expect(ownersIn(ask(text)).sort()).toEqual(owners));

test("a webhook that is gone is named, with the nearest", () => {
  expect(ask('failed calling webhook "hok.example.com": EOF').unknown[0].reason).toBe(
    'this cluster calls no webhook named "hok.example.com" (it may have been deleted, or the error may be from another cluster); did you mean "hook.example.com"?',
  );
});

test("a write that times out leads to the fail-open webhooks that select it", () => {
  const request = {
    operation: "CREATE",
    apiVersion: "example.com/v1",
    resource: "widgets",
    namespaced: false,
    labels: {},
  };
  const error = "Timeout: request did not complete within requested timeout - context deadline exceeded";
  const question = questionOfAttempts(cluster, [{ label: "Widget a", sent: { write: {}, request }, error }]);
  expect(ownersIn(question)).toEqual(["selecting"]);
  expect(question.unknown).toEqual([]);
});

test("a call that passes clears a pasted error, but not a dry run that has just failed", async () => {
  const error = 'failed calling webhook "hook.example.com": failed to call webhook: an error on the server';
  const statusAfter = async (question) => {
    const passed = { verdict: { status: "passed", text: "" }, notes: [], wayOut: [], callers: question.callers };
    return (await withErrors([passed], question, cluster, undefined)).map(({ verdict }) => verdict.status);
  };
  expect(await statusAfter(ask(error))).toEqual(["passed"]);
  expect(await statusAfter(questionOfAttempts(cluster, [{ label: "x", error }]))).toEqual(["unknown"]);
});

test("another error is shown, unless it is about a Secret", () => {
  const reasonFor = (resource: string) =>
    questionOfAttempts(cluster, [{ label: "x", sent: { request: { resource } }, error: "expected string, got 1234" }])
      .unknown[0].reason;
  expect(reasonFor("configmaps")).toContain("1234");
  expect(reasonFor("secrets")).not.toContain("1234");
});
