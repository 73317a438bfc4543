import type { Backend } from "../calls/caller.ts";
import { hostOf, type ProxySetting } from "../calls/egress.ts";
import { declaredPorts } from "../calls/pod-ports.ts";
import type { Pod } from "../kube/pods.ts";
import { serviceKey } from "../kube/service-reference.ts";
import type { Origin } from "../network/encapsulation.ts";

export interface FailingPod {
  readonly namespace: string;
  readonly name: string;
  /** The TCP ports that its containers declare. */
  readonly ports: readonly number[];
}

export function failingPod(pod: Pod): FailingPod {
  const { namespace, name } = pod.metadata;
  return {
    namespace,
    name,
    ports: [...new Set(declaredPorts(pod).flatMap(({ containerPort }) => containerPort ?? []))],
  };
}

/** The facts about one failed call, from which its cause words a message. */
export interface Failure {
  /** `namespace/name`. Absent for a URL. */
  readonly service: string | undefined;
  /** The name that the apiserver calls: "checker.shop.svc". */
  readonly host: string;
  /** The failing endpoint, "10.244.2.7:8443", or the backend if no single endpoint is known to fail. */
  readonly endpoint: string;
  readonly port: number;
  readonly pod?: FailingPod | undefined;
  readonly node: string;
  /** Whether the node itself did not answer either. */
  readonly nodeSilent: boolean;
  /** How many pods on that node were probed. */
  readonly podsTried: number;
  /** The NetworkPolicies that keep the apiserver from the endpoint. */
  readonly policies: readonly string[];
  /** Where the call came from. */
  readonly source: Origin;
  readonly proxy?: ProxySetting | undefined;
  /** How the CNI carries traffic to the node. A function, because few causes need it. */
  readonly encapsulation?: () => { readonly evidence: readonly string[]; readonly fix: string };
  /** A ClusterIP outside the routed ranges, what routes those, and where they were read. */
  readonly unrouted?: Readonly<Record<"clusterIP" | "ranges" | "router" | "source", string>>;
  /** The path that a real call asks for. Absent for a URL, whose path may hold a token. */
  readonly path?: string | undefined;
  readonly isAPIService?: boolean;
  readonly timeoutSeconds?: number | undefined;
  /** What happened to a real call: a key of `SYMPTOMS`. */
  readonly symptom?: string | undefined;
}

/** A failed call to this backend. What is not `known` gets a value that still reads well in a sentence. */
export function failureOf(backend: Backend, known: Partial<Failure> = {}): Failure {
  return {
    ...hostOf(backend),
    service: backend.service && serviceKey(backend.service),
    endpoint: backend.key,
    node: "its node",
    nodeSilent: false,
    podsTried: 1,
    policies: [],
    source: { name: "the apiserver's host" },
    ...known,
  };
}
