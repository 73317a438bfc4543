import { type Api, hasStatus } from "../client/api.ts";
import { readRelease } from "../client/helm-release.ts";
import { namespaceFor } from "../client/kubeconfig.ts";
import { connect, listAll } from "../client/list-cluster.ts";
import type { FoundCluster } from "../engine/cluster-report.ts";
import { SAVED_RESOURCES } from "../engine/snapshot.ts";
import { whatIf as forecast } from "../engine/what-if.ts";
import { loadPolicy } from "../files/policy-file.ts";
import { annotatedRelease, type Release, resourceOfKind } from "../health/what-if/deletion.ts";
import type { Action } from "../health/what-if/forecast.ts";
import { parseKindName } from "../kube/kind-name.ts";
import { idOf, keyOf, type ObjectRef } from "../kube/metadata.ts";
import type { Node } from "../kube/nodes.ts";
import { namespaces, pods } from "../kube/pods.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import { webhookConfigurations } from "../kube/webhooks.ts";
import { DETAILS, disruptionBudgets, WHAT_IF_RESOURCES } from "../kube/what-if-resources.ts";
import { type Workload, workloads } from "../kube/workloads.ts";
import type { Policy } from "../policy/policy.ts";
import { forgetCanaries } from "../probe/canary/temporary.ts";
import { exitStatus } from "../report/report.ts";
import { whatIfReport } from "../report/what-if.ts";
import { InputError } from "../util/input-error.ts";
import { type FleetOptions, isFleet, type ReportOptions } from "./options.ts";
import { kubectlFlagsOf, printReport } from "./output.ts";
import { readClusterInfo, whyUnlisted } from "./read-cluster.ts";
import { loadCluster } from "./saved-cluster.ts";

export interface WhatIfOptions extends FleetOptions, ReportOptions {
  readonly namespace?: string;
  readonly state?: string;
  readonly replicas?: number;
}

const SCALABLE = ["Deployment", "StatefulSet"];
const DELETABLE = ["Namespace", ...SCALABLE, "DaemonSet", "Pod", "Service", "Node", "Secret", "ConfigMap"];

/** A drain needs no object's owner, and CRDs are large. */
const FOR_DRAINS = [disruptionBudgets, ...workloads.flatMap((each) => DETAILS.get(each) ?? [])];

export async function whatIf(verb: string, words: readonly string[], options: WhatIfOptions): Promise<number> {
  const { policy } = await loadPolicy(options.policy);
  if (isFleet(options)) return upgradeOfFleet(policy, options);
  const api = options.state === undefined ? await connect(options) : undefined;
  const needed = verb === "delete" || verb === "uninstall" ? WHAT_IF_RESOURCES : FOR_DRAINS;
  const found = api
    ? await readLive(api, policy, needed)
    : await loadCluster(options.state ?? "", policy, SAVED_RESOURCES);
  const namespace = (api ? namespaceFor(options) : options.namespace) ?? "default";
  const action = await actionOf(verb, words, { ...options, namespace, cluster: found.cluster, api });
  return printReport(whatIfReport(forecast(action, found), kubectlFlagsOf(options)), options);
}

async function upgradeOfFleet(policy: Policy, options: WhatIfOptions): Promise<number> {
  const { reportOnFleet } = await import("./fleet.ts");
  return reportOnFleet("what-if upgrade", options, async (api, ownOptions) => {
    const found = await readLive(api, policy, FOR_DRAINS);
    const report = whatIfReport(forecast({ verb: "upgrade" }, found), kubectlFlagsOf(ownOptions));
    return { report, status: exitStatus(report), error: whyUnlisted(found.cluster, webhookConfigurations) };
  });
}

async function readLive(api: Api, policy: Policy, also: readonly Resource[]): Promise<FoundCluster> {
  const [cluster, info] = await Promise.all([listAll(api, [], also), readClusterInfo(api)]);
  forgetCanaries(cluster);
  return { cluster, policy, info, unknown: [] };
}

interface Where {
  readonly cluster: ClusterView;
  readonly api: Api | undefined;
  readonly namespace: string;
  readonly replicas?: number;
}

async function actionOf(verb: string, words: readonly string[], where: Where): Promise<Action> {
  const { cluster, namespace, replicas = 0 } = where;
  const [word = ""] = words;
  switch (verb) {
    case "drain": {
      const names = new Set(words.map((each) => each.replace(/^(nodes?|no)\//, "")));
      return { verb, nodes: [...names].map((name) => existing({ kind: "Node", name }, cluster) as Node) };
    }
    case "scale":
      return { verb, workload: existing(targetOf(word, SCALABLE, namespace), cluster) as Workload, replicas };
    case "delete": {
      const target = targetOf(word, DELETABLE, namespace);
      // Secrets and ConfigMaps are not read, but a namespace that is mistyped must not pass.
      existing(resourceOfKind(target.kind) ? target : { kind: "Namespace", name: namespace }, cluster);
      return { verb, target };
    }
    case "uninstall":
      return { verb, name: word, release: await releaseOf(word, where) };
    default:
      return { verb: "upgrade" };
  }
}

function targetOf(word: string, kinds: readonly string[], namespace: string): ObjectRef {
  const { kind = "", name = "", namespaced } = parseKindName(word) ?? {};
  if (!kinds.includes(kind))
    throw new InputError(`${JSON.stringify(word)} must be KIND/NAME, with one of ${kinds.join(", ").toLowerCase()}`);
  return namespaced ? { kind, namespace, name } : { kind, name };
}

function existing(ref: ObjectRef, cluster: ClusterView): object {
  const resource = resourceOfKind(ref.kind) as Resource;
  const object = cluster.get(resource, keyOf({ metadata: ref }));
  if (object) return object;
  // A dump may hold a namespace's pods and not the Namespace.
  if (resource === namespaces && cluster.find(pods, `namespace:${ref.name}`).length > 0) return ref;
  const hint = ref.namespace ? "; -n names its namespace" : "";
  throw new InputError(
    `${idOf(ref)} was not found${cluster.syncError(resource) ? `: ${cluster.syncError(resource)}` : hint}`,
  );
}

/** Helm's record is the whole truth, but a snapshot has none, and not everyone may read Secrets. */
async function releaseOf(name: string, { api, cluster, namespace }: Where): Promise<Release> {
  if (!/^[a-z\d][a-z\d.-]{0,52}$/.test(name))
    throw new InputError(`${JSON.stringify(name)} is no name of a Helm release`);
  const recorded =
    api &&
    (await readRelease(api, name, namespace).catch((error) => {
      if (!hasStatus(error, 403)) throw error;
    }));
  if (recorded) return recorded;
  const release = annotatedRelease(name, namespace, cluster);
  const unread = [...DETAILS.values()].map((resource) => cluster.syncError(resource)).find(Boolean);
  if (unread) throw new InputError(`cannot tell which objects belong to the release ${name}: ${unread}`);
  if (release.deleted.length + release.kept.length > 0) return release;
  throw new InputError(`nothing of a Helm release ${name} was found in ${namespace}; -n names its namespace`);
}
