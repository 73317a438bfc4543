import type { Api } from "../client/api.ts";
import { connect } from "../client/list-cluster.ts";
import { clusterReport, type FoundCluster } from "../engine/cluster-report.ts";
import { postureOf } from "../engine/posture.ts";
import { probeResults, surveyOf, updateSurvey } from "../evidence/probe-results.ts";
import { loadPolicy } from "../files/policy-file.ts";
import type { Settings } from "../health/world.ts";
import type { Cache } from "../kube/cache/cache.ts";
import { webhookConfigurations } from "../kube/webhooks.ts";
import type { Policy } from "../policy/policy.ts";
import { type ProbePlan, probeCluster } from "../probe/probe-cluster.ts";
import { directSource } from "../probe/sources.ts";
import { exitStatus, type Report } from "../report/report.ts";
import type { Unknown } from "../util/fact.ts";
import { InputError } from "../util/input-error.ts";
import { probeByCanary, probeNodePairsUntilInterrupted } from "./doctor-probe.ts";
import { installedPolicy } from "./installed-policy.ts";
import { type FleetOptions, isFleet, type ReportOptions } from "./options.ts";
import { kubectlFlagsOf, printReport } from "./output.ts";
import { addOutsideFacts } from "./outside-facts.ts";
import { NO_PROGRESS, Progress, type ProgressLine } from "./progress.ts";
import { addEvents, readCluster, readClusterInfo, whyUnlisted } from "./read-cluster.ts";
import { loadCluster } from "./saved-cluster.ts";
import { say } from "./say.ts";

export interface DoctorOptions extends FleetOptions, ReportOptions {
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
  if (isFleet(options)) return doctorOnFleet(policy, options);
  const found = await (state === undefined
    ? readLive(await connect(options), policy, options, () => new Progress())
    : readSaved(state, policy, options));
  const { report, status, blindSpot } = diagnose(found, options);
  printReport(report, options);
  if (blindSpot) say(blindSpot);
  return status;
}

async function doctorOnFleet(policy: Policy, options: DoctorOptions): Promise<number> {
  const { reportOnFleet } = await import("./fleet.ts");
  return reportOnFleet("doctor", options, async (api, ownOptions) => {
    const found = await readLive(api, policy, ownOptions, () => NO_PROGRESS);
    const { report, status, blindSpot } = diagnose(found, ownOptions);
    return { report, status, posture: postureOf(found, report.health ?? []), error: blindSpot };
  });
}

/** `blindSpot` says why webhook configurations could not be listed. */
function diagnose(found: FoundCluster, options: DoctorOptions): { report: Report; status: number; blindSpot?: string } {
  const report = { ...clusterReport(found), kubectlFlags: kubectlFlagsOf(options) };
  const status = exitStatus(report, options.failOn);
  // Most dumps hold no webhook configurations. The report says so, and that is no failure of the command.
  const unlisted = webhookConfigurations.filter((resource) =>
    options.state === undefined ? found.cluster.syncError(resource) : found.cluster.syncState(resource) === "forbidden",
  );
  if (unlisted.length === 0) return { report, status };
  const blind = unlisted.length === webhookConfigurations.length;
  return {
    report,
    status: blind || (options.failOn === "outage" && status === 0) ? 2 : status,
    blindSpot: `cannot tell whether webhooks work: ${whyUnlisted(found.cluster, unlisted)}`,
  };
}

export async function readSaved(
  path: string,
  given: Policy,
  { routes }: Pick<DoctorOptions, "routes"> = {},
): Promise<FoundCluster> {
  const found = await loadCluster(path, given);
  await addOutsideFacts(found.cluster, found.policy, routes);
  const unprobed = noteUnprobed(found.cluster, "a saved cluster cannot be probed");
  return { ...found, unknown: [...found.unknown, ...unprobed] };
}

async function readLive(
  api: Api,
  named: Policy,
  options: DoctorOptions,
  startProgress: () => ProgressLine,
): Promise<FoundCluster> {
  const policy = options.policy === undefined ? await installedPolicy(api) : named;
  const progress = startProgress();
  try {
    progress.show("reading the cluster");
    const [cluster, info] = await Promise.all([readCluster(api), readClusterInfo(api)]);
    await addOutsideFacts(cluster, policy, options.routes);
    api.deadline?.throwIfAborted();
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
  { cluster, api, settings, progress }: { cluster: Cache; api: Api; settings: Settings; progress: ProgressLine },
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
    api.deadline?.throwIfAborted();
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
