import type { ClusterView } from "../kube/resource.ts";
import { isHeadless, type Service, type ServicePort } from "../kube/services.ts";
import type { Workload } from "../kube/workloads.ts";
import { type Backend, serviceBackend } from "./caller.ts";
import { egressOf } from "./egress.ts";

const WEBHOOK_WORD = /webhook|admission|admit|inject|validat|mutat|gatekeeper|kyverno/;
const TLS_WORD = /https|tls/;
const PLAIN_WORD = /metrics|health|^http$|^http-/;
const TLS_PORTS: readonly unknown[] = [443, 8443, 9443, 10250];

/** How much a port looks like a webhook's: 2 if a name says so, 1 if it merely looks like TLS, else 0. */
export function likelihoodOf({ metadata }: Service, { name = "", port, targetPort, protocol }: ServicePort): 0 | 1 | 2 {
  const words = `${name} ${targetPort}`;
  if (protocol !== "TCP" || (PLAIN_WORD.test(name) && port !== 443)) return 0;
  if (WEBHOOK_WORD.test(`${metadata.name} ${words}`)) return 2;
  return TLS_PORTS.includes(port) || TLS_PORTS.includes(targetPort) || TLS_WORD.test(words) ? 1 : 0;
}

/** The apiserver can call a headless Service only if it connects to endpoints. */
export function canBeCalled(cluster: ClusterView, service: Service): boolean {
  return !isHeadless(service) || egressOf(cluster).toEndpoints;
}

/** Whether its name, a label or a port's name says that the workload serves a webhook. */
export function isNamedLikeWebhook({ metadata, spec: { template } }: Workload): boolean {
  const ports = template.spec.containers.flatMap((container) => container.ports.map(({ name }) => name));
  return WEBHOOK_WORD.test([metadata.name, ...Object.values(template.metadata.labels), ...ports].join(" "));
}

export function backendAt({ metadata: { namespace, name } }: Service, { port }: ServicePort): Backend {
  return serviceBackend({ namespace, name, port });
}
