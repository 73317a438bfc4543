import type { Api } from "../client/api.ts";
import { connect } from "../client/list-cluster.ts";
import { asOfSnapshot } from "../engine/apply.ts";
import { clusterReport, type FoundCluster } from "../engine/cluster-report.ts";
import { probeResults, surveyOf, updateSurvey } from "../evidence/probe-results.ts";
import { loadPolicy } from "../files/policy-file.ts";
import type { Settings } from "../health/world.ts";
import { apiserverPods } from "../kube/apiserver-pods.ts";
import type { Cache } from "../kube/cache/cache.ts";
import { webhookConfigurations } from "../kube/webhooks.ts";
import type { Policy } from "../policy/policy.ts";
import { forgetCanaries } from "../probe/canary/temporary.ts";
import { type ProbePlan, probeCluster } from "../probe/probe-cluster.ts";
import { directSource } from "../probe/sources.ts";
import type { Unknown } from "../util/fact.ts";
import { InputError } from "../util/input-error.ts";
import { probeByCanary, probeNodePairsUntilInterrupted } from "./doctor-probe.ts";
import { installedPolicy } from "./installed-policy.ts";
import { loadState } from "./load-state.ts";
import type { CommonOptions, ReportOptions } from "./options.ts";
import { kubectlFlagsOf, printReport } from "./output.ts";
import { addOutsideFacts } from "./outside-facts.ts";
import { Progress } from "./progress.ts";
import { addEvents, readCluster, readClusterInfo, whyUnlisted } from "./read-cluster.ts";
import { say } from "./say.ts";

export interface DoctorOptions extends CommonOptions, ReportOptions {
  readonly probe?: true;
  readonly mesh?: true;
  readonly fromHost?: true;
  readonly state?: string;
  readonly routes?: string;
}

export async function doctor(options: DoctorOptions): Promise<number> {
  const { state } = options;
  if (options.mesh && !options.probe) throw new InputError("--mesh creates pods, so it needs --probe too");
  const { policy } = await loadPolicy(options.policy);
  const found = await (state === undefined ? readLive(policy, options) : readSaved(state, policy, options));
  const status = printReport({ ...clusterReport(found), kubectlFlags: kubectlFlagsOf(options) }, options);

  // Most dumps hold no webhook configurations. The report says so, and that is no failure of the command.
  const unlisted = webhookConfigurations.filter((resource) =>
    state === undefined ? found.cluster.syncError(resource) : found.cluster.syncState(resource) === "forbidden",
  );
  if (unlisted.length === 0) return status;
  say(`cannot tell whether webhooks work: ${whyUnlisted(found.cluster, unlisted)}`);
  const blind = unlisted.length === webhookConfigurations.length;
  return blind || (options.failOn === "outage" && status === 0) ? 2 : status;
}

export async function readSaved(
  path: string,
  given: Policy,
  { routes }: Pick<DoctorOptions, "routes"> = {},
): Promise<FoundCluster> {
  const state = await loadState(path, { mayBeEmpty: false });
  const { cluster, unknown = [] } = state;
  const { at, policy } = asOfSnapshot(state, given, Date.now());
  forgetCanaries(cluster);
  await addOutsideFacts(cluster, policy, routes);
  // Of the apiserver's image, only the version is kept.
  const version = cluster.list(apiserverPods)[0]?.spec.containers[0]?.image;
  const unprobed = noteUnprobed(cluster, "a saved cluster cannot be probed");
  return { cluster, policy, info: { version, time: at }, unknown: [...unknown, ...unprobed] };
}

async function readLive(named: Policy, options: DoctorOptions): Promise<FoundCluster> {
  const api = await connect(options);
  const policy = options.policy === undefined ? await installedPolicy(api) : named;
  const progress = new Progress();
  try {
    progress.show("reading the cluster");
    const [cluster, info] = await Promise.all([readCluster(api), readClusterInfo(api)]);
    await addOutsideFacts(cluster, policy, options.routes);
    const unknown = await Promise.all([
      probeAsAsked({ cluster, api, settings: policy.settings, progress }, options),
      addEvents(cluster, api),
    ]);
    return { cluster, policy, info: { ...info, time: api.now() }, unknown: unknown.flat() };
  } finally {
    progress.end();
  }
}

/** Probes as the flags ask, and returns what remains unchecked. */
async function probeAsAsked(
  { cluster, api, settings, progress }: { cluster: Cache; api: Api; settings: Settings; progress: Progress },
  { probe, mesh, fromHost }: DoctorOptions,
): Promise<Unknown[]> {
  const plan: ProbePlan = {
    settings,
    host: fromHost && [directSource(cluster)],
    now: () => api.now(),
    onProgress: (done, total) => progress.show(`probing: ${done} of ${total} done; an unreachable backend takes 13 s`),
  };
  progress.show("probing");
  if (probe) {
    const unknown = await probeByCanary(cluster, api, plan, () => progress.end());
    // One after the other, since each ends the process on Ctrl-C once it has cleaned up.
    const betweenNodes = mesh ? await probeNodePairsUntilInterrupted(cluster, api, progress) : [];
    return [...unknown, ...betweenNodes, ...unseenCertificates(cluster)];
  }
  if (fromHost) return probeCluster(cluster, plan);
  return noteUnprobed(cluster, "this run was read-only; --probe probes from the apiserver");
}

function unseenCertificates(cluster: Cache): Unknown[] {
  const reason = "only a direct connection shows that; add --from-host";
  const unseen = cluster.list(probeResults).some(({ state, served }) => state === "reachable" && !served);
  return unseen ? [{ subject: "when served certificates expire", reason }] : [];
}

/** Gives the rules the reason why a backend has no probe result. A running guard may have published some. */
function noteUnprobed(cluster: Cache, reason: string): Unknown[] {
  updateSurvey(cluster, { trouble: reason });
  return surveyOf(cluster).nodes.length > 0 ? [] : [{ subject: "the path to each node's pods", reason }];
}
