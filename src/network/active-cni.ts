import type { ClusterView } from "../kube/resource.ts";
import { type Fact, known, unknown } from "../util/fact.ts";
import { RangeSet } from "../util/net/range-set.ts";
import { listed } from "../util/text/phrases.ts";
import type { Enforcement, Network } from "./cni/cni.ts";
import { CNIS } from "./cni/index.ts";
import { daemonSets, isSystemNamespace } from "./shared-resources.ts";

export const NO_CNI = "no known CNI was found";

/** How sure it is that a CNI is running. Removing one often leaves its configuration, and a migration its DaemonSet. */
const CONFIDENCE = { configOnly: 0, unscheduled: 1, scheduled: 2, scheduledInSystemNamespace: 3 };

function confidenceIn(cluster: ClusterView, { agents }: Network): number {
  const found = agents.flatMap(({ namespace, name }) => cluster.get(daemonSets, `${namespace}/${name}`) ?? []);
  if (found.length === 0) return CONFIDENCE.configOnly;
  const scheduled = found.filter(({ status }) => status.desiredNumberScheduled !== 0);
  if (scheduled.length === 0) return CONFIDENCE.unscheduled;
  // A team's DaemonSet that happens to have a CNI's name must not outrank the real CNI.
  return scheduled.some(({ metadata }) => isSystemNamespace(metadata.namespace))
    ? CONFIDENCE.scheduledInSystemNamespace
    : CONFIDENCE.scheduled;
}

/** Two CNIs at once, as in mid-migration. A node may use either, so neither's limits are enforced. */
function combine(networks: readonly Network[]): Network {
  const name = listed(networks.map((network) => network.name));
  const reason = `${name} are installed together, and nothing tells which is in charge`;
  return {
    name,
    services: networks.every(({ services }) => services.binding === "none")
      ? { binding: "none" }
      : { binding: "unknown", reason },
    podsUnknown: reason,
    installed: networks,
    ownIpam: true,
    reserved: [],
    ...enforcementAmong(networks),
    agents: networks.flatMap(({ agents }) => agents),
  };
}

/** The enforcement of the first of these that enforces NetworkPolicy. */
function enforcementAmong(networks: readonly Network[]): Enforcement {
  const enforcer = networks.find((network) => network.enforcesNetworkPolicy);
  if (!enforcer) return {};
  const { enforcesNetworkPolicy, policyEngine, cilium } = enforcer;
  return { enforcesNetworkPolicy, policyEngine, cilium };
}

function withAddOns(cluster: ClusterView, network: Network, addOns: readonly Network[]): Network {
  const running = addOns.filter((addOn) => confidenceIn(cluster, addOn) >= CONFIDENCE.scheduled);
  return { ...network, ...enforcementAmong([network, ...running]) };
}

/** A CNI with a DaemonSet outranks all without one. Their settings are then not read, so that no denial depends on them. */
function candidates(cluster: ClusterView): Network[] {
  const among = (cnis: typeof CNIS): Network[] => cnis.flatMap((cni) => cni.discover(cluster) ?? []);
  const deployed = among(CNIS.filter((cni) => cni.hasDaemonSet(cluster)));
  const isInCharge = (network: Network): boolean =>
    !network.addOn && confidenceIn(cluster, network) > CONFIDENCE.configOnly;
  return deployed.some(isInCharge) ? deployed : among(CNIS);
}

function discover(cluster: ClusterView): Fact<Network> {
  const all = candidates(cluster);
  const addOns = all.filter(({ addOn }) => addOn);
  const found = all.length > addOns.length ? all.filter(({ addOn }) => !addOn) : addOns;
  const highest = Math.max(...found.map((network) => confidenceIn(cluster, network)));
  const [first, ...others] = found.filter((network) => confidenceIn(cluster, network) === highest);
  if (first) return known(withAddOns(cluster, others.length === 0 ? first : combine([first, ...others]), addOns));
  const unsynced = CNIS.flatMap((cni) => cni.resources).find((resource) => cluster.syncError(resource));
  return unknown(unsynced ? `${NO_CNI}, and ${unsynced.id} cannot be read: ${cluster.syncError(unsynced)}` : NO_CNI);
}

export function networkOf(cluster: ClusterView): Fact<Network> {
  return cluster.derive(discover);
}

/** Every address that the CNI reserves for its own use. */
export function reservedIn(cluster: ClusterView): RangeSet {
  const network = networkOf(cluster);
  return new RangeSet(network.known ? network.value.reserved.flatMap(({ ranges }) => ranges.spans) : []);
}
