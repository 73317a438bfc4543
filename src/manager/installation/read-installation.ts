import type { Api } from "../../client/api.ts";
import { listAll } from "../../client/list-cluster.ts";
import { judge } from "../../engine/judge.ts";
import { digestOf } from "../../files/policy-reloader.ts";
import type { Settings } from "../../health/world.ts";
import type { Cache } from "../../kube/cache/cache.ts";
import { refTo } from "../../kube/metadata.ts";
import { GUARD } from "../../kube/names.ts";
import { REACHABILITIES_PATH, REACHABILITY } from "../../kube/reachability.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { services } from "../../kube/services.ts";
import { BASELINE } from "../../policy/bundles.ts";
import type { Policy } from "../../policy/policy.ts";
import { fields, list, text, textOrEmpty } from "../../util/decode.ts";
import { selfTest } from "../self-test.ts";
import type { Obstacle } from "./obstacle.ts";
import { rolloutObstacle } from "./rollout.ts";

export interface Installation {
  readonly namespace: string;
  /** The policy that was installed. */
  readonly policy: Policy;
}

export type Inspection = { readonly obstacle: Obstacle } | { readonly passed: string };

/** Reasons for `Enforcing=False` that the user chose, and that therefore do not fail an install. */
const INTENDED_REASONS = ["Paused", "WarnMode", "AuditMode"];

const readStatus = fields({
  status: fields({
    policy: text,
    conditions: list(fields({ type: text, status: text, reason: textOrEmpty, message: textOrEmpty })),
  }),
});

/** Checks that the leader's status has caught up, so that `kubectl get reachability` is right when an install returns. */
async function statusObstacle(api: Api, policy: Policy): Promise<Obstacle | undefined> {
  const { status } = readStatus(await api.call("GET", `${REACHABILITIES_PATH}/${REACHABILITY}`));
  if (status.policy !== digestOf(policy)) {
    return {
      message:
        "The new policy is not in force yet. The kubelet can take a minute or two to update the mounted ConfigMap.",
    };
  }
  const enforcing = status.conditions.find(({ type }) => type === "Enforcing");
  if (enforcing && (enforcing.status === "True" || INTENDED_REASONS.includes(enforcing.reason))) return undefined;
  return { message: `The leader says that it is not enforcing: ${enforcing?.message ?? "it has not started"}.` };
}

/** Returns a function that checks the installation once, and reports the first thing that keeps it from enforcing. */
export function installationReader(api: Api, { namespace, policy }: Installation): () => Promise<Inspection> {
  let cluster: Cache | undefined;
  return async () => {
    const rollout = await rolloutObstacle(api, namespace);
    if (rollout) return { obstacle: rollout };
    const result = await selfTest(api, { namespace, mutating: policy.settings.allocation !== "apiserver" });
    if (result.passed) {
      const obstacle = await statusObstacle(api, policy);
      return obstacle ? { obstacle } : { passed: result.message };
    }
    const failure = `The self-test fails (${result.reason}): ${result.message}.`;
    if (result.reason !== "WebhookNotCalled") return { obstacle: { message: failure } };
    cluster ??= await listAll(api);
    const cause = ownServiceObstacle(cluster, namespace, policy.settings);
    return { obstacle: { ...cause, message: cause ? `${failure} ${cause.message}` : failure } };
  };
}

const FIX =
  "Uninstall, and install again with cluster.clusterIP set to a free routed address, or with placement=control-plane.";

/** Why the apiserver may be unable to call ready pods through the guard's Service. Undefined if it has no Service. */
function ownServiceObstacle(cluster: ClusterView, namespace: string, settings: Settings): Obstacle | undefined {
  const object = cluster.get(services, `${namespace}/${GUARD}`);
  if (!object) return undefined;
  const write = {
    subject: "Service",
    operation: "CREATE",
    via: "apply",
    ref: refTo("Service", object),
    object,
    at: 0,
  } as const;
  // The user's own rules and exemptions do not make an address any more reachable.
  const { findings } = judge(write, cluster, { ...BASELINE, settings });
  const unrouted = findings.find(({ rule }) => rule === "service-ip-unrouted");
  if (unrouted) {
    const message = `The guard's own Service is unrouted (${unrouted.rule}). ${unrouted.message} ${unrouted.fix} ${FIX}`;
    return { message, permanent: unrouted.action === "deny" };
  }
  return {
    message:
      `The pods are ready, so the apiserver may be unable to reach the guard's own Service at ${object.spec.clusterIP}. ` +
      "If that address is unrouted, set cluster.clusterIP; if the apiserver cannot reach pods, set cluster.hostNetwork=true; " +
      "and allow it to reach ports.webhook in any firewall or NetworkPolicy.",
  };
}
