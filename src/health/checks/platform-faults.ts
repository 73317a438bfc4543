// The faults of a backend that follow from how this cluster's apiserver connects to it.

import { agentWorkloadOf, callSourceOf, type Destination, egressOf, proxyFor } from "../../calls/egress.ts";
import { type Endpoint, podsOf, workloadsOf } from "../../calls/endpoints.ts";
import { atTargetPort, describePod, podFromTemplate, targetPortOf } from "../../calls/pod-ports.ts";
import { keyOf } from "../../kube/metadata.ts";
import { internalIPsOf, isReady, type Node } from "../../kube/nodes.ts";
import { pods } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { clusterIPsOf, isHeadless } from "../../kube/services.ts";
import type { Workload } from "../../kube/workloads.ts";
import { networkOf } from "../../network/active-cni.ts";
import type { Network } from "../../network/cni/cni.ts";
import { nodeSpansOf } from "../../network/node-addresses.ts";
import { platformOf } from "../../network/platforms/index.ts";
import { AGENT, findTunnelAgents } from "../../network/platforms/konnectivity.ts";
import { nodes } from "../../network/shared-resources.ts";
import { formatAddress, hostPort, parseAddress } from "../../util/net/address.ts";
import { counted, listed } from "../../util/text/phrases.ts";
import { type Check, ofService, type ServiceFacts } from "../facts.ts";
import { type Fault, faultOf } from "../fault.ts";

function suspect(...fault: Parameters<typeof faultOf>): Fault {
  return { ...faultOf(...fault), proof: "suspected" };
}

/** Whether the endpoint has its node's address, as a pod on the host network or on Fargate does. */
function isOnHost({ address, node: name, pod }: Endpoint, cluster: ClusterView): boolean {
  const node = name ? cluster.get(nodes, name) : undefined;
  return pod?.spec.hostNetwork === true || (node !== undefined && internalIPsOf(node).includes(address));
}

/** An apiserver that connects to ClusterIPs cannot call a headless Service, nor one that connects to endpoints an ExternalName. */
export const wrongType: Check = ofService(({ target, service, cluster, couldNotCheck }) => {
  const { toEndpoints, visible, known } = egressOf(cluster);
  const isExternal = service.spec.type === "ExternalName";
  const platform = platformOf(cluster);
  if (platform && !known && (isExternal || isHeadless(service))) {
    couldNotCheck({
      subject: `whether the apiserver can call the ${isExternal ? "ExternalName" : "headless"} Service ${keyOf(service)}`,
      reason: `it is not known whether ${platform.name} connects to ClusterIPs or to endpoints`,
    });
    return undefined;
  }
  if (toEndpoints ? !isExternal : !isHeadless(service)) return undefined;
  const apiserver = platform && !visible ? `the apiserver of ${platform.name}` : "the apiserver";
  const connectsTo = toEndpoints ? "endpoints, as it has" : "the ClusterIP, unless it has";
  return {
    ...suspect("service-type", target, { why: `the Service is ${isExternal ? "an ExternalName" : "headless"}` }),
    ...(visible && { proof: "proven" }),
    ...(isExternal && { fix: "Name the outside host in clientConfig.url, or use a Service that has endpoints." }),
    excusable: true,
    evidence: [`${apiserver} connects to ${connectsTo} --enable-aggregator-routing`],
  };
});

const tunnelAgentsDown: Check = ofService(({ target, cluster }) => {
  const evidence = whyNoAgent(cluster);
  if (!evidence) return undefined;
  const { tunnel = "Konnectivity", namespace = AGENT.namespace, name = AGENT.name } = findTunnelAgents(cluster) ?? {};
  return {
    ...suspect("tunnel", target, { why: `its calls go through ${tunnel}, and no ${name} is Ready` }),
    evidence: [evidence],
    fix: `Get the ${name} pods in ${namespace} running: read their events and logs, and check that they can reach the control plane.`,
  };
});

function whyNoAgent(cluster: ClusterView): string | undefined {
  const source = callSourceOf(cluster);
  if (source.known && source.value.kind === "agents") {
    const agents = source.value.pods;
    if (agents.some(isReady)) return undefined;
    return `0 of ${counted(agents.length, "agent")} Ready: ${listed(agents.map(keyOf))}`;
  }
  const owner = cluster.complete(pods, AGENT.namespace) ? agentWorkloadOf(cluster) : undefined;
  if (!owner) return undefined;
  // Its pods may have labels that are not known here. GKE and AKS run an autoscaler beside them.
  const hasPods = cluster
    .find(pods, `namespace:${AGENT.namespace}`)
    .some(({ metadata: { name } }) => name.startsWith(`${AGENT.name}-`) && !name.includes("-autoscaler-"));
  return hasPods ? undefined : `the ${owner.kind} ${keyOf(owner)} has no pods`;
}

/** The workloads that will give the Service its first pods. */
function arrivingWorkloads({ service, endpoints, cluster }: ServiceFacts): Workload[] {
  return endpoints.length === 0 && podsOf(cluster, service).length === 0 ? workloadsOf(cluster, service) : [];
}

/** The address, as a message names it, that the overlay gives the backend or will give it. */
function addressInOverlay({ pods: pool }: Network, facts: ServiceFacts): string | undefined {
  const endpoint = facts.endpoints.find((each) => {
    const address = parseAddress(each.address);
    const isInOverlay = pool ? address && pool.ranges.contains(address) : each.node;
    return isInOverlay && !isOnHost(each, facts.cluster);
  });
  if (endpoint) return hostPort(endpoint.address, endpoint.port);
  const workload = arrivingWorkloads(facts).find(({ spec }) => !spec.template.spec.hostNetwork);
  return workload && `the address that a pod of ${keyOf(workload)} gets`;
}

/** Beside another CNI, only an address from a pool that is apart from the nodes' network shows which of them made a pod. */
function overlayOf(network: Network, { endpoints, cluster }: ServiceFacts): Network | undefined {
  if (!network.installed) return network.overlay ? network : undefined;
  if (endpoints.length === 0) return undefined;
  const { ranges: ofNodes } = nodeSpansOf(cluster).addresses;
  return network.installed.find(({ overlay, pods: pool }) => overlay && pool?.ranges.intersect(ofNodes).isEmpty);
}

const overlayOutOfReach: Check = ofService((facts) => {
  const { target, cluster, couldNotCheck } = facts;
  const platform = platformOf(cluster);
  const network = networkOf(cluster);
  if (!platform?.outsideOverlay || !network.known) return undefined;
  const overlay = overlayOf(network.value, facts);
  if (!overlay) {
    if (network.value.installed?.some((each) => each.overlay)) {
      couldNotCheck({
        subject: `whether the pods behind ${facts.backend.key} have overlay addresses, which ${platform.name} cannot call`,
        reason: `${network.value.name} are installed together`,
      });
    }
    return undefined;
  }
  const { name, encapsulation } = overlay;
  const called = addressInOverlay(overlay, facts);
  if (!called) return undefined;
  return {
    ...suspect("overlay-unreachable", target, { endpoint: called }),
    evidence: [
      `the control plane of ${platform.name} connects straight to pods, from outside the cluster`,
      `${name} runs an overlay network${encapsulation ? ` (${encapsulation.name}, ${encapsulation.source})` : ""}`,
    ],
  };
});

/** Only a suspicion: a proxy inside the cluster could get through. */
const sentToProxy: Check = ofService(({ target, service, endpoints, backend, caller, cluster }) => {
  const egress = egressOf(cluster);
  const addresses = egress.toEndpoints
    ? endpoints.map(({ address }) => address)
    : clusterIPsOf(service).slice(0, 1).map(formatAddress);
  const destination: Destination = { address: addresses[0], aggregated: caller?.owner.kind === "APIService" };
  const proxy = proxyFor(egress, backend, destination);
  if (!proxy) return undefined;
  const uncovered = destination.aggregated || proxy.byAddress ? `${destination.address}, by which it calls` : ".svc";
  return {
    ...suspect("proxy", target),
    why: "its calls go to a proxy, which is unlikely to reach a Service",
    message: `The apiserver sends its calls to ${backend.key} to a proxy, which is unlikely to reach a Service.`,
    evidence: [`HTTPS_PROXY is ${proxy.url}, and NO_PROXY does not cover ${uncovered} (${proxy.source})`],
  };
});

/** No object shows a cloud's firewall. People open the Service's port in it, but the pod's port is the one that is called. */
const firewallUnknown: Check = ofService(({ backend, endpoints, cluster, couldNotCheck }) => {
  const { name, firewall } = platformOf(cluster) ?? {};
  const port = endpoints.find((each) => !firewall?.openPorts.includes(each.port))?.port;
  if (firewall && port) {
    couldNotCheck({
      subject: `whether the control plane may reach TCP ${port} of the pods behind ${backend.key}`,
      reason: `${name} connects to the pod's own port, so ${firewall.name} must allow ${port}`,
    });
  }
  return undefined;
});

/** The likeliest cause first. */
export const PLATFORM_SUSPICIONS: readonly Check[] = [
  wrongType,
  tunnelAgentsDown,
  overlayOutOfReach,
  sentToProxy,
  firewallUnknown,
];

function kubeletPortOf(node: Node | undefined): number | undefined {
  return node?.status.daemonEndpoints.kubeletEndpoint.Port;
}

/** What is called at a kubelet's port, and the evidence. */
function findKubeletClash(facts: ServiceFacts): { endpoint: string; evidence: string } | undefined {
  const { target, service, endpoints, cluster } = facts;
  for (const endpoint of endpoints) {
    const { node = "", port } = endpoint;
    if (port !== kubeletPortOf(cluster.get(nodes, node)) || !isOnHost(endpoint, cluster)) continue;
    const evidence = `the pod has the address of its node ${node}, whose kubelet listens on ${port}`;
    return { endpoint: hostPort(endpoint.address, endpoint.port), evidence };
  }
  if (endpoints.length > 0) return undefined;
  const unready = [...podsOf(cluster, service), ...arrivingWorkloads(facts).map(podFromTemplate)];
  for (const { pod, port } of atTargetPort(unready, targetPortOf(cluster, service, target.port))) {
    if (!pod.spec.hostNetwork) continue;
    // Nodes rarely differ in this port, so any will do for a pod that has no node yet.
    if (port !== kubeletPortOf(cluster.get(nodes, pod.spec.nodeName ?? "") ?? cluster.list(nodes)[0])) continue;
    return { endpoint: `port ${port}`, evidence: `${describePod(pod)} has hostNetwork: true` };
  }
  return undefined;
}

/**
 * A server on the kubelet's port either cannot start, or is never reached. So this explains both a pod that is not
 * Ready and a probe that meets the wrong certificate. Any other result of a probe outranks it.
 */
export const kubeletPortTaken: Check = ofService((facts) => {
  const { target, probeResult } = facts;
  if (probeResult && (probeResult.state === "unreachable" || probeResult.certificates.length === 0)) return undefined;
  const clash = findKubeletClash(facts);
  return clash && { ...suspect("kubelet-port", target, { endpoint: clash.endpoint }), evidence: [clash.evidence] };
});
