import { egressOf, limitExcluding } from "../../calls/egress.ts";
import { podsOf, workloadsOf } from "../../calls/endpoints.ts";
import { saveAndDeleteCommand } from "../../calls/leftovers.ts";
import { callersOfOwner, ownerMetadataOf, type RegisteredCaller } from "../../calls/registered-callers.ts";
import { CAUSES } from "../../evidence/causes.ts";
import { probeResults } from "../../evidence/probe-results.ts";
import { forWording } from "../../kube/cache/views.ts";
import { keyOf, timeOf } from "../../kube/metadata.ts";
import { pods } from "../../kube/pods.ts";
import { REACHABILITY, reachabilities } from "../../kube/reachability.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { describeLabels } from "../../kube/selector.ts";
import { type ServiceReference, serviceKey } from "../../kube/service-reference.ts";
import { endpointSlices, hasSelector, isServiceMissing, type Service, services } from "../../kube/services.ts";
import { routedOf } from "../../network/routing.ts";
import { isInsideVcluster } from "../../network/vcluster.ts";
import { formatAddress, parseAddress } from "../../util/net/address.ts";
import { counted, listed } from "../../util/text/phrases.ts";
import { type BackendFacts, type Check, ofService, type ServiceFacts } from "../facts.ts";
import { type Fault, faultOf } from "../fault.ts";
import { wrongType } from "./platform-faults.ts";
import { type Explanation, whyNoPods, whyNotReady } from "./pod-state.ts";
import { targetPortUnnamed } from "./port-faults.ts";
import { figureOf } from "./probed.ts";

// The faults of a backend that the cluster's objects prove, with no probe.

export const serviceMissing: Check = ({ target, service, caller, cluster, world }) => {
  if (!target || service) return undefined;
  if (!isServiceMissing(cluster, target) && !world.before?.get(services, serviceKey(target))) return undefined;
  const fault = withNamesakes(faultOf("service-missing", target), target, cluster);
  return { ...fault, fix: `${fault.fix} ${ifUninstalled(caller, cluster)}` };
};

function withNamesakes(fault: Fault, target: ServiceReference, cluster: ClusterView): Fault {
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

/** Deleting a CRD would delete every object of its kind, and deleting a configuration its entries that still work. */
function ifUninstalled(caller: RegisteredCaller | undefined, cluster: ClusterView): string {
  const advice = "If its product was uninstalled, save and delete";
  if (!caller) return `${advice} this configuration.`;
  const { owner } = caller;
  if (owner.kind === "CustomResourceDefinition")
    return `If its operator was uninstalled, install it again. Keep the CRD ${owner.name}: every object of its kind would go with it.`;
  const isOrphan = ({ backend: { service } }: RegisteredCaller): boolean =>
    service !== undefined && isServiceMissing(cluster, service);
  const { isStored, isLeftover } = forWording(cluster, () => ({
    isStored: ownerMetadataOf(cluster, owner)?.uid !== undefined,
    isLeftover: callersOfOwner(cluster, owner).every(isOrphan),
  }));
  const what = owner.kind === "APIService" ? owner.kind : "configuration";
  if (!isStored) return `${advice} this ${what}.`;
  return isLeftover
    ? `${advice} this ${what}: \`${saveAndDeleteCommand(owner)}\`.`
    : `${advice} its entries in this configuration, but keep the others.`;
}

export const portMissing: Check = ofService(({ target, service: { spec } }) => {
  if (spec.type === "ExternalName" || spec.ports.some(({ port }) => port === target.port)) return undefined;
  const ports = spec.ports.map(({ port }) => String(port));
  return { ...faultOf("port-missing", target), evidence: [`its ports: ${listed(ports, 8) || "none"}`] };
});

/** The apiserver connects only to the Service's primary address. */
export const addressUnrouted: Check = ofService((facts) => {
  const { target, service, probeResult } = facts;
  const clusterIP = service.spec.clusterIPs[0] ?? service.spec.clusterIP;
  const fault = probeResult?.despiteRoute ? undefined : unroutedFault(target, clusterIP, facts);
  if (!fault || !probeResult) return fault;
  return { ...fault, figure: figureOf(probeResult), ...(probeResult.repeated && { source: "probe", failing: "all" }) };
});

/** A Service that was written a moment ago is known only by the record that the guard made of it. */
export const justRefused: Check = (facts) => {
  const { backend, target, cluster, world } = facts;
  const record = cluster.get(reachabilities, REACHABILITY)?.status.recent[backend.key];
  if (!target || !record || cluster.syncError(services) || world.now > (timeOf(record.until) ?? 0)) return undefined;
  const fault = unroutedFault(target, record.clusterIP, facts);
  if (!fault || !record.refused) return fault;
  return { ...fault, evidence: [...fault.evidence, `the Service ${serviceKey(target)} was just refused`] };
};

function unroutedFault(target: ServiceReference, clusterIP: string, facts: BackendFacts): Fault | undefined {
  const { cluster } = facts;
  const declared = facts.world.settings.routedServiceCIDRs;
  const address = parseAddress(clusterIP);
  const egress = egressOf(cluster);
  if (!address || egress.toEndpoints) return undefined;
  const routed = routedOf(cluster, address.family, declared);
  if (!routed.known) facts.couldNotCheck({ subject: "routed Service range", reason: routed.reason });
  const limit = limitExcluding(cluster, address, declared);
  if (!limit) return undefined;
  const { ranges, router, source } = limit;
  const unrouted = { clusterIP: formatAddress(address), ranges: String(ranges), router, source };
  return {
    ...faultOf("service-ip-unrouted", target, { unrouted }),
    // A tunnel's far end is a pod, as is a vcluster's apiserver, and pods may reach the address.
    proof: egress.tunnelled || isInsideVcluster(cluster) ? "suspected" : "proven",
  };
}

/** The apiserver refuses a Service of the wrong type before it looks for endpoints, so that is the cause if both hold. */
export const noEndpoints: Check = ofService((facts) => {
  const { service, endpoints, probeResult, cluster } = facts;
  if (endpoints.length > 0 || probeResult?.cause === "service-type") return undefined;
  const fault =
    hasSelector(service) && cluster.complete(endpointSlices, service.metadata.namespace)
      ? whyNoEndpoint(facts)
      : undefined;
  if (!fault) return undefined;
  const ofType = probeResult ? undefined : wrongType(facts);
  if (ofType) return { ...ofType, evidence: [...ofType.evidence, "it also has no ready endpoint"] };
  const unnamed = targetPortUnnamed(facts);
  return unnamed?.proof === "proven" ? unnamed : fault;
});

/** A forecast passes over a Service that is new, or whose workload is yet to be created. */
function whyNoEndpoint(facts: ServiceFacts): Fault | undefined {
  const { target, service, cluster, world, isForecast } = facts;
  const worded = ({ why, evidence, fix }: Explanation, excusable: boolean): Fault => ({
    ...faultOf("no-endpoints", target, { why }),
    excusable,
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
    return worded(explanation, true);
  }
  if (!cluster.complete(pods, target.namespace)) return undefined;
  const overdue = world.now - emptySince(facts) > world.settings.startupGrace;
  // Only a workload from a file has no creation time.
  const arriving = facts.caller && workloadsOf(cluster, service).some(({ metadata }) => !metadata.creationTimestamp);
  if (isForecast && (!overdue || arriving)) return undefined;
  const explanation = forWording(cluster, () => whyNoPods(cluster, service, target.port)) ?? {
    why: `it selects no pod${overdue ? ", and has had none for longer than probe.startupGrace" : ""}`,
    evidence: [],
    fix: CAUSES["no-endpoints"].fix,
  };
  return worded(explanation, !overdue);
}

function emptySince({ backend, service, cluster }: ServiceFacts): number {
  return Math.max(
    timeOf(service.metadata.creationTimestamp) ?? Number.POSITIVE_INFINITY,
    cluster.get(probeResults, backend.key)?.podsSeen ?? 0,
    endpointsChangedAt(cluster, service),
  );
}

export function endpointsChangedAt(cluster: ClusterView, service: Service): number {
  const slices = cluster.find(endpointSlices, keyOf(service));
  return Math.max(0, ...slices.map(({ metadata }) => timeOf(metadata.managedFields[0]?.time) ?? 0));
}
