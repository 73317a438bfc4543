import type { RegisteredCaller } from "../calls/registered-callers.ts";
import { type Api, hasStatus } from "../client/api.ts";
import type { Settings } from "../health/world.ts";
import type { Cache } from "../kube/cache/cache.ts";
import { Apiservers } from "../probe/apiservers.ts";
import type { DryRunWrite } from "../probe/calls/dry-run.ts";
import { RealCalls } from "../probe/calls/real-calls.ts";
import { Canary } from "../probe/canary/canary.ts";
import { removeAbandonedCanaries, temporaryCanary } from "../probe/canary/temporary.ts";
import { NodePairPods, REMOVE_COMMAND } from "../probe/node-pairs/pods.ts";
import { probeNodePairs } from "../probe/node-pairs/run.ts";
import { type ProbePlan, probeCluster, probeOnlyCallers } from "../probe/probe-cluster.ts";
import { canarySources } from "../probe/sources.ts";
import type { Unknown } from "../util/fact.ts";
import { messageOf } from "../util/text/printable.ts";
import { withCleanUp } from "./clean-up.ts";
import { addMountedSecrets } from "./mounted-secrets.ts";
import type { ProgressLine } from "./progress.ts";
import { say } from "./say.ts";

export { DOCTOR_CANARY, forgetCanaries } from "../probe/canary/temporary.ts";

/** The ways of probing that need a canary. */
type Probes = Pick<ProbePlan, "apiservers" | "realCalls">;

/** Probes every backend and node from the apiservers, and makes a real call to every webhook. */
export function probeByCanary(cache: Cache, api: Api, plan: ProbePlan, onExit: () => void): Promise<Unknown[]> {
  return withCanary(cache, api, { command: "doctor", onExit }, (probes) => probeCluster(cache, { ...plan, ...probes }));
}

export interface CallerProbe {
  readonly callers: readonly RegisteredCaller[];
  readonly settings: Settings;
  /** The user's own write, which is tried as a dry run before any made-up request. */
  readonly failingWrite?: DryRunWrite | undefined;
  readonly onProgress: (text: string) => void;
  /** Called whenever the cache has gained a result. */
  readonly onResult?: () => void;
  readonly onExit: () => void;
}

/** Probes only these callers and their backends, and stores the results in the cache. */
export function probeCallers(cache: Cache, api: Api, probe: CallerProbe): Promise<Unknown[]> {
  const { callers, settings, onProgress, onResult } = probe;
  return withCanary(cache, api, { ...probe, command: "why" }, async (probes) => {
    onProgress("calling it from the apiserver");
    await probeOnlyCallers(cache, callers, { ...probes, settings, onResult, now: () => api.now() });
    return [];
  });
}

/** Runs the probes with a temporary canary, which is removed even on an error or a signal. */
async function withCanary(
  cache: Cache,
  api: Api,
  {
    command,
    onExit,
    failingWrite,
  }: Pick<CallerProbe, "onExit" | "failingWrite"> & { readonly command: "doctor" | "why" },
  run: (probes: Probes) => Promise<Unknown[]>,
): Promise<Unknown[]> {
  const setup = temporaryCanary(cache, command);
  const canary = new Canary(api, setup);
  const remove = (): Promise<void> =>
    canary.remove().catch((error) => {
      // Without RBAC permission to write the canary, none was created.
      if (hasStatus(error, 403) && canary.requests === 0) return;
      say(
        `could not remove the canary (${messageOf(error)}); run: kubectl delete mutatingwebhookconfiguration ${setup.name}`,
      );
    });
  // An abandoned canary matches no request, so failing to remove one does no harm.
  const cleanup = removeAbandonedCanaries(api).catch(() => {});
  const probe = async (stopped: AbortSignal): Promise<Unknown[]> => {
    stopped.addEventListener("abort", onExit);
    const apiservers = await new Apiservers(api, cache).list();
    // Each apiserver has its own counters, so all real calls go through one.
    const [caller = { name: "the apiserver", api }] = apiservers.flatMap((each) =>
      each.api ? { ...each, api: each.api } : [],
    );
    const unknown = await run({
      apiservers: canarySources(cache, canary, apiservers),
      realCalls: new RealCalls(caller, cache, canary, failingWrite),
    });
    await addMountedSecrets(cache, api);
    const unaddressed = apiservers
      .filter((each) => !each.api)
      .map(({ name }) => ({ subject: `the apiserver on ${name}`, reason: "it cannot be addressed from here" }));
    return [
      ...(canary.trouble ? [{ subject: "what the apiserver can reach", reason: canary.trouble }] : []),
      ...unaddressed,
      ...unknown,
    ];
  };
  return withCleanUp(probe, remove).finally(() => cleanup);
}

/** Tests pod traffic between nodes with short-lived pods, which are removed even on an error or a signal. */
export function probeNodePairsUntilInterrupted(cache: Cache, api: Api, progress: ProgressLine): Promise<Unknown[]> {
  const pods = new NodePairPods(api);
  return withCleanUp(
    (signal) => {
      signal.addEventListener("abort", () => progress.end());
      return probeNodePairs(cache, pods, { signal, onProgress: (text) => progress.show(text) });
    },
    () =>
      pods
        .removeAll()
        .catch((error) => say(`could not remove the test's pods (${messageOf(error)}); run: ${REMOVE_COMMAND}`)),
  );
}
