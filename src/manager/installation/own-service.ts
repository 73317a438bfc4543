import { judge } from "../../engine/judge.ts";
import type { Settings } from "../../health/world.ts";
import { refTo } from "../../kube/metadata.ts";
import { GUARD } from "../../kube/names.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { services } from "../../kube/services.ts";
import { BASELINE } from "../../policy/bundles.ts";
import type { Obstacle } from "./obstacle.ts";

const FIX =
  "Uninstall, and install again with cluster.clusterIP set to a free routed address, or with placement=control-plane.";

/** Why the apiserver may be unable to call ready pods through the guard's Service. Undefined if it has no Service. */
export function ownServiceObstacle(cluster: ClusterView, namespace: string, settings: Settings): Obstacle | undefined {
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
