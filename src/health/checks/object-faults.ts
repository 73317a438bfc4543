// The faults of a backend that the cluster's objects show, with no probe.
import { serviceBackend } from "../../calls/caller.ts";
import { egressOf, limitExcluding } from "../../calls/egress.ts";
import { podsOf, workloadsOf } from "../../calls/endpoints.ts";
import { CAUSES, type Cause, denialOf, describeFailure } from "../../evidence/causes.ts";
import { type Failure, failureOf } from "../../evidence/failure.ts";
import { probeResults } from "../../evidence/probe-results.ts";
import { forWording } from "../../kube/cache/views.ts";
import { keyOf, timeOf } from "../../kube/metadata.ts";
import { pods } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { describeLabels } from "../../kube/selector.ts";
import { type ServiceReference, serviceKey } from "../../kube/service-reference.ts";
import { endpointSlices, hasSelector, type Service, services } from "../../kube/services.ts";
import { routedOf } from "../../network/routing.ts";
import { isInsideVcluster } from "../../network/vcluster.ts";
import type { CallingWrite } from "../../rules/calls.ts";
import type { Context, Problem } from "../../rules/rule.ts";
import { formatAddress, parseAddress } from "../../util/net/address.ts";
import { counted, listed } from "../../util/text/phrases.ts";
import { type Explanation, whyNoPods, whyNotReady } from "./pod-state.ts";

export function cannotCall(target: ServiceReference, why: string): string {
  return `The apiserver cannot call ${serviceBackend(target).key}: ${why}.`;
}

/** A proven fault, worded by its cause. */
function faultOf(cause: Cause, target: ServiceReference, known?: Partial<Failure>): Problem {
  const { why, evidence, fix } = describeFailure(cause, failureOf(serviceBackend(target), known));
  const ceiling = denialOf(cause) === "never" ? "warn" : undefined;
  return { proof: "proven", ceiling, cause, message: cannotCall(target, why), evidence, fix };
}

export function serviceMissing(target: ServiceReference, cluster: ClusterView): Problem {
  const fault = faultOf("service-missing", target);
  const namesakes = cluster.find(services, `name:${target.name}`).map(({ metadata }) => metadata);
  // A Service from a file, which has no UID, is read into `default` if it leaves its namespace to `kubectl apply -n`.
  if (namesakes.some(({ namespace, uid }) => namespace === "default" && !uid)) {
    return {
      ...fault,
      proof: "suspected",
      evidence: [`a Service ${target.name} names no namespace, or names default`],
    };
  }
  if (namesakes.length === 0) return fault;
  const elsewhere = listed(namesakes.map(({ namespace }) => namespace).sort());
  return {
    ...fault,
    evidence: [`a Service ${target.name} exists in ${elsewhere}, but not in ${target.namespace}`],
    fix: `If the Service in ${elsewhere} is the one meant, name its namespace in place of ${target.namespace}. If not, create ${serviceKey(target)}.`,
  };
}

export function portMissing(target: ServiceReference, { spec }: Service): Problem {
  const ports = spec.ports.map(({ port }) => String(port));
  return { ...faultOf("port-missing", target), evidence: [`its ports: ${listed(ports, 8) || "none"}`] };
}

/** `clusterIP` is the Service's primary address, the only one that the apiserver connects to. */
export function addressUnrouted(target: ServiceReference, clusterIP: string, context: Context): Problem | undefined {
  const { cluster, settings } = context;
  const address = parseAddress(clusterIP);
  const egress = egressOf(cluster);
  if (!address || egress.toEndpoints) return undefined;
  const routed = routedOf(cluster, address.family, settings.routedServiceCIDRs);
  if (!routed.known) context.couldNotCheck({ subject: "routed Service range", reason: routed.reason });
  const limit = limitExcluding(cluster, address, settings.routedServiceCIDRs);
  if (!limit) return undefined;
  const { ranges, router, source } = limit;
  const unrouted = { clusterIP: formatAddress(address), ranges: String(ranges), router, source };
  return {
    ...faultOf("service-ip-unrouted", target, { unrouted }),
    // A tunnel's far end is a pod, as is a vcluster's apiserver, and pods may reach the address.
    proof: egress.tunnelled || isInsideVcluster(cluster) ? "suspected" : "proven",
  };
}

/** For a Service with no ready endpoint. Only an audit reports one that is new and has no pods yet. */
export function noEndpoints(
  target: ServiceReference,
  service: Service,
  write: CallingWrite,
  { cluster, settings }: Context,
): Problem | undefined {
  if (!hasSelector(service) || !cluster.complete(endpointSlices, target.namespace)) return undefined;
  const worded = ({ why, evidence, fix }: Explanation): Problem => ({
    ...faultOf("no-endpoints", target),
    message: cannotCall(target, why),
    evidence: [...evidence, `its selector is ${describeLabels(service.spec.selector)}`],
    fix,
  });
  const listedUnready = cluster.find(endpointSlices, keyOf(service)).map(({ endpoints }) => endpoints.length);
  const selected = Math.max(podsOf(cluster, service).length, ...listedUnready);
  if (selected > 0) {
    const explanation = forWording(cluster, () => whyNotReady(cluster, service, target.port)) ?? {
      why: `it selects ${counted(selected, "pod")}, but none is Ready on that port`,
      evidence: [],
      fix: "If the pods are starting, wait. If not, find out why they are not Ready, and check the Service's targetPort.",
    };
    return { ...worded(explanation), ceiling: "warn" };
  }
  if (!cluster.complete(pods, target.namespace)) return undefined;
  const overdue = write.at - emptySince(target, service, cluster) > settings.startupGrace;
  const arriving =
    write.via === "file" && workloadsOf(cluster, service).some(({ metadata }) => !metadata.creationTimestamp);
  if (write.via !== "audit" && (!overdue || arriving)) return undefined;
  const explanation = forWording(cluster, () => whyNoPods(cluster, service)) ?? {
    why: `it selects no pod${overdue ? ", and has had none for longer than probe.startupGrace" : ""}`,
    evidence: [],
    fix: CAUSES["no-endpoints"].fix,
  };
  return { ...worded(explanation), ceiling: overdue ? undefined : "warn" };
}

function emptySince(target: ServiceReference, service: Service, cluster: ClusterView): number {
  const slices = cluster.find(endpointSlices, keyOf(service));
  return Math.max(
    timeOf(service.metadata.creationTimestamp) ?? Number.POSITIVE_INFINITY,
    cluster.get(probeResults, serviceBackend(target).key)?.podsSeen ?? 0,
    ...slices.map(({ metadata }) => timeOf(metadata.managedFields[0]?.time) ?? 0),
  );
}
