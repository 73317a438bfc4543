import { type ConfigMap, configMapResource } from "../../kube/config-maps.ts";
import { keyOf } from "../../kube/metadata.ts";
import { defineCni, type Encapsulation, type Enforcement, type Network } from "./cni.ts";
import { addOn, namesOf, podsAt, rangesAt } from "./settings.ts";

const POOLS = ["cluster-pool-ipv4-cidr", "cluster-pool-ipv6-cidr"];
const ciliumConfigs = configMapResource("cilium-config", [
  "ipam",
  ...POOLS,
  "routing-mode",
  "tunnel",
  "tunnel-protocol",
  "tunnel-port",
  "enable-wireguard",
  "kube-proxy-replacement",
  "cni-chaining-mode",
  "enable-policy",
  "enable-k8s-networkpolicy",
  "policy-audit-mode",
  "policy-cidr-match-mode",
]);

/** The address of `cilium_host`. Cilium writes it on the Node only with `annotateK8sNode`. */
const HOST_ANNOTATIONS = ["network.cilium.io/ipv4-cilium-host", "io.cilium.network.ipv4-cilium-host"] as const;
/** The IPAM modes that give pods addresses of the cloud's own network. */
const CLOUD_IPAM = ["eni", "azure", "alibabacloud"];

function podsOf(config: ConfigMap): Pick<Network, "pods" | "podsUnknown"> {
  const keys = POOLS.filter((key) => config.data[key]?.trim());
  if ((config.data.ipam ?? "cluster-pool") !== "cluster-pool" || keys.length === 0) return {};
  const entries = keys.flatMap((key) => config.data[key]?.trim().split(/[\s,]+/) ?? []);
  return podsAt(rangesAt(`${keyOf(config)}, ${keys.join(" and ")}`, entries), {
    change: (wanted) => `install Cilium with ${wanted} as its cluster pool`,
  });
}

function hasTunnel({ data }: ConfigMap): boolean {
  return data["routing-mode"] !== "native" && data.tunnel !== "disabled" && !CLOUD_IPAM.includes(data.ipam ?? "");
}

function encapsulationOf(config: ConfigMap): Encapsulation | undefined {
  const { data } = config;
  if (data["enable-wireguard"] === "true") return { name: "WireGuard", carrier: "UDP 51871", source: keyOf(config) };
  if (!hasTunnel(config)) return undefined;
  const isGeneve = (data["tunnel-protocol"] ?? data.tunnel) === "geneve";
  const port = Number(data["tunnel-port"]) || (isGeneve ? 6081 : 8472);
  return { name: isGeneve ? "Geneve" : "VXLAN", carrier: `UDP ${port}`, source: keyOf(config) };
}

function enforcementOf(data: ConfigMap["data"], mayTunnel: boolean): Enforcement {
  if (data["enable-policy"] === "never" || data["policy-audit-mode"] === "true")
    return { enforcesNetworkPolicy: false };
  return {
    enforcesNetworkPolicy: true,
    policyEngine: "Cilium",
    cilium: {
      cidrsSelectNodes: data["policy-cidr-match-mode"]?.includes("nodes") ?? false,
      enforcesOwnKinds: true,
      ignoresKubernetesPolicies: data["enable-k8s-networkpolicy"] === "false",
      mayTunnel,
      closesEveryPod: data["enable-policy"] === "always",
    },
  };
}

function isOverlay(config: ConfigMap): boolean | undefined {
  if (CLOUD_IPAM.includes(config.data.ipam ?? "")) return false;
  return hasTunnel(config) ? true : undefined;
}

/** `portmap` is a plugin that runs after Cilium. In every other mode Cilium runs after another CNI. */
function isChained({ data }: ConfigMap): boolean {
  return !["", "none", "portmap"].includes(data["cni-chaining-mode"] ?? "");
}

/** Cilium programs each Service by itself, so it routes any ClusterIP. */
export const cilium = defineCni({
  rank: 40,
  reads: {
    resources: [ciliumConfigs],
    namespaces: ["cilium"],
    daemonSets: ["cilium"],
    nodeAnnotations: HOST_ANNOTATIONS,
  },
  settings: [ciliumConfigs],
  discover({ daemonSets, configMap }) {
    const config = configMap(ciliumConfigs);
    if (!config && daemonSets.length === 0) return undefined;
    if (config && isChained(config)) return addOn("Cilium", namesOf(daemonSets), enforcementOf(config.data, false));
    return {
      name: "Cilium",
      services: { binding: "none" },
      ...(config && {
        ...podsOf(config),
        encapsulation: encapsulationOf(config),
        overlay: isOverlay(config),
        replacesKubeProxy: ["true", "strict"].includes(config.data["kube-proxy-replacement"] ?? ""),
      }),
      podNetworkAddress: ({ metadata }) => HOST_ANNOTATIONS.map((key) => metadata.annotations[key]).find(Boolean),
      ...enforcementOf(config?.data ?? {}, !config || hasTunnel(config)),
      ownIpam: config?.data.ipam !== "kubernetes",
      reserved: [],
      agents: namesOf(daemonSets),
    };
  },
});
