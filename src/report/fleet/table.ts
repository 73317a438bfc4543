import type { Posture } from "../../engine/posture.ts";
import { isFailing } from "../../health/health.ts";
import { timestampOf } from "../../kube/metadata.ts";
import type { Block, Cell, Status } from "../blocks.ts";
import { outageOf } from "../overview.ts";
import type { Report } from "../report.ts";
import type { ClusterResult } from "./result.ts";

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
    const count = findings.filter(({ rule }) => String(rule) === "webhook-bypassed").length;
    if (count > 0) return { status: "warning", text: String(count) };
    return overview?.webhooksKnown ? "0" : UNKNOWN;
  },
  "Next expiry": expiryCell,
  Ranges: (_, { ranges }) => ({ status: RANGES[ranges], text: ranges }),
  Guard: (_, { guard }) => ({ status: GUARDS[guard], text: guard }),
};

/** One row for each cluster. */
export function tableOf(results: readonly ClusterResult[]): Block {
  const rows = results.map(({ context, report, posture }): Cell[] => [
    context,
    ...Object.values(COLUMNS).map((cellOf, index): Cell => {
      if (report && posture) return cellOf(report, posture);
      return index === 0 ? { status: "unknown", text: "not read" } : "";
    }),
  ]);
  return { kind: "table", head: ["Context", ...Object.keys(COLUMNS)], rows };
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
