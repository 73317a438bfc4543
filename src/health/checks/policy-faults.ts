// The faults of a backend whose pods are closed to the apiserver, by a network policy or by a service mesh.

import type { Backend } from "../../calls/caller.ts";
import { callSourceOf } from "../../calls/egress.ts";
import { describePod, type PodPort } from "../../calls/pod-ports.ts";
import { forWording } from "../../kube/cache/views.ts";
import { ISTIO_ANNOTATIONS } from "../../kube/istio.ts";
import { keyOf } from "../../kube/metadata.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { commandToAdmit, ruleToAdd } from "../../netpol/admitting-policy.ts";
import { strictPolicyOver } from "../../netpol/mesh-mtls.ts";
import {
  droppedCalls,
  isSurelyClosed,
  knownNetwork,
  namesOf,
  type PolicedCall,
  policedCalls,
} from "../../netpol/network-policy.ts";
import { goesThroughGateway } from "../../netpol/peers.ts";
import { unreadOver } from "../../netpol/unread.ts";
import { nodes } from "../../network/shared-resources.ts";
import { listed } from "../../util/text/phrases.ts";
import { type BackendFacts, type Check, calledPods, ofService, type ServiceFacts } from "../facts.ts";
import { cannotCall, type Fault } from "../fault.ts";

function describeSource(cluster: ClusterView, { from }: PolicedCall): string {
  const source = callSourceOf(cluster);
  if (!source.known) return source.reason;
  const { value } = source;
  if (value.kind === "agents")
    return `calls come from the tunnel's agents in ${value.namespace}, not from the apiserver's host`;
  const hosts = listed(value.nodes.length > 0 ? value.nodes : value.addresses);
  const ofHost = `calls come from the apiserver's host${hosts && ` (${hosts})`}, which is not a pod`;
  const network = knownNetwork(cluster);
  const node = from.kind === "host" && from.node ? cluster.get(nodes, from.node) : undefined;
  if (node && network?.cilium?.mayTunnel) return `${ofHost}; through Cilium's tunnel its identity is remote-node`;
  const ofGateway =
    node && goesThroughGateway(cluster, network) !== false ? network?.gatewayAddresses?.(node) : undefined;
  return ofGateway?.length
    ? `${ofHost}; under ${network?.name} a call to a ClusterIP arrives from the join address (${listed(ofGateway)})`
    : ofHost;
}

/** A Service's port, and the pods behind it. */
type Called = Pick<ServiceFacts, "cluster" | "service" | "target"> & { readonly called: readonly PodPort[] };

/** The words for a call that a policy drops, or may. `why` has no full stop. */
export function describeDropped(
  call: PolicedCall,
  { cluster, service, target, called }: Called,
): Pick<Fault, "evidence" | "fix" | "command"> & { readonly why: string } {
  const { pod, port, decision } = call;
  return {
    why: `TCP ${port} of ${describePod(pod)} ${decision.allowed === false ? "is" : "may be"} closed to the apiserver by ${namesOf(decision)}`,
    evidence: [
      ...(port === target.port ? [] : [`policies see the pod's port ${port}, not the Service's port ${target.port}`]),
      describeSource(cluster, call),
    ],
    fix: ruleToAdd(decision, port),
    command: commandToAdmit(cluster, service, called, decision),
  };
}

export function policiesInFrontOf({ key }: Backend): string {
  return `the network policies in front of ${key}`;
}

/** Names what may stop calls to the backend, and is not evaluated. */
export const noteUnread = ofService((facts) => {
  const { backend, cluster, couldNotCheck } = facts;
  const reasons = forWording(cluster, () => calledPods(facts).flatMap((to) => unreadOver(cluster, to)));
  for (const reason of new Set(reasons)) couldNotCheck({ subject: policiesInFrontOf(backend), reason });
});

/** `all` says whether to report policies that drop every call, or those that drop only some. */
function policyFault(facts: ServiceFacts, all: boolean): Fault | undefined {
  const { backend, target, cluster, couldNotCheck } = facts;
  const subject = policiesInFrontOf(backend);
  const called = calledPods(facts);
  const dropped = droppedCalls(cluster, called);
  noteUnread(facts);
  if (!dropped.known) couldNotCheck({ subject, reason: dropped.reason });
  if (!dropped.known || dropped.value?.all !== all) return undefined;
  const { why, ...advice } = describeDropped(dropped.value, { ...facts, called });
  if (!dropped.value.enforced) {
    couldNotCheck({ subject, reason: `${why}, but it is not known whether the CNI enforces policies there` });
    return undefined;
  }
  const words = all ? cannotCall(target, why) : { message: `Some calls to ${backend.key} are likely to fail: ${why}.` };
  return { proof: "suspected", cause: "network-policy", ...words, ...advice };
}

/** A call that some policy does not surely admit. Once calls are dropped or refused, that policy is the first suspect. */
export const unadmittedCall = ofService((facts): PolicedCall | undefined =>
  calledPods(facts)
    .flatMap((to) => policedCalls(facts.cluster, to))
    .find(({ decision }) => !decision.allowed),
);

export const isClosedByPolicy = ofService((facts) => isSurelyClosed(facts.cluster, calledPods(facts)));

/** A fault that probes or calls blame on a policy, with what the objects add: where calls come from, and the policy to apply. */
export function withPolicyAdvice(fault: Fault, backendFacts: BackendFacts): Fault {
  const advised = ofService((facts) => {
    const call = unadmittedCall(facts);
    if (!call) return undefined;
    const { why, evidence, fix, command } = describeDropped(call, { ...facts, called: calledPods(facts) });
    const otherwise =
      fault.proof === "proven"
        ? []
        : [`if calls still fail once the port is admitted, check that the server listens on ${call.port}`];
    return { ...fault, evidence: [...new Set([...fault.evidence, why, ...evidence, ...otherwise])], fix, command };
  });
  return (fault.cause === "network-policy" && forWording(backendFacts.cluster, () => advised(backendFacts))) || fault;
}

export const closedByPolicy: Check = ofService((facts) => policyFault(facts, true));
export const partlyClosedByPolicy: Check = ofService((facts) => policyFault(facts, false));

export const behindStrictMesh: Check = ofService((facts) => {
  const { backend, target, cluster, couldNotCheck } = facts;
  for (const { pod, port } of calledPods(facts)) {
    const policy = strictPolicyOver(cluster, { pod, port });
    if (!policy.known) couldNotCheck({ subject: `Istio's mTLS in front of ${backend.key}`, reason: policy.reason });
    if (!policy.known || !policy.value) continue;
    return {
      proof: "suspected",
      cause: "mesh-mtls",
      ...cannotCall(target, `Istio accepts only the mesh's mutual TLS on port ${port} of ${describePod(pod)}`),
      evidence: [`PeerAuthentication ${keyOf(policy.value)} sets STRICT, and the apiserver is not in the mesh`],
      fix:
        `Set portLevelMtls: {"${port}": {mode: PERMISSIVE}} in a PeerAuthentication that selects these pods. ` +
        `With a sidecar, the pod annotation ${ISTIO_ANNOTATIONS.excludedPorts}: "${port}" also works.`,
    };
  }
  return undefined;
});
