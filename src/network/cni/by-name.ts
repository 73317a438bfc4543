// CNIs of which only the DaemonSet's name is known. That is enough to tell that another CNI's ConfigMap is a leftover.
import { type Cni, defineCni, type Network } from "./cni.ts";
import { namesOf } from "./settings.ts";

function byName(rank: number, name: string, daemonSetNames: string[], known: Partial<Network> = {}): Cni {
  const reason = `the ranges of ${name} are not read`;
  return defineCni({
    rank,
    reads: { daemonSets: daemonSetNames },
    discover({ daemonSets }) {
      if (daemonSets.length === 0) return undefined;
      const agents = namesOf(daemonSets);
      return { name, services: { binding: "unknown", reason }, ownIpam: true, reserved: [], agents, ...known };
    },
  });
}

export const weaveNet = byName(120, "Weave Net", ["weave-net"], { enforcesNetworkPolicy: true, overlay: true });
export const kindnet = byName(130, "kindnet", ["kindnet"], { ownIpam: false });
export const azureCni = byName(140, "Azure CNI", ["azure-cns"]);
export const azureNpm = byName(145, "Azure Network Policy Manager", ["azure-npm"], {
  addOn: true,
  enforcesNetworkPolicy: true,
});
export const gkeDataplaneV2 = byName(150, "GKE Dataplane V2", ["anetd"], {
  enforcesNetworkPolicy: true,
  // It is built on Cilium, whose own kinds it enforces only where that is switched on.
  policyEngine: "Cilium",
  cilium: { mayTunnel: false },
  overlay: false,
});
export const openShiftSdn = byName(160, "OpenShift SDN", ["sdn"]);
