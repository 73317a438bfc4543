// The faults of a backend whose pods are closed to the apiserver, by a network policy or by a service mesh.
import type { CallSource } from "../../calls/egress.ts";
import { describePod } from "../../calls/pod-ports.ts";
import { ISTIO_ANNOTATIONS } from "../../kube/istio.ts";
import { keyOf } from "../../kube/metadata.ts";
import { strictPolicyOver } from "../../netpol/mesh-mtls.ts";
import { type Dropped, droppedCalls, namesOf, ruleToAdd } from "../../netpol/network-policy.ts";
import { listed } from "../../util/text/phrases.ts";
import { type Check, calledPods, ofService, type ServiceFacts } from "../facts.ts";
import { cannotCall, type Fault } from "../fault.ts";

function describeSource(source: CallSource): string {
  if (source.kind === "agents")
    return `calls come from the tunnel's agents in ${source.namespace}, not from the apiserver's host`;
  const hosts = listed(source.nodes.length > 0 ? source.nodes : source.addresses);
  return `calls come from the apiserver's host${hosts && ` (${hosts})`}, which is not a pod`;
}

/** The words for calls to a Service's port that a policy drops. `why` has no full stop. */
export function describeDropped(
  { pod, port, decision, source }: Dropped,
  servicePort: number,
): Pick<Fault, "evidence" | "fix"> & { readonly why: string } {
  return {
    why: `TCP ${port} of ${describePod(pod)} is closed to the apiserver by ${namesOf(decision)}`,
    evidence: [
      ...(port === servicePort ? [] : [`policies see the pod's port ${port}, not the Service's port ${servicePort}`]),
      describeSource(source),
    ],
    fix: ruleToAdd(decision, port, source),
  };
}

/** `all` says whether to report policies that drop every call, or those that drop only some. */
function policyFault(facts: ServiceFacts, all: boolean): Fault | undefined {
  const { backend, target, cluster, couldNotCheck } = facts;
  const subject = `the network policies in front of ${backend.key}`;
  const dropped = droppedCalls(cluster, calledPods(facts));
  if (!dropped.known) couldNotCheck({ subject, reason: dropped.reason });
  if (!dropped.known || dropped.value?.all !== all) return undefined;
  const { why, evidence, fix } = describeDropped(dropped.value, target.port);
  if (!dropped.value.enforced) {
    couldNotCheck({ subject, reason: `${why}, but it is not known whether the CNI enforces policies` });
    return undefined;
  }
  const words = all ? cannotCall(target, why) : { message: `Some calls to ${backend.key} are likely to fail: ${why}.` };
  return { proof: "suspected", cause: "network-policy", ...words, evidence, fix };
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
