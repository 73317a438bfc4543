// Small clusters with probe results, and the reports on them.

import { registeredCallers } from "../../../src/calls/registered-callers.ts";
import { clusterReport, webhookReport } from "../../../src/engine/cluster-report.ts";
import { callResults } from "../../../src/evidence/call-results.ts";
import { probeResults } from "../../../src/evidence/probe-results.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { answersOf } from "../../../src/report/answers.ts";
import { render } from "../../../src/report/render.ts";
import { configuration, webhook } from "../../manifests.ts";

export const NOW = Date.parse("2027-01-05T09:30:00Z");
const info = { context: "prod", version: "v1.34.3", time: NOW };

/** A configuration with one webhook, NAME.example.com, at https://NAME.example. */
export const hook = (name: string, fields = {}) =>
  configuration(name, webhook(`https://${name}.example`, { name: `${name}.example.com`, ...fields }));

export function probed(cluster, name: string, result: object = {}) {
  const hops = [{ label: `${name}.example`, passed: true }];
  const metadata = { name: `https://${name}.example` };
  cluster.put(probeResults, probeResults.read({ metadata, state: "reachable", from: "cp", hops, ...result }));
  return cluster;
}

export function called(cluster, name: string, result: object) {
  const metadata = { name: `ValidatingWebhookConfiguration/${name}/${name}.example.com` };
  probed(cluster, name).put(callResults, { metadata, backend: `https://${name}.example`, ...result });
  return cluster;
}

export const doctorOn = (cluster, policy = BASELINE) => clusterReport({ cluster, policy, info, unknown: [] });

export function whyOn(cluster, name: string, { policy = BASELINE, flags = [] } = {}) {
  const callers = registeredCallers(cluster).filter((each) => [each.owner.name, each.webhook?.name].includes(name));
  const report = webhookReport({ cluster, policy, info, unknown: [] }, callers);
  return { ...report, answers: answersOf(report, flags) };
}

export const rendered = (report, format = "text") =>
  render(format, report, { colour: false, width: Number.POSITIVE_INFINITY });
