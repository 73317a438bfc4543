import { CAUSE_NAMES, CAUSES, type Cause, type Denial } from "../evidence/causes.ts";
import type { OutputStyle } from "./report.ts";
import { paint, wrap } from "./terminal.ts";

const GENERATED = "<!-- Made from the table of causes by `npm run generate`. -->";

const WHEN_DENIED: Readonly<Record<Denial, string>> = {
  "on-probe": "It refuses a new fail-closed webhook on such a backend as soon as probes prove the fault.",
  "after-startup-grace":
    "It refuses a new fail-closed webhook on such a backend once the fault has lasted for `probe.startupGrace`. Until then it warns, because a pod that is starting looks the same.",
  "on-objects": "It refuses a new fail-closed webhook on such a backend only if the cluster's objects prove the fault.",
  never: "It refuses no write for this cause.",
};

const WAY_OUT =
  "If writes must pass before that is done, set the webhook's failurePolicy to Ignore. They then go unchecked. `reachguard why WEBHOOK` prints the exact command, and the one that undoes it.";

/** For `explain CAUSE`. */
export function renderCause(cause: Cause, style: OutputStyle): string {
  const { meaning, fix, denies } = CAUSES[cause];
  const parts = { Means: meaning, Fix: fix, "Way out": WAY_OUT, Guard: WHEN_DENIED[denies] };
  const lines = Object.entries(parts).flatMap(([label, text]) => wrap(style, `  ${`${label}:`.padEnd(9)}`, text));
  return `${paint(style, "bold", cause)} (a cause)\n${lines.join("\n")}\n`;
}

export function renderCauseList(style: OutputStyle): string {
  return `${wrap(style, "Causes: ", CAUSE_NAMES.join(", ")).join("\n")}\n`;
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
  const rows = CAUSE_NAMES.map((cause) => `| [\`${cause}\`](${cause}.md) | ${CAUSES[cause].meaning} |`);
  const blocks = [
    "# Causes",
    GENERATED,
    "A finding on a failing webhook, CRD conversion or APIService names one of these causes. `reachguard explain CAUSE`\nprints the same as its page.",
    ["| Cause | Meaning |", "| --- | --- |", ...rows].join("\n"),
  ];
  return `${blocks.join("\n\n")}\n`;
}
