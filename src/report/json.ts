import type { CallerHealth } from "../health/health.ts";
import { timestampOf } from "../kube/metadata.ts";
import type { Finding } from "../policy/decide.ts";
import { oneLine } from "../util/text/printable.ts";
import { type ClusterInfo, evidenceOf, fixOf, impactOfFinding, type Report, unknownsOf } from "./report.ts";

/** The public contract's fields, and no others. */
export function renderJson(report: Report): string {
  const json = {
    cluster: report.cluster && clusterFields(report.cluster),
    health: report.health?.map(healthFields),
    findings: report.findings.map(publicFields),
    unknown: unknownsOf(report),
  };
  return `${JSON.stringify(json, null, 2)}\n`;
}

function clusterFields({ context, version, time }: ClusterInfo): object {
  return { context: context && oneLine(context), version: version && oneLine(version), time: timestampOf(time) };
}

function healthFields({ caller: { owner, webhook, backend }, state, faults: [fault] }: CallerHealth): object {
  const [configuration, name] = [owner.name, webhook?.name ?? owner.name].map((each) => oneLine(each));
  const cause = fault?.cause === "unknown" ? undefined : fault?.cause;
  return { kind: owner.kind, configuration, name, backend: oneLine(backend.key), state, cause };
}

function publicFields(finding: Finding): object {
  const { rule, action, proof, cause, object, message, location } = finding;
  return {
    rule,
    action,
    proof,
    cause,
    impact: impactOfFinding(finding),
    object: {
      kind: oneLine(object.kind),
      namespace: object.namespace && oneLine(object.namespace),
      name: oneLine(object.name),
    },
    message: oneLine(message),
    evidence: evidenceOf(finding),
    fix: fixOf(finding),
    location: location && { file: oneLine(location.file), line: location.line },
  };
}
