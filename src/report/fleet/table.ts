import type { Posture } from "../../engine/posture.ts";
import { isFailing } from "../../health/health.ts";
import { timestampOf } from "../../kube/metadata.ts";
import type { Block, Cell, Status } from "../blocks.ts";
import { outageOf } from "../overview.ts";
import type { Report } from "../report.ts";
import type { ClusterResult, Fleet } from "./result.ts";

const UNKNOWN: Cell = { status: "unknown", text: "unknown" };

const RANGES = { routed: "passed", mismatched: "failed", unknown: "unknown" } as const;

const GUARDS: Readonly<Record<Posture["guard"], Status>> = {
  enforcing: "passed",
  "not enforcing": "warning",
  paused: "warning",
  stale: "warning",
  none: "noted",
  unknown: "unknown",
};

const COLUMNS: Readonly<Record<string, (report: Report, posture: Posture) => Cell>> = {
  Writes: writesCell,
  "Webhooks down": ({ health = [], overview }) => {
    const count = health.filter(isFailing).length;
    const text = `${count} of ${health.length}`;
    if (count > 0) return { status: "failed", text };
    return overview?.webhooksKnown ? text : UNKNOWN;
  },
  Bypasses: ({ findings, overview }) => {
    const count = findings.filter(({ rule }) => rule === "webhook-bypassed").length;
    if (count > 0) return { status: "warning", text: String(count) };
    return overview?.webhooksKnown ? "0" : UNKNOWN;
  },
  "Certificate expiry": expiryCell,
  Ranges: (_, { ranges }) => ({ status: RANGES[ranges], text: ranges }),
  Guard: (_, { guard }) => ({ status: GUARDS[guard], text: guard }),
};

/** By exit status. */
const FORECASTS: readonly Cell[] = [
  { status: "passed", text: "no request would fail" },
  { status: "failed", text: "requests would fail" },
  { status: "unknown", text: "cannot tell" },
];

/** One row for each cluster. */
export function tableOf({ command, results }: Fleet): Block {
  const cellsOf = ({ report, posture, status }: ClusterResult): Cell[] => {
    if (!report) return [{ status: "unknown", text: "not read" }];
    return posture ? Object.values(COLUMNS).map((cellOf) => cellOf(report, posture)) : [FORECASTS[status] ?? UNKNOWN];
  };
  const head = ["Context", ...(command === "doctor" ? Object.keys(COLUMNS) : ["During an upgrade"])];
  const rows = results.map((result) => [result.context, ...cellsOf(result)]);
  return { kind: "table", head, rows: rows.map((row) => head.map((_, column) => row[column] ?? "")) };
}

/** The first statement of the cluster's own report, in a word. */
function writesCell({ overview, health = [] }: Report): Cell {
  const status = (overview && outageOf(overview, health)[0]?.status) ?? "unknown";
  if (status !== "failed" && !overview?.webhooksKnown) return UNKNOWN;
  const words = { failed: "fail", warning: "may fail", passed: "pass", unknown: "untested", noted: "" };
  return { status, text: words[status] };
}

function expiryCell({ cluster, findings, overview }: Report, { certificateExpiry }: Posture): Cell {
  if (certificateExpiry === undefined) return overview?.webhooksKnown ? "none seen" : UNKNOWN;
  const text = timestampOf(certificateExpiry).slice(0, "YYYY-MM-DD".length);
  if (certificateExpiry < (cluster?.time ?? 0)) return { status: "failed", text };
  return findings.some(({ rule }) => rule === "webhook-certificate-expiring") ? { status: "warning", text } : text;
}
