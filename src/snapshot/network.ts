import { daemonSets } from "../cni/agents.ts";
import type { Network } from "../cni/cni.ts";
import { CNIS } from "../cni/index.ts";
import type { Objects } from "../kube/feed.ts";
import { RangeSet } from "../net/range-set.ts";
import { listed } from "../text/phrases.ts";
import { type Fact, known, unknown } from "./fact.ts";

export const NO_CNI = "no known CNI was found";

/** Where CNIs are installed. A team's DaemonSet of the same name, elsewhere, must not unseat one that runs there. */
const SYSTEM_NAMESPACE = /^(kube-.*|openshift-.*|ovn-kubernetes|calico-system|cilium|kuryr)$/;

/** Removing a CNI often leaves its ConfigMap and custom resources, and a migration leaves a DaemonSet on no node. */
function signsOfLife(objects: Objects, { agents }: Network): number {
  const found = agents.flatMap(({ namespace, name }) => objects.get(daemonSets, `${namespace}/${name}`) ?? []);
  if (found.length === 0) return 0;
  const scheduled = found.filter(({ status }) => status.desiredNumberScheduled !== 0);
  if (scheduled.length === 0) return 1;
  return scheduled.some(({ metadata }) => SYSTEM_NAMESPACE.test(metadata.namespace)) ? 3 : 2;
}

/** Two CNIs at once, chained or in mid-migration. Nothing tells which of them a node follows, so neither's limits hold. */
function together(networks: readonly Network[]): Network {
  const name = listed(networks.map((network) => network.name));
  const reason = `${name} are installed together, and nothing tells which is in charge`;
  return {
    name,
    services: networks.every(({ services }) => services.binding === "none")
      ? { binding: "none" }
      : { binding: "unknown", reason },
    podsUnknown: reason,
    ownIpam: true,
    reserved: [],
    agents: networks.flatMap(({ agents }) => agents),
  };
}

function discover(objects: Objects): Fact<Network> {
  const found = CNIS.flatMap((cni) => cni.discover(objects) ?? []);
  const most = Math.max(...found.map((network) => signsOfLife(objects, network)));
  const [first, ...rivals] = found.filter((network) => signsOfLife(objects, network) === most);
  if (first) return known(rivals.length === 0 ? first : together([first, ...rivals]));
  const blind = CNIS.flatMap((cni) => cni.feeds).find((feed) => objects.gap(feed));
  return unknown(blind ? `${NO_CNI}, and ${blind.id} cannot be read: ${objects.gap(blind)}` : NO_CNI);
}

export function networkOf(objects: Objects): Fact<Network> {
  return objects.derive(discover);
}

/** Every address that the network keeps for itself. */
export function reservedIn(objects: Objects): RangeSet {
  const network = networkOf(objects);
  return new RangeSet(network.known ? network.value.reserved.flatMap(({ ranges }) => ranges.spans) : []);
}
