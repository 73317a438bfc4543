import { clusterScoped, keyOf } from "../../kube/metadata.ts";
import { type ClusterView, defineResource, type ItemOf } from "../../kube/resource.ts";
import { fields, flag, list, number, optional, text, textOrEmpty, texts } from "../../util/decode.ts";
import { parseCidr } from "../../util/net/cidr.ts";
import { RangeSet } from "../../util/net/range-set.ts";
import { listed } from "../../util/text/phrases.ts";
import type { NodeView, Workload } from "../reads.ts";
import { defineCni, type Encapsulation, type Network, type PodRanges } from "./cni.ts";
import { addOn, addressInBlock, namesOf, podsAt, rangesAt } from "./settings.ts";

const readPool = fields({
  metadata: fields(clusterScoped),
  spec: fields({ cidr: textOrEmpty, ipipMode: text, vxlanMode: text, disabled: flag, allowedUses: texts }),
});

/** The second group is the only one in Calico's native mode. Otherwise it is an aggregated API, which may be down. */
const API_VERSIONS = ["crd.projectcalico.org/v1", "projectcalico.org/v3"];

const poolResources = API_VERSIONS.map((apiVersion) =>
  defineResource({ apiVersion, kind: "IPPool", plural: "ippools", read: readPool }),
);

const installations = defineResource({
  apiVersion: "operator.tigera.io/v1",
  kind: "Installation",
  plural: "installations",
  name: "default",
  read: fields({
    metadata: fields(clusterScoped),
    spec: fields({
      cni: optional(fields({ type: text })),
      calicoNetwork: fields({ ipPools: list(fields({ cidr: textOrEmpty, encapsulation: text, allowedUses: texts })) }),
    }),
    status: fields({
      computed: optional(fields({ calicoNetwork: optional(fields({ ipPools: list(fields({ cidr: textOrEmpty })) })) })),
    }),
  }),
});

const readFelix = fields({
  metadata: fields(clusterScoped),
  spec: fields({ vxlanPort: number, wireguardEnabled: flag, wireguardListeningPort: number }),
});

const felixConfigurations = API_VERSIONS.map((apiVersion) =>
  defineResource({
    apiVersion,
    kind: "FelixConfiguration",
    plural: "felixconfigurations",
    name: "default",
    read: readFelix,
  }),
);

/** A node's own addresses in the pools, one for each kind of tunnel. */
const TUNNEL_ANNOTATIONS = [
  "projectcalico.org/IPv4IPIPTunnelAddr",
  "projectcalico.org/IPv4VXLANTunnelAddr",
  "projectcalico.org/IPv6VXLANTunnelAddr",
] as const;

const WIREGUARD_ANNOTATIONS = [
  "projectcalico.org/IPv4WireguardInterfaceAddr",
  "projectcalico.org/IPv6WireguardInterfaceAddr",
] as const;

const ENFORCEMENT = { enforcesNetworkPolicy: true, policyEngine: "Calico" } as const;

const reads = {
  resources: [...poolResources, installations, ...felixConfigurations],
  namespaces: ["calico-system"],
  daemonSets: ["calico-node"],
  variables: [
    "CALICO_IPV4POOL_CIDR",
    "CALICO_IPV4POOL_IPIP",
    "CALICO_IPV4POOL_VXLAN",
    "CALICO_IPV6POOL_CIDR",
    "CALICO_IPV6POOL_IPIP",
    "CALICO_IPV6POOL_VXLAN",
    "USE_POD_CIDR",
  ],
  nodeAnnotations: [
    "projectcalico.org/IPv4Address",
    "projectcalico.org/IPv6Address",
    ...TUNNEL_ANNOTATIONS,
    ...WIREGUARD_ANNOTATIONS,
  ],
} as const;

/** Where pods get addresses, whichever object says so. */
interface Pools extends Omit<PodRanges, "ranges"> {
  readonly cidrs: readonly string[];
  /** As the Tigera operator names them: "IPIP", "VXLANCrossSubnet", "None". */
  readonly modes: readonly string[];
}

function isForPods({ allowedUses }: { allowedUses: readonly string[] }): boolean {
  return allowedUses.length === 0 || allowedUses.includes("Workload");
}

function modeOf(ipip = "", vxlan = ""): string {
  const named = (name: string, mode: string): string | undefined =>
    /^always$/i.test(mode) ? name : /^cross-?subnet$/i.test(mode) ? `${name}CrossSubnet` : undefined;
  return named("IPIP", ipip) ?? named("VXLAN", vxlan) ?? "None";
}

function rangesOf(pools: readonly { readonly cidr: string }[]): RangeSet {
  return new RangeSet(pools.flatMap(({ cidr }) => parseCidr(cidr, "go") ?? []));
}

function fromIPPools(cluster: ClusterView): Pools | undefined {
  // The aggregated API only mirrors the CRD, and is down when the pod network is. Read it only if the CRD has no pools.
  const resource = poolResources.find((each) => cluster.list(each).length > 0);
  if (!resource) return undefined;
  const all = cluster.list(resource);
  const pools = all.filter(({ spec }) => !spec.disabled && isForPods(spec));
  return {
    cidrs: pools.map(({ spec }) => spec.cidr),
    otherPools: rangesOf(all.filter((pool) => !pools.includes(pool)).map(({ spec }) => spec)),
    modes: pools.map(({ spec }) => modeOf(spec.ipipMode, spec.vxlanMode)),
    source: `IPPool ${listed(pools.map(keyOf))}`,
    change: (wanted) => `make an IPPool for ${wanted} the only one that is enabled`,
  };
}

function fromInstallation({ spec, status }: ItemOf<typeof installations>, notStarted: boolean): Pools {
  const pools = spec.calicoNetwork.ipPools.filter(isForPods);
  return {
    cidrs: pools.map(({ cidr }) => cidr),
    otherPools: rangesOf(spec.calicoNetwork.ipPools.filter((pool) => !isForPods(pool))),
    modes: pools.map(({ cidr, encapsulation }) => encapsulation ?? (cidr.includes(":") ? "None" : "IPIP")),
    source: "Installation default, spec.calicoNetwork.ipPools",
    // The operator checks this only until it has made its first pool.
    requirement: notStarted && !status.computed ? "within" : undefined,
    change: (wanted) => `set the cidr in the Installation's ipPools to ${wanted}`,
  };
}

/**
 * The operator will make an IPPool of each pool that is added to the Installation. One that it has seen before, and
 * that has no IPPool, was replaced by hand.
 */
function withPending(existing: Pools, declared: Pools, { status: { computed } }: ItemOf<typeof installations>): Pools {
  // An older snapshot does not say which pools the operator has seen.
  if (computed && !computed.calicoNetwork) return existing;
  const seen = [...existing.cidrs.map((cidr) => ({ cidr })), ...(computed?.calicoNetwork?.ipPools ?? [])];
  const made = rangesOf(seen).union(existing.otherPools ?? new RangeSet());
  const pending = declared.cidrs.filter((cidr) => !made.covers(rangesOf([{ cidr }])));
  if (pending.length === 0) return existing;
  const source = `${existing.source}, and ${declared.source}`;
  return { ...existing, cidrs: [...existing.cidrs, ...pending], source, change: declared.change };
}

/** The variables seed the first pool. With no range in them, Calico takes kubeadm's. */
function fromVariables(agent: Workload<typeof reads>): Pools {
  const value = (name: (typeof reads.variables)[number]): string | undefined => agent.variable(name)?.value;
  return {
    cidrs: [value("CALICO_IPV4POOL_CIDR"), value("CALICO_IPV6POOL_CIDR")].flatMap((cidr) =>
      cidr && cidr !== "none" ? cidr : [],
    ),
    modes: [modeOf(value("CALICO_IPV4POOL_IPIP"), value("CALICO_IPV4POOL_VXLAN"))],
    source: `${keyOf(agent)}, CALICO_IPV4POOL_*`,
    partial: true,
    change: (wanted) => `set CALICO_IPV4POOL_CIDR to ${wanted}`,
  };
}

function poolsOf(cluster: ClusterView, agent: Workload<typeof reads> | undefined): Pools | undefined {
  const installation = cluster.get(installations, "default");
  const notStarted = !agent && poolResources.every((each) => !cluster.syncError(each));
  const existing = fromIPPools(cluster);
  if (!installation) return existing ?? (agent && fromVariables(agent));
  const declared = fromInstallation(installation, notStarted);
  return existing ? withPending(existing, declared, installation) : declared;
}

function isTunnel(mode: string): boolean {
  return /^(IPIP|VXLAN)/.test(mode);
}

function encapsulationOf({ modes, source }: Pools, cluster: ClusterView): Encapsulation | undefined {
  // No denial rests on these, so one that is not synced is not read.
  const [felix] = felixConfigurations.flatMap((each) => (cluster.syncError(each) ? [] : cluster.list(each)));
  const { vxlanPort = 4789, wireguardEnabled, wireguardListeningPort = 51820 } = felix?.spec ?? {};
  if (wireguardEnabled)
    return { name: "WireGuard", carrier: `UDP ${wireguardListeningPort}`, source: "FelixConfiguration default" };
  const mode = modes.find(isTunnel);
  if (!mode) return undefined;
  const where = mode.endsWith("CrossSubnet") ? `${source}; between subnets only` : source;
  return mode.startsWith("VXLAN")
    ? { name: "VXLAN", carrier: `UDP ${vxlanPort}`, source: where }
    : {
        name: "IPIP",
        carrier: "IP protocol 4",
        source: where,
        alternative: `move the IPPool to VXLAN (UDP ${vxlanPort})`,
      };
}

function podsOf({
  cidrs,
  source,
  requirement,
  otherPools,
  partial,
  change,
}: Pools): Pick<Network, "pods" | "podsUnknown"> {
  return cidrs.length > 0 ? podsAt(rangesAt(source, cidrs), { requirement, otherPools, partial, change }) : {};
}

/** With WireGuard on, a node whose device is not recorded may have any address in the pools. */
function deviceAddressesOf(
  { metadata, spec }: NodeView<typeof reads>,
  pools: Pools,
  hasWireGuard: boolean,
  ownIpam: boolean,
): string[] {
  const recorded = (keys: readonly (typeof reads.nodeAnnotations)[number][]): string[] =>
    keys.flatMap((key) => metadata.annotations[key] ?? []);
  const ofWireGuard = recorded(WIREGUARD_ANNOTATIONS);
  return [
    ...recorded(TUNNEL_ANNOTATIONS),
    ...(hasWireGuard && ofWireGuard.length === 0 ? pools.cidrs : ofWireGuard),
    // Where Calico only enforces policies, Flannel's device may carry the call.
    ...(ownIpam ? [] : [addressInBlock(spec.podCIDR, 0n) ?? []].flat()),
  ];
}

/** Calico routes any ClusterIP. `serviceClusterIPs` only advertises ranges over BGP, and is no limit. */
export const calico = defineCni({
  rank: 30,
  reads,
  settings: [...poolResources, installations],
  discover({ cluster, daemonSets }) {
    const pools = poolsOf(cluster, daemonSets[0]);
    if (!pools) return undefined;
    const cni = cluster.get(installations, "default")?.spec.cni;
    if ((cni?.type ?? "Calico") !== "Calico") return addOn("Calico", namesOf(daemonSets), ENFORCEMENT);
    // Policy-only installations have a pool too, which nothing uses.
    const ownIpam = daemonSets[0]?.variable("USE_POD_CIDR")?.value !== "true";
    const encapsulation = encapsulationOf(pools, cluster);
    return {
      name: "Calico",
      services: { binding: "none" },
      ...(ownIpam ? podsOf(pools) : {}),
      ownIpam,
      reserved: [],
      needsPodSubnet: pools.requirement && "Calico's operator",
      encapsulation,
      ...ENFORCEMENT,
      overlay: (ownIpam && pools.modes.some(isTunnel)) || undefined,
      podNetworkAddress: ({ metadata }) => TUNNEL_ANNOTATIONS.map((key) => metadata.annotations[key]).find(Boolean),
      deviceAddresses: (node) => deviceAddressesOf(node, pools, encapsulation?.name === "WireGuard", ownIpam),
      agents: namesOf(daemonSets),
      useInternalIP:
        "set IP_AUTODETECTION_METHOD=kubernetes-internal-ip on calico-node, or nodeAddressAutodetectionV4 to `kubernetes: NodeInternalIP` in the Installation",
      tunnelAddress: ({ metadata: { annotations } }) =>
        annotations["projectcalico.org/IPv4Address"] ?? annotations["projectcalico.org/IPv6Address"],
    };
  },
});
