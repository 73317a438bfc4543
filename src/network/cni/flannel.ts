import { type ConfigMap, configMapResource, withRedacted } from "../../kube/config-maps.ts";
import { keyOf } from "../../kube/metadata.ts";
import { isMapping } from "../../util/decode.ts";
import type { NodeView } from "../reads.ts";
import { defineCni, type Encapsulation, type Network } from "./cni.ts";
import { addressInBlock, missing, namesOf, podsAt, rangesAt } from "./settings.ts";

const FILE = "net-conf.json";
const PUBLIC_IP = "flannel.alpha.coreos.com/public-ip";
const BACKEND_TYPE = "flannel.alpha.coreos.com/backend-type";

type Annotations = { nodeAnnotations: [typeof PUBLIC_IP, typeof BACKEND_TYPE] };
type FlannelNode = NodeView<Annotations>;

/** Go's JSON reader takes a key in any letter case. */
function member(holder: unknown, name: string): unknown {
  const entries = isMapping(holder) ? Object.entries(holder) : [];
  return entries.findLast(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

/** The settings that are read. The rest is dropped, since the backend's may include a pre-shared key. */
interface NetConf {
  readonly Network?: string | undefined;
  readonly IPv6Network?: string | undefined;
  readonly Backend: {
    readonly Type: string;
    readonly Port?: number | undefined;
    readonly ListenPort?: number | undefined;
  };
}

function readNetConf(text: string): NetConf | undefined {
  let conf: unknown;
  try {
    conf = JSON.parse(text);
  } catch {
    return undefined;
  }
  const backend = member(conf, "Backend");
  const port = (name: string): number | undefined => Number(member(backend, name)) || undefined;
  const range = (name: string): string => String(member(conf, name) ?? "");
  return {
    ...(member(conf, "EnableIPv4") === false ? { EnableIPv4: false } : { Network: range("Network") }),
    ...(member(conf, "EnableIPv6") === true && { EnableIPv6: true, IPv6Network: range("IPv6Network") }),
    Backend: { Type: String(member(backend, "Type") ?? "udp"), Port: port("Port"), ListenPort: port("ListenPort") },
  };
}

function redact(config: ConfigMap): ConfigMap {
  return withRedacted(config, FILE, (text) => JSON.stringify(readNetConf(text)) ?? "");
}

const flannelConfigs = configMapResource("kube-flannel-cfg", [FILE], { toStored: redact });
const canalConfigs = configMapResource("canal-config", [FILE], { namespace: "kube-system", toStored: redact });

function encapsulationOf({ Type, Port, ListenPort }: NetConf["Backend"], source: string): Encapsulation | undefined {
  const known = new Map([
    ["vxlan", { name: "VXLAN", carrier: `UDP ${Port ?? 8472}` }],
    ["udp", { name: "UDP", carrier: `UDP ${Port ?? 8285}` }],
    ["wireguard", { name: "WireGuard", carrier: `UDP ${ListenPort ?? 51820}` }],
    ["ipip", { name: "IPIP", carrier: "IP protocol 4", alternative: "move the backend to vxlan (UDP 8472)" }],
    ["ipsec", { name: "IPsec", carrier: "IP protocol 50, UDP 500 and UDP 4500" }],
  ]).get(Type.toLowerCase());
  return known && { ...known, source };
}

function settingsOf(config: ConfigMap, agent: string): Pick<Network, "pods" | "podsUnknown" | "encapsulation"> {
  const source = `${keyOf(config)}, ${FILE}`;
  const conf = readNetConf(config.data[FILE] ?? "");
  if (!conf) return { podsUnknown: `${source} is not valid JSON` };
  const read = rangesAt(
    `${source} Network`,
    [conf.Network, conf.IPv6Network].filter((each) => each !== undefined),
  );
  return {
    ...podsAt(read, {
      requirement: "contains",
      change: (wanted) => {
        const keys = wanted.families.map(
          (family) => `${family === "IPv6" ? "IPv6" : ""}Network to ${wanted.only(family)}`,
        );
        return `set ${keys.join(" and ")} in ${FILE} and restart the ${agent} pods`;
      },
    }),
    encapsulation: encapsulationOf(conf.Backend, source),
  };
}

function flannelTunnelAddress({ metadata }: FlannelNode): string | undefined {
  return metadata.annotations[PUBLIC_IP];
}

/** A tunnel device has the first address of the node's block. `host-gw` has no such device. */
export function flannelAddress({ metadata, spec }: FlannelNode): string | undefined {
  const hasDevice = /^(vxlan|wireguard|ipip|udp)$/.test(metadata.annotations[BACKEND_TYPE] ?? "");
  return hasDevice ? addressInBlock(spec.podCIDR, 0n) : undefined;
}

const COMMON = {
  services: { binding: "none" },
  reserved: [],
  overlay: true,
  podNetworkAddress: flannelAddress,
  tunnelAddress: flannelTunnelAddress,
} as const;

/** k3s runs Flannel inside its own process, so that only the nodes' annotations show it. */
function embedded(nodes: readonly FlannelNode[]): Network<Annotations> | undefined {
  const Type = nodes.find(({ metadata }) => metadata.annotations[BACKEND_TYPE])?.metadata.annotations[BACKEND_TYPE];
  if (!Type) return undefined;
  return {
    name: "Flannel",
    ...COMMON,
    encapsulation: encapsulationOf({ Type }, `the nodes' annotation ${BACKEND_TYPE}`),
    agents: [],
    useInternalIP: "set --flannel-iface on each node to the interface that has its InternalIP",
  };
}

/** Flannel leaves Services to kube-proxy. It does not start on a node whose `podCIDR` lies outside its `Network`. */
export const flannel = defineCni({
  rank: 50,
  reads: {
    resources: [flannelConfigs],
    namespaces: ["kube-flannel"],
    daemonSets: ["kube-flannel-ds", "kube-flannel-ds-amd64", "kube-flannel"],
    flags: ["hostname-override"],
    nodeAnnotations: [PUBLIC_IP, BACKEND_TYPE],
  },
  settings: [flannelConfigs],
  discover({ cluster, daemonSets, nodes, configMap }) {
    const config = configMap(flannelConfigs);
    if (!config && daemonSets.length === 0) return embedded(nodes);
    return {
      name: "Flannel",
      ...COMMON,
      ...(config ? settingsOf(config, "flannel") : { podsUnknown: missing(cluster, flannelConfigs).reason }),
      // Its chart can add a kube-network-policies container, which is the only one with this flag.
      enforcesNetworkPolicy: daemonSets.some((agent) => agent.flag("hostname-override") !== undefined),
      agents: namesOf(daemonSets),
      useInternalIP:
        "give the kube-flannel container --iface=NAME, naming the interface that has the node's InternalIP",
    };
  },
});

/** Flannel's network with Calico's NetworkPolicy. */
export const canal = defineCni({
  rank: 100,
  reads: { resources: [canalConfigs], daemonSets: ["canal", "rke2-canal"], nodeAnnotations: [PUBLIC_IP, BACKEND_TYPE] },
  settings: [canalConfigs],
  discover({ cluster, daemonSets, configMap }) {
    if (daemonSets.length === 0) return undefined;
    const config = cluster.syncError(canalConfigs) ? undefined : configMap(canalConfigs);
    return {
      name: "Canal",
      ...COMMON,
      ...(config && settingsOf(config, "canal")),
      enforcesNetworkPolicy: true,
      policyEngine: "Calico",
      agents: namesOf(daemonSets),
      useInternalIP:
        "set canal_iface in canal-config to the interface that has the node's InternalIP, and restart the canal pods",
    };
  },
});
