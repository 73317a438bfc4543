import { isFailing } from "../../health/health.ts";
import { timestampOf } from "../../kube/metadata.ts";
import { counted, listed } from "../../util/text/phrases.ts";
import type { Block, Document, Section, Statement } from "../blocks.ts";
import { drawHtml } from "../html.ts";
import { printableJson, renderJson } from "../json.ts";
import { drawMarkdown } from "../markdown.ts";
import type { OutputStyle } from "../report.ts";
import { drawText } from "../text.ts";
import { detailSections } from "./details.ts";
import type { ClusterResult, Fleet } from "./result.ts";
import { tableOf } from "./table.ts";

export const FLEET_FORMATS = ["text", "json", "markdown", "html"] as const;

/** Exit statuses, worst first. */
const STATUSES = [1, 2, 0];

export function fleetStatus(results: readonly ClusterResult[]): number {
  return STATUSES.find((wanted) => results.some(({ status }) => status === wanted)) ?? 0;
}

export function renderFleet(
  format: (typeof FLEET_FORMATS)[number],
  { command, results }: Fleet,
  style: OutputStyle,
): string {
  const sorted = results.toSorted(worstFirst);
  if (format === "json") return printableJson({ clusters: sorted.map(clusterFields) });
  return { text: drawText, markdown: drawMarkdown, html: drawHtml }[format](
    fleetDocument({ command, results: sorted }),
    style,
  );
}

function worstFirst(a: ClusterResult, b: ClusterResult): number {
  const badness = ({ status, report }: ClusterResult): number[] => [
    Number(report?.outage === true),
    -STATUSES.indexOf(status),
    report?.health?.filter(isFailing).length ?? 0,
    report?.findings.length ?? 0,
  ];
  const [ofA, ofB] = [badness(a), badness(b)];
  const difference = ofB.map((value, index) => value - (ofA[index] ?? 0)).find(Boolean);
  return difference ?? a.context.localeCompare(b.context, "en", { numeric: true });
}

function clusterFields({ context, status, report, posture, error }: ClusterResult): object {
  const { cluster, ...usual } = report ? JSON.parse(renderJson(report)) : { health: [], findings: [], unknown: [] };
  const expiry = posture?.certificateExpiry;
  const row = posture && { ...posture, certificateExpiry: expiry && timestampOf(expiry) };
  return { cluster: { ...cluster, context }, exitStatus: status, error, ...row, ...usual };
}

function fleetDocument(fleet: Fleet): Document {
  const { results } = fleet;
  const times = results.flatMap(({ report }) => report?.cluster?.time ?? []);
  const when = times.length > 0 ? `, at ${timestampOf(Math.max(...times))}` : "";
  const errors = results.flatMap(({ context, error }) =>
    error ? ({ status: "unknown", text: `${context}: ${error}` } as const) : [],
  );
  const head: Block[] = [
    { kind: "aside", text: `${counted(results.length, "cluster")}${when}` },
    ...verdictsOf(fleet).map((each): Block => ({ kind: "statement", ...each })),
  ];
  const sections: (Section | false)[] = [
    { blocks: head },
    { heading: { text: "Clusters" }, blocks: [tableOf(fleet)] },
    errors.length > 0 && { heading: { text: "Could not read:" }, blocks: [{ kind: "list", items: errors }] },
    ...detailSections(results),
  ];
  return {
    title: `Reachguard report: ${counted(results.length, "cluster")}`,
    sections: sections.filter((each) => each !== false),
  };
}

/** There is no all-clear here: each row says how much was tested. */
function verdictsOf({ command, results }: Fleet): Statement[] {
  const outage = command === "doctor" ? "Requests fail now in" : "An upgrade would make requests fail in";
  const groups = [
    ["failed", outage, results.filter(({ report }) => report?.outage)],
    ["failed", "Findings fail the check in", results.filter(({ status, report }) => status === 1 && !report?.outage)],
    ["unknown", "There is no verdict on", results.filter(({ status }) => status === 2)],
  ] as const;
  return groups.flatMap(([status, words, some]) =>
    some.length > 0 ? { status, text: `${words} ${listed(some.map(({ context }) => context))}.` } : [],
  );
}
