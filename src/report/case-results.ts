import type { Location } from "../util/input-error.ts";
import { counted } from "../util/text/phrases.ts";
import { oneLine } from "../util/text/printable.ts";
import { printableJson } from "./json.ts";
import { element, escapeXml, junitDocument } from "./junit.ts";
import { labelOf, nameOf, type OutputStyle, type Report, type TEST_FORMATS, unknownsOf } from "./report.ts";
import { escapeCiCommands, paint } from "./terminal.ts";

export interface CaseResult {
  readonly name: string;
  readonly location: Location;
  /** Undefined if the case passed. */
  readonly failure: string | undefined;
  readonly report: Report;
}

export function renderResults(
  format: (typeof TEST_FORMATS)[number],
  results: readonly CaseResult[],
  style: OutputStyle,
): string {
  return { text: asText, json: asJson, junit: asJunit }[format](results, style);
}

/** What was found and what could not be checked, which together explain a failure. */
function detailsOf({ report }: CaseResult): string[] {
  return [
    ...report.findings.map(
      (each) => `${each.action} ${labelOf(each)}, ${nameOf(each.object)}: ${oneLine(each.message)}`,
    ),
    ...unknownsOf(report).map(({ subject, reason }) => `could not check ${subject}: ${reason}`),
  ];
}

function asText(results: readonly CaseResult[], style: OutputStyle): string {
  const lines = results.flatMap((result) => {
    const { name, location, failure } = result;
    if (!failure) return `${paint(style, "green", "✓")} ${oneLine(name)}`;
    return [
      `${paint(style, "red", "✗")} ${oneLine(name)}`,
      `  at ${oneLine(location.file)}:${location.line}: ${oneLine(failure)}`,
      ...detailsOf(result).map((detail) => `    - ${detail}`),
    ];
  });
  const passed = results.filter(({ failure }) => !failure).length;
  return `${escapeCiCommands(lines.join("\n"))}\n\n${passed} of ${counted(results.length, "case")} passed.\n`;
}

function asJson(results: readonly CaseResult[]): string {
  const cases = results.map((result) => {
    const { name, failure, location } = result;
    return { name, passed: !failure, failure, details: detailsOf(result), location };
  });
  return printableJson({ cases });
}

function asJunit(results: readonly CaseResult[]): string {
  const cases = results.map((result) => {
    const { name, location, failure } = result;
    const body = failure && element("failure", { message: failure }, escapeXml(detailsOf(result).join("\n")));
    return element("testcase", { classname: location.file, name, ...location }, body);
  });
  return junitDocument(cases, { failures: results.filter(({ failure }) => failure).length, skipped: 0 });
}
