// What `explain` prints of a rule or a cause, and the pages that are made from the same words.

import { CAUSE_NAMES, CAUSES, type Cause, type Denial } from "../evidence/causes.ts";
import { BUNDLES } from "../policy/bundles.ts";
import type { Policy } from "../policy/policy.ts";
import type { RegisteredRule } from "../rules/index.ts";
import type { Subject } from "../rules/write.ts";
import { describeExemption, type OutputStyle } from "./report.ts";
import { paint, wrap } from "./terminal.ts";
import { stepLines } from "./text.ts";

const SUBJECT_NAMES: Readonly<Record<Subject, string>> = {
  Service: "Services",
  ServiceCIDR: "ServiceCIDRs",
  KubeadmConfig: "kubeadm's configuration",
  ApiserverPod: "the apiserver's static pod",
  CniSettings: "a CNI's settings",
  WebhookConfiguration: "webhook configurations",
  CustomResourceDefinition: "CRD conversion webhooks",
  APIService: "APIServices",
  NetworkPolicy: "NetworkPolicies",
  Workload: "Deployments, StatefulSets and DaemonSets",
  Stop: "scales to zero, evictions, and deletions of workloads and namespaces",
  InstallerConfig: "the file from which a platform creates a cluster",
  Cluster: "the cluster as a whole",
};

export function partsOf({ about, subjects }: RegisteredRule): [string, string][] {
  return [
    ["Finds", about.finds],
    ["Why", about.why],
    ["Passes", about.passes],
    ["Fix", about.fix],
    ["Judges", `${subjects.map((subject) => SUBJECT_NAMES[subject]).join(", ")}.`],
  ];
}

/** One rule, and what this policy does with it. */
export function renderRule(rule: RegisteredRule, policy: Policy, style: OutputStyle): string {
  const bundled = [...BUNDLES].map(([name, { rules }]) => `${name}: ${rules[rule.id]}`).join(", ");
  const ceiling = policy.mode === "enforce" ? "" : `, under mode ${policy.mode}`;
  const exemptions = policy.exemptions.filter(({ rules }) => rules.includes(rule.id));
  const parts: [string, string][] = [
    ...partsOf(rule),
    ["Action", `${policy.rules[rule.id]}${ceiling} (${bundled}).`],
    ...exemptions.map((each): [string, string] => [
      "Exempt",
      `${each.namespaces.join(",")}/${each.names.join(",")}, ${describeExemption(each)}`,
    ]),
  ];
  return `${paint(style, "bold", rule.id)}\n${labelled(parts, style)}`;
}

export function renderRuleList(rules: readonly RegisteredRule[], policy: Policy, style: OutputStyle): string {
  const width = Math.max(...rules.map(({ id }) => id.length));
  const lines = rules.flatMap(({ id, about }) =>
    wrap(style, `${id.padEnd(width)}  ${policy.rules[id].padEnd(5)}  `, about.finds),
  );
  return `${lines.join("\n")}\n`;
}

function labelled(parts: readonly [string, string][], style: OutputStyle): string {
  const steps = parts.map(([label, text]) => ({ label, text }));
  return `${stepLines(steps, style).join("\n")}\n`;
}

export const WHEN_DENIED: Readonly<Record<Denial, string>> = {
  "on-probe": "It refuses a new fail-closed webhook on such a backend as soon as probes prove the fault.",
  "after-startup-grace":
    "It refuses a new fail-closed webhook on such a backend once the fault has lasted for `probe.startupGrace`. Until then it warns, because a pod that is starting looks the same.",
  "on-objects": "It refuses a new fail-closed webhook on such a backend only if the cluster's objects prove the fault.",
  never: "It refuses no write for this cause.",
};

export const WAY_OUT =
  "If writes must pass before that is done, run `reachguard bypass WEBHOOK`. They then go unchecked, until `--undo`.";

/** For `explain CAUSE`. */
export function renderCause(cause: Cause, style: OutputStyle): string {
  const { meaning, fix, denies } = CAUSES[cause];
  const parts = { Means: meaning, Fix: fix, "Way out": WAY_OUT, Guard: WHEN_DENIED[denies] };
  return `${paint(style, "bold", cause)} (a cause)\n${labelled(Object.entries(parts), style)}`;
}

export function renderCauseList(style: OutputStyle): string {
  return `${wrap(style, "Causes: ", CAUSE_NAMES.join(", ")).join("\n")}\n`;
}
