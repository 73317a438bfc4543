import { documentOf } from "./document.ts";
import { renderGithub } from "./github.ts";
import { drawHtml } from "./html.ts";
import { renderJson } from "./json.ts";
import { renderJunit } from "./junit.ts";
import { drawMarkdown } from "./markdown.ts";
import type { Format, OutputStyle, Report } from "./report.ts";
import { renderSarif } from "./sarif.ts";
import { drawText } from "./text.ts";

const RENDERERS: Readonly<Record<Format, (report: Report, style: OutputStyle) => string>> = {
  text: (report, style) => drawText(documentOf(report), style),
  json: renderJson,
  sarif: renderSarif,
  junit: renderJunit,
  github: renderGithub,
  markdown: (report) => drawMarkdown(documentOf(report)),
  html: (report) => drawHtml(documentOf(report)),
};

export function render(format: Format, report: Report, style: OutputStyle): string {
  return RENDERERS[format](report, style);
}
