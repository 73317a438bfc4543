import type { Cause } from "./causes.ts";
import type { Clues } from "./clues.ts";
import { ANY_FAULT, SYMPTOMS, type Symptom } from "./symptoms.ts";

/** A call that goes straight to a pod has found an endpoint, and never touches the ClusterIP. */
const SERVICE_FAULTS: readonly Cause[] = ["service-ip-unrouted", "service-route", "no-endpoints"];

/** As EC2, Fargate and AKS name their nodes. */
const NODE_NAME = /^(?:fargate-)?ip-\d+-\d+-\d+-\d+\b|^aks-.*-vmss/;

/** Where a symptom names no cause, or too few, for health. A person still needs somewhere to start. */
const GUESSES: Partial<Record<Symptom, readonly Cause[]>> = {
  unknown: ANY_FAULT,
  cancelled: SYMPTOMS.silent.candidates,
  "tls-alert": ["handler-error", "mesh-mtls", "unknown"],
  "client-certificate": ["mesh-mtls", "unknown"],
  unresolved: ["cluster-dns", "service-missing", "unknown"],
  interrupted: ["handler-error", "mesh-mtls", "tunnel", "proxy", "packet-loss"],
  late: ["handler-timeout", "mtu", "packet-loss", "port-filtered", "pod-network", "network-policy", "tunnel"],
};

/** The causes that a pasted error allows, the likeliest first. One if it settles the cause, and none if no call failed. */
export function candidatesFor(symptom: Symptom, clues: Clues): readonly Cause[] {
  const causes = byClues(symptom, clues) ?? GUESSES[symptom] ?? SYMPTOMS[symptom].candidates;
  // A tunnel may pick a pod for a ClusterIP by itself, and a stale one.
  return clues.target?.isPod && !clues.tunnelled ? causes.filter((cause) => !SERVICE_FAULTS.includes(cause)) : causes;
}

function byClues(symptom: Symptom, { detail, tunnelled, certificateNames = [], target }: Clues): Cause[] | undefined {
  if (detail === "no-names") return ["certificate-name", "mesh-mtls"];
  if (detail === "unauthorized") return ["apiservice-unavailable", "handler-error"];
  if (certificateNames.some((name) => NODE_NAME.test(name))) return ["kubelet-port", "certificate-name"];
  // k3s answers 502 to any failed connection.
  if (symptom === "refused" && tunnelled)
    return ["connection-refused", "network-policy", "pod-network", "port-filtered", "tunnel", "no-endpoints"];
  // For a Service with no endpoints, kube-proxy refuses at the ClusterIP, and Cilium denies the connect call.
  if (symptom === "refused" && target && !target.isPod && !target.address.startsWith("127."))
    return ["no-endpoints", "connection-refused", "network-policy", "service-route"];
  const first: Cause[] | undefined = {
    "not-permitted": ["no-endpoints", "network-policy"] as Cause[],
    "no-route": ["pod-network", "service-route", "no-endpoints"] as Cause[],
  }[detail as string];
  return first && [...new Set([...first, ...SYMPTOMS[symptom].candidates])];
}

/** For a whole text: the causes of the error that says most come first. */
export function candidatesAmong(errors: readonly { readonly candidates: readonly Cause[] }[]): Cause[] {
  const lists = errors.map(({ candidates }) => candidates).sort((a, b) => a.length - b.length);
  return [...new Set(lists.flat())];
}
