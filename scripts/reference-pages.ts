// The pages of the manual that are made from the rules and the table of causes.
import { CAUSE_NAMES, CAUSES, type Cause } from "../src/evidence/causes.ts";
import { BUNDLES } from "../src/policy/bundles.ts";
import { partsOf, WAY_OUT, WHEN_DENIED } from "../src/report/reference.ts";
import type { RegisteredRule } from "../src/rules/index.ts";

const GENERATED = "<!-- Made from the table of causes by `npm run generate`. -->";

function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  return [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

/** The rule reference, as docs/rules.md. */
export function ruleReference(rules: readonly RegisteredRule[]): string {
  const columns = ["Rule", ...[...BUNDLES.keys()].map((name) => `\`${name}\``)];
  const rows = rules.map(({ id }) => [`[\`${id}\`](#${id})`, ...[...BUNDLES.values()].map((each) => each.rules[id])]);
  const sections = rules.map((rule) => {
    const parts = partsOf(rule).map(([label, text]) => `- **${label}:** ${text}`);
    return `## ${rule.id}\n\n${parts.join("\n")}\n`;
  });
  return [
    "# Rules\n",
    "<!-- Made from each rule's `about` by `npm run generate`. -->\n",
    "`reachguard explain RULE` prints the same. A bundle's action is the most that a rule does: a finding that is only",
    "suspected never denies, and neither does a fault that stood before the write. [Policy](policy.md) says how to change",
    "an action.\n",
    table(columns, rows),
    "",
    ...sections,
  ].join("\n");
}

/** docs/causes/CAUSE.md. */
export function causePage(cause: Cause): string {
  const { meaning, fix, denies } = CAUSES[cause];
  const blocks = [
    `# ${cause}`,
    GENERATED,
    meaning,
    "## What to do",
    "Ask about the webhook that fails. The answer has the evidence, and a fix with your cluster's own names and addresses.",
    "```sh\nreachguard why WEBHOOK\n```",
    fix,
    WAY_OUT,
    "## What the guard does",
    WHEN_DENIED[denies],
    "See also [A webhook is failing](../why.md) and [the other causes](README.md).",
  ];
  return `${blocks.join("\n\n")}\n`;
}

/** docs/causes/README.md. */
export function causeIndex(): string {
  const rows = CAUSE_NAMES.map((cause) => [`[\`${cause}\`](${cause}.md)`, CAUSES[cause].meaning]);
  const blocks = [
    "# Causes",
    GENERATED,
    "A finding on a failing webhook, CRD conversion or APIService names one of these causes. `reachguard explain CAUSE`\nprints the same as its page.",
    table(["Cause", "Meaning"], rows),
  ];
  return `${blocks.join("\n\n")}\n`;
}
