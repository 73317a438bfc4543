import { expect, test } from "vitest";
import { saveAndDeleteCommand } from "../../../src/calls/leftovers.ts";
import { stepOf } from "../../../src/report/commands.ts";

const stepFor = (name: string) =>
  stepOf("Fix", `Delete it: \`${saveAndDeleteCommand({ kind: "APIService", name })}\`.`, ["--context=my prod"]);

test("a fix's last command gets its own line, and each part goes to the run's cluster", () => {
  const kubectl = "kubectl '--context=my prod'";
  expect(stepFor("v1.a.io")).toEqual({
    label: "Fix",
    text: "Delete it:",
    command: `${kubectl} get apiservice v1.a.io -o json >> saved-apiservice-v1.a.io.json && ${kubectl} delete apiservice v1.a.io`,
  });
});

test("a name from a dump chooses no folder, and never becomes a command", () => {
  expect(stepFor("../../a").command).toContain(" >> saved-apiservice-.._.._a.json ");
  expect(stepFor("a: `kubectl delete namespace b").command).toBeUndefined();
});
