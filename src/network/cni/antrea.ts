import { type ConfigMap, configMapResource, withRedacted } from "../../kube/config-maps.ts";
import { readEmbeddedYaml } from "../../kube/embedded-yaml.ts";
import { keyOf } from "../../kube/metadata.ts";
import { DecodeError, fields, flag, number, optional, text } from "../../util/decode.ts";
import { defineCni, type Encapsulation, type Network, type ServiceRouting } from "./cni.ts";
import { addOn, addressInBlock, halfBound, missing, namesOf, rangesAt } from "./settings.ts";

const FILE = "antrea-agent.conf";

const agentConf = fields({
  antreaProxy: fields({ enable: flag }),
  featureGates: fields({ AntreaProxy: flag }),
  serviceCIDR: text,
  serviceCIDRv6: text,
  trafficEncapMode: text,
  tunnelType: text,
  tunnelPort: number,
  trafficEncryptionMode: text,
  wireGuard: optional(fields({ port: number })),
});
type AgentConf = ReturnType<typeof agentConf>;

function readAgentConf(written: string): AgentConf | undefined {
  const parsed = readEmbeddedYaml(written);
  try {
    return "fault" in parsed ? undefined : agentConf(parsed.value);
  } catch (error) {
    if (error instanceof DecodeError) return undefined;
    throw error;
  }
}

const antreaConfigs = configMapResource("antrea-config", [FILE], {
  toStored: (config) => withRedacted(config, FILE, (written) => JSON.stringify(readAgentConf(written) ?? "withheld")),
});

function servicesOf(conf: AgentConf, source: string): ServiceRouting {
  if (conf.antreaProxy.enable !== false && conf.featureGates.AntreaProxy !== false) return { binding: "none" };
  const entries = [conf.serviceCIDR || "10.96.0.0/12", conf.serviceCIDRv6 || []].flat();
  return halfBound(rangesAt(`${source} serviceCIDR`, entries), {
    effect: "Hosts can reach it; with AntreaProxy off, pods may not.",
    widen: (wanted) => {
      const keys = wanted.families.map(
        (family) => `serviceCIDR${family === "IPv6" ? "v6" : ""} to ${wanted.only(family)}`,
      );
      return `set ${keys.join(" and ")} in ${FILE} and restart the antrea-agent pods`;
    },
  });
}

function encapsulationOf(
  { trafficEncapMode, tunnelType, tunnelPort, trafficEncryptionMode, wireGuard }: AgentConf,
  source: string,
): Encapsulation | undefined {
  if (/^noEncap$/i.test(trafficEncapMode ?? "")) return undefined;
  if (/^wireGuard$/i.test(trafficEncryptionMode ?? ""))
    return { name: "WireGuard", carrier: `UDP ${wireGuard?.port || 51820}`, source };
  const known = new Map([
    ["geneve", { name: "Geneve", carrier: `UDP ${tunnelPort || 6081}` }],
    ["vxlan", { name: "VXLAN", carrier: `UDP ${tunnelPort || 4789}` }],
    ["stt", { name: "STT", carrier: `TCP ${tunnelPort || 7471}` }],
    ["gre", { name: "GRE", carrier: "IP protocol 47" }],
  ]).get(tunnelType || "geneve");
  return known && { ...known, source };
}

function settingsOf(config: ConfigMap): Pick<Network, "services" | "encapsulation" | "overlay" | "podNetworkAddress"> {
  const source = `${keyOf(config)}, ${FILE}`;
  const conf = readAgentConf(config.data[FILE] ?? "");
  if (!conf) return { services: { binding: "unknown", reason: `${source} does not parse` } };
  const encapsulation = encapsulationOf(conf, source);
  return {
    services: servicesOf(conf, source),
    ...(encapsulation && {
      encapsulation,
      overlay: true,
      // The address of antrea-gw0.
      podNetworkAddress: (node) => addressInBlock(node.spec.podCIDR, 1n),
    }),
  };
}

/** With its own proxy, which is the default, Antrea routes any ClusterIP and ignores `serviceCIDR`. */
export const antrea = defineCni({
  rank: 60,
  reads: { resources: [antreaConfigs], daemonSets: ["antrea-agent"] },
  settings: [antreaConfigs],
  discover({ cluster, daemonSets, configMap }) {
    const config = configMap(antreaConfigs);
    if (!config && daemonSets.length === 0) return undefined;
    if (/^networkPolicyOnly$/i.test(readAgentConf(config?.data[FILE] ?? "")?.trafficEncapMode ?? ""))
      return addOn("Antrea", namesOf(daemonSets), { enforcesNetworkPolicy: true });
    return {
      name: "Antrea",
      ...(config ? settingsOf(config) : { services: { binding: "unknown", ...missing(cluster, antreaConfigs) } }),
      reserved: [],
      enforcesNetworkPolicy: true,
      agents: namesOf(daemonSets),
    };
  },
});
