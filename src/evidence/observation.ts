import type { Backend } from "../calls/caller.ts";
import type { ProxySetting } from "../calls/egress.ts";
import type { Endpoint } from "../calls/endpoints.ts";
import type { Origin } from "../network/encapsulation.ts";
import type { Outcome } from "./outcome.ts";

/** Two failures this far apart are proof. A single one may have come before kube-proxy wrote its rules. */
export const PROOF_INTERVAL_MS = 5000;

export interface SocketAddress {
  readonly address: string;
  readonly port: number;
}

/** How the apiserver's call reaches a backend, according to the cluster's objects. */
export interface CallRoute {
  readonly backend: Backend;
  readonly endpoints: readonly Endpoint[];
  /** The address that the apiserver connects to. Absent for a URL, and for a Service that has none. */
  readonly destination?: SocketAddress | undefined;
  /** Whether the destination is a ClusterIP. */
  readonly byClusterIP: boolean;
  /** Whether that ClusterIP is outside the routed ranges. */
  readonly unrouted: boolean;
  readonly proxy?: ProxySetting | undefined;
}

/** An endpoint, and the addresses near it that can show why it does not answer. */
export interface ProbeEndpoint extends SocketAddress {
  readonly pod?: Endpoint["pod"];
  /** The kubelet of its node. */
  readonly node?: (SocketAddress & { readonly name: string }) | undefined;
  readonly hostNetwork: boolean;
  /** The addresses of other pods on that node. */
  readonly neighbours: readonly string[];
  /** The policies that select its pod, and do not surely admit the apiserver's call. */
  readonly policies: readonly string[];
  /** The objects show that they are enforced, and that they close its port to that call. */
  readonly closedToCalls?: boolean;
  /** Policies may keep out a connection to the pod's own address, which need not have the call's source. */
  readonly closedToProbes?: boolean;
}

export interface EndpointObservation {
  readonly endpoint: ProbeEndpoint;
  readonly outcome: Outcome;
  /** Tried only if the endpoint does not answer: another port of the same pod, other pods on its node, and the node. */
  readonly otherPort?: Outcome | undefined;
  readonly neighbours?: readonly Outcome[];
  readonly node?: Outcome | undefined;
}

/** Who connected: an apiserver, through the canary, or this process. */
export interface Observer extends Origin {
  readonly by: "canary" | "direct";
  /** Whether the apiserver is certain to get the same results. */
  readonly conclusive: boolean;
}

/** What one source saw of one backend. */
export interface Observation {
  readonly source: Observer;
  /** Attempts that took the path of a webhook call. A second is made only if the first failed. */
  readonly calls: readonly Outcome[];
  readonly endpoints: readonly EndpointObservation[];
}
