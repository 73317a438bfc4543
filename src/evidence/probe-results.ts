import type { Cache } from "../kube/cache/cache.ts";
import { clusterScoped, type KubeObject, timeOf } from "../kube/metadata.ts";
import { API_VERSION } from "../kube/names.ts";
import { REACHABILITY, reachabilities } from "../kube/reachability.ts";
import { type ClusterView, defineResource, type Resource } from "../kube/resource.ts";
import {
  fields,
  flag,
  isMapping,
  list,
  number,
  optional,
  refined,
  text,
  textOrEmpty,
  texts,
  withDefault,
} from "../util/decode.ts";
import { callCounts } from "./call-results.ts";
import { CAUSE_NAMES } from "./causes.ts";

/** A word that a later release added reads as `unknown`, which denies nothing. */
function oneOf<const W extends string>(words: readonly W[]): (value: unknown) => W | "unknown" {
  return refined(text, (word) => words.find((each) => each === word) ?? "unknown");
}

const time = withDefault(number, 0);
const explanation = { message: textOrEmpty, evidence: texts, fix: textOrEmpty };

const readProbeResult = fields({
  /** The backend's key. */
  metadata: fields(clusterScoped),
  /** The Service's UID. A result never passes to another Service of the same name. */
  uid: text,
  /** A digest of the address and ready endpoints that were probed. A failure holds only while they stay the same. */
  fingerprint: textOrEmpty,
  /** A digest of all that went into the result, by which a new leader sees that it need not probe again. */
  basis: text,
  state: oneOf(["reachable", "degraded", "unreachable"]),
  cause: optional(oneOf(CAUSE_NAMES)),
  /** It failed twice from every apiserver, at least five seconds apart. */
  proven: flag,
  /** An apiserver's own connection failed twice. Calls then fail, even if nothing proves why. */
  repeated: flag,
  /** The apiserver got through although the ClusterIP lies outside the routed ranges. */
  despiteRoute: flag,
  /** Milliseconds since the epoch: when this state began, and when the result expires. */
  since: time,
  until: time,
  /** When the Service last had pods that were not Ready. One that never got an address leaves no other trace. */
  podsSeen: number,
  ...explanation,
  from: textOrEmpty,
  hops: list(fields({ label: textOrEmpty, passed: withDefault(flag, false) })),
  /** Faults of the served certificate. One with a `trust` digest holds only for callers with that `caBundle`. */
  certificates: list(fields({ cause: oneOf(CAUSE_NAMES), trust: text, ...explanation })),
  /** The served certificate's validity period, which only a direct connection can see. */
  served: optional(fields({ from: time, until: time })),
});
export type ProbeResult = ReturnType<typeof readProbeResult>;

/** What probes found of each backend. Sources drop a result when it expires, so a saved one was valid when it was saved. */
export const probeResults = defineResource({
  apiVersion: API_VERSION,
  kind: "Verdict",
  plural: "verdicts",
  external: true,
  read: readProbeResult,
});

/** The stored word for each state of a node. Releases share it, in snapshots and in the Reachability status. */
const STORED_NODE_STATES = { reachable: "lit", "pods-unreachable": "dark", "node-unreachable": "silent" } as const;
const NODE_STATES = Object.keys(STORED_NODE_STATES) as (keyof typeof STORED_NODE_STATES)[];

const readNodePath = fields({
  name: textOrEmpty,
  state: refined(
    text,
    (word) => NODE_STATES.find((each) => [each, STORED_NODE_STATES[each]].some((known) => known === word)) ?? "unknown",
  ),
  podsTried: withDefault(number, 0),
  from: textOrEmpty,
  fromAddress: text,
  /** Every apiserver's path was tested with this result, and a failure twice. Only such a result predicts anything. */
  proven: flag,
  /** When a proven failure stops counting, in milliseconds since the epoch. */
  until: number,
  /** The node's own address on the pod network, if it was tried because the node had no pod to sample. */
  address: text,
});
type StoredNodePath = ReturnType<typeof readNodePath>;
export type NodePath = Omit<StoredNodePath, "proven" | "until" | "address"> & Partial<StoredNodePath>;

/**
 * A host firewall may drop connections to a node's own address while it forwards pod traffic. So such silence is proof
 * only beside a real pod that is unreachable. This is applied on reading, so it holds for saved results too.
 */
function discountFirewalls(paths: readonly StoredNodePath[]): readonly StoredNodePath[] {
  const proven = paths.filter((path) => path.state === "pods-unreachable" && path.proven);
  if (proven.length === 0 || proven.some(({ address }) => !address)) return paths;
  return paths.map((path) => (path.state === "pods-unreachable" ? { ...path, proven: undefined } : path));
}

const readSurvey = fields({
  metadata: fields(clusterScoped),
  /** Why a backend may lack a probe result through no fault of its own. */
  trouble: text,
  nodes: refined(list(readNodePath), discountFirewalls),
});
export type Survey = ReturnType<typeof readSurvey>;

/** One object: how probing stands as a whole, and the path to each sampled node's pods. */
export const surveys = defineResource({
  apiVersion: API_VERSION,
  kind: "Survey",
  plural: "surveys",
  external: true,
  read: readSurvey,
  toStored: (survey) => ({ ...survey, nodes: survey.nodes.map(storedNodePath) }),
});

export function storedNodePath({ state, ...path }: NodePath): object {
  return { ...path, state: state === "unknown" ? state : STORED_NODE_STATES[state] };
}

export function surveyOf(cluster: ClusterView): Survey {
  return cluster.get(surveys, REACHABILITY) ?? readSurvey({ metadata: { name: REACHABILITY } });
}

export function updateSurvey(
  cache: Cache,
  change: { trouble?: string | undefined; nodes?: readonly NodePath[] },
): void {
  cache.put(surveys, readSurvey({ ...surveyOf(cache), ...change }));
}

/** Copies the evidence that a leader published into the cache, unless it has expired. */
export function adoptPublished(cache: Cache, now: number): void {
  const status = cache.get(reachabilities, REACHABILITY)?.status;
  const fresh = status !== undefined && now <= (timeOf(String(status.validUntil)) ?? 0);
  const adopt = (resource: Resource<KubeObject & { until: number }>, published: unknown): void => {
    const valid = Object.entries(fresh && isMapping(published) ? published : {})
      .map(([name, record]) => resource.read({ ...(record as object), metadata: { name } }))
      .filter(({ until }) => now < until);
    for (const record of valid) cache.put(resource, record);
    cache.retain(resource, new Set(valid.map(({ metadata }) => metadata.name)));
  };
  adopt(probeResults, status?.verdicts);
  adopt(callCounts, status?.failedCalls);
  const survey = fresh ? status.survey : { trouble: status && "the guard has published nothing lately" };
  cache.put(surveys, readSurvey({ ...(survey as object), metadata: { name: REACHABILITY } }));
}
