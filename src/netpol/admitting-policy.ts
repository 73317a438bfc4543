// The advice for a closed port. It admits the port from any source, since no narrower rule works under every enforcer.
import { stringify } from "yaml";
import type { PodPort } from "../calls/pod-ports.ts";
import { asIfWritten } from "../kube/cache/as-if-written.ts";
import { calicoGlobalPolicies, calicoPolicies } from "../kube/calico-policies.ts";
import { ciliumPolicies } from "../kube/cilium-policies.ts";
import { networkPolicies } from "../kube/network-policies.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import type { Labels } from "../kube/selector.ts";
import { hasSelector, type Service } from "../kube/services.ts";
import type { Decision } from "./connection.ts";
import { isOpenToAll, policiesOver } from "./network-policy.ts";

/** An instruction that lets the apiserver's calls reach this port, in the words of the policy that drops them. */
export function ruleToAdd({ by: [policy], byDenyRule }: Decision, port: number): string {
  const name = `${policy?.kind} ${policy?.key}`;
  const admit = `Admit TCP ${port} from any source`;
  if (policy?.dialect === "Calico")
    return `${admit}, in a policy that comes before ${name} or as its first ingress rule: {action: Allow, protocol: TCP, destination: {ports: [${port}]}}.`;
  if (byDenyRule)
    return `Narrow the ingressDeny rule of ${name} so that it leaves out TCP ${port}: it wins over every allow rule.`;
  if (policy?.dialect === "Kubernetes")
    return `${admit}, in a new policy for the backend's pods or in ${name}: {ports: [{protocol: TCP, port: ${port}}]}.`;
  return (
    `${admit}, as the entity kube-apiserver may not cover a call that Cilium sees as remote-node or as a tunnel agent's. ` +
    `Do so in a new policy for the backend's pods or in ${name}: {fromEntities: [all], toPorts: [{ports: [{port: "${port}", protocol: TCP}]}]}.`
  );
}

interface Candidate {
  readonly resource: Resource;
  readonly name: string;
  readonly spec: object;
}

/** The most portable first. */
function candidatesFor(
  cluster: ClusterView,
  name: string,
  labels: Labels,
  ports: readonly number[],
  { by }: Decision,
): Candidate[] {
  const [{ tier, order = 1000 } = {}] = by.toSorted(
    (a, b) => (a.order ?? Number.MAX_VALUE) - (b.order ?? Number.MAX_VALUE),
  );
  const isV3Served = [calicoPolicies[1], calicoGlobalPolicies[1]].some(
    (each) => !cluster.syncError(each) && cluster.list(each).length > 0,
  );
  return [
    {
      resource: networkPolicies,
      name,
      spec: {
        podSelector: { matchLabels: labels },
        policyTypes: ["Ingress"],
        ingress: [{ ports: ports.map((port) => ({ protocol: "TCP", port })) }],
      },
    },
    {
      resource: calicoPolicies[isV3Served ? 1 : 0],
      name: `${tier || "default"}.${name}`,
      spec: {
        ...(tier && { tier }),
        order: order - 1,
        selector: Object.entries(labels)
          .map(([key, value]) => `${key} == "${value}"`)
          .join(" && "),
        types: ["Ingress"],
        ingress: [{ action: "Allow", protocol: "TCP", destination: { ports } }],
      },
    },
    {
      resource: ciliumPolicies,
      name,
      spec: {
        endpointSelector: { matchLabels: labels },
        ingress: [
          {
            fromEntities: ["all"],
            toPorts: [{ ports: ports.map((port) => ({ port: String(port), protocol: "TCP" })) }],
          },
        ],
      },
    },
  ];
}

/**
 * A command that applies a policy which opens these ports of the Service's pods. There is none if no new policy would,
 * or if a pod is not surely isolated yet: its first policy would close its other ports.
 */
export function commandToAdmit(
  cluster: ClusterView,
  service: Service,
  called: readonly PodPort[],
  decision: Decision,
): string | undefined {
  const isIsolated = ({ pod }: PodPort): boolean =>
    policiesOver(cluster, pod).some(({ applies, isolates }) => applies && isolates);
  if (!hasSelector(service) || !called.every(isIsolated)) return undefined;
  const ports = [...new Set(called.map(({ port }) => port))];
  const name = `admit-${service.metadata.name}-${ports.join("-")}`;
  for (const { resource, name: named, spec } of candidatesFor(cluster, name, service.spec.selector, ports, decision)) {
    const { apiVersion, kind } = resource;
    const manifest = { apiVersion, kind, metadata: { name: named, namespace: service.metadata.namespace }, spec };
    const applied = asIfWritten(cluster, [{ resource, object: resource.read(manifest) }]);
    if (called.every((to) => isOpenToAll(applied, to))) return applyCommand(manifest);
  }
  return undefined;
}

/** Unlike a here-document, it still works when each line is indented. kubectl reads YAML 1.1, in which `on` is no string. */
function applyCommand(manifest: object): string {
  const yaml = stringify(manifest, { version: "1.1", blockQuote: false, lineWidth: 0 });
  return `printf %s '\n${yaml.replaceAll("'", `'\\''`)}' | kubectl apply -f -`;
}
