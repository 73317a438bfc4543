import type { Caller } from "../../calls/caller.ts";
import { podsOf } from "../../calls/endpoints.ts";
import {
  describeRequest,
  interceptedClusterWrites,
  interceptedWrite,
  interceptsPodStartup,
  type PodGroup,
  podsOfWorkload,
} from "../../calls/interception.ts";
import { isWebhookCaller, type WebhookCaller } from "../../calls/matching.ts";
import { callersOfOwner, type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import { tunnelAgentsOf } from "../../calls/tunnel.ts";
import { keyOf } from "../../kube/metadata.ts";
import { type Pod, pods } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { services } from "../../kube/services.ts";
import { resourceOf, type Workload } from "../../kube/workloads.ts";
import { networkOf } from "../../network/active-cni.ts";
import { nodes } from "../../network/shared-resources.ts";
import type { Worsening } from "../compare.ts";
import { healthOf } from "../health.ts";
import type { Simulation } from "../simulate.ts";
import type { World } from "../world.ts";
import { isHealthy, ownerKindOf, workloadOf } from "./owners.ts";
import { hasNodeFor } from "./placement.ts";

// Which of the backends that a change stops come back by themselves.

/** Why a backend stays down. */
export type Obstacle =
  /** Its Service or workload is deleted, or scaled away. */
  | { readonly reason: "removed" }
  /** Its pods run on, but none can start without this object: `Secret/NAME`. */
  | { readonly reason: "missing"; readonly need: string }
  | { readonly reason: "no-controller"; readonly pod: Pod }
  | { readonly reason: "no-node"; readonly pod: Pod }
  | {
      readonly reason: "admission";
      /** A fail-closed webhook that is down. If it has matchConditions, they may let the write past. */
      readonly blocker: WebhookCaller;
      /** "CREATE of pods". */
      readonly write: string;
      readonly of: "replacement" | "agents" | "network" | "cluster";
      readonly namespace?: string | undefined;
    };

/** The pods that a caller loses. */
export interface Loss {
  /** The ready pods behind its Service, or the tunnel's agents. None if only the Service goes. */
  readonly stopped: readonly Pod[];
  readonly isTunnel: boolean;
  /** Absent if they are replaced. */
  readonly obstacle?: Obstacle | undefined;
  /** The obstacle holds only if some webhook's matchConditions, which are not evaluated, select the write. */
  readonly isDoubtful?: boolean;
}

/** Pods of which one must run again. */
interface Need {
  readonly stopped: readonly Pod[];
  readonly of: "replacement" | "agents";
}

interface Scene {
  readonly before: World;
  readonly after: Simulation;
  /** All nodes restart, so the CNI's pods and the nodes themselves must come back too. */
  readonly isRestart: boolean;
}

/** What becomes of each of the callers that the simulated changes cut off. */
export function lossesOf(worsenings: readonly Worsening[], scene: Scene): Map<RegisteredCaller, Loss> {
  const { before, after } = scene;
  const callers = worsenings.map(({ caller }) => caller);
  const agents = after.cutsTunnel ? stoppedAmong(tunnelAgentsOf(before.cluster), after.cluster) : [];
  const needs = new Map(worsenings.map((each) => [each.caller, needsOf(each, agents, scene)]));
  const downAlready = blockersDownIn(before).filter(({ owner }) => callersOfOwner(after.cluster, owner).length > 0);
  // Few webhooks bear on a pod's start, and each that does is compared with every stopped pod.
  const inTheWay = callers
    .filter(isBlocker)
    .filter(({ webhook }) => interceptsPodStartup(webhook) || interceptedClusterWrites(webhook, before.cluster)[0]);

  /** Lets backends start, round by round, until all that are left wait for something that is down. */
  function stuckAmong(counts: (blocker: WebhookCaller) => boolean): Map<RegisteredCaller, Loss> {
    let down = callers;
    for (;;) {
      const blockers = [...inTheWay.filter((each) => down.includes(each)), ...downAlready].filter(counts);
      const stuck = down.flatMap((caller) => {
        // A webhook that blocks itself is named before any other.
        const own = (each: Caller): number => Number(each.backend.key === caller.backend.key);
        const loss = stuckLoss(
          caller,
          needs.get(caller) ?? [],
          blockers.toSorted((a, b) => own(b) - own(a)),
          scene,
        );
        return loss ? [[caller, loss] as const] : [];
      });
      if (stuck.length === down.length) return new Map(stuck);
      down = stuck.map(([caller]) => caller);
    }
  }

  const surely = stuckAmong(({ webhook }) => webhook.matchConditions.length === 0);
  const possibly = stuckAmong(() => true);
  return new Map(
    callers.map((caller) => {
      const [first] = needs.get(caller) ?? [];
      const replaced = { stopped: first?.stopped ?? [], isTunnel: first?.of === "agents" };
      return [caller, surely.get(caller) ?? doubted(possibly.get(caller)) ?? replaced];
    }),
  );
}

function doubted(loss: Loss | undefined): Loss | undefined {
  return loss && { ...loss, isDoubtful: true };
}

function isBlocker(caller: RegisteredCaller): caller is WebhookCaller {
  return caller.failClosed && isWebhookCaller(caller);
}

/** Kept, since the check before an upgrade asks once for each node. */
const blockersDown = new WeakMap<World, WebhookCaller[]>();

function blockersDownIn(world: World): WebhookCaller[] {
  const found =
    blockersDown.get(world) ??
    registeredCallers(world.cluster)
      .filter(isBlocker)
      .filter((caller) => interceptsPodStartup(caller.webhook) && healthOf(caller, world).state === "down");
  blockersDown.set(world, found);
  return found;
}

function stoppedAmong(all: readonly Pod[], after: ClusterView): Pod[] {
  return all.filter((pod) => isHealthy(pod) && !after.get(pods, keyOf(pod)));
}

function needsOf({ caller, fault }: Worsening, agents: readonly Pod[], { before, after }: Scene): Need[] {
  // If the tunnel is the fault, some of its own pods still serve.
  const target = fault.cause === "tunnel" ? undefined : caller.backend.service;
  const service = target && before.cluster.get(services, serviceKey(target));
  const needs: Need[] = [
    { stopped: service ? stoppedAmong(podsOf(before.cluster, service), after.cluster) : [], of: "replacement" },
    { stopped: agents, of: "agents" },
  ];
  return needs.filter(({ stopped }) => stopped.length > 0);
}

function stuckLoss(
  { backend: { service: target } }: Caller,
  needs: readonly Need[],
  blockers: readonly WebhookCaller[],
  scene: Scene,
): Loss | undefined {
  if (needs.length === 0 || (target && !scene.after.cluster.get(services, serviceKey(target))))
    return { stopped: [], isTunnel: false, obstacle: { reason: "removed" } };
  for (const { stopped, of } of needs) {
    const obstacles = stopped.map((pod) => obstacleTo(pod, of, blockers, scene));
    if (obstacles.every(Boolean)) return { stopped, isTunnel: of === "agents", obstacle: obstacles[0] };
  }
  return undefined;
}

function obstacleTo(pod: Pod, of: Need["of"], blockers: readonly WebhookCaller[], scene: Scene): Obstacle | undefined {
  const { cluster } = scene.after;
  const kind = ownerKindOf(pod);
  if (!kind) return { reason: "no-controller", pod };
  const old = workloadOf(pod, scene.before.cluster);
  const workload: Workload | undefined = old && cluster.get(resourceOf(old), keyOf(old));
  if (old && (!workload || (workload.spec.replicas ?? 1) < (old.spec.replicas ?? 1))) return { reason: "removed" };
  const { namespace, labels } = pod.metadata;
  const group = { namespace, labels: workload?.spec.template.metadata.labels ?? labels };
  const refusal = refusalOf(group, of, blockers, cluster) ?? refusalOfBasics(pod, blockers, scene);
  if (refusal || scene.isRestart) return refusal;
  // These belong to their node.
  const hasNode = ["DaemonSet", "Node"].includes(kind)
    ? !cluster.complete(nodes) || cluster.get(nodes, pod.spec.nodeName ?? "")
    : hasNodeFor(workload, cluster);
  return hasNode ? undefined : { reason: "no-node", pod };
}

function refusalOf(
  group: PodGroup,
  of: "replacement" | "agents" | "network",
  blockers: readonly WebhookCaller[],
  cluster: ClusterView,
): Obstacle | undefined {
  for (const blocker of blockers) {
    const write = interceptedWrite(blocker.webhook, group, cluster);
    if (write) return { reason: "admission", blocker, write, of, namespace: group.namespace };
  }
  return undefined;
}

/** What every pod needs: an address from the CNI, and after a restart, nodes, leaders and the CNI's own pods. */
function refusalOfBasics(pod: Pod, blockers: readonly WebhookCaller[], scene: Scene): Obstacle | undefined {
  const { cluster } = scene.before;
  const { hostNetwork } = pod.spec;
  for (const blocker of blockers) {
    const write = interceptedClusterWrites(blocker.webhook, cluster).find(({ cni }) =>
      cni ? !hostNetwork : scene.isRestart,
    );
    if (write)
      return { reason: "admission", blocker, write: describeRequest(write), of: "cluster", namespace: write.namespace };
  }
  const network = scene.isRestart && !hostNetwork ? networkOf(cluster) : undefined;
  return (network?.known ? network.value.agents : [])
    .map((agent) => refusalOf(podsOfWorkload(agent, cluster), "network", blockers, cluster))
    .find(Boolean);
}
