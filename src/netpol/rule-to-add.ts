import type { CallSource } from "../calls/egress.ts";
import { NAMESPACE_LABEL } from "./cilium.ts";
import type { Decision } from "./connection.ts";

/** An instruction that lets the apiserver's calls reach this port, in the words of the policy that drops them. */
export function ruleToAdd({ by: [policy], byDenyRule }: Decision, port: number, source: CallSource): string {
  const name = `${policy?.kind} ${policy?.key}`;
  if (policy?.dialect === "Calico") {
    return `Add this as the first ingress rule of ${name}: {action: Allow, protocol: TCP, destination: {ports: [${port}]}}.`;
  }
  if (byDenyRule)
    return `Narrow the ingressDeny rule of ${name} so that it leaves out TCP ${port}: it wins over every allow rule.`;
  const rule =
    policy?.dialect === "Cilium"
      ? `{${ciliumSourceOf(source)}, toPorts: [{ports: [{port: "${port}", protocol: TCP}]}]}`
      : `{ports: [{protocol: TCP, port: ${port}}]}`;
  return `Add this ingress rule to ${name}, or to a new policy that selects only the backend's pods: ${rule}.`;
}

function ciliumSourceOf(source: CallSource): string {
  if (source.kind === "hosts") return "fromEntities: [kube-apiserver]";
  if (source.pods.some(({ spec }) => spec.hostNetwork)) return "fromEntities: [remote-node]";
  const labels = Object.entries({ [NAMESPACE_LABEL]: source.namespace, ...source.labels });
  return `fromEndpoints: [{matchLabels: {${labels.map(([key, value]) => `${key}: ${value}`).join(", ")}}}]`;
}
