import type { Cause } from "./causes.ts";
import type { Clues } from "./clues.ts";
import { ANY_FAULT, SYMPTOMS, type Symptom } from "./symptoms.ts";

/** A call that goes straight to a pod has found an endpoint, and never touches the ClusterIP. */
const SERVICE_FAULTS: readonly Cause[] = ["service-ip-unrouted", "service-route", "no-endpoints"];

/** As EC2, Fargate and AKS name their nodes. */
const NODE_NAME = /^(?:fargate-)?ip-\d+-\d+-\d+-\d+\b|^aks-.*-vmss/;

/** A timeout is more often the path's than the handler's. */
const LIKELIEST_SILENCES: readonly Cause[] = ["port-filtered", "pod-network", "handler-timeout"];

/** The causes that go before a symptom's own. Health does not use them: it has other evidence to go by. */
const FIRST_BY_SYMPTOM: Partial<Record<Symptom, readonly Cause[]>> = {
  unknown: ANY_FAULT,
  silent: LIKELIEST_SILENCES,
  cancelled: [...LIKELIEST_SILENCES, ...SYMPTOMS.silent.candidates],
  late: ["handler-timeout", "mtu", "packet-loss", ...SYMPTOMS.silent.candidates],
  "tls-alert": ["handler-error", "mesh-mtls", "unknown"],
  "client-certificate": ["mesh-mtls", "unknown"],
  unresolved: ["cluster-dns", "service-missing"],
  interrupted: ["handler-error", "mesh-mtls", "tunnel", "proxy", "packet-loss"],
};

const FIRST_BY_DETAIL: Partial<Record<NonNullable<Clues["detail"]>, readonly Cause[]>> = {
  "no-names": ["certificate-name", "mesh-mtls"],
  unauthorized: ["apiservice-unavailable"],
  "not-connected": SYMPTOMS.dropped.candidates,
  "not-permitted": ["no-endpoints", "network-policy"],
  "no-route": ["pod-network", "service-route", "no-endpoints"],
};

/**
 * The causes that a pasted error allows, the likeliest first. One if it settles the cause, and none if no call failed.
 * A longer list ends in `unknown`, which stands for what has no name of its own, such as a node that is down.
 */
export function candidatesFor(symptom: Symptom, clues: Clues): readonly Cause[] {
  const { detail, target, tunnelled } = clues;
  const ruledOut = [
    // A tunnel may pick a pod for a ClusterIP by itself, and a stale one.
    ...(target?.isPod && !tunnelled ? SERVICE_FAULTS : []),
    ...(detail === "not-connected" ? ["handler-timeout"] : []),
  ];
  const causes = [
    ...firstByClues(symptom, clues),
    ...(FIRST_BY_SYMPTOM[symptom] ?? []),
    ...SYMPTOMS[symptom].candidates,
  ];
  const allowed = new Set(causes.filter((cause) => !ruledOut.includes(cause)));
  return [...(allowed.size > 1 ? allowed.add("unknown") : allowed)];
}

function firstByClues(symptom: Symptom, { detail, tunnelled, certificateNames = [], target }: Clues): readonly Cause[] {
  if (certificateNames.some((name) => NODE_NAME.test(name))) return ["kubelet-port"];
  if (symptom !== "refused") return (detail && FIRST_BY_DETAIL[detail]) ?? [];
  // k3s answers 502 to any failed connection.
  if (tunnelled) return ["connection-refused", "network-policy", "pod-network", "port-filtered", "tunnel"];
  // kube-proxy refuses calls to the ClusterIP of a Service that has no endpoints.
  return target?.address.startsWith("127.") ? [] : ["no-endpoints"];
}

/** For a whole text: the causes of the error that says most come first. */
export function candidatesAmong(errors: readonly { readonly candidates: readonly Cause[] }[]): Cause[] {
  const lists = errors.map(({ candidates }) => candidates).sort((a, b) => a.length - b.length);
  return [...new Set(lists.flat())];
}
