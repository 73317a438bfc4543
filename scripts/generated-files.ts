import { dump } from "js-yaml";
import { CAUSE_NAMES } from "../src/evidence/causes.ts";
import { API_VERSION } from "../src/kube/names.ts";
import { BUNDLES } from "../src/policy/bundles.ts";
import { CASE_FILE_SCHEMA } from "../src/policy/cases.ts";
import type { Policy } from "../src/policy/policy.ts";
import { POLICY_SCHEMA } from "../src/policy/schema.ts";
import { RULES } from "../src/rules/index.ts";
import { causeIndex, causePage, ruleReference } from "./reference-pages.ts";

function bundleFile(name: string, { mode, rules, settings }: Policy): string {
  const written = {
    apiVersion: API_VERSION,
    kind: "GuardPolicy",
    mode,
    rules,
    network: { resolveKuryr: settings.resolveKuryr },
    allocation: settings.allocation,
    probe: {
      startupGrace: `${settings.startupGrace / 60_000}m`,
      ...(settings.requireProbe !== undefined && { required: settings.requireProbe }),
    },
  };
  return `# The bundle ${name}, written out. It is built in: \`extends: ${name}\` needs no file.\n${dump(written)}`;
}

/** Each file that is made from the source, by its path. */
export function generatedFiles(): Record<string, string> {
  const bundles = ["webhook-config", "helm/kube-reachguard"].flatMap((folder) =>
    [...BUNDLES].map(([name, policy]) => [
      `${folder}/bundles/${name.replace("@", "-")}.yaml`,
      bundleFile(name, policy),
    ]),
  );
  return {
    ...Object.fromEntries(bundles),
    "schema/guard-policy.schema.json": `${JSON.stringify(POLICY_SCHEMA, null, 2)}\n`,
    "schema/guard-policy-test.schema.json": `${JSON.stringify(CASE_FILE_SCHEMA, null, 2)}\n`,
    "docs/rules.md": ruleReference(RULES),
    "docs/causes/README.md": causeIndex(),
    ...Object.fromEntries(CAUSE_NAMES.map((cause) => [`docs/causes/${cause}.md`, causePage(cause)])),
  };
}
