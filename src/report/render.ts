import type { Finding } from "../policy/decide.ts";
import { oneLine } from "../util/text/printable.ts";
import { documentOf } from "./document.ts";
import { drawHtml } from "./html.ts";
import { renderJson } from "./json.ts";
import { renderJunit } from "./junit.ts";
import { drawMarkdown } from "./markdown.ts";
import { type Format, labelOf, linesOf, type OutputStyle, type Report, unknownsOf } from "./report.ts";
import { renderSarif } from "./sarif.ts";
import { drawText } from "./text.ts";

const RENDERERS: Readonly<Record<Format, (report: Report, style: OutputStyle) => string>> = {
  text: (report, style) => drawText(documentOf(report), style),
  markdown: (report) => drawMarkdown(documentOf(report)),
  html: (report) => drawHtml(documentOf(report)),
  json: renderJson,
  sarif: renderSarif,
  junit: renderJunit,
  github: renderGithub,
};

export function render(format: Format, report: Report, style: OutputStyle): string {
  return RENDERERS[format](report, style);
}

const COMMANDS = { deny: "error", warn: "warning", audit: "notice" } as const;

/** GitHub Actions workflow commands, which show as annotations on a pull request's lines. */
function renderGithub(report: Report): string {
  const unknown = unknownsOf(report).map(
    ({ subject, reason }) => `::notice title=Could not check::${escapeData(`${subject}: ${reason}`)}`,
  );
  return [...report.findings.map(annotation), ...unknown].map((line) => `${line}\n`).join("");
}

function annotation(finding: Finding): string {
  const { action, location } = finding;
  const position = location ? `file=${escapeProperty(location.file)},line=${location.line},` : "";
  return `::${COMMANDS[action]} ${position}title=${escapeProperty(labelOf(finding))}::${escapeData(linesOf(finding).join("\n"))}`;
}

function escapeData(text: string): string {
  return text.replace(/[%\n]/g, encodeURIComponent);
}

function escapeProperty(text: string): string {
  return oneLine(text).replace(/[%:,]/g, encodeURIComponent);
}
