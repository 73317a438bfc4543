import { type ConfigMap, configMapFeed } from "../kube/config-maps.ts";
import type { Objects } from "../kube/feed.ts";
import { keyOf } from "../kube/metadata.ts";
import { type Agent, agentsNamed, daemonSets, deploymentFeed, namesOf, variableOf } from "./agents.ts";
import type { Cni, Network } from "./cni.ts";
import {
  OPENSHIFT_NAMESPACE,
  type OvnRanges,
  openShiftNetworks,
  openShiftRanges,
  ovnkubeConfigs,
  rangesInConf,
} from "./ovn/openshift.ts";
import { geneve, hostRouting, OVN, podRangesAt, RESTART, serviceRangesAt } from "./ovn/ranges.ts";
import { annotatedAddress, reservedOf } from "./ovn/reserved.ts";
import { stillHeld, whileRolling } from "./ovn/rollout.ts";
import { configOf, missing, podsAt } from "./settings.ts";

const ovnConfigs = configMapFeed("ovn-config", ["svc_cidr", "net_cidr"], { remembered: true });
const controlPlanes = deploymentFeed("ovnkube-control-plane");

/** What differs between the upstream chart and OpenShift. */
interface Installation extends OvnRanges {
  readonly namespace: string;
  readonly held: readonly OvnRanges[];
  /** The workloads whose variables set the internal subnets. */
  readonly workloads: readonly Agent[];
  readonly setting: { readonly services: string; readonly pods: string };
}

function rangesInKeys(config: ConfigMap): OvnRanges {
  return {
    services: serviceRangesAt(`${keyOf(config)}, svc_cidr`, config.data.svc_cidr ?? ""),
    pods: podRangesAt(`${keyOf(config)}, net_cidr`, config.data.net_cidr ?? ""),
  };
}

function upstream(objects: Objects, agents: readonly Agent[]): Installation | undefined {
  const found = configOf(objects, ovnConfigs, "ovn-kubernetes", agents);
  // Kube-OVN has had a ConfigMap of this name, with other keys.
  const config = found && Object.keys(found.data).length + agents.length > 0 ? found : undefined;
  const namespace = (config ?? agents[0])?.metadata.namespace;
  if (!namespace) return undefined;
  const absent = missing(objects, ovnConfigs);
  const workloads = [...agents, ...objects.list(controlPlanes)].filter(
    ({ metadata }) => metadata.namespace === namespace,
  );
  return {
    ...(config ? rangesInKeys(config) : { services: absent, pods: absent }),
    port: variableOf(workloads[0], "OVN_ENCAP_PORT")?.value,
    namespace,
    held: stillHeld(objects, ovnConfigs, namespace).map(rangesInKeys),
    workloads,
    setting: { services: "svc_cidr", pods: "net_cidr" },
  };
}

function openShift(objects: Objects): Installation | undefined {
  const ranges = openShiftRanges(objects);
  if (!ranges) return undefined;
  const spec = "networks.config.openshift.io/cluster, spec";
  return {
    ...ranges,
    namespace: OPENSHIFT_NAMESPACE,
    held: stillHeld(objects, ovnkubeConfigs, OPENSHIFT_NAMESPACE).map(rangesInConf),
    workloads: [],
    setting: { services: `${spec}.serviceNetwork`, pods: `${spec}.clusterNetwork` },
  };
}

function servicesOf({ services, setting, held }: Installation): Network["services"] {
  if ("reason" in services) return { binding: "unknown", ...services };
  const routing = hostRouting(services, (value) => `set ${setting.services} to ${value} and ${RESTART}`);
  return whileRolling(
    routing,
    held.map((each) => each.services),
  );
}

/** Hosts get one route for each configured Service range, so the apiserver reaches no ClusterIP outside them. */
export const ovnKubernetes: Cni = {
  feeds: [ovnConfigs, ovnkubeConfigs, openShiftNetworks, daemonSets, controlPlanes],
  discover(objects) {
    const agents = agentsNamed(objects, "ovnkube-node");
    const found = openShift(objects) ?? upstream(objects, agents);
    if (!found) return undefined;
    const { services, pods, namespace, workloads, setting } = found;
    const families = new Set([services, pods].flatMap((read) => ("reason" in read ? [] : read.ranges.families)));
    return {
      name: OVN,
      services: servicesOf(found),
      ...podsAt(pods, { change: (wanted) => `set ${setting.pods} to ${wanted} and ${RESTART}` }),
      ownIpam: true,
      reserved: reservedOf(objects, workloads, [...families]),
      refusesOverlap: true,
      encapsulation: geneve(found.port, `${namespace}/ovnkube-node`),
      agents: agents.length > 0 ? namesOf(agents) : [{ namespace, name: "ovnkube-node" }],
      tunnelAddress: (node) =>
        annotatedAddress(node, "k8s.ovn.org/node-primary-ifaddr", "IPv4") ??
        annotatedAddress(node, "k8s.ovn.org/node-primary-ifaddr", "IPv6"),
    };
  },
};
