import { expect, test } from "vitest";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { decide } from "../../../src/policy/decide.ts";

const problem = {
  rule: "service-ip-unrouted",
  object: { kind: "Service", namespace: "legacy-a", name: "db" },
  proof: "proven",
  message: "",
  evidence: [],
  fix: "",
};
const acting = (action: string) => ({ rules: { ...BASELINE.rules, "service-ip-unrouted": action } });
const exempting = (fields: object) => ({
  exemptions: [{ rules: ["service-ip-unrouted"], namespaces: ["*"], names: ["*"], reason: "r", ...fields }],
});

test.each([
  ["proof", {}, {}, "deny"],
  ["a suspicion", { proof: "suspected" }, {}, "warn"],
  ["a fault that stood before", { ceiling: "audit" }, {}, "audit"],
  ["mode warn", {}, { mode: "warn" }, "warn"],
  ["mode audit", {}, { mode: "audit" }, "audit"],
  ["mode warn over a rule that audits", {}, { mode: "warn", ...acting("audit") }, "audit"],
  ["a rule that warns", {}, acting("warn"), "warn"],
  ["an exemption by pattern", {}, exempting({ namespaces: ["x", "legacy-*"] }), "audit"],
  ["an exemption of a name's start", {}, exempting({ names: ["d"] }), "deny"],
  ["an exemption with a dot", {}, exempting({ names: ["d."] }), "deny"],
  ["an exemption from another rule", {}, exempting({ rules: ["range-overlap"] }), "deny"],
  ["an exemption in its last moment", {}, exempting({ expires: 1001 }), "audit"],
  ["an exemption at its expiry", {}, exempting({ expires: 1000 }), "deny"],
  ["an exempt backend", { exemptAs: { namespace: "b", name: "c" } }, exempting({ namespaces: ["b"] }), "audit"],
  ["a backend not exempt", { exemptAs: { namespace: "b", name: "c" } }, exempting({ names: ["db"] }), "deny"],
])("%s: %j under %j is %s", (_name, fields, policy, action) => {
  expect(decide({ ...problem, ...fields }, { ...BASELINE, ...policy }, () => 1000).action).toBe(action);
});
