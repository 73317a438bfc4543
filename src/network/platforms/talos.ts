import { fields, flag, isMapping, list, optional, text, texts } from "../../util/decode.ts";
import { parseAddress } from "../../util/net/address.ts";
import { parseCidr } from "../../util/net/cidr.ts";
import { RangeSet } from "../../util/net/range-set.ts";
import { addressesIn, type InstallerSettings, rangesIn, type Written } from "./installer-config.ts";
import { definePlatform } from "./platform.ts";

const SERVICES = "cluster.network.serviceSubnets";
const PODS = "cluster.network.podSubnets";
const DEFAULT_SERVICES = "10.96.0.0/12";
const DEFAULT_PODS = "10.244.0.0/16";
const NO_KUBELET = {
  consequence:
    "The machine has no other address, and Talos gives its kubelet none in that range, so the kubelet never starts.",
  machinesOnly: true,
};

const link = { addresses: texts, dhcp: flag, vip: fields({ ip: text }) };
const readLink = fields(link);
type Link = ReturnType<typeof readLink>;

const subnets = fields({ serviceSubnets: texts, podSubnets: texts });
const readMachineConfig = fields({
  machine: fields({
    type: text,
    network: fields({ hostname: text, interfaces: list(fields({ ...link, vlans: list(readLink) })) }),
  }),
  cluster: fields({
    controlPlane: fields({ endpoint: text }),
    network: optional(subnets),
  }),
});

/** "10.0.0.5/24" is one address, with the length of its subnet. Only the address has to stay out of the ranges. */
function withoutPrefix(address: string | undefined): string | undefined {
  return address?.split("/")[0];
}

function hostOf(url = ""): string | undefined {
  return URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, "") : undefined;
}

/** Talos gives the kubelet and etcd no address that lies in the pod or Service range, so with no other they never start. */
function hasNoUsableAddress(links: readonly Link[], ranges: readonly Written[]): boolean {
  const excluded = new RangeSet(ranges.flatMap(({ values }) => values.flatMap((value) => parseCidr(value) ?? [])));
  const own = links.flatMap(({ addresses }) => addresses.map((written) => parseAddress(withoutPrefix(written) ?? "")));
  return own.length > 0 && !links.some(({ dhcp }) => dhcp) && own.every((each) => each && excluded.contains(each));
}

function fromMachineConfig({ machine, cluster }: ReturnType<typeof readMachineConfig>): InstallerSettings {
  const { controlPlane, network } = cluster;
  // A patch has no machine type. From Talos 1.14, the endpoint and the ranges are in documents of their own.
  const hasDefaults = Boolean(machine.type && (controlPlane.endpoint || network));
  const services = rangesIn(SERVICES, network?.serviceSubnets ?? [], hasDefaults ? DEFAULT_SERVICES : undefined);
  const pods = rangesIn(PODS, network?.podSubnets ?? [], hasDefaults ? DEFAULT_PODS : undefined);
  const interfaces = machine.network.interfaces.map((device): Link[] => [device, ...device.vlans]);
  const addresses = interfaces.map((links, index) =>
    addressesIn(
      ["machine", "network", "interfaces", index],
      ...links.flatMap(({ addresses, vip }) => [...addresses, vip.ip]).map(withoutPrefix),
    ),
  );
  return {
    file: "Talos machine config",
    name: machine.network.hostname ?? machine.type ?? "talos",
    services,
    pods,
    machines: [...addresses, addressesIn(["cluster", "controlPlane", "endpoint"], hostOf(controlPlane.endpoint))],
    refusal: hasNoUsableAddress(interfaces.flat(), [services, pods]) ? NO_KUBELET : undefined,
  };
}

function fromNetworkConfig({ serviceSubnets, podSubnets }: ReturnType<typeof subnets>): InstallerSettings {
  return {
    file: "Talos KubeNetworkConfig",
    name: "KubeNetworkConfig",
    services: rangesIn("serviceSubnets", serviceSubnets),
    pods: rangesIn("podSubnets", podSubnets),
    machines: [],
  };
}

const readTalconfig = fields({
  clusterName: text,
  endpoint: text,
  clusterSvcNets: texts,
  clusterPodNets: texts,
  nodes: list(fields({ ipAddress: text, networkInterfaces: list(readLink) })),
});

/** talhelper's talconfig.yaml, from which it makes the machine configs. */
function fromTalconfig(raw: Record<string, unknown>): InstallerSettings {
  const { clusterName, endpoint, clusterSvcNets, clusterPodNets, nodes } = readTalconfig(raw);
  // A patch, which may be a file of its own, can set a range that is missing here.
  const hasDefaults = !/(service|pod)Subnets|"@/.test(JSON.stringify(raw));
  const machines = nodes.map(({ ipAddress = "", networkInterfaces }, index) => {
    const onLinks = networkInterfaces.flatMap(({ addresses, vip }) => [...addresses, vip.ip]).map(withoutPrefix);
    return addressesIn(["nodes", index], ...new Set([...ipAddress.split(/\s*,\s*/), ...onLinks]));
  });
  return {
    file: "talhelper config",
    name: clusterName ?? "talos",
    services: rangesIn("clusterSvcNets", clusterSvcNets, hasDefaults ? DEFAULT_SERVICES : undefined),
    pods: rangesIn("clusterPodNets", clusterPodNets, hasDefaults ? DEFAULT_PODS : undefined),
    machines: [...machines, addressesIn(["endpoint"], hostOf(endpoint))],
  };
}

export const talos = definePlatform({
  reads: {},
  discover: ({ nodes }) =>
    nodes.some(({ status }) => status.nodeInfo.osImage?.startsWith("Talos"))
      ? {
          name: "Talos",
          connectsTo: "ClusterIP",
          settingNames: { services: `${SERVICES} in the machine config`, pods: `${PODS} in the machine config` },
        }
      : undefined,
  readConfig(raw) {
    if (raw.kind === "KubeNetworkConfig" && raw.apiVersion === "v1alpha1") return fromNetworkConfig(subnets(raw));
    const isTalconfig = raw.clusterSvcNets || raw.clusterPodNets || (raw.talosVersion && raw.clusterName && raw.nodes);
    if (!raw.kind && isTalconfig) return fromTalconfig(raw);
    const isMachineConfig = raw.version === "v1alpha1" && !raw.kind && isMapping(raw.cluster);
    return isMachineConfig ? fromMachineConfig(readMachineConfig(raw)) : undefined;
  },
});
