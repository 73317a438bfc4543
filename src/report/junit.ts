import type { Finding } from "../policy/decide.ts";
import { oneLine } from "../util/text/printable.ts";
import { fails, labelOf, linesOf, nameOf, type OutputStyle, type Report, unknownsOf } from "./report.ts";

/** One test case for each finding, failed if it fails the run, and a skipped one for each thing not checked. */
export function renderJunit(report: Report, { failOn }: OutputStyle): string {
  const unknown = unknownsOf(report);
  const cases = [
    ...report.findings.map((finding) => caseOf(finding, fails(finding, failOn))),
    ...unknown.map(({ subject, reason }) =>
      element("testcase", { classname: "could-not-check", name: subject }, element("skipped", { message: reason })),
    ),
  ];
  // Some CI servers fail a report that holds no test.
  if (report.findings.length === 0)
    cases.unshift(element("testcase", { classname: "reachguard", name: "no findings" }));
  const failures = report.findings.filter((finding) => fails(finding, failOn)).length;
  return junitDocument(cases, { failures, skipped: unknown.length });
}

function caseOf(finding: Finding, failed: boolean): string {
  const { action, location, message, object } = finding;
  const where = location ? [`${oneLine(location.file)}:${location.line}`] : [];
  const text = escapeXml([`${action}: ${labelOf(finding)}`, ...where, ...linesOf(finding)].join("\n"));
  const body = failed ? element("failure", { type: action, message }, text) : element("system-out", {}, text);
  return element("testcase", { classname: finding.rule, name: nameOf(object), ...location }, body);
}

/** A JUnit document of one suite, around `testcase` elements. */
export function junitDocument(
  cases: readonly string[],
  { failures, skipped }: Record<"failures" | "skipped", number>,
): string {
  const totals = { name: "reachguard", tests: cases.length, failures, errors: 0 };
  const suite = element("testsuite", { ...totals, skipped }, `\n${cases.join("\n")}\n`);
  return `<?xml version="1.0" encoding="UTF-8"?>\n${element("testsuites", totals, `\n${suite}\n`)}\n`;
}

export function element(name: string, attributes: Readonly<Record<string, string | number>>, xml = ""): string {
  const written = Object.entries(attributes).map(([key, value]) => ` ${key}="${escapeXml(oneLine(String(value)))}"`);
  return `<${name}${written.join("")}>${xml}</${name}>`;
}

const ENTITIES: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

export function escapeXml(text: string): string {
  return text.replace(/[&<>"]/g, (character) => ENTITIES[character] ?? "");
}
