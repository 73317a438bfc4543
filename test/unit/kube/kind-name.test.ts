import fc from "fast-check";
import { expect, test } from "vitest";
import { parseKindName } from "../../../src/kube/kind-name.ts";

test.each([
  ["deploy/web", "Deployment"],
  ["Deployment/web", "Deployment"],
  ["deployments.apps/web", "Deployment"],
  ["deployment.v1.apps/web", "Deployment"],
  ["cj/web", "CronJob"],
  ["ns/web", "Namespace"],
  ["deployments.example.com/web", undefined],
  ["jobs.apps/web", undefined],
  ["shop/web", undefined],
  ["deploy/web/more", undefined],
  ["deploy/", undefined],
  ["/web", undefined],
])("%s is a %s", (word, kind) => {
  expect(parseKindName(word)).toEqual(kind && expect.objectContaining({ kind, name: "web" }));
});

test("a name that is read is safe in a path and in a shell", () => {
  const names = fc.string({ unit: fc.constantFrom(..."a1.-/ $?'\n"), maxLength: 4 });
  const isSafe = (name) => /^\w[\w.-]*$/.test(parseKindName(`pod/${name}`)?.name ?? "none");
  fc.assert(fc.property(names, isSafe), { seed: 1, numRuns: 1000 });
});
