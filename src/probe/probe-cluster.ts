import pMap from "p-map";
import type { Backend } from "../calls/caller.ts";
import { type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import { callResultOf, callResults } from "../evidence/call-results.ts";
import { type NodePath, probeResults, updateSurvey } from "../evidence/probe-results.ts";
import type { Settings } from "../health/world.ts";
import type { Cache } from "../kube/cache/cache.ts";
import type { Unknown } from "../util/fact.ts";
import { runToEnd } from "../util/generators.ts";
import { counted } from "../util/text/phrases.ts";
import { CallsUnderWay } from "./calls/calls-under-way.ts";
import type { RealCalls } from "./calls/real-calls.ts";
import { type ProbeSources, probeBackend } from "./probe-backend.ts";
import { probeDirectly } from "./probe-directly.ts";
import { nodesToProbe, probeNode } from "./probe-node.ts";
import { namedBackends } from "./schedule/backend-index.ts";
import { targetOf } from "./target.ts";

export interface ProbePlan {
  readonly settings: Settings;
  /** Either or both. The host's results count only where the apiservers give none. */
  readonly apiservers?: ProbeSources | undefined;
  readonly host?: ProbeSources | undefined;
  readonly realCalls?: RealCalls | undefined;
  readonly now: () => number;
  readonly onProgress: (done: number, total: number) => void;
  /** Called when a result has been stored in the cache. */
  readonly onResult?: (() => void) | undefined;
}

const MAX_CONCURRENT_BACKENDS = 32;
const MAX_CONCURRENT_NODES = 16;

/** The apiserver keeps a client for each sampled pod until it restarts. Direct connections need no such limit. */
const MAX_NODES_BY_CANARY = 32;

/** Probes every backend in use and a pod on each node, once, and stores the results in the cache. */
export async function probeCluster(cache: Cache, plan: ProbePlan): Promise<Unknown[]> {
  const { settings, apiservers, host, onProgress } = plan;
  const backends = namedBackends(cache, settings);
  const callers = registeredCallers(cache);
  const candidates = runToEnd(nodesToProbe(cache));
  const sampled = host ? candidates : candidates.slice(0, MAX_NODES_BY_CANARY);
  let done = 0;
  const tick = (): void => onProgress(++done, backends.length + sampled.length);
  const [paths] = await Promise.all([
    pMap(
      sampled,
      (name, index) =>
        probeNodeFromEither(cache, name, index < MAX_NODES_BY_CANARY ? apiservers : undefined, host).finally(tick),
      { concurrency: MAX_CONCURRENT_NODES },
    ),
    pMap(backends, (backend) => probeAndCall(cache, backend, callers, plan).finally(tick), {
      concurrency: MAX_CONCURRENT_BACKENDS,
    }),
  ]);
  const nodes = paths.filter((path) => path !== undefined).sort((a, b) => a.name.localeCompare(b.name));
  updateSurvey(cache, { trouble: undefined, nodes });
  const skipped = candidates.length - sampled.length;
  const reason = `only ${MAX_NODES_BY_CANARY} are sampled through the apiserver; --from-host on its host takes all`;
  const unsampled = skipped > 0 ? [{ subject: `the pods on ${counted(skipped, "more node")}`, reason }] : [];
  return [...unsampled, ...hiddenWebhooks(cache, callers)];
}

function hiddenWebhooks(cache: Cache, callers: readonly RegisteredCaller[]): Unknown[] {
  return callers.flatMap((caller) => {
    const result = callResultOf(cache, caller);
    return result?.state === "hidden"
      ? { subject: `a real call to webhook ${caller.webhook?.name}`, reason: result.message ?? "" }
      : [];
  });
}

/** Probes only these callers and their backends. A failure needs no second attempt here once a real call has failed too. */
export async function probeOnlyCallers(
  cache: Cache,
  callers: readonly RegisteredCaller[],
  probes: Omit<ProbePlan, "onProgress">,
): Promise<void> {
  const backends = new Map(callers.map(({ backend }) => [backend.key, backend]));
  await pMap(backends.values(), (backend) => probeAndCall(cache, backend, callers, { ...probes, quick: true }), {
    concurrency: MAX_CONCURRENT_BACKENDS,
  });
}

async function probeNodeFromEither(
  cache: Cache,
  name: string,
  apiservers?: ProbeSources,
  host?: ProbeSources,
): Promise<NodePath | undefined> {
  const byCanary = apiservers && (await probeNode(cache, name, apiservers));
  return host && (!byCanary || byCanary.state === "unknown") ? probeNode(cache, name, host) : byCanary;
}

/** Probes the path and makes the real calls side by side. */
async function probeAndCall(
  cache: Cache,
  backend: Backend,
  allCallers: readonly RegisteredCaller[],
  {
    settings,
    apiservers,
    host,
    realCalls,
    now,
    onResult,
    quick,
  }: Omit<ProbePlan, "onProgress"> & { readonly quick?: true },
): Promise<void> {
  const target = targetOf(cache, backend, settings);
  const callers = allCallers.filter((caller) => caller.backend.key === backend.key);
  const sources = [apiservers, host].filter((set) => set !== undefined);
  const soFar = new CallsUnderWay();
  const path = Promise.resolve(
    target && probeBackend(cache, target, { sources, eachEndpoint: true, realCalls: quick && soFar }),
  );
  const storePath = async (): Promise<void> => {
    const [found, direct] = await Promise.all([path, target && host && probeDirectly(target, host[0].connect)]);
    // A running guard's result says when the failure began, and is kept if this probe could not be made.
    const published = cache.get(probeResults, backend.key);
    if (!found || (found.state === "unknown" && published)) return;
    const same = published?.fingerprint === found.fingerprint && published.cause === found.cause;
    cache.put(probeResults, {
      ...found,
      since: same ? published.since : now(),
      served: direct?.served ?? published?.served,
    });
    onResult?.();
  };
  const [called] = await Promise.all([realCalls?.make({ callers, target, path, soFar }), storePath()]);
  for (const result of called ?? []) cache.put(callResults, result);
  onResult?.();
}
