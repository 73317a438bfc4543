import type { Finding } from "../policy/decide.ts";
import { groupBy } from "../util/group-by.ts";
import { counted } from "../util/text/phrases.ts";
import type { Item, Status } from "./blocks.ts";
import { labelOf, nameOf, type Report } from "./report.ts";

/** One cause in a report for people: the finding nearest to its root, and the findings that follow from it. */
export interface FindingGroup {
  readonly finding: Finding;
  /** Each in short, without what the first finding has already said. */
  readonly symptoms: readonly Item[];
  /** An outage is marked as failed, whatever the policy would do about it. */
  readonly status: Status;
}

const STATUS_OF_ACTION = { deny: "failed", warn: "warning", audit: "noted" } as const;

/** A mismatched cluster can have thousands of unrouted Services, which would scroll the root cause off the screen. */
const MAX_SYMPTOMS = 8;

/** Outages come first. In a report on files each finding keeps its own entry, since each has a line to fix. */
export function findingGroupsOf(report: Report): FindingGroup[] {
  const { overview, answers = [] } = report;
  // `why` has given these as its answers.
  const findings = report.findings.filter((finding) => !answers.some(({ fault }) => fault === finding));
  const isOutage = (group: readonly Finding[]): boolean => overview !== undefined && group.some(blocks);
  const groups = groupBy(findings, overview ? rootCauseOf : (finding) => finding);
  return groups
    .sort((a, b) => Number(isOutage(b)) - Number(isOutage(a)))
    .map((group) => {
      const [finding, ...rest] = group;
      const failed = isOutage(group) || rest.some(({ action }) => action === "deny");
      const status = failed ? "failed" : STATUS_OF_ACTION[finding.action];
      return { finding, symptoms: symptomsOf(finding, rest), status };
    });
}

function blocks({ impact }: Finding): boolean {
  return impact === "blocking";
}

/** The same for findings that have one cause. */
function rootCauseOf(finding: Finding): unknown {
  const { rule, cause, figure, callers: [caller] = [] } = finding;
  if (rule === "service-range-unrouted" || rule === "service-ip-unrouted" || cause === "service-ip-unrouted")
    return "unrouted";
  // One firewall rule cuts off a whole subnet's nodes, and every webhook on them.
  if (cause === "pod-network" && finding.proof === "proven") return caller || figure ? "to pods" : "between nodes";
  return cause && caller ? `${cause} ${caller.backend.key}` : finding;
}

function symptomsOf(root: Finding, rest: readonly Finding[]): Item[] {
  const shown = rest.toSorted((a, b) => Number(blocks(b)) - Number(blocks(a))).slice(0, MAX_SYMPTOMS);
  const symptoms = shown.map((finding): Item => {
    const { object, message, fix, figure, callers } = finding;
    const isNew = (key: "message" | "fix"): boolean =>
      [root, ...shown].find((each) => each[key] === finding[key]) === finding;
    const sentences = [
      isNew("message") ? message : "The same fault.",
      blocks(finding) && `It blocks ${callers?.[0]?.blocks}.`,
      isNew("fix") && `Fix: ${fix}`,
    ];
    return {
      title: finding.rule === root.rule ? nameOf(object) : `${nameOf(object)}, ${labelOf(finding)}`,
      text: sentences.filter(Boolean).join(" "),
      path: callers && isNew("message") && figure?.kind === "path" ? figure : undefined,
    };
  });
  const omitted = rest.length - shown.length;
  return omitted > 0
    ? [...symptoms, { title: counted(omitted, "more finding"), text: "-o json lists all." }]
    : symptoms;
}
