import { type PodLike, portNamed } from "../calls/pod-ports.ts";
import { namespaces } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import type { Labels } from "../kube/selector.ts";
import type { RangeSet } from "../util/net/range-set.ts";
import { type LabelTest, labelTest, type Match } from "./match.ts";

/** Where a connection comes from, as a policy sees it. */
export type Peer = {
  /** The addresses that it may have when it arrives. Undefined if they are not known. */
  readonly addresses: RangeSet | undefined;
} & (
  | { readonly kind: "pod"; readonly namespace: string; readonly labels: Labels; readonly node?: string | undefined }
  /** `node` is undefined for a host outside the cluster. */
  | { readonly kind: "host"; readonly node: string | undefined; readonly runsApiserver: boolean }
  /** Any source at all. What is decided for it holds for every other. */
  | { readonly kind: "any" }
);

export const ANY_SOURCE: Peer = { kind: "any", addresses: undefined };

/** A TCP connection to a pod, on the pod's own port: policies act after a Service's address is translated. */
export interface Connection {
  readonly from: Peer;
  readonly pod: PodLike;
  readonly port: number;
}

/** A policy that may limit what reaches a pod. */
export interface IngressPolicy {
  readonly dialect: "Kubernetes" | "Calico" | "Cilium";
  readonly kind: string;
  /** `namespace/name`, or the name of a cluster-scoped one. */
  readonly key: string;
  /** Whether it selects the pod. */
  readonly applies: Match;
  /** Whether it drops what no rule of any policy allows. */
  readonly isolates: boolean;
  /** Its place in Calico's order. The other CNIs have none. */
  readonly tier?: string | undefined;
  readonly order?: number | undefined;
  readonly rules: readonly IngressRule[];
}

export interface IngressRule {
  readonly action: "Allow" | "Deny" | "Pass";
  matches(connection: Connection): Match;
}

/** What a pod's policies do with one connection. */
export interface Decision {
  readonly allowed: Match;
  /** The policies that drop it, or may. */
  readonly by: readonly IngressPolicy[];
  /** Whether a deny rule drops it, so that one more allow rule may not help. */
  readonly byDenyRule: boolean;
}

/** A port as a policy gives it: a number or a name, and perhaps the end of a range. */
export function portMatches({ pod, port }: Connection, first: number | string, last?: number): boolean {
  const start = typeof first === "number" ? first : portNamed(pod, first);
  return start !== undefined && start <= port && port <= (last || start);
}

/** Of a Namespace that is not known, only the name label is. `more` are labels that a CNI adds. */
export function namespaceLabels(cluster: ClusterView, name: string, more: Labels = {}): LabelTest {
  const labels = cluster.get(namespaces, name)?.metadata.labels;
  return labelTest({ ...labels, ...more, "kubernetes.io/metadata.name": name }, () => labels === undefined);
}
