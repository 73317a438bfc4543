import manifest from "../../package.json" with { type: "json" };
import type { Finding } from "../policy/decide.ts";
import { RULES } from "../rules/index.ts";
import type { Rule } from "../rules/rule.ts";
import type { Location } from "../util/input-error.ts";
import { oneLine } from "../util/text/printable.ts";
import { describeExemption, impactOfFinding, linesOf, nameOf, type Report, unknownsOf } from "./report.ts";

const LEVELS = { deny: "error", warn: "warning", audit: "note" } as const;

export function renderSarif(report: Report): string {
  const notifications = unknownsOf(report).map(({ subject, reason }) => ({
    level: "note",
    message: plainMessage(`Could not check ${subject}: ${reason}`),
  }));
  const run = {
    tool: { driver: { name: manifest.name, version: manifest.version, rules: RULES.map(descriptorOf) } },
    invocations: [{ executionSuccessful: !report.crashes?.length, toolExecutionNotifications: notifications }],
    results: report.findings.map(resultOf),
  };
  const log = { $schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] };
  return `${JSON.stringify(log, null, 2)}\n`;
}

function descriptorOf({ id, about }: Rule): object {
  return {
    id,
    shortDescription: { text: about.finds },
    fullDescription: { text: about.why },
    help: { text: `${about.fix} ${about.passes}` },
  };
}

function resultOf(finding: Finding): object {
  const { rule, action, proof, cause, location, exemption } = finding;
  return {
    ruleId: rule,
    level: LEVELS[action],
    message: plainMessage(linesOf(finding).join("\n")),
    locations: [
      {
        physicalLocation: location && {
          artifactLocation: { uri: uriOf(location) },
          region: { startLine: location.line },
        },
        logicalLocations: [{ fullyQualifiedName: nameOf(finding.object), kind: "resource" }],
      },
    ],
    suppressions: exemption && [{ kind: "external", justification: describeExemption(exemption) }],
    properties: { action, proof, cause, impact: impactOfFinding(finding) },
  };
}

/** In a SARIF message `[text](target)` is a link, and `{0}` a placeholder. */
function plainMessage(text: string): { text: string } {
  return { text: text.replaceAll("](", "] (").replace(/[{}]/g, "$&$&") };
}

function uriOf({ file }: Location): string {
  const path = oneLine(file).split(/[/\\]/).map(encodeURIComponent).join("/");
  return path.startsWith("/") ? `file://${path}` : path.replace(/^(\.\/)+/, "");
}
