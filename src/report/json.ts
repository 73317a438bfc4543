import type { CallerHealth } from "../health/health.ts";
import type { NamespaceDeletion } from "../health/stuck-namespaces.ts";
import { timestampOf } from "../kube/metadata.ts";
import type { Finding } from "../policy/decide.ts";
import { oneLine } from "../util/text/printable.ts";
import { evidenceOf, fixOf, impactOfFinding, type Report, unknownsOf } from "./report.ts";
import { describeCause } from "./stuck-namespaces.ts";

/** The public contract's fields, and no others. */
export function renderJson(report: Report): string {
  const { cluster, candidates, health, findings } = report;
  return printableJson({
    cluster: cluster && { context: cluster.context, version: cluster.version, time: timestampOf(cluster.time) },
    candidates,
    health: health?.map(healthFields),
    stuckNamespaces: report.stuckNamespaces?.length ? report.stuckNamespaces.map(deletionFields) : undefined,
    findings: findings.map(findingFields),
    unknown: unknownsOf(report),
  });
}

/** Each string is one printable line, since `jq -r` passes it to a terminal as it is. */
export function printableJson(json: object): string {
  return `${JSON.stringify(json, (_, value: unknown) => (typeof value === "string" ? oneLine(value) : value), 2)}\n`;
}

function healthFields({ caller: { owner, webhook, backend }, state, faults: [fault] }: CallerHealth): object {
  const { name } = webhook ?? owner;
  const cause = fault?.cause === "unknown" ? undefined : fault?.cause;
  return { kind: owner.kind, configuration: owner.name, name, backend: backend.key, state, cause };
}

function deletionFields(deletion: NamespaceDeletion): object {
  const { name, since, heldBy } = deletion;
  return { name, since: timestampOf(since), message: describeCause(deletion), heldBy: heldBy.map(healthFields) };
}

function findingFields(finding: Finding): object {
  const { rule, action, proof, cause, message } = finding;
  const object = { kind: finding.object.kind, namespace: finding.object.namespace, name: finding.object.name };
  const location = finding.location && { file: finding.location.file, line: finding.location.line };
  const [impact, evidence, fix] = [impactOfFinding(finding), evidenceOf(finding), fixOf(finding)];
  return { rule, action, proof, cause, impact, object, message, evidence, fix, location };
}
