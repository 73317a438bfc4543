import { configMapFeed } from "../kube/config-maps.ts";
import { keyOf } from "../kube/metadata.ts";
import { parseCidr } from "../net/cidr.ts";
import { RangeSet } from "../net/range-set.ts";
import type { Cni, ServiceRouting } from "./cni.ts";

const ovnConfigs = configMapFeed("ovn-config", ["svc_cidr", "net_cidr"], { remembered: true });

function routing(written: string, source: string): ServiceRouting {
  const cidrs = written.split(",").map((entry) => parseCidr(entry, "go"));
  if (!cidrs.every((cidr) => cidr !== undefined)) return { binding: "unknown", reason: `${source} is not a range` };
  return {
    binding: "full",
    ranges: new RangeSet(cidrs),
    source,
    effect: "Pods can reach it; the apiserver and other host-network clients cannot.",
    widen: (wanted) => `set svc_cidr to ${wanted} and restart the ovnkube pods`,
  };
}

/** Hosts get one route for each configured Service range, so the apiserver reaches no ClusterIP outside them. */
export const ovnKubernetes: Cni = {
  feeds: [ovnConfigs],
  discover(objects) {
    const [config] = objects.list(ovnConfigs);
    if (!config) return undefined;
    return {
      name: "OVN-Kubernetes",
      services: routing(config.data.svc_cidr ?? "", `${keyOf(config)}, svc_cidr`),
      reserved: [],
      agents: [{ namespace: config.metadata.namespace, name: "ovnkube-node" }],
    };
  },
};
